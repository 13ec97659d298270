"""Translate chunks across a cluster with Ray Data."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from manyway.cluster import ray_data
from manyway.errors import UserError
from manyway.translate.translator import Translator
from manyway.workflows.chunks import Chunks


def over_cluster(chunks: Chunks, names: list[str]) -> Iterator[int]:
    """The `Spread` of a cluster."""
    with ray_data.connect():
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

    translated = ray_data.dataset_of(names).map(
        _Worker,
        fn_constructor_args=(chunks, threads),
        # It starts with what the cluster holds now, so asking for more never blocks.
        compute=ray.data.ActorPoolStrategy(
            min_size=1, initial_size=max(min(workers, room), 1), max_size=workers
        ),
        num_cpus=threads,
        num_gpus=1 if gpus else 0,
        max_task_retries=ray_data.RETRIES,
    )
    for batch in translated.iter_batches(batch_size=None, prefetch_batches=0, batch_format="pyarrow"):
        yield from batch.to_pylist()
