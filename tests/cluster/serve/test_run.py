"""`manyway serve`."""

import ipaddress
import json
import signal
import socket
import subprocess
import sys
from functools import partial

import grpc
import psutil
import pytest

import toy
from live_service import Live
from manyway.cli import main
from ray_head import free_ports
from watched import watched_environment


def needs_a_token(port):
    """Ray's ports beyond loopback are HAProxy's metrics, and each replica's gRPC server."""
    if status := Live(port).call("/metrics")[0]:
        return status == 401
    with grpc.insecure_channel(f"127.0.0.1:{port}") as channel, pytest.raises(grpc.RpcError) as refusal:
        channel.unary_unary("/ray.serve.ASGIService/HandleRequest")(b"", timeout=30)
    return refusal.value.code() == grpc.StatusCode.UNAUTHENTICATED


def open_ports(processes):
    listening = [each.laddr for p in processes for each in p.net_connections() if each.status == "LISTEN"]
    return {
        port for ip, port in listening if not ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback
    }


def living(processes):
    return [process for process in processes if process.is_running() and process.status() != "zombie"]


@pytest.mark.ray
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_it_answers_keeps_to_itself_and_stops_cleanly(trained, tmp_path, stop):
    command = [sys.executable, "-m", "manyway", "serve", trained, "--port", "0"]
    hear_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
    with psutil.Popen(
        command, env=watched_environment(tmp_path), stderr=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c
    ) as server:
        try:
            greeting = server.stderr.readline()
            assert greeting.startswith("Serving at http://127.0.0.1:"), greeting
            service = Live(int(greeting.split(":")[2].split(";")[0]))
            text = toy.corpus(2, seed=3)
            good = json.dumps(
                {"text": [text["en"][0], "", "  ", text["en"][1]], "target": "de", "source": None}
            )
            for bad in ("null", '{"text": ["\\ud800"], "target": "de"}'):
                assert [service.call("/v1/translate", body)[0] for body in (good, bad, good)] == [
                    200,
                    400,
                    200,
                ]
            results = json.loads(service.call("/v1/translate", good)[1])["translations"]
            assert [each["text"] for each in results] == [text["de"][0], "", "  ", text["de"][1]]
            processes = living(server.children(recursive=True))
            with_torch = [p for p in processes if any("libtorch" in part.path for part in p.memory_maps())]
            assert [process.cmdline()[0] for process in with_torch] == ["ray::ServeReplica:manyway:pool-rest"]
            assert {needs_a_token(port) for port in open_ports(processes)} == {True}
        finally:
            server.send_signal(stop)
        assert (server.wait(200), server.stderr.read()) == (0, "")
    assert living(processes) == []
    assert (tmp_path / "outside").read_text() == ""
    assert list((tmp_path / "home").iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("{model}/nothing --port 0", "no such model"),
        ("{model} --host 0.0.0.0 --port 0", "needs API keys"),
        ("{model} --port {busy}", "cannot listen on 127.0.0.1"),
        ("{model} --port 0 pools=[{{languages: [ja]}}]", "unknown language 'ja'"),
        ("{model} --port 0 limit.texts=3", "did you mean limits"),
        ("{model} route=direct via=en", "route=direct rules out"),
        ("{model} profile.ensembel=x", "did you mean ensemble"),
        ("{model} profile.rerank=nothing", "nothing: no such model"),
        ("{model}/nothing.yaml", "no such file"),
    ],
)
def test_a_mistake_is_one_line_before_ray_starts(trained, monkeypatch, capsys, arguments, cause):
    monkeypatch.setattr("manyway.cluster.serve.run.embedded", None)
    (busy,) = free_ports(1)
    with socket.create_server(("127.0.0.1", busy)), pytest.raises(SystemExit, match="2"):
        main(
            [
                "serve",
                *arguments.format(model=trained, busy=busy).split(maxsplit=3 if "pools" in arguments else -1),
            ]
        )
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
