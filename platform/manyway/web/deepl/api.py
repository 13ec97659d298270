"""All the DeepL routes, and the chores that run beside them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from fastapi import APIRouter, FastAPI

from manyway.web.access import Access
from manyway.web.deepl import documents, glossaries, text
from manyway.web.deepl.shared import Shared
from manyway.web.deepl.worker import Worker
from manyway.web.service import Service

PREFIXES = ("/v2/", "/v3/")
USAGE_SECONDS = 5
EXPIRY_SECONDS = 300

_log = logging.getLogger(__name__)


def routes(service: Service, access: Access) -> APIRouter:
    shared = Shared(service, access)
    worker = Worker(shared)

    @asynccontextmanager
    async def chores(app: FastAPI) -> AsyncIterator[None]:
        timers = [
            asyncio.create_task(_every(USAGE_SECONDS, shared.usage.save)),
            asyncio.create_task(_every(EXPIRY_SECONDS, shared.documents.delete_expired)),
        ]
        yield
        for timer in timers:
            timer.cancel()
        await worker.stop()
        await shared.usage.save()

    router = APIRouter(tags=["DeepL"], lifespan=chores)
    for part in text.routes(shared), glossaries.routes(shared), documents.routes(shared, worker):
        router.include_router(part)
    return router


async def _every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await chore()
        except Exception:
            _log.exception("%s failed, and will be tried again", chore.__qualname__)
        await asyncio.sleep(seconds)
