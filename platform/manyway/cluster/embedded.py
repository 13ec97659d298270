"""Join the Ray cluster that is there, or start one that keeps to this machine."""

import logging
import os
import secrets
import site
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

from manyway.errors import UserError

LEAN = {"RAY_worker_niceness": "0", "RAY_enable_metrics_collection": "0"}
"""For work that fills the machine, from which Ray's housekeeping would take cores."""


_NO_DASHBOARD = "MANYWAY_RAY_HAS_NO_DASHBOARD"


def lacks_dashboard() -> bool:
    """In any process of an embedded cluster: whether it was started without one."""
    return os.environ.get(_NO_DASHBOARD) == "1"


def has_cluster() -> bool:
    """Whether `connect` would join a cluster. A Ray job always has RAY_ADDRESS set."""
    return _is_initialised() or os.environ.get("RAY_ADDRESS", "") not in ("", "local")


@contextmanager
def connect(
    env: Mapping[str, str] | None = None, *, dashboard: bool = False, worker_logs: bool = False, **init: Any
) -> Iterator[bool]:
    """Use Ray inside the block. Yields True if the cluster is an embedded one, which ends with the block.

    `env` is set here and in the workers before they start, unless the caller has already called `ray.init`.
    The other arguments concern an embedded cluster only: `dashboard` starts Ray's dashboard and state API,
    `worker_logs` copies the workers' output to this terminal, and the rest goes to `ray.init`.
    """
    env = dict(env or {})
    if _is_initialised():
        yield False
    elif has_cluster():
        with _joined(os.environ["RAY_ADDRESS"], env):
            yield False
    else:
        with embedded(env, dashboard=dashboard, worker_logs=worker_logs, **init):
            yield True


def private_environment() -> dict[str, str]:
    """Variables for a Ray that stays on loopback, reports no usage, and has a token of its own."""
    return {
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # or Ray learns its address from a route to public DNS
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "none:",  # `ray start` reports even that reporting is off
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    }


@contextmanager
def private_home() -> Iterator[str]:
    """A home folder for Ray's dashboard, which asks cloud metadata addresses unless it finds this file."""
    with tempfile.TemporaryDirectory(prefix="manyway-ray-") as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        yield home


def with_descendants(roots: Iterable[psutil.Process]) -> list[psutil.Process]:
    family = []
    for root in roots:
        with suppress(psutil.NoSuchProcess):
            family += [root, *root.children(recursive=True)]
    return family


def end_processes(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, timeout=0.5)


def _is_initialised() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def _joined(address: str, env: dict[str, str]) -> Iterator[None]:
    if address.startswith(("http://", "https://")):
        raise UserError(
            f"RAY_ADDRESS={address} is a dashboard: use `ray job submit`, or unset it to run here"
        )
    with _environment({**env, "RAY_OVERRIDE_JOB_RUNTIME_ENV": "1"}):
        import ray

        try:
            ray.init(address, runtime_env={"env_vars": env} if env else None, logging_level=logging.WARNING)
        except (ConnectionError, ray.exceptions.AuthenticationError) as error:
            raise UserError(f"cannot join the Ray cluster at RAY_ADDRESS={address}: {error}") from error
        try:
            yield
        finally:
            ray.shutdown()


@contextmanager
def embedded(
    env: Mapping[str, str], *, dashboard: bool = False, worker_logs: bool = False, **init: Any
) -> Iterator[None]:
    """Like `connect`, but on this machine even if RAY_ADDRESS names a cluster."""
    own = {
        _NO_DASHBOARD: str(int(not dashboard)),
        "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
        "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5",
    }
    with _environment({**env, **own, **private_environment()}), private_home() as home:
        import ray

        others = set(psutil.Process().children())
        ours: set[psutil.Process] | None = None
        try:
            with _private_start(home, dashboard, worker_logs):
                ray.init(
                    "local",
                    include_dashboard=dashboard,
                    log_to_driver=worker_logs,
                    logging_level=logging.ERROR,
                    **init,
                )
            ours = set(psutil.Process().children()) - others
            yield
        finally:
            family = with_descendants(ours or set(psutil.Process().children()) - others)
            try:
                ray.shutdown()
            finally:
                end_processes(family)


@contextmanager
def _private_start(home: str, dashboard: bool, worker_logs: bool) -> Iterator[None]:
    """Reach what `ray.init` has no arguments for. If Ray renames any of it, nothing starts."""
    from ray._private import ray_constants
    from ray._private.node import Node
    from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]

    # Ray may have been imported, and have read its settings, before the environment was set.
    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()
    start_dashboard = Node.start_api_server

    def start_dashboard_privately(node: Node, **options: Any) -> None:
        if dashboard:  # Ray starts this process even with include_dashboard=False, for usage reports
            with _environment({"HOME": home, "PYTHONUSERBASE": site.getuserbase()}):
                start_dashboard(node, **options)

    with ExitStack() as patches:
        patches.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        patches.enter_context(patch.object(Node, "start_api_server", start_dashboard_privately))
        patches.enter_context(patch.object(Node, "start_monitor"))  # the autoscaler has no machines to add
        if not worker_logs:
            patches.enter_context(patch.object(Node, "start_log_monitor"))
        yield
