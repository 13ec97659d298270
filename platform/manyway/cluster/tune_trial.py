"""A trial in Ray Tune: it drives a Ray Train run from one validation to the next."""

from typing import Any

from ray import tune

from manyway.cluster.train_worker import Work
from manyway.cluster.trainer import Training
from manyway.workflows.sweep.task import Task

VALIDATION, SCORE, ERROR, CUT_SHORT = "validation", "score", "error", "cut_short"


class TrialDriver(tune.Trainable):
    """The workers wait at each validation until Tune asks for another step, so none is trained in vain."""

    def setup(self, config: dict[str, Any]) -> None:
        self._task: Task = config["task"]
        self._training: Training | None = None
        self._reported = 0

    def step(self) -> dict[str, Any]:
        """A resumed trial first reports its old validations again, for the scheduler to know them."""
        task = self._task
        while len(scores := task.interim()) <= self._reported:
            if task.answers():
                return {"done": True}
            if self._training and self._training.has_ended:
                return {"done": True, CUT_SHORT: True, ERROR: _failure(self._training)}
            self._advance()
        self._reported += 1
        return {
            VALIDATION: self._reported,
            SCORE: scores[self._reported - 1],
            "done": self._reported == task.halt,
        }

    def _advance(self) -> None:
        task = self._task
        if self._training:
            self._training.release()
        else:
            self._training = Training(Work(task.run, self.config["mailbox"], True, task.sit_exam))
        while not (self._training.is_held or self._training.has_ended):
            self._training.collect()

    def cleanup(self) -> None:
        """Let Ray Train end by itself: only then does it give its cores back."""
        if self._training:
            self._training.stop()
            while not self._training.has_ended:
                self._training.collect()

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        self.setup(new_config)
        return True


def _failure(training: Training) -> str:
    try:
        training.raise_failure()
    except Exception as error:
        return (str(error).strip() or repr(error)).splitlines()[-1]
    return ""
