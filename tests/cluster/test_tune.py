"""Sweeps through the real command line, Ray Tune and Ray Train."""

import csv
import json
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

import ranks
import sweeps
from manyway.cluster.embedded import end_processes, with_descendants
from manyway.train.checkpoint import Checkpoints
from ray_head import local_head, wait_until

pytestmark = pytest.mark.ray

DRIVER = ("ray::TrialDriv", "ray::ResourceTr")
"""How the process of a trial is named, between its steps and during one."""


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    return sweeps.write_corpora(tmp_path_factory.mktemp("corpora"))


@contextmanager
def tuning(keys, env=None):
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    process = psutil.Popen([sys.executable, "-m", "manyway", "tune", *keys], env=env, **output)
    try:
        yield process
    finally:
        end_processes(with_descendants([process]))


def table(process, run_dir):
    said = process.communicate(timeout=900)[0]
    assert process.returncode == 0, said
    rows = csv.DictReader((run_dir / "trials.csv").read_text().splitlines())
    return sorted(rows, key=lambda row: row["trial"])


def test_two_sweeps_share_one_core_and_early_stopping_gives_it_back(tmp_path, corpora):
    a, b = tmp_path / "a", tmp_path / "b"
    rates = "tune.space.train.learning_rate=[0.01,1e-4,1e-5,1e-6]"
    asha = sweeps.keys(a, corpora, rates, "tune.scheduler=asha")
    other = sweeps.keys(b, corpora, "tune.space.model.heads=[4,5]", "train.tokens=3000")
    with local_head(cpus=1) as head, tuning(asha, head.env) as first, tuning(other, head.env) as second:
        stopped_early, heads = table(first, a), table(second, b)
        groups = head.get("/api/v0/placement_groups")["data"]["result"]["result"]
    assert [row["status"] for row in stopped_early] == ["stopped", "finished", "stopped", "stopped"]
    assert [int(row["tokens"]) for row in stopped_early] == pytest.approx([5000, 15000, 5000, 5000], abs=300)
    assert {row["model.heads"]: row["status"] for row in heads} == {"4": "finished", "5": "failed"}
    assert {each["state"] for each in groups} == {"REMOVED"}
    for run_dir, expected in ((a, (2, 0.01)), (b, (4, 0.01))):
        recipe = json.loads((run_dir / "model/manifest.json").read_text())["origin"]["recipe"]
        assert (recipe["model.heads"], recipe["train.learning_rate"]) == expected


def test_a_sweep_outlives_a_killed_trial_and_resumes_after_its_own_kill(tmp_path, corpora):
    keys = sweeps.keys(tmp_path, corpora, "tune.space.mixture.temperature=[1,5]", "train.validations=12")
    first, second = (Checkpoints(str(tmp_path / "trials" / name)) for name in ("001", "002"))
    with tuning([*keys, "tune.concurrent=1"]) as process:
        wait_until(first.steps, "the first trial's checkpoint", 400)
        next(each for each in process.children(True) if each.name().startswith(DRIVER)).kill()
        wait_until(second.steps, "the second trial's checkpoint", 400)
        end_processes(with_descendants([process]))
    assert json.loads((tmp_path / "trials/001/manifest.json").read_text())["status"] == "failed"
    kept = ranks.rows(tmp_path / "trials/002", "validation")[0]
    with tuning(keys) as process:
        rows = table(process, tmp_path)
    assert [(row["status"], row["validations"]) for row in rows] == [("finished", "12")] * 2
    assert ranks.rows(tmp_path / "trials/002", "validation")[0] == kept
