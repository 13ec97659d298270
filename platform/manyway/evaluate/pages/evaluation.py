"""The page of `manyway evaluate`."""

from collections.abc import Mapping

from markupsafe import Markup

from manyway.evaluate.bootstrap import RESAMPLES
from manyway.evaluate.faults import FAULTS, OFF_TARGET_ODDS
from manyway.evaluate.metrics import LABELS, METRICS
from manyway.evaluate.pages.explorer import Column, Entry, Explorer
from manyway.evaluate.pages.html import cards, note, section, table, tag, warning, whisker
from manyway.evaluate.report import RATES, ROUTES, Band, Figures, Report, Row, percent, some_of

_WORST_SENTENCES = 12
_OPEN_LANGUAGES = 12
"""With more, the tables of languages start folded."""
_SHOWN_METRICS = ("chrf", "bleu", "chrf++")
_MARKS = {"zero-shot": "ring", "pivot": "dot"}
_KINDS = {
    "overlap": "A side is in the training data",
    "unseen": "Neither side is",
    "beyond_training": "Longer than 99.9% of those in training",
    "within_training": "Within the lengths in training",
}
_DEFINITIONS = {
    "Intervals": f"95%, from {RESAMPLES:,} resamples of the test set's rows, the same for every direction. "
    "They cover the choice of test sentences, not the luck of a training run.",
    "Means": "Every direction counts the same. BLEU with different tokenisers is not comparable.",
    "Off-target": f"A detector finds another language over {OFF_TARGET_ODDS} times likelier than the target. "
    "Only sentences whose reference it recognises are judged. A mixed output counts as its main language.",
    "Copy": "The output has the source's words, and no reference does.",
    "Empty": "The output is blank, or has no letters although the references do.",
    "Repeat": "The output has a phrase three times running, or a long one twice, and no reference does.",
    "In training": "The source or the reference is in the training data, whatever its case and punctuation.",
}


def evaluation_page(report: Report) -> str:
    overall, explorer = report.overall, _explorer(report)
    routes = report.groups["route"]
    marks = "A ring marks zero-shot, and a dot a pivot." if routes.keys() - {"direct"} else ""
    # Each direction's worst comes before any direction's second worst.
    ranked = sorted(
        (rank, sample.scores, -len(sample.source), name)
        for name, row in report.directions.items()
        for rank, sample in enumerate(row.worst)
    )
    worst = [(name, report.directions[name].worst[rank]) for rank, _, _, name in ranked[:_WORST_SENTENCES]]
    directions = f"{overall.directions:,} direction{'s' * (overall.directions > 1)}"
    return explorer.page(
        f"Evaluation of {report.system.name}",
        f"On {report.test_set}: {directions}, {overall.sentences:,} sentence pairs.",
        _headline(overall),
        *map(warning, report.warnings),
        section(
            "Supervised, zero-shot and pivot",
            note("Means over the directions that took each route, so the languages differ too."),
            _means("Route", {ROUTES[route]: mean for route, mean in routes.items()}),
        )
        if routes and overall.directions > 1
        else None,
        explorer.heat_map(marks),
        explorer.table("± is half of the 95% interval."),
        _languages(report),
        _lengths(report),
        _overlap(report),
        section(
            "Worst sentences",
            note(
                "By sentence chrF, from each direction in turn. A loose reference can put a good output here."
            ),
            explorer.sentences(worst),
        ),
        _method(report),
    )


def _headline(overall: Figures) -> Markup:
    scores = (
        (
            LABELS[name],
            f"{overall.scores[name]:.1f}",
            "95%: {:.1f} to {:.1f}".format(*overall.intervals[name]),
        )
        for name in _SHOWN_METRICS
    )
    rates = (
        (label.capitalize(), percent(overall.rates[name]), "of outputs") for name, label in FAULTS.items()
    )
    return cards([*scores, *rates])


def _explorer(report: Report) -> Explorer:
    rates = [name for name in (*FAULTS, "overlap") if report.overall.rates[name] is not None]
    routed = bool(report.groups["route"])
    columns = [
        *[Column("Route", "text")] * routed,
        Column("Pairs", "count"),
        *(Column(LABELS[name], "score", mapped=True) for name in _SHOWN_METRICS),
        Column("Length ratio", "ratio"),
        *(Column(RATES[name].capitalize(), "rate", mapped=True) for name in rates),
    ]

    def entry(row: Row) -> Entry:
        values = [
            *[ROUTES.get(row.route or "")] * routed,
            row.sentences,
            *((row.scores[name], *row.intervals[name]) for name in _SHOWN_METRICS),
            row.length_ratio,
            *(row.rates[name] for name in rates),
        ]
        signatures = [f"{LABELS[name]}: {signature}" for name, signature in row.signatures.items()]
        return Entry(values, _MARKS.get(row.route or "", ""), signatures, row.worst)

    return Explorer(columns, {name: entry(row) for name, row in report.directions.items()}, ["Output"])


