"""A trial in Ray Tune: it drives a Ray Train run, and reports its validations."""

from typing import Any

from ray import tune

from manyway.cluster.train_worker import Work
from manyway.cluster.trainer import Training
from manyway.workflows.sweep.task import Task

VALIDATION, SCORE, ERROR = "validation", "score", "error"


class TrialDriver(tune.Trainable):
    def setup(self, config: dict[str, Any]) -> None:
        self._task: Task = config["task"]
        self._reported = len(self._task.interim())
        self._scores: list[float] = []
        work = Work(self._task.run, config["mailbox"], self._task.has_halted, self._task.sit_exam)
        self._training = None if self._task.has_halted() else Training(work)

    def step(self) -> dict[str, Any]:
        """Ends only once Ray Train has, and so has given its cores back."""
        while not self._scores:
            if not self._training or self._training.has_ended:
                return {"done": True, ERROR: self._failure()}
            self._scores = self._task.scores(self._training.collect())
        self._reported += 1
        return {VALIDATION: self._reported, SCORE: self._scores.pop(0)}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.setup(new_config)
        return True

    def _failure(self) -> str:
        try:
            if self._training:
                self._training.raise_failure()
        except Exception as error:
            return (str(error).strip() or repr(error)).splitlines()[-1]
        return ""
