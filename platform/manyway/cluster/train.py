"""A run on Ray Train."""

import logging
import signal
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import ray
from filelock import FileLock, Timeout

from manyway import storage
from manyway.cluster import embedded
from manyway.cluster.hardware import find_hardware
from manyway.cluster.mailbox import open_mailbox
from manyway.data.prepared import Prepared
from manyway.errors import Interrupted, UserError
from manyway.spec.recipe import Recipe
from manyway.train.metrics import Row
from manyway.train.settings import Run
from manyway.workflows.plan import bundle_of, is_finished, plan_run, prepare_run

if TYPE_CHECKING:
    from manyway.cluster.train_worker import Work

MALLOC_TUNING = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 34),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}
"""Keeps freed tensors in glibc's heap: mapping them afresh at each step costs up to a quarter of the time."""

_RESTARTS = 3


class Watcher(Protocol):
    def started(self, run: Run, data: Prepared) -> None: ...

    def row(self, row: Row) -> None: ...


def train(recipe: Recipe, watcher: Watcher, calibrates: bool = True) -> str:
    """Prepare, train or resume, and publish; gives the bundle's path."""
    with only_writer(recipe.run_dir):
        data = prepare_run(recipe)
        with embedded.connect(embedded.LEAN) as is_embedded:
            run = plan_run(recipe, data, find_hardware(recipe.train, can_grow=not is_embedded))
            if not is_finished(run):
                watcher.started(run, data)
                _supervise(replace(run, calibrates=calibrates), watcher)
    return bundle_of(recipe.run_dir)


def only_writer(run_dir: str) -> AbstractContextManager[Any]:
    if storage.is_remote(run_dir):
        return nullcontext()
    lock = FileLock(Path(storage.absolute(run_dir), ".lock"), blocking=False)
    try:
        return lock.acquire()
    except Timeout:
        raise UserError(f"another process is training in {run_dir}") from None


def _supervise(run: Run, watcher: Watcher) -> None:
    """Pass rows to the watcher and signals to the workers."""
    from manyway.cluster.train_worker import Work

    training = Training(Work(run, open_mailbox()))
    with first_signal() as signalled:
        while not training.has_ended:
            for row in training.collect():
                watcher.row(row)
            if signalled.is_set():
                training.stop()
                if not training.has_steps:
                    raise KeyboardInterrupt
    training.raise_failure()
    if signalled.is_set() and not is_finished(run):
        raise Interrupted(f"stopped with a checkpoint in {run.run_dir}; the same command resumes")


class Training:
    """Ray Train at work on another thread. The attributes are as of the last `collect`."""

    def __init__(self, work: "Work") -> None:
        self._mailbox, self._run_dir = work.mailbox, work.run.run_dir
        self._outcome: Future[None] = Future()
        self._refusal: UserError | None = None
        self.has_ended = self.has_steps = self.is_held = False
        threading.Thread(target=_fit, args=(work, self._outcome), daemon=True).start()

    def collect(self) -> list[Row]:
        """Wait a moment, and give the rows that have come."""
        self.has_ended = bool(wait([self._outcome], timeout=0.25).done)
        letters, self.has_steps, self.is_held = ray.get(self._mailbox.collect.remote(self._run_dir))
        self._refusal = next((each for each in letters if isinstance(each, UserError)), self._refusal)
        return [each for each in letters if not isinstance(each, UserError)]

    def release(self) -> None:
        ray.get(self._mailbox.release.remote(self._run_dir))
        self.is_held = False

    def stop(self) -> None:
        ray.get(self._mailbox.stop.remote(self._run_dir))

    def raise_failure(self) -> None:
        if self._refusal:
            raise self._refusal
        self._outcome.result()


@contextmanager
def first_signal() -> Iterator[threading.Event]:
    """Note a first SIGINT or SIGTERM. A second one does what it usually does."""
    signalled = threading.Event()
    is_main = threading.current_thread() is threading.main_thread()
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if is_main}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def note(*_: object) -> None:
        signalled.set()
        restore()

    for number in usual:
        signal.signal(number, note)
    try:
        yield signalled
    finally:
        restore()


def _fit(work: "Work", outcome: Future[None]) -> None:
    from ray.train.torch import TorchTrainer

    logging.getLogger("ray.train").setLevel(logging.WARNING)
    api: Any = ray.train  # its annotations are still those of Train's first version
    settings = work.run.settings
    variables = {"DS_ACCELERATOR": settings.device, "OMP_NUM_THREADS": str(settings.threads)}
    try:
        # Checkpoints go straight to run_dir, so Ray's own storage holds nothing that is needed afterwards.
        with tempfile.TemporaryDirectory(prefix="manyway-train-") as scratch:
            TorchTrainer(
                lambda: work.do(),  # with a train_loop_config, the controller would import what workers do
                scaling_config=api.ScalingConfig(
                    num_workers=(settings.min_workers, settings.workers)
                    if settings.min_workers
                    else settings.workers,
                    use_gpu=settings.device == "cuda",
                    resources_per_worker={"CPU": settings.threads}
                    | ({"GPU": 1} if settings.device == "cuda" else {}),
                ),
                run_config=api.RunConfig(
                    storage_path=scratch,
                    failure_config=api.FailureConfig(max_failures=_RESTARTS),
                    worker_runtime_env={"env_vars": MALLOC_TUNING | variables},
                ),
            ).fit()
    except BaseException as error:
        outcome.set_exception(error)
    else:
        outcome.set_result(None)
