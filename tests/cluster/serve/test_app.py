"""The service on a real Ray head, deployed with the stock `serve` command."""

import json
import shutil
import tempfile
from contextlib import ExitStack, closing

import pytest
import yaml
from safetensors.torch import load_file, save_file

import manyway
import toy
from live_service import Live
from manyway.cluster.serve.config import Config
from manyway.cluster.serve.run import environment
from manyway.text.vocabulary import tag_piece
from ray_head import REPOSITORY, free_ports, local_head, wait_until

pytestmark = pytest.mark.ray

SENTENCES = toy.corpus(1000, seed=9)["en"]
ENGINE = {"threads": 1, "precision": "fp32"}
IDLE = {"RAY_enable_worker_prestart": "0"}  # or Ray starts a worker for each of the CPUs that it is told of


class Cluster:
    def __init__(self, head, folder):
        self.head, self.file = head, folder / "config.yaml"
        self.service = Live(*free_ports(1))

    def submit(self, args, command=("deploy",)):
        Config(args, port=self.service.port).write(self.file)
        done = self.head.run("serve", *command, self.file)
        assert done.returncode == 0, done.stdout
        wait_until(lambda: self.application()["status"] in ("RUNNING", "DEPLOY_FAILED"), "the deployment")
        return self.application()

    def deploy(self, args, command=("deploy",)):
        application = self.submit(args, command)
        assert application["status"] == "RUNNING", application["message"]
        wait_until(self.service.is_ready, "readiness")

    def application(self):
        return self.head.get("/api/serve/applications/")["applications"]["manyway"]

    def replicas(self, pool):
        replicas = self.application()["deployments"][pool]["replicas"]
        own = {process.pid: process for process in self.head.process.children(recursive=True)}
        return [own[replica["pid"]] for replica in replicas if replica["state"] == "RUNNING"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        local_head(10, environment(folder) | IDLE) as head,
    ):
        yield Cluster(head, tmp_path_factory.mktemp("configs"))


def expected(model, texts, target):
    return [each.text for each in manyway.load(model, **ENGINE).translate(texts, to=target, source="en")]


def altered(model, folder, change):
    shutil.copytree(model, folder)
    (file,) = folder.glob("weights-*")
    weights = {name: tensor.clone() for name, tensor in load_file(file).items()}
    change(weights["embedding"])
    save_file(weights, file)
    return folder


def swap_german_and_french(embedding):
    rows = [toy.codec().vocabulary.id_of(tag_piece(language)) for language in ("de", "fr")]
    embedding[rows] = embedding[rows[::-1]]


@pytest.mark.parametrize(
    ("name", "command", "pool"),
    [
        ("one_machine", ("run", "--non-blocking"), "pool-rest"),
        ("per_language", ("deploy",), "pool-de"),
        ("cluster", ("deploy",), "pool-rest"),
    ],
)
def test_a_shipped_config(cluster, trained, tmp_path, name, command, pool):
    shipped = yaml.safe_load((REPOSITORY / "serve_configs" / f"{name}.yaml").read_text())
    cluster.deploy(
        shipped["applications"][0]["args"] | {"model": str(trained), "store": {"path": str(tmp_path)}},
        command,
    )
    assert cluster.service.translate(SENTENCES[:3], "de") == (200, expected(trained, SENTENCES[:3], "de"))
    assert cluster.service.metric("manyway_sentences_total", pool=pool) == 3


def test_only_the_busy_pool_grows_and_a_request_wakes_it_from_zero(cluster, trained):
    timing = {"min_replicas": 0, "max_replicas": 2, "target_tokens": 50, "grow_after": 0, "shrink_after": 1}
    pools = [{"languages": [language], "engine": ENGINE, **timing} for language in ("fr", "cs")]
    cluster.deploy({"model": str(trained), "pools": pools, "cache": 0, "gateways": 2})
    service = cluster.service

    def sizes():
        return [service.metric("manyway_replicas", pool=f"pool-{language}") for language in ("fr", "cs")]

    wait_until(lambda: sizes() == [0, 0], "empty pools")
    with service.load([SENTENCES[:20]], "fr", clients=2) as answers:
        wait_until(lambda: sizes() == [2, 0], "a second replica for fr, and none for cs")
    assert {status for _, status, _ in answers} == {200}
    assert service.metric("manyway_requests_total") == len(answers)  # the sum of both gateways
    wait_until(lambda: sizes() == [0, 0], "empty pools")
    assert service.translate(SENTENCES[:1], "fr") == (200, expected(trained, SENTENCES[:1], "fr"))


