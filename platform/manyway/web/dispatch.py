"""Send each sentence to its pool, unless the pool is full."""

import asyncio
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Protocol

from manyway.errors import UserError
from manyway.spec.serving import PoolSpec, ServeSpec
from manyway.translate.backend import Job, Output
from manyway.web.assignment import Assignment
from manyway.web.carpool import Carpool, characters
from manyway.web.metrics import Metrics
from manyway.web.refusals import Refusal

LONG_CHARACTERS = 4000
_MIN_SENTENCE_COST = 20  # characters: the shortest sentence still takes a slot for several steps
_MIN_SENTENCES_PER_REPLICA = 32


class Pool(Protocol):
    """Engine replicas that hold one model."""

    async def run(self, jobs: Sequence[Job]) -> list[Output]:
        """Translate on one replica. Cancelling the call frees the replica's slots."""
        ...

    async def loads(self) -> list[int]:
        """The queued tokens of each live replica. Asking does not wake a pool at zero."""
        ...


class _Queue:
    """The characters that one gateway has sent to a pool and not got back.

    Long and short requests are counted apart, so that documents never cause a 429 for a sentence.
    """

    def __init__(self, pool: PoolSpec, gateways: int) -> None:
        self._name = pool.name
        self._capacity = pool.queue_characters * pool.max_replicas / gateways
        self._waiting: Counter[bool] = Counter()

    @contextmanager
    def holding(self, jobs: Sequence[Job]) -> Iterator[None]:
        size = sum(max(characters(job), _MIN_SENTENCE_COST) for job in jobs)
        is_long = size >= LONG_CHARACTERS
        if self._waiting[is_long] and self._waiting[is_long] + size > self._capacity:
            raise Refusal(429, f"{self._name} is full; try again shortly", retry_after=5 if is_long else 1)
        self._waiting[is_long] += size
        try:
            yield
        finally:
            self._waiting[is_long] -= size


class Dispatcher:
    def __init__(
        self, spec: ServeSpec, assignment: Assignment, pools: Mapping[str, Pool], metrics: Metrics
    ) -> None:
        self._assignment = assignment
        self._pools = {name: Carpool(pool.run) for name, pool in pools.items()}
        self._metrics = metrics
        self._queues = {pool.name: _Queue(pool, spec.gateways) for pool in spec.pools}
        self._replicas = {pool.name: pool.max_replicas for pool in spec.pools}

    async def run(self, jobs: Sequence[Job]) -> list[Output]:
        """One output for each job, in order. If any pool is full, nothing is sent."""
        rows_of: dict[str, list[int]] = defaultdict(list)
        for row, job in enumerate(jobs):
            if not (name := self._assignment.pools.get((job.source, job.target))):  # an older gateway's job
                raise UserError(f"the service no longer translates {job.source} to {job.target}")
            rows_of[name].append(row)
        outputs: dict[int, Output] = {}

        async def send(name: str, rows: list[int]) -> None:
            part = [jobs[row] for row in rows]
            with self._metrics.queued(name, part):
                translated = await self._pools[name].run(part)
            self._metrics.count_outputs(name, part, translated)
            outputs.update(zip(rows, translated, strict=True))

        with ExitStack() as queues:
            for name, rows in rows_of.items():
                queues.enter_context(self._queues[name].holding([jobs[row] for row in rows]))
            parts = [(name, part) for name, rows in rows_of.items() for part in self._spread(name, rows)]
            if len(parts) == 1:
                await send(*parts[0])
            else:
                try:
                    async with asyncio.TaskGroup() as calls:
                        for name, rows in parts:
                            calls.create_task(send(name, rows))
                except ExceptionGroup as failures:
                    raise failures.exceptions[0] from None
        return [outputs[row] for row in range(len(jobs))]

    def _spread(self, name: str, rows: list[int]) -> list[list[int]]:
        """A document in as many parts as the pool may have replicas."""
        count = min(self._replicas[name], math.ceil(len(rows) / _MIN_SENTENCES_PER_REPLICA))
        return [rows[start::count] for start in range(count)]
