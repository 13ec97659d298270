"""Short requests to a busy pool share a call, which costs about as much for many as for one."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Sequence
from itertools import islice

from manyway.translate.backend import Job, Output
from manyway.web.refusals import Refusal

_SHORT_CHARACTERS = 300
_BUSY_SENTENCES = 12
_MAX_WAIT_SECONDS = 0.05

_Rider = tuple[Sequence[Job], asyncio.Future[list[Output]]]


def characters(job: Job) -> int:
    """Of all its sources."""
    return len(job.text) + sum(len(text) for text, _ in job.others)


class Carpool:
    """Nothing waits while the pool is nearly idle. A shared call is dropped once all its requests are."""

    def __init__(self, call: Callable[[Sequence[Job]], Awaitable[list[Output]]]) -> None:
        self._call = call
        self._under_way = 0
        self._waiting: list[_Rider] = []
        self._timer: asyncio.TimerHandle | None = None

    async def run(self, jobs: Sequence[Job]) -> list[Output]:
        if sum(map(characters, jobs)) > _SHORT_CHARACTERS:
            return await self._call(jobs)
        if self._under_way < _BUSY_SENTENCES and not self._waiting:
            return await self._counted(jobs)
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[list[Output]] = loop.create_future()
        self._waiting.append((jobs, answer))
        if len(self._waiting) * 4 >= self._under_way:
            self._leave()
        elif self._timer is None:
            self._timer = loop.call_later(_MAX_WAIT_SECONDS, self._leave)
        return await answer

    async def _counted(self, jobs: Sequence[Job]) -> list[Output]:
        self._under_way += len(jobs)
        try:
            return await self._call(jobs)
        finally:
            self._under_way -= len(jobs)

    def _leave(self) -> None:
        if self._timer:
            self._timer.cancel()
        riders = [rider for rider in self._waiting if not rider[1].done()]
        self._waiting, self._timer = [], None
        if riders:
            self._start(riders)

    def _start(self, riders: list[_Rider]) -> None:
        # In a context of its own, or Serve would cancel the call with the request that happened to start it.
        task = asyncio.create_task(self._carry(riders), context=contextvars.Context())

        def drop_if_unwanted(_: asyncio.Future) -> None:
            if all(answer.cancelled() for _, answer in riders):
                task.cancel()

        for _, answer in riders:
            answer.add_done_callback(drop_if_unwanted)

    async def _carry(self, riders: list[_Rider]) -> None:
        try:
            outputs = iter(await self._counted([job for jobs, _ in riders for job in jobs]))
        except Exception as error:
            for jobs, answer in riders:
                if answer.done():
                    continue
                if len(riders) == 1 or isinstance(error, Refusal):
                    answer.set_exception(error)
                else:  # one request's mistake must not fail the others
                    self._start([(jobs, answer)])
            return
        for jobs, answer in riders:
            own = list(islice(outputs, len(jobs)))
            if not answer.done():
                answer.set_result(own)
