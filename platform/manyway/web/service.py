"""What every HTTP API shares: limits, deadlines, planning and the pools."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from prometheus_client import Metric

from manyway import storage
from manyway.bundle.manifest import Manifest
from manyway.errors import UserError
from manyway.spec.serving import ServeSpec
from manyway.text.detect import open_detector
from manyway.translate.options import Options
from manyway.translate.planner import Planner, Steps
from manyway.translate.result import Translation
from manyway.translate.routes import Router
from manyway.translate.segment import Input
from manyway.web.access import Client
from manyway.web.assignment import Assignment
from manyway.web.dispatch import LONG_CHARACTERS, Dispatcher, Pool
from manyway.web.metrics import Metrics, exposition
from manyway.web.refusals import Refusal

_LOADS_MAX_AGE = 0.5  # seconds: readiness needs no key, so callers must not be able to flood the replicas


class Service:
    def __init__(
        self,
        spec: ServeSpec,
        pools: Mapping[str, Pool],
        snapshots: Callable[[], Awaitable[list[list[Metric]]]] | None = None,
    ) -> None:
        """`snapshots` gathers the metrics of all gateways, where there are several."""
        self.spec = spec
        self.metrics = Metrics()
        folders = {model: storage.fetch(model) for model in spec.models}
        assignment = Assignment(spec, {model: Manifest.read(folder) for model, folder in folders.items()})
        self.router = Router(assignment.languages, assignment.model_for)
        self.detector = open_detector(list(folders.values()), assignment.languages)
        self._planner = Planner(self.router, self.detector, cache=spec.cache)
        self.dispatcher = Dispatcher(spec, assignment, pools, self.metrics)
        self._recent_options = lru_cache(maxsize=64)(self._options)
        self._pools = pools
        self._snapshots = snapshots
        self._loads: tuple[float, asyncio.Future[list[list[int]]]] | None = None

    async def translate(
        self,
        client: Client | None,
        texts: Sequence[Input],
        targets: Sequence[str],
        source: str | None = None,
        seconds: float | None = None,
        **options: Any,
    ) -> list[list[Translation]]:
        """For each target, one result for each text. `options` override the service's own."""
        started, limits = time.perf_counter(), self.spec.limits
        characters = self.check_size(texts, len(targets))
        # A glossary would stay in the cache after it was deleted.
        chosen = (self._options if "glossary" in options else self._recent_options)(**options)
        if client:
            client.characters.take(characters)
        seconds = min(seconds or limits.seconds, limits.seconds)
        try:
            async with asyncio.timeout(seconds):
                steps = self._planner.translate(texts, targets, source, chosen)
                results = await self._drive(steps, in_thread=characters >= LONG_CHARACTERS)
        except TimeoutError:
            raise Refusal(504, f"not translated within the deadline of {seconds:g} s") from None
        directions = {(each.source, each.target) for row in results for each in row if each.source}
        self.metrics.time_request(directions, time.perf_counter() - started)
        return results

    def _options(self, **options: Any) -> Options:
        via = None if options.get("route") == "direct" else self.spec.via
        return Options.parse({**self.spec.options, "via": via, **options})

    def tags_for(self, target: str) -> list[str]:
        """The sentence tags that every model which writes `target` knows."""
        known = [set(model.codec.sentence_tags) for model in self.router.writers(self.router.resolve(target))]
        return sorted(set.intersection(*known)) if known else []

    def check_size(self, texts: Sequence[Input], targets: int) -> int:
        """The characters that a request counts for. Refuses one that is over the limits."""
        limits = self.spec.limits
        if len(texts) > limits.texts:
            raise UserError(f"{len(texts)} texts are over the limit of {limits.texts} in one request")
        if (size := sum(max(_length(text), 1) for text in texts) * targets) > limits.characters:
            raise UserError(f"{size} characters (text x targets) are over the limit of {limits.characters}")
        return size

    async def _drive(self, steps: Steps, in_thread: bool) -> list[list[Translation]]:
        """Run a plan. A document is split and rejoined on a thread, so that it holds up no other request."""
        outputs = None
        while True:
            done, value = (
                await asyncio.to_thread(_step, steps, outputs) if in_thread else _step(steps, outputs)
            )
            if done:
                return value
            outputs = await self.dispatcher.run(value)

    async def loads(self) -> dict[str, list[int]]:
        """For each pool, the queued tokens of each live replica."""
        if self._loads is None or time.monotonic() - self._loads[0] > _LOADS_MAX_AGE:
            self._loads = time.monotonic(), asyncio.gather(*(pool.loads() for pool in self._pools.values()))
        return dict(zip(self._pools, await asyncio.shield(self._loads[1]), strict=True))

    async def check_ready(self) -> None:
        loads = await self.loads()
        if down := [pool.name for pool in self.spec.pools if pool.min_replicas and not loads[pool.name]]:
            raise Refusal(503, f"no live replica in {', '.join(down)}", retry_after=1)

    async def metrics_page(self) -> bytes:
        snapshots = await self._snapshots() if self._snapshots else [self.metrics.snapshot()]
        return exposition(snapshots, await self.loads())


def _step(steps: Steps, outputs: Any) -> tuple[bool, Any]:
    try:
        return False, steps.send(outputs)
    except StopIteration as finished:
        return True, finished.value


def _length(text: Input) -> int:
    if isinstance(text, str):
        return len(text)
    parts = text if isinstance(text, tuple) else text.values()
    return sum(len(part) if isinstance(part, str) else 1 for part in parts)
