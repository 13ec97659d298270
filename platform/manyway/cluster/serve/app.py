"""The Serve application. Serve configs name `manyway.cluster.serve.app:build`."""

from collections.abc import Iterable
from typing import Any

import ray
from ray import serve

from manyway.cluster.serve.config import checked
from manyway.cluster.serve.gateway import Gateway
from manyway.cluster.serve.replica import Replica
from manyway.cluster.serve.scaling import ByQueuedTokens
from manyway.errors import UserError
from manyway.spec.serving import PoolSpec, ServeSpec

_GATEWAY_REQUESTS = 2048
_REPLICA_CALLS = 1_000_000  # never reached: the gateways bound the queues, and the engine does the batching
# Serve's default router learns a replica's load only with the answer to a call. That stale count can keep
# one replica idle for ten seconds while another does all the work.
_IN_TURN = {"request_router_class": "ray.serve.experimental.round_robin_router:RoundRobinRouter"}


def build(args: dict[str, Any]) -> serve.Application:
    """If this fails, Serve leaves the running application as it is. So every model is tried here first."""
    spec = checked(ServeSpec.parse(args))
    if ray.is_initialized():  # not yet when `serve run` is given an import path, and then nothing runs
        try_models(spec, spec.pools)
    return application(spec)


def check_room(spec: ServeSpec) -> None:
    """On a cluster that cannot grow, Serve would wait for ever for what is not there."""
    for kind, setting in (("CPU", "cpus"), ("GPU", "gpus")):
        wanted = sum(getattr(pool, setting) * max(pool.min_replicas, 1) for pool in spec.pools)
        if wanted > (present := ray.cluster_resources().get(kind, 0)):
            raise UserError(f"the pools reserve {wanted:g} {setting}, and this machine has {present:g}")


def try_models(spec: ServeSpec, pools: Iterable[PoolSpec]) -> None:
    """Start each of the pools' models once, as a replica would and where one could."""
    for pool in {(spec.profile_of(pool), pool.engine): pool for pool in pools}.values():
        trial = ray.remote(max_calls=1, max_retries=0, **_resources(pool))(_try_model)
        if problem := ray.get(trial.remote(spec, pool)):
            raise UserError(problem)


def _try_model(spec: ServeSpec, pool: PoolSpec) -> str | None:
    try:
        Replica(spec, pool)
    except UserError as error:
        return str(error)
    return None


def application(spec: ServeSpec) -> serve.Application:
    shared: dict[str, Any] = {
        "max_surge_percent": 25,  # a replica stops only when its successor runs
        "health_check_period_s": 1,
        "graceful_shutdown_wait_loop_s": 0.5,
        "graceful_shutdown_timeout_s": spec.limits.seconds,
        "logging_config": {"enable_access_log": False, "log_level": "WARNING"},
    }
    pools = {
        pool.name: serve.deployment(
            Replica,
            name=pool.name,
            ray_actor_options=_resources(pool),
            max_ongoing_requests=_REPLICA_CALLS,
            request_router_config=_IN_TURN,
            **_size(pool),
            **shared,
        ).bind(spec, pool)
        for pool in spec.pools
    }
    return serve.deployment(
        Gateway,
        name="gateway",
        num_replicas=spec.gateways,
        ray_actor_options={"num_cpus": 0},
        max_ongoing_requests=_GATEWAY_REQUESTS,
        max_queued_requests=_GATEWAY_REQUESTS,
        backpressure_config={"status_code": 429, "retry_after_s": 1},
        **shared,
    ).bind(spec, pools)


def _resources(pool: PoolSpec) -> dict[str, Any]:
    return {"num_cpus": pool.cpus, "num_gpus": pool.gpus}


def _size(pool: PoolSpec) -> dict[str, Any]:
    if pool.min_replicas == pool.max_replicas:  # it is spared the autoscaler's reports
        return {"num_replicas": pool.max_replicas}
    autoscaling = {
        "min_replicas": pool.min_replicas,
        "max_replicas": pool.max_replicas,
        "upscale_delay_s": pool.grow_after,
        "downscale_delay_s": pool.shrink_after,
        "metrics_interval_s": 1,
        "look_back_period_s": 5,
        "policy": {"policy_function": ByQueuedTokens, "policy_kwargs": {"target_tokens": pool.target_tokens}},
    }
    return {"autoscaling_config": autoscaling}
