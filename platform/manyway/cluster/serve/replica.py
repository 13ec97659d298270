"""One engine, with all the models of its profile, as a Serve replica."""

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
from manyway.workflows.load import open_backend


class OtherModel(Exception):
    """During a rollout, a replica or a gateway was asked for what only the other version can do."""


class Replica:
    def __init__(self, spec: ServeSpec, pool: PoolSpec) -> None:
        profile = spec.profile_of(pool)
        manifest = Manifest.read(profile.model)
        self._languages, self._tags = set(manifest.languages), set(manifest.codec.sentence_tags)
        self._engine = open_backend(profile, spec.engine_of(pool, _cores()))
        self._peak_tokens = 0
        # A replica takes traffic only after this: its kernels are compiled, and its model works.
        source, targets = next(iter(manifest.directions.items()))
        trials = [Job("Test 1, 2, 3.", source, targets[0], SearchSpec(beam=beam)) for beam in (1, 4)]
        try:
            self._engine.run(trials)
        except FloatingPointError as error:
            raise UserError(f"{profile.model} is damaged: {error}") from error

    async def run(self, jobs: Sequence[Job]) -> list[Output]:
        if not all(map(self._knows, jobs)):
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

    def _knows(self, job: Job) -> bool:
        languages = job.source, job.target, *(language for _, language in job.others)
        return self._languages.issuperset(languages) and self._tags.issuperset(job.tags)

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
