"""A gateway's calls to the pools, through lost replicas and rollouts."""

import asyncio
import contextvars
from collections.abc import Sequence
from typing import Any

from grpc.aio import AioRpcError
from ray import serve
from ray.exceptions import ActorDiedError, ActorUnavailableError, RayTaskError
from ray.serve.exceptions import BackPressureError, DeploymentUnavailableError
from ray.serve.handle import DeploymentHandle

from manyway.cluster.serve.replica import OtherModel
from manyway.translate.backend import Job, Output
from manyway.web.refusals import Refusal

_LOST = (ActorDiedError, ActorUnavailableError, AioRpcError)
_MAX_LOSSES = 4  # so that a request that kills replicas does not kill them for ever
_PAUSE_SECONDS = 0.2
_WATCH_SECONDS = 1.0
_BROADCAST_SECONDS = 2
_PICKLE: dict[str, Any] = {"request_serialization": "pickle", "response_serialization": "pickle"}


class RemotePool:
    """A pool behind a Serve handle.

    Serve stops a pool that a new config lacks at once, while the old gateways still take requests. They then
    hand that pool's work to the new gateways, which know where it goes now.
    """

    def __init__(self, name: str, handle: DeploymentHandle, gateways: DeploymentHandle) -> None:
        self.dropped = False
        self._name, self._handle, self._gateways = name, handle, gateways
        self._run = handle.options(method_name="run", **_PICKLE)
        self._calls: set[asyncio.Timeout] = set()
        self._watcher: asyncio.Task[None] | None = None

    async def run(self, jobs: Sequence[Job]) -> list[Output]:
        if not self.dropped:
            try:
                return await self._watched(jobs)
            except (Refusal, TimeoutError):
                if not await self._was_dropped():
                    raise
        return await self._call(self._gateways.options(method_name="take_over", **_PICKLE), self._name, jobs)

    async def loads(self) -> list[int]:
        return await ask_all(self._handle, "queued_tokens")

    async def _watched(self, jobs: Sequence[Job]) -> list[Output]:
        """Times out if the pool is dropped: a call that waits for a replica then would wait for ever."""
        if self._watcher is None or self._watcher.done():
            # In a context of its own, or Serve would cancel its calls with this request.
            self._watcher = asyncio.create_task(self._watch(), context=contextvars.Context())
        async with asyncio.timeout(None) as call:
            self._calls.add(call)
            try:
                return await self._call(self._run, jobs)
            finally:
                self._calls.remove(call)

    async def _watch(self) -> None:
        while earlier := set(self._calls):
            await asyncio.sleep(_WATCH_SECONDS)
            if earlier & self._calls and not await self.loads() and await self._was_dropped():
                for call in self._calls:
                    call.reschedule(0)
                return

    async def _was_dropped(self) -> bool:
        """Not so when the whole application is deleted: its replicas finish what they hold."""
        if not self.dropped:
            application = (await asyncio.to_thread(serve.status)).applications.get(self._gateways.app_name)
            wanted = application.deployments if application else {}
            self.dropped |= self._gateways.deployment_name in wanted and self._name not in wanted
        return self.dropped

    async def _call(self, method: DeploymentHandle, *arguments: Any) -> list[Output]:
        """Serve itself does not retry a call whose replica was lost."""
        losses = 0
        while losses < _MAX_LOSSES:
            response = method.remote(*arguments)
            try:
                return await response
            except asyncio.CancelledError:
                response.cancel()
                raise
            except DeploymentUnavailableError:
                break
            except _LOST:
                losses += 1
            except (OtherModel, BackPressureError):
                pass  # a new replica or gateway is on its way; the request's deadline bounds the wait
            except RayTaskError as error:  # off Serve's fast path, its message is a traceback
                raise error.cause from error
            await asyncio.sleep(_PAUSE_SECONDS)
        raise Refusal(503, f"{self._name} has no working replica", retry_after=5)


async def ask_all(handle: DeploymentHandle, method: str) -> list[Any]:
    """The answers of the replicas that live."""
    try:
        asked = handle.broadcast(method)
        answers = await asked.results_async(timeout_s=_BROADCAST_SECONDS, return_exceptions=True)
    except (DeploymentUnavailableError, TimeoutError):
        return []
    return [answer for answer in answers if not isinstance(answer, BaseException)]
