"""One engine, as a Serve replica."""

import asyncio
from collections.abc import Sequence

import psutil
from ray._private.utils import get_num_cpus

from manyway.bundle.manifest import Manifest
from manyway.cluster.serve.scaling import QUEUED_TOKENS
from manyway.errors import UserError
from manyway.spec.decoding import SearchSpec
from manyway.spec.serving import PoolSpec, ServeSpec
from manyway.translate.backend import Job, Output


class OtherModel(Exception):
    """During a rollout, a replica or a gateway was asked for what only the other version can do."""


class Replica:
    def __init__(self, spec: ServeSpec, pool: PoolSpec) -> None:
        from manyway.engine.engine import Engine  # the gateway imports this module, and has no torch

        model = spec.model_of(pool)
        manifest = Manifest.read(model)
        self._languages = set(manifest.languages)
        self._engine = Engine.open(model, spec.engine_of(pool, _cores()))
        self._peak_tokens = 0
        # A replica takes traffic only after this: its kernels are compiled, and its model works.
        source, targets = next(iter(manifest.directions.items()))
        trials = [Job("Test 1, 2, 3.", source, targets[0], SearchSpec(beam=beam)) for beam in (1, 4)]
        try:
            self._engine.run(trials)
        except FloatingPointError as error:
            raise UserError(f"{model} is damaged: {error}") from error

    async def run(self, jobs: Sequence[Job]) -> list[Output]:
        if not all(job.source in self._languages and job.target in self._languages for job in jobs):
            raise OtherModel
        futures = self._engine.submit(jobs)
        self._peak_tokens = max(self._peak_tokens, self._engine.queued_tokens, 1)
        try:
            # Last first: by then most others are done, and the event loop need not be woken for them.
            for future in reversed(futures):
                if not future.done():
                    await asyncio.wrap_future(future)
            return [future.result() for future in futures]
        finally:
            for future in futures:
                future.cancel()

    async def queued_tokens(self) -> int:
        return self._engine.queued_tokens

    async def record_autoscaling_stats(self) -> dict[str, float]:
        """The peak since the last report, so that a pool with brief requests is not taken for idle."""
        peak, self._peak_tokens = max(self._peak_tokens, self._engine.queued_tokens), 0
        return {QUEUED_TOKENS: peak}

    async def check_health(self) -> None:
        if not self._engine.alive:
            raise RuntimeError("the engine has stopped")


def _cores() -> int:
    """Within a container's limit. Torch cannot say, since Ray sets OMP_NUM_THREADS in its workers."""
    usable = max(1, int(get_num_cpus()))
    return min(usable, psutil.cpu_count(logical=False) or usable)
