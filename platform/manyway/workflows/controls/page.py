"""The controls' report, as one page."""

from manyway import storage
from manyway.evaluate.pages import html
from manyway.workflows.controls.findings import ARMS, Findings

PAGE, JSON = "report.html", "findings.json"

_HOW = (
    "Each bilingual model has the multilingual model's layers, but a vocabulary, batch size and dropout "
    "chosen for its own corpus. In the scrambled run the helpers keep their amount of text, but it is "
    "enciphered and wrongly paired. Every control keeps the checkpoint that is best on this direction's dev "
    "set; “best at” says how far into its budget that was."
)


def write_findings(findings: Findings, folder: str) -> str:
    """Gives the page's path."""
    effects = findings.effects.each()
    ends = [0, *(end for each in effects for end in (each.chrf.low, each.chrf.high))]
    margin = (max(ends) - min(ends)) / 20
    axis = min(ends) - margin, max(ends) + margin
    rows = (
        [
            each.name,
            f"{ARMS[each.of]} − {ARMS[each.over].lower()}",
            each.chrf,
            html.whisker(each.chrf.difference, each.chrf.low, each.chrf.high, axis),
        ]
        for each in effects
    )
    figures = (
        (each.name, f"{each.chrf.difference:+.1f} chrF", f"{each.chrf.low:+.1f} to {each.chrf.high:+.1f}")
        for each in effects
    )
    document = html.page(
        f"What {findings.direction} gains from other languages",
        html.tag(
            "section",
            html.cards(figures),
            *(html.tag("p", sentence) for sentence in findings.in_words()),
            html.note(findings.caveat()),
        ),
        html.section("Effects", html.table(["effect", "measured as", "chrF", ""], rows, 2)),
        html.section("Models", html.table(*findings.table()), html.note(_HOW)),
        subtitle=f"{findings.training_pairs:,} training pairs. Helpers: {', '.join(findings.helpers)}.",
    )
    storage.write(storage.join(folder, JSON), findings.model_dump_json(indent=1))
    storage.write(storage.join(folder, PAGE), document)
    return storage.join(folder, PAGE)
