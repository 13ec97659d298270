import asyncio

import pytest

from manyway.errors import UserError
from manyway.spec.decoding import SearchSpec
from manyway.translate.backend import Job
from manyway.web.carpool import Carpool

pytestmark = pytest.mark.anyio


class Busy:
    """A pool with 16 sentences under way. Its outputs are its jobs' texts, and it refuses the text `bad`."""

    def __init__(self):
        self.calls, self.dropped, self.open = [], [], asyncio.Event()
        self.carpool = Carpool(self.call)

    async def call(self, jobs):
        self.calls.append(texts := [job.text for job in jobs])
        try:
            await self.open.wait()
        except asyncio.CancelledError:
            self.dropped.append(texts)
            raise
        if "bad" in texts:
            raise UserError("bad")
        return texts

    async def ask(self, *requests):
        """One task for each request's texts, once all have reached the pool."""
        jobs = [[Job(text, "en", "de", SearchSpec()) for text in texts] for texts in requests]
        goal = sum(map(len, self.calls)) + sum(map(len, requests))
        tasks = [asyncio.create_task(self.carpool.run(each)) for each in jobs]
        while sum(map(len, self.calls)) < goal:
            await asyncio.sleep(0.001)
        return tasks


@pytest.fixture
async def pool():
    pool = Busy()
    earlier = await pool.ask(["x"] * 16)
    pool.calls.clear()
    yield pool
    pool.open.set()
    await asyncio.gather(*earlier)


async def test_short_requests_share_a_call_and_get_their_own_outputs(pool):
    requests = [["a", "b"], ["c"], ["long" * 100], ["d"], ["e"], ["f"]]
    tasks = await pool.ask(*requests)
    assert pool.calls == [["long" * 100], ["a", "b", "c", "d", "e"], ["f"]]
    pool.open.set()
    assert await asyncio.gather(*tasks) == requests


async def test_an_idle_pool_gets_each_request_at_once():
    pool = Busy()
    tasks = await pool.ask(["a"], ["b"])
    assert pool.calls == [["a"], ["b"]]
    pool.open.set()
    await asyncio.gather(*tasks)


async def test_one_requests_mistake_does_not_fail_the_others(pool):
    tasks = await pool.ask(["a"], ["bad"], ["c"])
    pool.open.set()
    first, second, third = await asyncio.gather(*tasks, return_exceptions=True)
    assert (first, type(second), third) == (["a"], UserError, ["c"])


async def test_a_shared_call_is_dropped_only_when_nobody_wants_it(pool):
    kept = await pool.ask(["a"], ["b"])
    dropped = await pool.ask(["c"], ["d"])
    for task in (kept[0], *dropped):
        task.cancel()
    while not pool.dropped:
        await asyncio.sleep(0.001)
    pool.open.set()
    assert (await kept[1], pool.dropped) == (["b"], [["c", "d"]])
