"""Ray Train at work on another thread."""

import logging
import tempfile
import threading
from concurrent.futures import Future, wait
from typing import Any

import ray
from ray.train.v2._internal.callbacks import DatasetsCallback
from ray.train.v2._internal.callbacks.placement_group_callback import PlacementGroupCleanerCallback
from ray.train.v2.torch.torch_trainer import TorchTrainer

from manyway.cluster import embedded
from manyway.cluster.train_worker import Work
from manyway.errors import UserError
from manyway.train import cost
from manyway.train.metrics import Row

_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
MALLOC_TUNING = _HUGE_PAGES | {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 34)}
"""Keeps freed tensors in glibc's heap: mapping them afresh at each step costs up to a quarter of the time."""
_MALLOC_THRIFT = _HUGE_PAGES | {"MALLOC_MMAP_THRESHOLD_": str(1 << 20)}
"""Gives them back. The shards of a large model would leave gigabytes of holes in the heap."""
_LARGE_MODEL = 10**8

_RESTARTS = 3


class Training:
    """The attributes are as of the last `collect`."""

    def __init__(self, work: Work) -> None:
        self._mailbox, self._run_dir = work.mailbox, work.run.run_dir
        self._outcome: Future[None] = Future()
        self._refusal: UserError | None = None
        self.has_ended = self.has_steps = False
        threading.Thread(target=_fit, args=(work, self._outcome), daemon=True).start()

    def collect(self) -> list[Row]:
        """Wait a moment, and give the rows that have come."""
        self.has_ended = bool(wait([self._outcome], timeout=0.25).done)
        letters, self.has_steps = ray.get(self._mailbox.collect.remote(self._run_dir))
        self._refusal = next((each for each in letters if isinstance(each, UserError)), self._refusal)
        return [each for each in letters if not isinstance(each, UserError)]

    def stop(self) -> None:
        ray.get(self._mailbox.stop.remote(self._run_dir))

    def raise_failure(self) -> None:
        if self._refusal:
            raise self._refusal
        self._outcome.result()


class _Trainer(TorchTrainer):
    def _create_default_callbacks(self) -> list[Any]:
        """Less two that each start a process. No run has Ray datasets. The cleaner needs a dashboard: with
        none it does nothing, and is waited for 12 seconds at the end."""
        idle = (DatasetsCallback, *([PlacementGroupCleanerCallback] * embedded.lacks_dashboard()))
        return [each for each in super()._create_default_callbacks() if not isinstance(each, idle)]


def _fit(work: Work, outcome: Future[None]) -> None:
    logging.getLogger("ray.train").setLevel(logging.WARNING)
    api: Any = ray.train  # its annotations are still those of Train's first version
    settings = work.run.settings
    is_large = cost.parameters(work.run.identity.choices.architecture) > _LARGE_MODEL
    variables = {"DS_ACCELERATOR": settings.device, "OMP_NUM_THREADS": str(settings.threads)}
    try:
        # Checkpoints go straight to run_dir, so Ray's own storage holds nothing that is needed afterwards.
        with tempfile.TemporaryDirectory(prefix="manyway-train-") as scratch:
            _Trainer(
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
                    worker_runtime_env={
                        "env_vars": (_MALLOC_THRIFT if is_large else MALLOC_TUNING) | variables
                    },
                ),
            ).fit()
    except BaseException as error:
        outcome.set_exception(error)
    else:
        outcome.set_result(None)
