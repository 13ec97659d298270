"""A run on Ray Train."""

import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from filelock import FileLock, Timeout

from manyway import storage
from manyway.cluster import embedded
from manyway.cluster.hardware import find_hardware
from manyway.cluster.mailbox import open_mailbox
from manyway.cluster.prepare import on_ray
from manyway.data.prepared import Prepared
from manyway.errors import Interrupted, UserError
from manyway.spec.recipe import Recipe
from manyway.train.metrics import Row
from manyway.train.settings import Run
from manyway.workflows.plan import bundle_of, is_finished, plan_run, prepare_run


class Watcher(Protocol):
    def started(self, run: Run, data: Prepared) -> None: ...

    def row(self, row: Row) -> None: ...


def train(recipe: Recipe, watcher: Watcher, calibrates: bool = True) -> str:
    """Prepare, train or resume, and publish; gives the bundle's path."""
    with only_writer(recipe.run_dir):
        with on_ray() as spread:
            data = prepare_run(recipe, spread)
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
    from manyway.cluster.train_worker import Work  # Ray Train takes seconds to import
    from manyway.cluster.trainer import Training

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
