"""The page of `manyway compare`."""

from collections.abc import Sequence

from markupsafe import Markup

from manyway.evaluate.bootstrap import LEVEL, RESAMPLES
from manyway.evaluate.comparison import SEED_CAUTION, Comparison, Contrast, p_value
from manyway.evaluate.metrics import LABELS
from manyway.evaluate.pages.explorer import Column, Entry, Explorer
from manyway.evaluate.pages.html import cards, note, section, table, tag, warning, whisker
from manyway.evaluate.provenance import differences
from manyway.evaluate.report import LISTED_DIRECTIONS

_CHANGED_SENTENCES = 6
_METHOD = (
    f"A paired bootstrap with {RESAMPLES:,} resamples of the test set's rows, the same for both systems and "
    "every direction, gives each difference's standard error. Student's t gives its interval and a two-sided "
    f"p. A direction's verdict needs p for chrF below {LEVEL} after Holm's correction, which holds the "
    f"chance of even one false verdict to about {LEVEL:.0%}. An unclear difference is no proof of equality."
)
_COLUMNS = (
    Column("Verdict", "text"),
    Column("Pairs", "count"),
    Column("Changed", "count"),
    Column("chrF A", "score"),
    Column("chrF B", "score"),
    Column("chrF B − A", "gain", mapped=True),
    Column("chrF p", "p"),
    Column("BLEU B − A", "gain", mapped=True),
    Column("BLEU p", "p"),
)


def comparison_page(comparison: Comparison) -> str:
    macro, counts = comparison.macro, comparison.verdicts
    explorer = Explorer(
        _COLUMNS, {name: _entry(each) for name, each in comparison.directions.items()}, ["A", "B"]
    )
    gains = (
        (f"{LABELS[name]}, B − A", f"{found.difference:+.2f}", f"95%: {found.low:+.2f} to {found.high:+.2f}")
        for name in ("chrf", "bleu")
        for found in [macro.differences[name]]
    )
    tallies = {
        "B is better in": counts["B better"],
        "A is better in": counts["A better"],
        "Unclear or identical in": counts["unclear"] + counts["identical"],
    }
    total = len(comparison.directions)
    directions = f"{total:,} direction{'s' * (total > 1)}"
    return explorer.page(
        "Comparison of two systems",
        f"On {comparison.test_set}: {directions}, {macro.sentences:,} sentence pairs, "
        f"of which {macro.changed:,} have different outputs.",
        section(comparison.conclusion(), _systems(comparison)),
        *map(warning, comparison.warnings),
        cards([*gains, *((label, f"{count:,}", f"of {directions}") for label, count in tallies.items())]),
        _forest(comparison),
        explorer.heat_map(
            "Green favours B, and red A. A dot marks a difference in chrF that is significant."
        ),
        explorer.table("p is corrected for the number of directions; the 95% intervals are not."),
        _sentences(comparison, explorer),
        section("How it was measured", tag("p", _METHOD), tag("p", SEED_CAUTION)),
    )


def _entry(contrast: Contrast) -> Entry:
    chrf, bleu = contrast.differences["chrf"], contrast.differences["bleu"]
    values = [
        *(contrast.verdict(), contrast.sentences, contrast.changed, chrf.a, chrf.b),
        *((chrf.difference, chrf.low, chrf.high), contrast.corrected["chrf"]),
        *((bleu.difference, bleu.low, bleu.high), contrast.corrected["bleu"]),
    ]
    signatures = [f"{LABELS[name]}: {text}" for name, text in (contrast.signatures or {}).items()]
    return Entry(values, "dot" if contrast.corrected["chrf"] < LEVEL else "", signatures, contrast.samples)


def _systems(comparison: Comparison) -> Markup:
    sides, means = (comparison.a, comparison.b), comparison.macro.differences
    rows: list[Sequence[object]] = [
        ["System", *(tag("code", side.name) for side in sides)],
        *(
            [f"Mean {label}", f"{means[name].a:.2f}", f"{means[name].b:.2f}"]
            for name, label in LABELS.items()
        ),
    ]
    if any(side.flops for side in sides):
        rows += [
            ["Training FLOPs", *(f"{side.flops:.2e}" if side.flops else "unknown" for side in sides)],
            ["Target tokens", *(f"{side.tokens:,}" if side.flops else "unknown" for side in sides)],
        ]
    if all(recipes := [side.origin.get("recipe", {}) for side in sides]):
        rows += [[tag("code", key), first, second] for key, first, second in differences(*recipes)]
    return table(["", "A", "B"], rows, text_columns=3)


def _forest(comparison: Comparison) -> Markup | None:
    if len(comparison.directions) > LISTED_DIRECTIONS:
        return None
    ordered = sorted(comparison.directions.items(), key=lambda item: -item[1].differences["chrf"].difference)
    lines = [*ordered, (tag("b", "Mean"), comparison.macro)] if len(ordered) > 1 else ordered
    found = [contrast.differences["chrf"] for _, contrast in lines]
    reach = max(0.1, *(max(-each.low, each.high) for each in found))
    rows = (
        [
            name,
            whisker(each.difference, each.low, each.high, (-reach, reach)),
            each,
            p_value(p),
            contrast.verdict(),
        ]
        for (name, contrast), each in zip(lines, found, strict=True)
        for p in [contrast.corrected["chrf"]]
    )
    axis = tag("div", tag("span", "← A is better"), tag("span", "B is better →"), class_="ends")
    return section(
        "Differences in chrF",
        note("An interval can miss zero and its verdict still be unclear, since only p is corrected."),
        table(["Direction", axis, "B − A [95%]", "p", "Verdict"], rows, text_columns=2),
    )


def _sentences(comparison: Comparison, explorer: Explorer) -> Markup | None:
    samples = [(name, sample) for name, each in comparison.directions.items() for sample in each.samples]
    parts = []
    for heading, sign in ("Where B gains most", 1), ("Where B loses most", -1):
        changes = [
            (sign * (sample.scores[1] - sample.scores[0]), place) for place, (_, sample) in enumerate(samples)
        ]
        largest = sorted(changes, reverse=True)[:_CHANGED_SENTENCES]
        if chosen := [samples[place] for change, place in largest if change > 0]:
            parts += [tag("h3", heading), explorer.sentences(chosen)]
    return section("Sentences", note("Of the largest changes in each direction."), *parts) if parts else None
