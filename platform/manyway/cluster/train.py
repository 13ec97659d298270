"""A run on Ray Train."""

import logging
import signal
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Protocol

import ray
from filelock import FileLock, Timeout

from manyway import storage
from manyway.cluster import embedded
from manyway.cluster.hardware import find_hardware
from manyway.data.prepared import Prepared
from manyway.errors import Interrupted, UserError
from manyway.spec.recipe import Recipe
from manyway.train.metrics import Row
from manyway.train.settings import Run
from manyway.workflows.plan import bundle_of, is_finished, plan_run, prepare_run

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


def train(recipe: Recipe, watcher: Watcher) -> str:
    """Prepare, train or resume, and publish; gives the bundle's path."""
    with _only_writer(recipe.run_dir):
        data = prepare_run(recipe)
        with embedded.connect(embedded.LEAN) as is_embedded:
            run = plan_run(recipe, data, find_hardware(recipe.train, can_grow=not is_embedded))
            if not is_finished(run):
                watcher.started(run, data)
                _supervise(run, watcher)
    return bundle_of(recipe.run_dir)


def _only_writer(run_dir: str) -> AbstractContextManager[Any]:
    if storage.is_remote(run_dir):
        return nullcontext()
    lock = FileLock(Path(storage.absolute(run_dir), ".lock"), blocking=False)
    try:
        return lock.acquire()
    except Timeout:
        raise UserError(f"another process is training in {run_dir}") from None


class _Mailbox:
    """Takes rows from a worker without making it wait, which `ray.train.report` would."""

    def __init__(self) -> None:
        self._letters: list[Row | UserError] = []
        self._stop = self._is_training = False

    def put(self, letter: Row | UserError) -> None:
        self._letters.append(letter)

    def exchange(self, stop: bool) -> tuple[list[Row | UserError], bool]:
        """Leave word of whether to stop; gives the letters, and whether there are steps to save yet."""
        letters, self._letters, self._stop = self._letters, [], stop
        return letters, self._is_training

    def should_stop(self) -> bool:
        self._is_training = True
        return self._stop


def _supervise(run: Run, watcher: Watcher) -> None:
    """Train on another thread, while this one passes rows to the watcher and signals to the workers."""
    mailbox: Any = ray.remote(num_cpus=0)(_Mailbox).remote()
    outcome: Future[None] = Future()
    threading.Thread(target=_fit, args=(run, mailbox, outcome), daemon=True).start()
    refusal, done = None, False
    with _first_signal() as signalled:
        while not done:
            done = bool(wait([outcome], timeout=0.5).done)
            letters, is_training = ray.get(mailbox.exchange.remote(signalled.is_set()))
            for letter in letters:
                if isinstance(letter, UserError):
                    refusal = letter
                else:
                    watcher.row(letter)
            if signalled.is_set() and not is_training:
                raise KeyboardInterrupt
    if refusal:
        raise refusal
    outcome.result()
    if signalled.is_set() and not is_finished(run):
        raise Interrupted(f"stopped with a checkpoint in {run.run_dir}; the same command resumes")


@contextmanager
def _first_signal() -> Iterator[threading.Event]:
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


def _fit(run: Run, mailbox: Any, outcome: Future[None]) -> None:
    from ray.train.torch import TorchTrainer

    from manyway.cluster.train_worker import work

    logging.getLogger("ray.train").setLevel(logging.WARNING)
    api: Any = ray.train  # its annotations are still those of Train's first version
    settings = run.settings
    variables = {"DS_ACCELERATOR": settings.device, "OMP_NUM_THREADS": str(settings.threads)}
    try:
        # Checkpoints go straight to run_dir, so Ray's own storage holds nothing that is needed afterwards.
        with tempfile.TemporaryDirectory(prefix="manyway-train-") as scratch:
            TorchTrainer(
                work,
                train_loop_config={"run": run, "mailbox": mailbox},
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
