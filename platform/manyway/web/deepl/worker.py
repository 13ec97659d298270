"""Translates uploaded documents in the background, and keeps their state in the store."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from manyway.errors import UserError
from manyway.translate.documents import open_document
from manyway.translate.glossary import Glossary
from manyway.translate.result import Translation
from manyway.translate.segment import Segment
from manyway.web.access import Client
from manyway.web.deepl.shared import Shared
from manyway.web.refusals import Refusal
from manyway.web.store.documents import RESULT, SOURCE, Order, Outcome, Upload, has_expired
from manyway.web.store.shelf import owner_of
from manyway.web.texts import summary

HEARTBEAT_SECONDS = 2
ABANDONED_SECONDS = 30
MAX_ATTEMPTS = 3
"""So that a document that kills gateways does not kill them for ever."""
AT_ONCE = 2
"""Documents of one key, on one gateway."""
SLICE_CHARACTERS = 20_000

_log = logging.getLogger(__name__)


class Worker:
    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._shelf = shared.documents.shelf
        self._running: dict[str, asyncio.Task[None]] = {}
        self._turns: defaultdict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(AT_ONCE))

    async def start(self, client: Client | None, item: str, state: Upload, wait: float = 0) -> None:
        """`state` follows the work."""
        task = self._running[item] = asyncio.create_task(self._attend(client, item, state))
        task.add_done_callback(lambda _: self._running.pop(item))
        await asyncio.wait([task], timeout=wait)

    async def adopt_if_abandoned(self, client: Client | None, item: str, state: Upload) -> None:
        if _is_abandoned(state) and item not in self._running:
            await self.start(client, item, state.model_copy(update={"attempts": state.attempts + 1}))

    async def stop(self) -> None:
        """Leave the unfinished documents for another gateway to adopt."""
        tasks = list(self._running.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _attend(self, client: Client | None, item: str, state: Upload) -> None:
        """The only writer of the state, so that no heartbeat lands after the end."""
        owner = owner_of(client)
        if _is_abandoned(state):
            await self._beat(owner, item, state)
        work = asyncio.create_task(self._translate(client, item, state))
        files = {}
        try:
            while not (await asyncio.wait([work], timeout=HEARTBEAT_SECONDS))[0]:
                if has_expired(item):
                    return
                await self._beat(owner, item, state)
            files[RESULT], state.outcome = work.result()
            state.status, state.progress = "done", 1
        except asyncio.CancelledError:
            state.heartbeat, state.attempts = 0, state.attempts - 1
        except (UserError, Refusal) as error:
            state.status, state.error = "error", str(error)
        except Exception:
            _log.exception("document %s failed", item)
            state.status, state.error = "error", "internal error; see the service's log"
        finally:
            work.cancel()
        await self._shelf.write(owner, item, state, files)

    async def _beat(self, owner: str, item: str, state: Upload) -> None:
        state.heartbeat = time.time()
        with suppress(Refusal):  # the store may be back by the next one
            await self._shelf.write(owner, item, state)

    async def _translate(self, client: Client | None, item: str, state: Upload) -> tuple[bytes, Outcome]:
        shared, order, owner = self._shared, state.order, owner_of(client)
        if state.attempts > MAX_ATTEMPTS:
            raise UserError(f"the server stopped {MAX_ATTEMPTS} times while it translated this document")
        shared.service.router.resolve(order.target)
        async with self._turns[owner]:
            state.status = "translating"
            content = await self._shelf.read_file(owner, item, SOURCE)
            document = await asyncio.to_thread(
                open_document, order.name, content, order.target, encoding=order.encoding
            )
            sizes = await asyncio.to_thread(self._measure, document.segments)
            source, glossary = order.source or document.source, None
            if order.glossaries:
                glossary = await shared.glossaries.for_use(owner, order.glossaries, source, order.target)
            results: list[Translation] = []
            for part in self._slices(client, sizes):
                results += await self._patiently(client, document.segments[part], order, source, glossary)
                state.progress = len(results) / len(sizes)
            translated = await asyncio.to_thread(document.render, [result.segment for result in results])
        shared.usage.add(owner, characters := sum(sizes))
        whole = summary(document.segments, results) or Translation("", None, order.target)
        about = {"source": whole.source, "route": whole.route, "via": whole.via}
        warnings = [*document.notes, *whole.warnings]
        return translated, Outcome(
            characters=characters, media_type=document.media_type, warnings=warnings, **about
        )

    def _measure(self, segments: Sequence[Segment]) -> list[int]:
        """The characters of each. Refuses a document that is over the limit."""
        sizes, total, limit = [], 0, self._shared.documents.spec.document_characters
        for segment in segments:
            sizes.append(self._shared.service.check_size([segment], 1))
            if (total := total + sizes[-1]) > limit:
                raise UserError(f"the characters to translate are over the limit of {limit} in one document")
        return sizes

    def _slices(self, client: Client | None, sizes: Sequence[int]) -> Iterator[slice]:
        """Runs of segments that fit in a request."""
        limits = self._shared.service.spec.limits
        room = min(
            SLICE_CHARACTERS, limits.characters, client.characters.per_minute if client else SLICE_CHARACTERS
        )
        start = used = 0
        for index, size in enumerate(sizes):
            if index > start and (used + size > room or index - start == limits.texts):
                yield slice(start, index)
                start, used = index, 0
            used += size
        if sizes:
            yield slice(start, None)

    async def _patiently(
        self,
        client: Client | None,
        segments: Sequence[Segment],
        order: Order,
        source: str | None,
        glossary: Glossary | None,
    ) -> list[Translation]:
        """Waits out the key's rate and full pools, and tries again where a pool was down or slow."""
        failures = 0
        while True:
            try:
                (results,) = await self._shared.service.translate(
                    client,
                    segments,
                    [order.target],
                    source,
                    glossary=glossary,
                    tags=order.tags,
                    one_document=True,
                )
                return results
            except Refusal as refusal:
                failures += refusal.status != 429
                if failures == MAX_ATTEMPTS:
                    raise
                await asyncio.sleep(float(refusal.headers.get("Retry-After", 0)))


def _is_abandoned(state: Upload) -> bool:
    return state.status in ("queued", "translating") and time.time() - state.heartbeat > ABANDONED_SECONDS
