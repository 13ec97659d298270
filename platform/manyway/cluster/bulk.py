"""Translate chunks across a cluster with Ray Data."""

import logging
import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from manyway.cluster.embedded import connect, has_cluster
from manyway.errors import UserError
from manyway.translate.translator import Translator
from manyway.workflows.chunks import Chunks

RETRIES = 5
"""Of a chunk whose worker dies. Ray Data would try for ever."""


def over_cluster(chunks: Chunks, names: list[str]) -> Iterator[int]:
    """Translate chunks, giving each one's count of warnings as it is done."""
    # Ray Data's own actors make Ray's core print a harmless error at every start.
    with connect({} if has_cluster() else {"RAY_BACKEND_LOG_LEVEL": "fatal"}):
        for row in _spread(chunks, names):
            if row["refusal"]:
                raise UserError(row["refusal"])
            yield int(row["warned"])


class _Worker:
    def __init__(self, chunks: Chunks, threads: int) -> None:
        self._chunks = chunks
        self._threads = threads

    @cached_property
    def _translator(self) -> Translator:
        return self._chunks.work.open(self._threads)

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        try:
            return {"warned": self._chunks.translate(row["item"], self._translator), "refusal": ""}
        except (UserError, OSError) as error:  # as data, since Ray Data would print a traceback
            return {"warned": 0, "refusal": str(error)}


def _spread(chunks: Chunks, names: list[str]) -> Iterator[dict[str, Any]]:
    """One row for each chunk, as it is finished."""
    import ray
    import ray.data

    spec, resources = chunks.work, ray.cluster_resources()
    threads = spec.engine.threads or 1
    gpus = (
        0 if spec.engine.device == "cpu" or spec.engine.precision == "int8" else int(resources.get("GPU", 0))
    )
    room = gpus or int(resources.get("CPU", 0)) // threads
    if not room and not spec.workers:
        raise UserError(
            f"the cluster has no room for a worker of {threads} CPUs; if it autoscales, give workers"
        )
    workers = min(spec.workers or room, len(names))

    logging.getLogger("ray.data").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")  # nothing else bounds retries yet
    dataset = ray.data.from_items(names, override_num_blocks=len(names))
    dataset.context.enable_progress_bars = False
    translated = dataset.map(
        _Worker,
        fn_constructor_args=(chunks, threads),
        # It starts with what the cluster holds now, so asking for more never blocks.
        compute=ray.data.ActorPoolStrategy(
            min_size=1, initial_size=max(min(workers, room), 1), max_size=workers
        ),
        num_cpus=threads,
        num_gpus=1 if gpus else 0,
        max_task_retries=RETRIES,
    )
    for batch in translated.iter_batches(batch_size=None, prefetch_batches=0, batch_format="pyarrow"):
        yield from batch.to_pylist()  # type: ignore[union-attr]