def settings(model):
    pool = {"engine": ENGINE, "queue_characters": 5_000_000}
    return {"model": str(model), "pools": [pool], "cache": 0}


def test_no_request_fails_through_a_kill_a_broken_model_and_a_rollout(cluster, trained, tmp_path):
    new = altered(trained, tmp_path / "new", swap_german_and_french)
    broken = altered(trained, tmp_path / "broken", lambda embedding: embedding.fill_(float("nan")))
    texts = SENTENCES[:50]
    old_answers, new_answers = (
        dict(zip(texts, expected(m, texts, "de"), strict=True)) for m in (trained, new)
    )
    assert all(old_answers[text] != new_answers[text] for text in texts)
    cluster.deploy(settings(trained))

    with cluster.service.load(texts, "de", clients=4) as answers:

        def wait_for_more(count):
            goal = len(answers) + count
            wait_until(lambda: len(answers) >= goal, f"{count} more answers")

        wait_for_more(200)
        cluster.replicas("pool-rest")[0].kill()
        wait_for_more(200)
        refused = cluster.submit(settings(broken))
        assert (refused["status"], "is damaged" in refused["message"]) == ("DEPLOY_FAILED", True)
        wait_for_more(200)
        assert cluster.service.is_ready()
        before_rollout = len(answers)
        cluster.deploy(settings(new))
        wait_for_more(max(500, 5000 - len(answers)))

    assert [answer for answer in answers if answer[1] != 200] == []
    versions = [{old_answers[text]: "old", new_answers[text]: "new"}.get(got) for text, _, (got,) in answers]
    assert set(versions[:before_rollout]) == {"old"}
    assert set(versions[-200:]) == {"new"}
    assert None not in versions


def test_no_request_fails_when_a_rollout_drops_its_pool(cluster, trained):
    texts = SENTENCES[:50]
    wanted = dict(zip(texts, expected(trained, texts, "de"), strict=True))
    cluster.deploy(settings(trained) | {"pools": [{"languages": "de", "engine": ENGINE}], "gateways": 2})
    with cluster.service.load(texts, "de", clients=4) as answers:
        wait_until(lambda: len(answers) >= 50, "50 answers")
        cluster.deploy(settings(trained) | {"profile": {"ensemble": [str(trained)]}})
        wait_until(
            lambda: cluster.service.metric("manyway_sentences_total", pool="pool-rest") >= 50, "the new pool"
        )
    assert [answer for answer in answers if answer[1:] != (200, [wanted[answer[0]]])] == []


def test_clients_that_hang_up_free_their_slots(cluster, trained):
    if cluster.service.translate(SENTENCES[0], "cs")[0] != 200:  # else the last test's deployment serves
        cluster.deploy(settings(trained))
    service, (replica,) = cluster.service, cluster.replicas("pool-rest")
    body = json.dumps({"text": SENTENCES, "target": "cs", "source": "en", "beam": 8})

    def seconds_of_work():
        return sum(replica.cpu_times()[:2])

    start = seconds_of_work()
    assert service.call("/v1/translate", body)[0] == 200
    one_request = seconds_of_work() - start
    with ExitStack() as connections:
        for _ in range(50):
            connections.enter_context(closing(service.connect())).request("POST", "/v1/translate", body)
        wait_until(lambda: service.metric("manyway_queued_tokens") > 30 * 5 * len(SENTENCES), "a long queue")
        assert service.translate(SENTENCES[0], "cs")[0] == 200
        assert service.metric("manyway_queued_sentences") >= 45 * len(
            SENTENCES
        )  # the short one overtook them
        start = seconds_of_work()
    wait_until(lambda: service.metric("manyway_queued_tokens") == 0, "an empty engine")
    assert seconds_of_work() - start < 10 * one_request
    assert service.metric("manyway_queued_sentences") == 0
    assert service.translate(SENTENCES[0], "cs")[0] == 200


def test_no_log_holds_a_users_text(cluster, trained):
    if not cluster.service.is_ready():
        cluster.deploy(settings(trained))
    assert [cluster.service.translate("Confidential.", target)[0] for target in ("cs", "xx")] == [200, 400]
    logs = b"".join(file.read_bytes() for file in cluster.head.logs.rglob("*") if file.is_file())
    assert b"pool-rest" in logs
    assert not [text for text in ("Confidential", *SENTENCES[:50]) if text.encode() in logs]
