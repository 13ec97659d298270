"""An inspection for a terminal, and as a page with a plot."""

from typing import TYPE_CHECKING

from rich import box
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from manyway.evaluate.pages import html
from manyway.workflows.inspection import Inspection

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PANELS = 24
_COLUMNS = 4
_SPLITTING = ("Language", "Sentences", "Pieces a word", "Characters a piece", "Bytes or unknown")
_NO_TEXT = "Give a corpus with --data to see how each language is split."
_METHOD = "Cosines of embeddings: each the mean over a word's pieces, less the mean of its language's words."


def for_terminal(inspection: Inspection) -> Group:
    facts = Table.grid(Column(style="bold"), Column(), padding=(0, 2))
    splitting = Table(_SPLITTING[0], *(Column(name, justify="right") for name in _SPLITTING[1:]))
    nearest = Table("Language", Column(Text(f"Nearest to {inspection.word}")))
    tables = (
        (facts, inspection.facts.items()),
        (splitting, _splitting_rows(inspection)),
        (nearest, _neighbour_rows(inspection)),
    )
    for table, rows in tables:
        for row in rows:
            table.add_row(*map(Text, row))
    for table in splitting, nearest:
        table.box = box.SIMPLE_HEAD
    return Group(facts, splitting if splitting.rows else f"\n{_NO_TEXT}", *[nearest] * bool(nearest.rows))


def as_page(inspection: Inspection, name: str) -> str:
    rows = _splitting_rows(inspection)
    parts = [
        html.section("Facts", html.table((), inspection.facts.items(), text_columns=2)),
        html.section("Splitting", html.table(_SPLITTING, rows) if rows else html.note(_NO_TEXT)),
    ]
    if inspection.neighbours:
        from manyway.evaluate.pages import plots

        panels = min(len(inspection.neighbours), MOST_PANELS)
        bars = max(map(len, inspection.neighbours.values()))
        with plots.drawing(10, 0.3 + -(-panels // _COLUMNS) * (0.35 + 0.25 * bars)) as figure:
            _draw(figure, inspection, panels, plots.COLOURS[0])
            plot = plots.inline(figure)
        rest = _neighbour_rows(inspection)[panels:]
        others = html.table(("Language", "Nearest words"), rest, text_columns=2) if rest else None
        parts.insert(0, html.section(f"Nearest to “{inspection.word}”", plot, html.note(_METHOD), others))
    return html.page("Model", *parts, subtitle=name)


def _draw(figure: "Figure", inspection: Inspection, panels: int, colour: str) -> None:
    """A panel for each language. Words stand on their bars, which leaves room for any font's widths."""
    columns = min(panels, _COLUMNS)
    grid = figure.subplots(-(-panels // columns), columns, squeeze=False, gridspec_kw={"wspace": 0.15}).flat
    for axes, (language, nearest) in zip(grid[:panels], inspection.neighbours.items(), strict=False):
        axes.barh(range(len(nearest)), [one.cosine for one in nearest], color=colour, alpha=0.25)
        for place, (word, cosine) in enumerate(nearest):
            axes.text(0.02, place, word, va="center", clip_on=True)
            axes.text(0.98, place, f"{cosine:.2f}", va="center", ha="right", color="#57534e")
        axes.set(xlim=(0, 1), xticks=[], yticks=[])
        axes.set_title(language, fontweight="bold")
        axes.invert_yaxis()
        axes.spines["bottom"].set_visible(False)
    for axes in grid[panels:]:
        axes.remove()


def _splitting_rows(inspection: Inspection) -> list[tuple[str, ...]]:
    return [
        (language, f"{sentences:,}", f"{pieces:.2f}", f"{characters:.2f}", f"{unspelt:.2%}")
        for language, (sentences, pieces, characters, unspelt) in inspection.splitting.items()
    ]


def _neighbour_rows(inspection: Inspection) -> list[tuple[str, str]]:
    return [
        (language, ", ".join(f"{word} {cosine:.2f}" for word, cosine in nearest))
        for language, nearest in inspection.neighbours.items()
    ]
