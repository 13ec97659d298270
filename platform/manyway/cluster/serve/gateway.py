"""The HTTP application as Serve's ingress."""

from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import FastAPI
from prometheus_client import Metric
from ray import serve
from ray.serve.context import _get_global_client
from ray.serve.handle import DeploymentHandle
from uvicorn.protocols.http.auto import AutoHTTPProtocol

from manyway.cluster.serve.pools import RemotePool, ask_all
from manyway.cluster.serve.replica import OtherModel
from manyway.spec.serving import ServeSpec
from manyway.translate.backend import Job, Output
from manyway.web.access import Access
from manyway.web.app import create_app
from manyway.web.service import Service


def free_reset_connections() -> None:
    """Have uvicorn treat a connection that was reset as one that was closed.

    Otherwise its keep-alive timer holds it, and its last request, for 90 s. With many connections open,
    HAProxy resets one after each answer, so an overloaded gateway grew by 10 kB for each request.
    """
    protocol: Any = AutoHTTPProtocol
    lost = protocol.connection_lost
    protocol.connection_lost = lambda connection, error: lost(connection, None)


@serve.ingress()
class Gateway:
    def __init__(self, spec: ServeSpec, pools: Mapping[str, DeploymentHandle]) -> None:
        free_reset_connections()
        # The host is not part of the application's settings, so it is asked of Serve.
        client = _get_global_client()
        self._access = Access(spec, (client and client.http_config.host) or "0.0.0.0")
        own = serve.get_replica_context()
        self._gateways = serve.get_deployment_handle(own.deployment, own.app_name)
        self._pools = {name: RemotePool(name, handle, self._gateways) for name, handle in pools.items()}
        self._service = Service(spec, self._pools, self._all_snapshots if spec.gateways > 1 else None)

    def __serve_build_asgi_app__(self) -> FastAPI:
        return create_app(self._service, self._access)

    async def take_over(self, pool: str, jobs: Sequence[Job]) -> list[Output]:
        """Translate for an old gateway, whose pool a rollout has dropped."""
        if pool in self._pools and self._pools[pool].dropped:
            raise OtherModel
        return await self._service.dispatcher.run(jobs)

    async def snapshot(self) -> list[Metric]:
        return self._service.metrics.snapshot()

    async def _all_snapshots(self) -> list[list[Metric]]:
        return await ask_all(self._gateways, "snapshot")
