"""Run the service on this machine, on a Ray of its own."""

import logging
import random
import re
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from manyway.cluster.embedded import LEAN, embedded
from manyway.cluster.serve.config import APPLICATION, checked
from manyway.errors import UserError
from manyway.spec.serving import ServeSpec
from manyway.web.access import Access

TUNING = {
    "RAY_SERVE_THROUGHPUT_OPTIMIZED": "1",
    "RAY_SERVE_ENABLE_HA_PROXY": "1",
    # HAProxy misses that a client hung up if it spliced the request's body. Ray has no switch for
    # splicing, so the line that turns it off follows this setting into HAProxy's config.
    "RAY_SERVE_HAPROXY_RETRY_ON": "conn-failure\n no option splice-request",
}
"""Serve's fast request path on Linux. Ray reads these when it starts."""
_SPARE_PORTS = range(20_000, 30_000)
"""Between Ray's ranges, and below the ports that the system may hand to any socket while Ray starts."""


def serve_forever(
    spec: ServeSpec, host: str = "127.0.0.1", port: int = 8000, on_ready: Callable[[str], None] = print
) -> None:
    """Serve until Ctrl-C or SIGTERM. `on_ready` gets the address once it answers."""
    with suppress(KeyboardInterrupt), serving(spec, host, port) as url:
        # Ray's own handler aborts the process three seconds into the shutdown.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        on_ready(url)
        threading.Event().wait()


@contextmanager
def serving(spec: ServeSpec, host: str = "127.0.0.1", port: int = 8000) -> Iterator[str]:
    """Serve inside the block, which is given the address. Port 0 takes a free one."""
    spec = checked(spec.model_copy(update={"store": spec.store.on_this_machine()}))
    Access(spec, host)
    port = _free_port(host, port)
    # The folder's path is short because HAProxy's socket paths must fit in 107 bytes.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, embedded(environment(folder, host)):
        from ray import serve

        from manyway.cluster.serve import app

        logging.getLogger("ray.serve").setLevel(logging.ERROR)
        app.check_room(spec)
        app.try_models(spec, [pool for pool in spec.pools if not pool.min_replicas])
        serve.start(http_options={"host": host, "port": port})
        try:
            serve.run(app.application(spec), name=APPLICATION)
        except RuntimeError as error:  # of a replica's failure, Serve passes on only the traceback's text
            if cause := re.search(rf"{UserError.__module__}.{UserError.__name__}: (.*)", str(error)):
                raise UserError(cause[1]) from error
            raise
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{port}"
        finally:
            serve.delete(APPLICATION)  # which lets requests finish


def environment(folder: str, host: str = "127.0.0.1") -> dict[str, str]:
    """For a Serve that shares this machine: its files are in a private folder, and its ports are free."""
    if sys.platform != "linux":
        return {}
    files = ("CONFIG_FILE_LOC", "SOCKET_PATH", "SERVER_STATE_FILE", "EXPORTER_SOCKET_PATH", "LOG_TARGET")
    return {
        **TUNING,
        **{f"RAY_SERVE_HAPROXY_{name}": f"{folder}/{name.lower()}" for name in files},
        "RAY_SERVE_HAPROXY_SERVER_STATE_BASE": folder,
        "RAY_SERVE_HAPROXY_NBTHREAD": "1",
        "RAY_SERVE_HAPROXY_METRICS_ENABLED": "0",
        "RAY_SERVE_HAPROXY_METRICS_PORT": str(_free_port(host, 0)),
        "RAY_SERVE_FALLBACK_PROXY_HTTP_PORT": str(_free_port(host, 0)),
        **LEAN,
        "RAY_SERVE_METRICS_EXPORT_INTERVAL_MS": "10000",
        "RAY_SERVE_CONTROL_LOOP_INTERVAL_S": "0.3",
        "RAY_SERVE_DIRECT_INGRESS_MIN_DRAINING_PERIOD_S": "1",
    }


def _free_port(host: str, port: int) -> int:
    """HAProxy would silently share a port with another HAProxy, so the port is tried first."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for candidate in [port] if port else random.SystemRandom().sample(_SPARE_PORTS, 20):
        try:
            with socket.create_server((host, candidate), family=family):
                return candidate
        except OSError as error:
            cause = str(error.strerror).partition(" (")[0]
    raise UserError(f"cannot listen on {host}:{port}: {cause}")
