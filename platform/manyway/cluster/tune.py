"""A sweep on Ray Tune.

Tune's own record of an experiment is a pickle, so it goes to a scratch folder. A sweep resumes from its
trials' folders, and gives a new Tuner what is left.
"""

import logging
import tempfile
import threading
import time
from dataclasses import dataclass
from typing import Any, Protocol

import ray
from ray.tune import CheckpointConfig, RunConfig, TuneConfig, Tuner, with_resources
from ray.tune.search import Searcher

from manyway.cluster import embedded
from manyway.cluster.hardware import share_hardware
from manyway.cluster.mailbox import open_mailbox
from manyway.cluster.prepare import on_ray
from manyway.cluster.train import first_signal, only_writer
from manyway.cluster.tune_trial import ERROR, SCORE, VALIDATION, TrialDriver
from manyway.errors import Interrupted, UserError
from manyway.spec.recipe import Recipe
from manyway.train.settings import Hardware
from manyway.workflows.sweep.sweep import Sweep
from manyway.workflows.sweep.task import Task
from manyway.workflows.sweep.trials import Trial

_QUIET = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}
_DRIVER_NEEDS = {"CPU": 0.0, "memory": 50 << 20}
"""With a core of its own, a trial's driver could take the last one from its workers."""


class Watcher(Protocol):
    def started(self, sweep: Sweep, hardware: Hardware, concurrent: int) -> None: ...

    def validated(self, trial: Trial, validation: int, score: float) -> None: ...

    def ended(self, trial: Trial) -> None: ...


def tune(recipe: Recipe, watcher: Watcher) -> Sweep:
    """Run the trials that are still to do."""
    with only_writer(recipe.run_dir):
        with on_ray() as spread:
            sweep = Sweep(recipe, spread)
        if sweep.has_work():
            with embedded.connect(embedded.LEAN | _QUIET) as is_embedded, first_signal() as signalled:
                most = recipe.tune.concurrent
                hardware, concurrent = share_hardware(recipe.train, most, sweep.width, not is_embedded)
                watcher.started(sweep, hardware, concurrent)
                _fit(_Dispatcher(sweep, hardware, concurrent, watcher, signalled))
            if signalled.is_set():
                raise Interrupted(f"stopped with checkpoints in {recipe.run_dir}; the same command resumes")
    return sweep


def _fit(dispatcher: "_Dispatcher") -> None:
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    with tempfile.TemporaryDirectory(prefix="manyway-tune-") as scratch:
        Tuner(
            with_resources(TrialDriver, _DRIVER_NEEDS),
            tune_config=TuneConfig(
                search_alg=dispatcher,
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=RunConfig(
                storage_path=scratch, verbose=0, checkpoint_config=CheckpointConfig(checkpoint_at_end=False)
            ),
        ).fit()


@dataclass(frozen=True)
class _Live:
    trial: Trial
    task: Task
    since: float


class _Dispatcher(Searcher):
    """Hands Tune the sweep's next trials while there is room, and the sweep their ends."""

    def __init__(
        self, sweep: Sweep, hardware: Hardware, concurrent: int, watcher: Watcher, signalled: threading.Event
    ) -> None:
        super().__init__(SCORE, "max")
        self._sweep, self._hardware, self._concurrent = sweep, hardware, concurrent
        self._watcher, self._signalled = watcher, signalled
        self._mailbox = open_mailbox()
        self._live: dict[str, _Live] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {}

    def save(self, checkpoint_path: str) -> None:
        """The trials' folders hold it all."""

    def suggest(self, trial_id: str) -> Any:
        if self._signalled.is_set():
            ray.get([self._mailbox.stop.remote(each.task.run.run_dir) for each in self._live.values()])
            return self.FINISHED
        while len(self._live) < self._concurrent and (trial := self._sweep.next_trial()):
            try:
                task = self._sweep.begin(trial, self._hardware)
            except UserError as error:
                self._sweep.end(trial, None, error=str(error))
                self._watcher.ended(trial)
            else:
                self._live[trial_id] = _Live(trial, task, time.monotonic())
                return {"task": task, "mailbox": self._mailbox}
        return None if self._live else self.FINISHED

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        self._watcher.validated(self._live[trial_id].trial, result[VALIDATION], result[SCORE])

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        live = self._live.pop(trial_id)
        run_dir, result = live.task.run.run_dir, result or {}
        problem = "the process that drove it died" if error else result.get(ERROR, "")
        if problem:
            ray.get(self._mailbox.free_group.remote(run_dir))
        seconds = time.monotonic() - live.since
        self._sweep.end(live.trial, live.task, seconds, problem)
        self._watcher.ended(live.trial)
