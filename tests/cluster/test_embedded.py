import json
import subprocess
import sys

import pytest

from manyway.cluster.embedded import connect, has_cluster
from manyway.errors import UserError
from watched import watched_environment

# Ray is imported first, and with authentication off, since `connect` must overrule both.
SCRIPT = """
import json, os, time, psutil, ray
from ray._raylet import AuthenticationMode, get_authentication_mode
from manyway.cluster.embedded import connect

def look():
    return os.environ["COLOUR"], os.environ["HOME"], get_authentication_mode() == AuthenticationMode.TOKEN

with connect({"COLOUR": "red"}, dashboard=True) as is_embedded:
    with connect() as inner_is_embedded:
        seen = ray.get(ray.remote(look).remote())
    processes = psutil.Process().children(recursive=True)
    address = ray.util.get_node_ip_address()
left = [each.pid for each in processes if each.is_running() and each.status() != "zombie"]
print(json.dumps([is_embedded, inner_is_embedded, address, *seen, left, "RAY_AUTH_TOKEN" in os.environ]))
"""


@pytest.mark.ray
def test_an_embedded_cluster_keeps_to_itself_and_leaves_nothing(tmp_path):
    env = watched_environment(tmp_path) | {"RAY_AUTH_MODE": "disabled"}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=env, capture_output=True, text=True, timeout=300
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout) == [True, False, "127.0.0.1", "red", env["HOME"], True, [], False]
    assert (tmp_path / "outside").read_text() == ""
    assert list((tmp_path / "home").iterdir()) == []


def test_the_watch_notices_an_attempt(tmp_path):
    attempt = "import sys; sys.audit('socket.getaddrinfo', 'example.invalid', 80)"
    done = subprocess.run(
        [sys.executable, "-c", attempt], env=watched_environment(tmp_path), capture_output=True
    )
    assert done.returncode == 1
    assert "example.invalid" in (tmp_path / "outside").read_text()


@pytest.mark.parametrize(("address", "found"), [("", False), ("local", False), ("auto", True)])
def test_only_ray_address_names_a_cluster(monkeypatch, address, found):
    monkeypatch.setenv("RAY_ADDRESS", address)
    assert has_cluster() is found


def test_a_dashboards_address_is_refused_with_what_to_do(monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "http://127.0.0.1:8265")
    with pytest.raises(UserError, match="ray job submit"), connect():
        pass
