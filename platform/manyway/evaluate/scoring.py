"""From outputs to a report, a direction at a time. Only sums and a few sentences of each are kept."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike

from manyway.evaluate.bootstrap import Estimate, interval, resampled_sums
from manyway.evaluate.cautions import cautions, mixed_forms
from manyway.evaluate.faults import FaultFinder, Mask
from manyway.evaluate.metrics import COLUMNS, WIDTH, Scorer, Statistics, score_counts
from manyway.evaluate.provenance import Provenance
from manyway.evaluate.report import RATES, ROUTES, Band, Figures, Report, Row
from manyway.evaluate.suite import Case, Suite, samples_for_each
from manyway.languages import Direction
from manyway.text.detect import LanguageDetector

_EDGES = (0, 25, 50, 75, 100, 150, 200, 300)
LENGTHS = (*(f"{low + 1}-{high}" for low, high in pairwise(_EDGES)), f"over {_EDGES[-1]}")
"""Bands of source length, in characters."""
_FEWEST_ROWS = 10
_KINDS = {"overlap": "unseen", "beyond_training": "within_training"}
"""What training says about a sentence, and its opposite."""


@dataclass(frozen=True)
class Exposure:
    """What a system met in training, for the languages where that is known."""

    seen: Mapping[str, Mask] = field(default_factory=dict)
    """The rows of the test set whose sentence is in the training data."""
    long_sentences: Mapping[str, int] = field(default_factory=dict)
    """The characters that 99.9% of training sentences do not exceed."""

    def overlap(self, direction: Direction, rows: ArrayLike) -> Mask | None:
        known = [self.seen[tag].take(np.asarray(rows)) for tag in direction if tag in self.seen]
        return np.logical_or.reduce(known) if known else None


class Scoring:
    def __init__(
        self,
        suite: Suite,
        directions: int,
        detector: LanguageDetector,
        exposure: Exposure,
        tokeniser: str | None,
    ) -> None:
        self._suite, self._exposure, self._samples = suite, exposure, samples_for_each(directions)
        self._tools = lru_cache(1)(lambda target: (Scorer(target, tokeniser), FaultFinder(target, detector)))
        self._rows: dict[str, Row] = {}
        self._mixed: list[str] = []
        self._groups: dict[tuple[str, str | None], _Mean] = defaultdict(_Mean)
        self._pools: dict[str, _Pool] = defaultdict(lambda: _Pool(suite.size))

    def add(self, case: Case, outputs: Sequence[str], route: str | None) -> None:
        """It is quickest to add the directions into one language one after another."""
        source, target = case.direction
        scorer, finder = self._tools(target)
        statistics = case.count(scorer, outputs)
        lengths = np.array([len(text) for text in case.sources])
        limit = self._exposure.long_sentences.get(source)
        kinds = {
            "overlap": self._exposure.overlap(case.direction, case.rows),
            "beyond_training": lengths > limit if limit else None,
        }

        rates: dict[str, float | None] = dict.fromkeys(RATES)
        for fault, (found, judged) in finder.find(case.sources, outputs, case.references).items():
            rates[fault] = float(found.sum() / judged.sum()) if judged.any() else None
        bands = np.searchsorted(_EDGES, lengths) - 1
        parts = {LENGTHS[band]: bands == band for band in np.unique(bands)}
        for kind, marks in kinds.items():
            if marks is not None:
                rates[kind] = float(marks.mean())
                parts |= {kind: marks, _KINDS[kind]: ~marks}
        scored = self._pool(statistics, {name: marks for name, marks in parts.items() if marks.any()})

        if case.mixes_forms(outputs):
            self._mixed.append(case.name)
        estimate = Estimate.of(statistics, self._suite.size)
        worst = np.lexsort((-lengths, score_counts("chrf", statistics.counts)))[: self._samples]
        row = self._rows[case.name] = Row(
            statistics.scores,
            estimate.intervals(),
            rates,
            sentences=len(outputs),
            directions=1,
            route=route,
            signatures=scorer.signatures(len(case.references)),
            length_ratio=_length_ratio(statistics),
            unseen_chrf=scored["unseen"][1] if "unseen" in scored else None,
            by_length={name: scored[name] for name in LENGTHS if name in scored},
            worst=[case.sample(index, (outputs, statistics)) for index in worst],
        )
        for group in ("all", None), ("route", route), ("source", source), ("target", target):
            self._groups[group].add(estimate, row)

    def report(self, system: Provenance, warnings: Sequence[str] = ()) -> Report:
        names = {
            "route": list(ROUTES),
            "source": sorted(self._suite.texts),
            "target": sorted(self._suite.texts),
        }
        groups = {
            kind: {name: self._groups[kind, name].figures() for name in each if (kind, name) in self._groups}
            for kind, each in names.items()
        }
        by_length, by_training = (
            {name: self._pools[name].band() for name in each if name in self._pools}
            for each in (LENGTHS, [name for pair in _KINDS.items() for name in pair])
        )
        rows = {name: self._rows[name] for name in sorted(self._rows, key=lambda name: name.split(":"))}
        overall = self._groups["all", None].figures()
        report = Report(system, self._suite.name, rows, overall, groups, by_length, by_training)
        report.warnings.extend([*cautions(report), *mixed_forms(self._mixed), *warnings])
        return report

    def _pool(self, statistics: Statistics, parts: Mapping[str, Mask]) -> dict[str, tuple[int, float]]:
        """Add each part to its pool, and return its own sentences and chrF."""
        for name, marks in parts.items():
            self._pools[name].add(statistics[marks])
        sums = np.array([statistics.counts[marks].sum(axis=0) for marks in parts.values()])
        scores = score_counts("chrf", sums).tolist()
        return {name: (int(parts[name].sum()), chrf) for name, chrf in zip(parts, scores, strict=True)}


class _Mean:
    """Over a group of directions."""

    def __init__(self) -> None:
        self._estimate: Estimate | None = None
        self._rows: list[Row] = []

    def add(self, estimate: Estimate, row: Row) -> None:
        self._estimate = self._estimate + estimate if self._estimate else estimate
        self._rows.append(row)

    def figures(self) -> Figures:
        assert self._estimate
        known = {
            name: [rate for row in self._rows if (rate := row.rates[name]) is not None] for name in RATES
        }
        rates = {name: fmean(values) if values else None for name, values in known.items()}
        sentences = sum(row.sentences for row in self._rows)
        return Figures(self._estimate.means(), self._estimate.intervals(), rates, sentences, len(self._rows))


class _Pool:
    """The counts of some sentences of every direction, summed for each row of the test set."""

    def __init__(self, test_rows: int) -> None:
        self._counts = np.zeros((test_rows, WIDTH), np.int32)
        self._sentences = 0

    def add(self, statistics: Statistics) -> None:
        self._counts[statistics.rows] += statistics.counts
        self._sentences += len(statistics.rows)

    def band(self) -> Band:
        rows = np.flatnonzero(self._counts.any(axis=1))
        pooled = Statistics(self._counts[rows], rows)
        sums = resampled_sums(pooled, len(self._counts))
        spread = (
            interval(score_counts("chrf", sums[sums.any(axis=1)]))
            if len(pooled.rows) >= _FEWEST_ROWS
            else None
        )
        return Band(self._sentences, pooled.scores["chrf"], spread, _length_ratio(pooled))


def _length_ratio(statistics: Statistics) -> float:
    """chrF's first two counts are the characters of the output and of the reference, spaces aside."""
    output, reference = statistics.counts[:, COLUMNS["chrf"]][:, :2].sum(axis=0).tolist()
    return output / max(reference, 1)
