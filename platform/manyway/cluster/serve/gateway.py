"""The HTTP application as Serve's ingress, and its calls to the pools."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import FastAPI
from grpc.aio import AioRpcError
from prometheus_client import Metric
from ray import serve
from ray.exceptions import ActorDiedError, ActorUnavailableError
from ray.serve.context import _get_global_client
from ray.serve.exceptions import DeploymentUnavailableError
from ray.serve.handle import DeploymentHandle

from manyway.cluster.serve.replica import OtherModel
from manyway.spec.serving import ServeSpec
from manyway.translate.backend import Job, Output
from manyway.web.access import Access
from manyway.web.app import create_app
from manyway.web.refusals import Refusal
from manyway.web.service import Service

_LOST = (ActorDiedError, ActorUnavailableError, AioRpcError)
_MAX_LOSSES = 4  # so that a request that kills replicas does not kill them for ever
_PAUSE_SECONDS = 0.2
_BROADCAST_SECONDS = 2


class RemotePool:
    """A pool behind a Serve handle. Serve itself does not retry a request whose replica was lost."""

    def __init__(self, name: str, handle: DeploymentHandle) -> None:
        self._name = name
        self._handle = handle
        self._run = handle.options(
            method_name="run", request_serialization="pickle", response_serialization="pickle"
        )

    async def run(self, jobs: Sequence[Job]) -> list[Output]:
        losses = 0
        while losses < _MAX_LOSSES:
            response = self._run.remote(jobs)
            try:
                return await response
            except asyncio.CancelledError:
                response.cancel()
                raise
            except DeploymentUnavailableError:
                break
            except _LOST:
                losses += 1
            except OtherModel:
                pass  # a new replica is on its way; the request's deadline bounds the wait
            await asyncio.sleep(_PAUSE_SECONDS)
        raise Refusal(503, f"{self._name} has no working replica", retry_after=5)

    async def loads(self) -> list[int]:
        return await _ask_all(self._handle, "queued_tokens")


async def _ask_all(handle: DeploymentHandle, method: str) -> list[Any]:
    """The answers of the replicas that live."""
    try:
        asked = handle.broadcast(method)
        answers = await asked.results_async(timeout_s=_BROADCAST_SECONDS, return_exceptions=True)
    except (DeploymentUnavailableError, TimeoutError):
        return []
    return [answer for answer in answers if not isinstance(answer, BaseException)]


@serve.ingress()
class Gateway:
    def __init__(self, spec: ServeSpec, pools: Mapping[str, DeploymentHandle]) -> None:
        # The host is not part of the application's settings, so it is asked of Serve.
        client = _get_global_client()
        self._access = Access(spec, (client and client.http_config.host) or "0.0.0.0")
        remote = {name: RemotePool(name, handle) for name, handle in pools.items()}
        self._service = Service(spec, remote, self._all_snapshots if spec.gateways > 1 else None)
        own = serve.get_replica_context()
        self._gateways = serve.get_deployment_handle(own.deployment, own.app_name)

    def __serve_build_asgi_app__(self) -> FastAPI:
        return create_app(self._service, self._access)

    async def snapshot(self) -> list[Metric]:
        return self._service.metrics.snapshot()

    async def _all_snapshots(self) -> list[list[Metric]]:
        return await _ask_all(self._gateways, "snapshot")