def _means(heading: str, means: Mapping[str, Figures]) -> Markup:
    axis = _axis([mean.intervals["chrf"] for mean in means.values()])
    rows = (
        [
            name,
            _whisker(mean.scores["chrf"], mean.intervals["chrf"], axis),
            *map(mean.with_margin, _SHOWN_METRICS),
            f"{mean.directions:,}",
            *(percent(mean.rates[fault]) for fault in FAULTS),
        ]
        for name, mean in means.items()
    )
    numbers = [
        *(LABELS[name] for name in _SHOWN_METRICS),
        "Directions",
        *map(str.capitalize, FAULTS.values()),
    ]
    return table([heading, f"chrF, 0 to {axis[1]:.0f}", *numbers], rows, text_columns=2)


def _languages(report: Report) -> Markup | None:
    folds = []
    for side, heading in ("target", "Into"), ("source", "From"):
        means = dict(sorted(report.groups[side].items(), key=lambda item: -item[1].scores["chrf"]))
        if 1 < len(means) < len(report.directions):
            summary = tag("summary", f"{heading} each of {len(means):,} languages")
            opened = "" if len(means) <= _OPEN_LANGUAGES else None
            folds.append(tag("details", summary, _means(heading, means), open=opened))
    return section("Languages", *folds) if folds else None


def _lengths(report: Report) -> Markup:
    bands = {f"{name.replace('-', ' to ')} characters": band for name, band in report.by_length.items()}
    beyond = report.overall.rates["beyond_training"]
    if beyond:
        bands |= _of_training(report, "within_training", "beyond_training")
    training: dict[float | None, str] = {
        None: "The lengths in training are not known.",
        0: "No source is beyond the lengths in training.",
    }
    return section(
        "Quality by source length",
        note(
            "All directions are pooled. A length ratio well below 1 means that text is left out. ",
            training.get(beyond),
        ),
        _bands("Source", bands),
    )


def _overlap(report: Report) -> Markup:
    share = report.overall.rates["overlap"]
    if share is None:
        found = tag(
            "p", "Not checked: the training data was not at hand. Give it with ", tag("code", "--train"), "."
        )
    elif share:
        found = _bands("Test pairs", _of_training(report, "overlap", "unseen"))
    else:
        found = tag("p", "No source or reference of the test set is in the training data.")
    parent = share is not None and report.system.origin.get("recipe", {}).get("model.parent")
    return section(
        "Overlap with training", found, note("The parent model's data is not checked.") if parent else None
    )


def _of_training(report: Report, *kinds: str) -> dict[str, Band]:
    return {_KINDS[kind]: report.by_training[kind] for kind in kinds if kind in report.by_training}


def _bands(heading: str, bands: Mapping[str, Band]) -> Markup:
    axis = _axis([band.interval or [band.chrf] for band in bands.values()])
    rows = (
        [
            name,
            _whisker(band.chrf, band.interval or [band.chrf], axis),
            f"{band.chrf:.1f}",
            "{:.1f} to {:.1f}".format(*band.interval) if band.interval else "too few",
            f"{band.length_ratio:.2f}",
            f"{band.sentences:,}",
        ]
        for name, band in bands.items()
    )
    headings = [heading, f"chrF, 0 to {axis[1]:.0f}", "chrF", "95% interval", "Length ratio", "Pairs"]
    return table(headings, rows, text_columns=2)


def _whisker(value: float, interval: list[float], axis: tuple[float, float]) -> Markup:
    return whisker(value, min(interval), max(interval), axis)


def _axis(intervals: list[list[float]]) -> tuple[float, float]:
    return 0, min(100, max(map(max, intervals)) // 10 * 10 + 10)


def _method(report: Report) -> Markup:
    targets: dict[tuple[str, str], set[str]] = {}
    for name, row in report.directions.items():
        for metric in METRICS:
            targets.setdefault((LABELS[metric], row.signatures[metric]), set()).add(name.split(":")[1])
    signatures = (
        [label, tag("div", tag("code", signature), tag("small", f" into {some_of(sorted(languages), 10)}"))]
        for (label, signature), languages in sorted(targets.items())
    )
    settings = ", ".join(f"{key} {value}" for key, value in (report.system.decoding or {}).items())
    decoding = [["Decoding", settings]] if settings else []
    return section(
        "How it was measured", table([], [*decoding, *signatures, *_DEFINITIONS.items()], text_columns=2)
    )
