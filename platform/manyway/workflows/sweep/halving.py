"""Asynchronous successive halving (ASHA), in the form that pauses trials and promotes the best.

Ray Tune's ASHAScheduler can only stop a trial for good, so it lets the first ones run on unjudged. With few
trials and room for one, that is much of the sweep.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from manyway.workflows.sweep.trials import Trial


@dataclass(frozen=True)
class Halving:
    validations: int
    reduction: int

    @property
    def rungs(self) -> list[int]:
        """The validations at which trials wait, each `reduction` times as far as the one before."""
        rungs, rung = list[int](), self.validations
        while rung := rung // self.reduction:
            rungs.insert(0, rung)
        return rungs or [1]

    def promotion(self, trials: Sequence[Trial]) -> Trial | None:
        """A waiting trial that is among the best of its rung, with its next halt."""
        return next(filter(None, (self._best(trials, rung, math.floor) for rung in self.rungs[::-1])), None)

    def last_promotion(self, trials: Sequence[Trial]) -> Trial | None:
        """When no new trial will come, each full rung rounds its share up, so that one always finishes."""
        for rung in self.rungs:
            if any(each.status == "open" and len(each.interim) < rung for each in trials):
                break
            if promoted := self._best(trials, rung, math.ceil):
                return promoted
        return None

    def _best(self, trials: Sequence[Trial], rung: int, rounded: Callable[[float], int]) -> Trial | None:
        arrived = [each for each in trials if len(each.interim) >= rung and each.status != "failed"]
        arrived.sort(key=lambda each: -each.interim[rung - 1])
        for trial in arrived[: rounded(len(arrived) / self.reduction)]:
            if trial.status == "stopped" and trial.halt == rung:
                halt = next((each for each in self.rungs if each > rung), None)
                return trial.model_copy(update={"status": "open", "halt": halt})
        return None
