"""A run on Ray Train."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread
from typing import Any, Protocol

import ray

from manyway.cluster import embedded
from manyway.cluster.hardware import find_hardware
from manyway.data.prepared import Prepared
from manyway.errors import UserError
from manyway.spec.recipe import Recipe
from manyway.train.metrics import Row
from manyway.train.settings import Run
from manyway.workflows.plan import bundle_of, is_finished, plan_run, prepare_run

_RESTARTS = 3
MALLOC_TUNING = {
    # Keep freed tensors in glibc's heap: mapping them afresh each step costs a quarter of a CPU's time.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 34),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}


class Watcher(Protocol):
    def started(self, run: Run, data: Prepared) -> None: ...

    def row(self, row: Row) -> None: ...


def train(recipe: Recipe, watcher: Watcher) -> str:
    """Prepare, train or resume, and publish; gives the bundle's path."""
    data = prepare_run(recipe)
    with embedded.connect() as is_embedded:
        run = plan_run(recipe, data, find_hardware(recipe.train, can_grow=not is_embedded))
        if not is_finished(run):
            watcher.started(run, data)
            with _forwarding(watcher) as mailbox:
                _fit(run, mailbox)
    return bundle_of(recipe.run_dir)


def _fit(run: Run, mailbox: Any) -> None:
    from ray.train import FailureConfig, RunConfig, ScalingConfig
    from ray.train.torch import TorchTrainer

    logging.getLogger("ray.train").setLevel(logging.WARNING)
    settings = run.settings
    variables = {"DS_ACCELERATOR": settings.device, "OMP_NUM_THREADS": str(settings.threads)}
    # Checkpoints go straight to run_dir, so Ray's own storage holds nothing that is needed afterwards.
    with tempfile.TemporaryDirectory(prefix="manyway-train-") as scratch:
        TorchTrainer(
            _work,
            train_loop_config={"run": run, "mailbox": mailbox},
            scaling_config=ScalingConfig(
                num_workers=settings.workers,
                use_gpu=settings.device == "cuda",
                resources_per_worker={"CPU": settings.threads},
            ),
            run_config=RunConfig(
                storage_path=scratch,
                failure_config=FailureConfig(max_failures=_RESTARTS),
                worker_runtime_env={"env_vars": MALLOC_TUNING | variables},
            ),
        ).fit()


def _work(config: dict[str, Any]) -> None:
    from ray.train.torch import get_device

    from manyway.workflows.fit import fit

    mailbox = config["mailbox"]
    try:
        fit(config["run"], get_device(), mailbox.put.remote)
    except UserError as error:  # a restart would only meet it again
        ray.get(mailbox.put.remote(error))


class _Mailbox:
    """Takes rows from a worker without making it wait, which `ray.train.report` would."""

    def __init__(self) -> None:
        self._letters: list[Any] = []

    def put(self, letter: Any) -> None:
        self._letters.append(letter)

    def take(self) -> list[Any]:
        letters, self._letters = self._letters, []
        return letters


@contextmanager
def _forwarding(watcher: Watcher) -> Iterator[Any]:
    """A mailbox whose rows reach `watcher`, and whose first error is raised when the block ends."""
    mailbox: Any = ray.remote(num_cpus=0)(_Mailbox).remote()
    done, errors = Event(), []

    def deliver() -> None:
        for letter in ray.get(mailbox.take.remote()):
            errors.append(letter) if isinstance(letter, UserError) else watcher.row(letter)

    def keep_delivering() -> None:
        while not done.wait(1):
            deliver()

    courier = Thread(target=keep_delivering, daemon=True)
    courier.start()
    try:
        yield mailbox
    finally:
        done.set()
        courier.join()
    deliver()
    if errors:
        raise errors[0]
