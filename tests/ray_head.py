"""A real local Ray head that keeps to this machine, for the stock `ray job` and `serve` commands.

with local_head() as head:
    done = head.run("ray", "job", "submit", "--", "python", "-c", "print(1)")
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from manyway.cluster.embedded import end_processes, private_environment, private_home, with_descendants

REPOSITORY = Path(__file__).resolve().parents[1]


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def wait_until(condition, what, timeout=120):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.25)
    return result


@dataclass(frozen=True)
class Head:
    process: psutil.Process
    dashboard: str
    logs: Path
    env: dict[str, str]
    """For clients. It holds the token and the addresses, so commands need no --address."""

    def run(self, *command, timeout=600, cwd=REPOSITORY):
        """Run a client command to its end. Its standard error is merged into `.stdout`."""
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(list(map(str, command)), env=self.env, cwd=cwd, timeout=timeout, **output)

    def get(self, path):
        """An answer of the dashboard's API."""
        token = {"Authorization": f"Bearer {self.env['RAY_AUTH_TOKEN']}"}
        return httpx.get(self.dashboard + path, headers=token, timeout=60, trust_env=False).json()


@contextmanager
def local_head(cpus=2, env=None):
    """`ray start --head` on free ports. `env` reaches every process of the cluster."""
    gcs, dashboard, agent, client_port = free_ports(4)
    # The folder's name is short because Ray's socket paths must fit in 107 bytes.
    with private_home() as home, tempfile.TemporaryDirectory(prefix="ray", dir="/tmp") as folder:
        variables = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
        variables |= {**(env or {}), **private_environment(), "HOME": home, "RAY_TMPDIR": folder}
        variables.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))
        variables["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        command = (
            f"ray start --head --block --disable-usage-stats --no-monitor --node-ip-address 127.0.0.1"
            f" --num-cpus {cpus} --port {gcs} --dashboard-host 127.0.0.1 --dashboard-port {dashboard}"
            f" --dashboard-agent-listen-port {agent} --ray-client-server-port {client_port}"
            " --min-worker-port 0 --max-worker-port 0"
        )
        log = Path(folder, "start.log")
        with log.open("w") as output:
            process = psutil.Popen(command.split(), env=variables, stdout=output, stderr=output, cwd=folder)

        def started():
            assert process.poll() is None, log.read_text()
            return "Ray runtime started" in log.read_text()

        try:
            wait_until(started, "the Ray head")
            url = f"http://127.0.0.1:{dashboard}"
            addresses = {"RAY_ADDRESS": f"127.0.0.1:{gcs}", "RAY_API_SERVER_ADDRESS": url}
            client = {**variables, **addresses, "RAY_DASHBOARD_ADDRESS": url}
            yield Head(process, url, Path(folder, "ray", "session_latest", "logs"), client)
        finally:
            end_processes(with_descendants([process]))
