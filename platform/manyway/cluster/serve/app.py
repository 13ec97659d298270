"""The Serve application. Serve configs name `manyway.cluster.serve.app:build`."""

from collections.abc import Iterable
from typing import Any

import ray
from ray import serve

from manyway import storage
from manyway.bundle.manifest import Manifest
from manyway.cluster.serve.gateway import Gateway
from manyway.cluster.serve.replica import Replica
from manyway.cluster.serve.scaling import ByQueuedTokens
from manyway.errors import UserError
from manyway.spec.decoding import EngineSpec
from manyway.spec.serving import PoolSpec, ServeSpec
from manyway.web.assignment import Assignment

_GATEWAY_REQUESTS = 2048
_REPLICA_CALLS = 1_000_000  # never reached: the gateways bound the queues, and the engine does the batching


def build(args: dict[str, Any]) -> serve.Application:
    """If this fails, Serve leaves the running application as it is. So every model is tried here first."""
    spec = checked(ServeSpec.parse(args))
    if ray.is_initialized():  # not yet when `serve run` is given an import path, and then nothing runs
        try_models(spec, spec.pools)
    return application(spec)


def checked(spec: ServeSpec) -> ServeSpec:
    """`spec` with absolute paths, once its pools are known to fit their models. Needs no cluster."""
    pools = tuple(
        pool.model_copy(update={"model": storage.absolute(spec.model_of(pool))}) for pool in spec.pools
    )
    keys_file = spec.keys_file and storage.absolute(spec.keys_file)
    Assignment(spec, {model: Manifest.read(model) for model in spec.models})
    return spec.model_copy(update={"pools": pools, "keys_file": keys_file})


def try_models(spec: ServeSpec, pools: Iterable[PoolSpec]) -> None:
    """Start each of the pools' models once, as a replica would and where one could."""
    for (model, engine), pool in {(spec.model_of(pool), pool.replica_engine): pool for pool in pools}.items():
        trial = ray.remote(max_calls=1, max_retries=0, **_resources(pool))(_try_model)
        if problem := ray.get(trial.remote(model, engine)):
            raise UserError(problem)


def _try_model(model: str, engine: EngineSpec) -> str | None:
    try:
        Replica(model, engine)
    except UserError as error:
        return str(error)
    return None


def application(spec: ServeSpec) -> serve.Application:
    shared: dict[str, Any] = {
        "max_surge_percent": 25,  # a replica stops only when its successor runs
        "health_check_period_s": 1,
        "graceful_shutdown_wait_loop_s": 0.5,
        "graceful_shutdown_timeout_s": spec.limits.seconds,
        "logging_config": {"enable_access_log": False},
    }
    pools = {
        pool.name: serve.deployment(
            Replica,
            name=pool.name,
            ray_actor_options=_resources(pool),
            autoscaling_config=_autoscaling(pool),
            max_ongoing_requests=_REPLICA_CALLS,
            **shared,
        ).bind(spec.model_of(pool), pool.replica_engine)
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


def _autoscaling(pool: PoolSpec) -> dict[str, Any]:
    return {
        "min_replicas": pool.min_replicas,
        "max_replicas": pool.max_replicas,
        "upscale_delay_s": pool.grow_after,
        "downscale_delay_s": pool.shrink_after,
        "metrics_interval_s": 1,
        "look_back_period_s": 5,
        "policy": {"policy_function": ByQueuedTokens, "policy_kwargs": {"target_tokens": pool.target_tokens}},
    }
