"""What is known of each trial, and how its scores become one number."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, Self

from pydantic import BaseModel

from manyway.spec.tuning import Judge
from manyway.workflows.exam import Exam
from manyway.workflows.sweep.space import Values

TIERS = ("high", "mid", "low")

Status = Literal["open", "finished", "stopped", "handed on", "failed"]


class Cost(BaseModel):
    """Of a trial's own steps: not of those that it took over from a parent."""

    tokens: int = 0
    flops: float = 0.0
    step_seconds: float = 0.0


class Trial(BaseModel):
    format: Literal["manyway trial"] = "manyway trial"
    version: Literal[1] = 1
    number: int = 0
    point: dict[str, float]
    values: Values
    halt: int | None = None
    """The validation at which it is to wait for a promotion."""
    generation: int | None = None
    """In a population: the validation up to which it trains."""
    parent: int | None = None
    """In a population: the trial whose checkpoint it starts from."""
    status: Status = "open"
    error: str = ""
    interim: list[float] = []
    """At each validation, the judge's measure of chrF or of minus the loss."""
    chrf: dict[str, float] = {}
    """When finished: its bundle's, on the sweep's dev set."""
    speed: float | None = None
    parameters: int | None = None
    cost: Cost = Cost()
    seconds: float = 0.0
    """From being handed to Ray until its result, over all its starts."""


@dataclass(frozen=True)
class Judging:
    judge: Judge
    tiers: dict[str, list[str]]
    """Directions by their training pairs. Those of equal size stay together, so a tier may lack."""

    @classmethod
    def of(cls, judge: Judge, exam: Exam) -> Self:
        sizes = sorted({each.training_pairs for each in exam.directions.values()})
        mid_from, high_from = _cut(sizes, 1 / 6, 1 / 2), _cut(sizes, 1 / 2, 5 / 6)
        tier_of = {
            size: "high" if size >= high_from else "mid" if size >= mid_from else "low" for size in sizes
        }
        tiers = {
            tier: [name for name, each in exam.directions.items() if tier_of[each.training_pairs] == tier]
            for tier in TIERS
        }
        return cls(judge, {tier: names for tier, names in tiers.items() if names})

    def counted(self, scores: Mapping[str, float]) -> list[str]:
        """The directions whose mean the judge takes."""
        names = [name for tier in self.tiers.values() for name in tier if name in scores]
        if self.judge == "worst":
            return [min(names, key=scores.__getitem__)]
        return [name for name in names if self.judge == "macro" or name in self.tiers["low"]]

    def score(self, scores: Mapping[str, float]) -> float:
        return fmean(scores[name] for name in self.counted(scores))

    def measures(self, chrf: Mapping[str, float]) -> dict[str, float]:
        tiers = {tier: fmean(chrf[name] for name in names) for tier, names in self.tiers.items()}
        return {"macro": fmean(chrf.values()), **tiers, "worst": min(chrf.values())}


def _cut(sizes: Sequence[int], start: float, end: float) -> float:
    """The size above the widest gap in that part of the ranking, so that near twins stay together."""
    if len(sizes) == 1:
        return math.inf
    places = [place for place in range(1, len(sizes)) if start < place / len(sizes) <= end] or [1]
    return sizes[max(places, key=lambda place: sizes[place] / sizes[place - 1])]
