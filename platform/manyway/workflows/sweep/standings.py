"""A sweep's trials in order of merit, and how sure that order is."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any, Self

from manyway import storage
from manyway.errors import UserError
from manyway.evaluate.bootstrap import LEVEL, Difference, holm, paired_bootstrap
from manyway.evaluate.metrics import Statistics
from manyway.workflows.exam import Answers
from manyway.workflows.sweep.sweep import Sweep
from manyway.workflows.sweep.task import answers_of
from manyway.workflows.sweep.trials import Trial

MOST_COMPARED = 16
"""Runners-up that are tested against the best."""


@dataclass(frozen=True)
class Standings:
    sweep: Sweep
    finished: list[Trial]
    """The best first."""
    behind: dict[int, Difference]
    """By trial number: a runner-up's chrF less the best one's, on the directions that count for the best."""

    @classmethod
    def of(cls, sweep: Sweep) -> Self:
        finished = sorted((each for each in sweep.trials if each.chrf), key=sweep.score, reverse=True)
        if not finished:
            failed = next((each for each in sweep.trials if each.error), None)
            raise UserError(
                "no trial finished" + (f"; trial {failed.number}: {failed.error}" if failed else "")
            )
        best, *others = finished[: 1 + MOST_COMPARED]
        counted = sweep.judging.counted(best.chrf)
        first = _statistics(sweep, best, counted)
        behind = {
            each.number: paired_bootstrap(first, _statistics(sweep, each, counted))["chrf"] for each in others
        }
        return cls(sweep, finished, behind)

    @property
    def best(self) -> Trial:
        return self.finished[0]

    @property
    def trials(self) -> list[Trial]:
        """All: after the finished ones, those that came furthest."""
        rest = (each for each in self.sweep.trials if not each.chrf)
        return self.finished + sorted(
            rest, key=lambda each: (len(each.interim), each.interim[-1:]), reverse=True
        )

    @property
    def keys(self) -> list[str]:
        return list({key: None for each in self.sweep.trials for key in each.values})

    @property
    def ties(self) -> list[int]:
        """The runners-up that the dev set cannot tell from the best."""
        corrected = holm([each.p for each in self.behind.values()]) if self.behind else []
        return [number for number, p in zip(self.behind, corrected, strict=True) if p >= LEVEL]

    def speed(self, trial: Trial) -> float:
        """The median of the finished trials of its size, which differ only by chance."""
        return median(each.speed or 0 for each in self.finished if each.parameters == trial.parameters)

    def verdict(self) -> str:
        best, judge = self.best, self.sweep.spec.judge
        said = f"Trial {best.number} is best, with a {judge} dev chrF of {self.sweep.score(best):.2f}."
        if ties := self.ties:
            others = f"trial{'s' * (len(ties) > 1)} {', '.join(map(str, ties))}"
            return f"{said} The dev set cannot tell it from {others}."
        return f"{said} It is significantly ahead of the finished runners-up." if self.behind else said

    def row(self, trial: Trial) -> dict[str, Any]:
        """None where a trial has no such figure."""
        judging, behind = self.sweep.judging, self.behind.get(trial.number)
        measures = judging.measures(trial.chrf) if trial.chrf else {}
        return {
            "trial": trial.number,
            **{key: trial.values.get(key) for key in self.keys},
            "status": trial.status,
            "validations": len(trial.interim),
            **{name: measures.get(name) for name in ("macro", *judging.tiers, "worst")},
            "behind_low": behind and behind.low,
            "behind_high": behind and behind.high,
            "parameters": trial.parameters,
            "characters_a_second": trial.speed,
            **trial.cost.model_dump(),
            "other_seconds": max(0, trial.seconds - trial.cost.step_seconds),
            "parent": trial.parent,
            "error": trial.error,
        }


def pareto_front(points: Sequence[tuple[float, float]]) -> list[int]:
    """The places of the points that no other beats, where more is better on both axes."""
    front: list[int] = []
    for place in sorted(range(len(points)), key=points.__getitem__, reverse=True):
        if not front or points[place][1] > points[front[-1]][1]:
            front.append(place)
    return front


def _statistics(sweep: Sweep, trial: Trial, directions: Sequence[str]) -> dict[str, Statistics]:
    answers = storage.read_manifest(answers_of(sweep.folder_of(trial.number)), Answers)
    return sweep.exam.statistics(answers, directions)
