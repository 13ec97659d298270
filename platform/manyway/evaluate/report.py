"""Scores for each direction, as a table and as JSON."""

from dataclasses import dataclass
from statistics import fmean
from typing import Any

from rich import box
from rich.table import Table

from manyway.evaluate.metrics import METRICS

VERSION = 1


@dataclass(frozen=True)
class Row:
    scores: dict[str, float]
    sentences: int
    route: str
    signatures: dict[str, str]


@dataclass(frozen=True)
class Report:
    directions: dict[str, Row]
    """Under names such as `cs:fr`."""

    @property
    def macro(self) -> dict[str, float]:
        """Each metric's mean over the directions."""
        return {name: fmean(row.scores[name] for row in self.directions.values()) for name in METRICS}

    def as_json(self) -> dict[str, Any]:
        directions = {
            name: {**row.scores, "sentences": row.sentences, "route": row.route, "signatures": row.signatures}
            for name, row in self.directions.items()
        }
        return {"version": VERSION, "directions": directions, "macro": self.macro}

    def table(self) -> Table:
        table = Table("direction", "route", box=box.SIMPLE_HEAD, show_edge=False)
        for heading in "sentences", "BLEU", "chrF", "chrF++":
            table.add_column(heading, justify="right")
        for name, row in self.directions.items():
            table.add_row(name, row.route, f"{row.sentences:,}", *_cells(row.scores))
        table.add_row("macro", "", "", *_cells(self.macro), style="bold")
        return table


def _cells(scores: dict[str, float]) -> list[str]:
    return [f"{scores[name]:.1f}" for name in METRICS]
