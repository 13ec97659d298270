"""The parts that the pages of `evaluate` and `compare` share: every direction as a heat map and a table.

The first heat map is plain HTML. `explorer.js` recolours it, fills the table and opens a direction's details.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from markupsafe import Markup

from manyway.evaluate.pages.html import asset, heat_map, note, page, section, tag
from manyway.evaluate.suite import Sample


@dataclass(frozen=True)
class Column:
    label: str
    kind: Literal["text", "count", "score", "ratio", "gain", "rate", "p"]
    mapped: bool = False
    """Whether the heat map can show it. The first such column also orders the table at first."""


@dataclass(frozen=True)
class Entry:
    values: Sequence[Any]
    """For each column, a value, or a score with its interval's ends."""
    mark: str
    """On its cell of the heat map: `dot`, `ring` or nothing."""
    notes: Sequence[str]
    samples: Sequence[Sample]


@dataclass(frozen=True)
class Explorer:
    columns: Sequence[Column]
    entries: Mapping[str, Entry]
    """Under names such as `cs:fr`."""
    outputs: Sequence[str]
    """The headings of a sample's outputs."""

    def heat_map(self, reading: str) -> Markup:
        mapped = [place for place, column in enumerate(self.columns) if column.mapped]
        sources, targets = (sorted({name.split(":")[side] for name in self.entries}) for side in (0, 1))
        values, (bottom, top) = self._values(mapped[0]), self._range(mapped[0])
        grid = ([values.get(f"{source}:{target}") for target in targets] for source in sources)
        buttons = (tag("button", self.columns[place].label, data_column=place) for place in mapped)
        return section(
            "Heat map",
            note(f"Rows are sources, and columns are targets. {reading} Choose a cell for its sentences."),
            tag("div", *buttons, tag("span", id="legend"), class_="controls", id="measures"),
            heat_map(grid, sources, targets, bottom=bottom, top=top, digits=1),
            hidden="" if len(self.entries) == 1 else None,
        )

    def table(self, reading: str) -> Markup:
        search = Markup(
            '<input id="filter" type="search" aria-label="Filter" placeholder="Filter: de, en: or :fr">'
        )
        return section(
            "Directions",
            note(f"{reading} Choose a heading to sort, or a direction for its sentences."),
            tag("div", search, tag("small", id="shown"), class_="controls"),
            tag(
                "noscript", note("This table needs JavaScript. The JSON beside this page holds its figures.")
            ),
            tag("div", tag("table", id="directions"), class_="scroll"),
            tag("div", tag("button", "Show more", id="more", hidden=""), class_="controls"),
        )

    def sentences(self, chosen: Sequence[tuple[str, Sample]]) -> Markup:
        head = tag("tr", *(tag("th", heading) for heading in ("Where", "Source", "Reference", *self.outputs)))
        rows = []
        for name, sample in chosen:
            source, target = name.split(":")
            outputs = (
                tag("td", _text(output, target), tag("small", f"chrF {score:.1f}"))
                for output, score in zip(sample.outputs, sample.scores, strict=True)
            )
            where = tag("td", tag("div", name), tag("small", f"row {sample.row:,}"))
            given = tag("td", _text(sample.source, source)), tag("td", _text(sample.reference, target))
            rows.append(tag("tr", where, *given, *outputs))
        return tag(
            "div", tag("table", tag("thead", head), tag("tbody", *rows), class_="sentences"), class_="scroll"
        )

    def page(self, title: str, subtitle: str, *parts: object) -> str:
        notes = {text: None for entry in self.entries.values() for text in entry.notes}
        places = {text: place for place, text in enumerate(notes)}
        data = {
            "columns": [
                asdict(column) | {"range": self._range(place) if column.mapped else None}
                for place, column in enumerate(self.columns)
            ],
            "outputs": self.outputs,
            "notes": list(notes),
            "entries": [
                [
                    name,
                    _rounded(entry.values),
                    entry.mark,
                    [places[text] for text in entry.notes],
                    [[s.row, s.source, s.reference, s.outputs, _rounded(s.scores)] for s in entry.samples],
                ]
                for name, entry in self.entries.items()
            ],
        }
        dialog = tag("dialog", id="details")
        return page(title, *parts, dialog, subtitle=subtitle, script=asset("explorer.js"), data=data)

    def _values(self, place: int) -> dict[str, float]:
        given = ((name, entry.values[place]) for name, entry in self.entries.items())
        return {
            name: value[0] if isinstance(value, tuple) else value
            for name, value in given
            if value is not None
        }

    def _range(self, place: int) -> tuple[float, float]:
        """The values of the palest and the darkest green. Rates are faults, so they run to red."""
        values, kind = list(self._values(place).values()) or [0], self.columns[place].kind
        if kind == "rate":
            return 0, -max(*values, 0.1)
        if kind == "gain":
            return 0, round(max(*map(abs, values), 1), 1)
        return min(min(values) // 10 * 10, 90), min(max(values) // 10 * 10 + 10, 100)


def _text(text: str, language: str) -> Markup:
    return tag("div", text, lang=language, dir="auto")


def _rounded(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_rounded(each) for each in value]
    return float(f"{value:.6g}") if isinstance(value, float) else value
