"""The HTTP application over pools that need neither an engine nor Ray."""

import asyncio
from dataclasses import dataclass, field

import httpx

from manyway.spec.serving import ServeSpec
from manyway.translate.backend import Hypothesis, Output
from manyway.web.access import Access
from manyway.web.app import create_app
from manyway.web.service import Service


def _hypothesis(job, rank):
    return Hypothesis(f"{job.target}{rank or ''}:{job.text}", -0.5 - rank)


@dataclass
class FakePool:
    """Puts the target before each sentence. While `open` is clear, calls wait."""

    calls: list = field(default_factory=list)
    running: int = 0
    replicas: int = 1
    error: Exception | None = None
    open: asyncio.Event = field(default_factory=asyncio.Event)

    def __post_init__(self):
        self.open.set()

    async def run(self, jobs):
        self.calls.append(jobs)
        self.running += 1
        try:
            await self.open.wait()
        finally:
            self.running -= 1
        if self.error:
            raise self.error
        return [Output(tuple(_hypothesis(job, rank) for rank in range(job.search.n_best)), 3) for job in jobs]

    async def loads(self):
        return [7] * self.replicas


class Fake:
    def __init__(self, model, clock=lambda: 0.0, **settings):
        spec = ServeSpec.parse({"model": str(model), "cache": 0, **settings})
        self.pools = {pool.name: FakePool() for pool in spec.pools}
        self.rest = self.pools.get("pool-rest")
        self.app = create_app(Service(spec, self.pools), Access(spec, "127.0.0.1", clock))
        transport = httpx.ASGITransport(self.app, raise_app_exceptions=False)
        self.http = httpx.AsyncClient(transport=transport, base_url="http://service")

    async def post(self, text, target="de", source="en", key=None, **more):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        body = {"text": text, "target": target, "source": source, **more}
        return await self.http.post("/v1/translate", json=body, headers=headers)

    async def results(self, *arguments, **more):
        response = await self.post(*arguments, **more)
        assert response.status_code == 200, response.text
        return response.json()["translations"]

    async def waiting(self, pool, text, **more):
        """A request that has reached `pool`, which is shut."""
        before = len(pool.calls)
        task = asyncio.create_task(self.post(text, **more))
        while len(pool.calls) == before:
            assert not task.done(), task.result().text
            await asyncio.sleep(0.001)
        return task
