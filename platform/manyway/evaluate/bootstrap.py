"""Intervals and paired tests, by resampling the rows of a test set.

Every direction and system sees the same resamples. Directions of a multi-way test set share their rows, so
resampling each alone would make the interval of their mean too narrow.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from manyway.errors import UserError
from manyway.evaluate.metrics import METRICS, Floats, Statistics, score_counts

RESAMPLES = 1000
SEED = 12345
"""These two are sacreBLEU's, so the intervals of a test set without gaps are those of its `--confidence`."""
LEVEL = 0.05

_Z_AT_LEVEL = 1.959964
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Estimate:
    """Scores, their values in each resample, and the rows that they rest on. Means are built by adding."""

    scores: Floats
    """`[METRICS]`."""
    resampled: Floats
    """`[METRICS, RESAMPLES]`."""
    rows: NDArray[np.bool_]
    """Of the test set. For a difference, the rows on which the two systems' counts differ."""
    directions: int = 1

    @classmethod
    def of(cls, statistics: Statistics, test_rows: int) -> Self:
        sums = resampled_sums(statistics, test_rows)
        scores = np.array(list(statistics.scores.values()))
        resampled = np.array([score_counts(metric, sums) for metric in METRICS])
        drawn = sums.any(axis=1)  # a resample may miss every row of a very small direction
        return cls(scores, np.where(drawn, resampled, scores[:, None]), _marked(statistics.rows, test_rows))

    @classmethod
    def pair(cls, a: Statistics, b: Statistics, test_rows: int) -> tuple[Self, Self]:
        """Two systems' estimates, for `Difference.between`."""
        if not np.array_equal(a.rows, b.rows):
            raise UserError("a paired test needs both systems' outputs for the same sentences")
        differing = _marked(a.rows[(a.counts != b.counts).any(axis=1)], test_rows)
        first, second = (cls.of(side, test_rows) for side in (a, b))
        return cls(first.scores, first.resampled, differing), cls(second.scores, second.resampled, differing)

    def __add__(self, other: "Estimate") -> "Estimate":
        return Estimate(
            self.scores + other.scores,
            self.resampled + other.resampled,
            self.rows | other.rows,
            self.directions + other.directions,
        )

    def means(self) -> dict[str, float]:
        return dict(zip(METRICS, (self.scores / self.directions).tolist(), strict=True))

    def intervals(self) -> dict[str, list[float]]:
        return dict(zip(METRICS, map(interval, self.resampled / self.directions), strict=True))


@dataclass(frozen=True)
class Difference:
    """In one metric, between the means over directions of two systems."""

    a: float
    b: float
    difference: float
    """`b - a`."""
    low: float
    high: float
    """The 95% interval of the difference."""
    p: float
    """Two-sided, and not corrected for other tests. Identical outputs give 1."""

    @classmethod
    def between(cls, a: Estimate, b: Estimate) -> dict[str, Self]:
        """Student's t on the bootstrap's standard error.

        Counting resamples cannot give p under 1 / RESAMPLES, so nothing would survive a correction for
        more than 50 directions. Only rows that differ are evidence: they set the degrees of freedom, and
        p is never below that of a sign test that all of them win.
        """
        differing = int(a.rows.sum())
        freedom = max(differing - 1, 1)
        errors = (b.resampled - a.resampled).std(axis=1) / a.directions * math.sqrt(1 + 1 / freedom)
        # Wallace's approximation: z = scale * sqrt(freedom * log(1 + t**2 / freedom))
        scale = (8 * freedom + 1) / (8 * freedom + 3)
        reach = math.sqrt(freedom * math.expm1((_Z_AT_LEVEL / scale) ** 2 / freedom))
        found = {}
        for (metric, first), second, error in zip(
            a.means().items(), b.means().values(), errors.tolist(), strict=True
        ):
            gain = second - first
            z = scale * math.sqrt(freedom * math.log1p((gain / max(error, 1e-9)) ** 2 / freedom))
            p = min(1.0, max(math.erfc(z / math.sqrt(2)), 0.5 ** (differing - 1)))
            found[metric] = cls(first, second, gain, gain - reach * error, gain + reach * error, p)
        return found

    def __str__(self) -> str:
        return f"{self.difference:+.2f} [{self.low:+.2f}, {self.high:+.2f}]"


def paired_bootstrap(a: Mapping[Any, Statistics], b: Mapping[Any, Statistics]) -> dict[str, Difference]:
    """For each metric, how far `b` is above `a`, on average over the directions that are their keys."""
    if a.keys() != b.keys() or not a:
        raise UserError("a paired test needs both systems' outputs for the same directions")
    test_rows = 1 + max(int(statistics.rows.max()) for statistics in a.values())
    firsts, seconds = zip(*(Estimate.pair(a[key], b[key], test_rows) for key in a), strict=True)
    return Difference.between(sum(firsts[1:], firsts[0]), sum(seconds[1:], seconds[0]))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction: under `LEVEL`, the chance of even one false finding among them is at most that."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1).tolist()


def resampled_sums(statistics: Statistics, test_rows: int) -> Floats:
    """`[RESAMPLES, COLUMNS]`."""
    sums = np.zeros((statistics.counts.shape[1], RESAMPLES))
    for start in range(0, len(statistics.rows), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        sums += statistics.counts[part].T.astype(np.float64) @ _draws(test_rows)[statistics.rows[part]]
    return sums.T


def interval(resampled: Floats) -> list[float]:
    """The ends of the middle 95%."""
    ordered, tail = np.sort(resampled), len(resampled) // 40
    return ordered[[tail, -1 - tail]].tolist()


@lru_cache(maxsize=2)
def _draws(test_rows: int) -> NDArray[np.uint8]:
    """`[test_rows, RESAMPLES]`: how often each resample draws each row."""
    generator = np.random.default_rng(SEED)
    draws = np.empty((test_rows, RESAMPLES), np.uint8)
    for column in draws.T:
        column[:] = np.bincount(generator.integers(test_rows, size=test_rows), minlength=test_rows)
    return draws


def _marked(rows: NDArray[np.int64], test_rows: int) -> NDArray[np.bool_]:
    marks = np.zeros(test_rows, bool)
    marks[rows] = True
    return marks
