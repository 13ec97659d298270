"""The scripts of jobs/, through the stock `ray job submit`."""

import json

import pytest

import ranks
import toy
from manyway.bundle.manifest import Manifest
from manyway.data.corpus import open_corpus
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
    assert json.loads((tmp_path / "out" / "scores.json").read_text())["macro"]["chrf"] > 90


def test_bulk(submit, model, tmp_path):
    corpus, out = toy.write_corpus(tmp_path / "text", rows=3, seed=4), tmp_path / "out.de"
    assert submit("bulk", model, f"{corpus}.en", "--to", "de", "--workers", 1, "-o", out)[:2] == (
        0,
        "SUCCEEDED",
    )
    assert out.read_text() == (tmp_path / "text.de").read_text()


def smallest_recipe(folder):
    corpus = toy.write_corpus(folder / "train", rows=60, languages=("en", "de"))
    dev = toy.write_corpus(folder / "dev", rows=2, seed=4, languages=("en", "de"))
    paths = f"run_dir={folder}/run", f"data.train={corpus}", f"data.dev={dev}"
    return *paths, *ranks.SMALL, "data.directions=en:de", "train.tokens=500", "train.threads=1"


def test_tune(submit, tmp_path):
    space = "tune.space.train.learning_rate=[0.003]"
    assert submit("tune", *smallest_recipe(tmp_path), space)[:2] == (0, "SUCCEEDED")
    assert Manifest.read(tmp_path / "run" / "model").origin["recipe"]["train.learning_rate"] == 0.003


def test_backtranslate(submit, model, tmp_path):
    text, out = toy.write_corpus(tmp_path / "news", rows=3, seed=4), tmp_path / "out"
    arguments = model, f"{text}.de", "--to", "en", "--workers", 1, "-o", out
    assert submit("backtranslate", *arguments) == (0, "SUCCEEDED", str(out))
    assert open_corpus(out / "de").table().to_pydict() == toy.corpus(3, seed=4, languages=("en", "de"))


def test_distill(submit, model, tmp_path):
    student = tmp_path / "run" / "model"
    assert submit("distill", model, *smallest_recipe(tmp_path), "--workers", 1) == (
        0,
        "SUCCEEDED",
        str(student),
    )
    assert open_corpus(tmp_path / "run" / "synthetic" / "en").table().num_rows > 10
    assert Manifest.read(student).architecture.width == 32


def test_a_mistake_fails_the_job_with_a_readable_last_line(submit, tmp_path):
    corpus = toy.write_corpus(tmp_path / "train", rows=3)
    (tmp_path / "train.de").write_text("Eins.\nZwei.\n")
    code, status, line = submit("prepare", f"run_dir={tmp_path}/run", f"data.train={corpus}")
    assert (code, status) == (1, "FAILED")
    assert line.startswith("manyway: ")
    assert "train.de" in line
