"""The scripts of jobs/, through the stock `ray job submit`."""

import json

import pytest

import toy
from ray_head import local_head

pytestmark = pytest.mark.ray


@pytest.fixture(scope="module")
def submit():
    with local_head() as head:

        def run(script, *arguments):
            """The command's exit status, the job's status, and the last line of the job's log."""
            name = f"{script}-{len(head.get('/api/jobs/'))}"
            options = ("--runtime-env", "jobs/runtime_env.yaml", "--submission-id", name)
            done = head.run("ray", "job", "submit", *options, "--", "python", f"jobs/{script}.py", *arguments)
            log = head.get(f"/api/jobs/{name}/logs")["logs"]
            print(done.stdout)
            return done.returncode, head.get(f"/api/jobs/{name}")["status"], log.splitlines()[-1]

        yield run


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return toy.bundle(tmp_path_factory.mktemp("jobs") / "model", trained=True)


def test_prepare(submit, tmp_path):
    corpus = toy.write_corpus(tmp_path / "train")
    assert submit("prepare", f"run_dir={tmp_path}/run", f"data.train={corpus}")[:2] == (0, "SUCCEEDED")
    assert (tmp_path / "run" / "data" / "manifest.json").exists()


def test_evaluate(submit, model, tmp_path):
    corpus = toy.write_corpus(tmp_path / "test", rows=20, seed=4)
    assert submit("evaluate", model, corpus, "--out", tmp_path / "out")[:2] == (0, "SUCCEEDED")
    (scores,) = (tmp_path / "out").glob("*.json")
    assert json.loads(scores.read_text())["macro"]["chrf"] > 90


def test_bulk(submit, model, tmp_path):
    corpus, out = toy.write_corpus(tmp_path / "text", rows=3, seed=4), tmp_path / "out.de"
    assert submit("bulk", model, f"{corpus}.en", "--to", "de", "--workers", 1, "-o", out)[:2] == (
        0,
        "SUCCEEDED",
    )
    assert out.read_text() == (tmp_path / "text.de").read_text()


def test_a_mistake_fails_the_job_with_a_readable_last_line(submit, tmp_path):
    corpus = toy.write_corpus(tmp_path / "train", rows=3)
    (tmp_path / "train.de").write_text("Eins.\nZwei.\n")
    code, status, line = submit("prepare", f"run_dir={tmp_path}/run", f"data.train={corpus}")
    assert (code, status) == (1, "FAILED")
    assert line.startswith("manyway: ")
    assert "train.de" in line
