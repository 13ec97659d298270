"""What an evaluation found, as a table and as JSON."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from rich import box
from rich.table import Table

from manyway.evaluate.faults import FAULTS
from manyway.evaluate.provenance import Provenance
from manyway.evaluate.suite import Sample

VERSION = 1
RATES = FAULTS | {"overlap": "in training", "beyond_training": "beyond training"}
ROUTES = {"direct": "supervised", "zero-shot": "zero-shot", "pivot": "pivot"}
"""Keys and labels."""
LISTED_DIRECTIONS = 60
"""With more, a terminal gets only a selection."""
SELECTED_DIRECTIONS = 20


@dataclass(frozen=True)
class Figures:
    """Of one direction, or means over several."""

    scores: dict[str, float]
    intervals: dict[str, list[float]]
    rates: dict[str, float | None]
    """For each of `RATES`, a share of sentences, or None where it could not be measured."""
    sentences: int
    directions: int

    def with_margin(self, metric: str) -> str:
        low, high = self.intervals[metric]
        return f"{self.scores[metric]:.1f} ±{(high - low) / 2:.1f}"

    def as_json(self) -> dict[str, Any]:
        return self.scores | {"intervals": self.intervals, "rates": self.rates, "sentences": self.sentences}


@dataclass(frozen=True)
class Row(Figures):
    route: str | None
    signatures: dict[str, str]
    length_ratio: float
    """Characters of output for each of the reference."""
    unseen_chrf: float | None
    """Without the pairs that have a side in the training data."""
    by_length: dict[str, tuple[int, float]]
    """For each band of source length, its sentences and their chrF."""
    worst: list[Sample]

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | {
            "route": self.route,
            "signatures": self.signatures,
            "length_ratio": self.length_ratio,
            "unseen_chrf": self.unseen_chrf,
            "by_length": {name: {"sentences": n, "chrf": chrf} for name, (n, chrf) in self.by_length.items()},
            "worst_rows": [sample.row for sample in self.worst],
        }


@dataclass(frozen=True)
class Band:
    """Sentences of one kind, pooled over the directions."""

    sentences: int
    chrf: float
    interval: list[float] | None
    """None where too few rows of the test set are behind it."""
    length_ratio: float


@dataclass(frozen=True)
class Report:
    system: Provenance
    test_set: str
    directions: dict[str, Row]
    """Under names such as `cs:fr`."""
    overall: Figures
    groups: dict[str, dict[str, Figures]]
    """The means for each `route`, `source` and `target`."""
    by_length: dict[str, Band]
    by_training: dict[str, Band]
    """Under `overlap`, `unseen`, `beyond_training` and `within_training`, as far as they are known."""
    warnings: list[str] = field(default_factory=list)

    @property
    def macro(self) -> dict[str, float]:
        """Each metric's mean over the directions."""
        return self.overall.scores

    def as_json(self) -> dict[str, Any]:
        groups = {
            f"by_{kind}": {
                name: mean.as_json() | {"directions": mean.directions} for name, mean in means.items()
            }
            for kind, means in self.groups.items()
        }
        return {
            "version": VERSION,
            "system": self.system.model_dump(mode="json"),
            "test_set": self.test_set,
            "directions": {name: row.as_json() for name, row in self.directions.items()},
            "macro": self.overall.as_json(),
            **groups,
            "by_length": {name: asdict(band) for name, band in self.by_length.items()},
            "by_training": {name: asdict(band) for name, band in self.by_training.items()},
            "warnings": self.warnings,
        }

    def table(self) -> Table:
        table = terminal_table(
            ["direction", "route" if self.groups["route"] else ""], ["pairs", "BLEU", "chrF", "chrF++"]
        )
        for heading in FAULTS.values():
            table.add_column(heading.replace("-", "-\n") + "\n%", justify="right")
        rows = list(self.directions.items())
        if len(rows) > LISTED_DIRECTIONS:
            table.title = f"The {SELECTED_DIRECTIONS} weakest of {len(rows):,} directions"
            rows = sorted(rows, key=lambda item: item[1].scores["chrf"])[:SELECTED_DIRECTIONS]
        for name, row in rows:
            table.add_row(name, row.route, *_cells(row))
        table.add_section()
        if len(routes := self.groups["route"]) > 1:
            for route, mean in routes.items():
                table.add_row(f"mean of {mean.directions:,}", route, *_cells(mean))
        table.add_row("macro", "", *_cells(self.overall), style="bold")
        return table


def terminal_table(texts: Sequence[str], numbers: Sequence[str]) -> Table:
    table = Table(*texts, box=box.HORIZONTALS, show_edge=False, padding=0, title_justify="left")
    for heading in numbers:
        table.add_column(heading, justify="right", no_wrap=True)
    return table


def percent(rate: float | None, sign: str = "%") -> str:
    """A rate above zero never shows as zero."""
    if rate is None:
        return "–"
    return ("<0.1" if 0 < rate < 0.0005 else f"{100 * rate:.1f}") + sign


def some_of(names: Iterable[str], most: int = 6) -> str:
    names = list(names)
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def _cells(figures: Figures) -> list[str]:
    return [
        f"{figures.sentences:,}",
        figures.with_margin("bleu"),
        figures.with_margin("chrf"),
        f"{figures.scores['chrf++']:.1f}",
        *(percent(figures.rates[fault], "") for fault in FAULTS),
    ]
