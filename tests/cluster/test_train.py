"""Training through the real command line, Ray Train and `ray job submit`."""

import json
import signal
import subprocess
import sys

import psutil
import pytest

import manyway
import ranks
import toy
from manyway.cli import main
from manyway.cluster.embedded import end_processes, with_descendants
from manyway.train.checkpoint import Checkpoints
from ray_head import local_head, wait_until

pytestmark = pytest.mark.ray


def test_a_killed_worker_is_replaced_and_sigterm_leaves_a_checkpoint(tmp_path, capsys):
    run_dir, checkpoints = tmp_path / "run", Checkpoints(str(tmp_path / "run"))
    keys = [f"run_dir={run_dir}", f"data.train={toy.write_corpus(tmp_path / 'train')}", *ranks.SMALL]
    command = [
        sys.executable,
        "-m",
        "manyway",
        "train",
        *keys,
        "train.steps=1000000",
        "train.checkpoint_minutes=0.02",
    ]
    driver = psutil.Popen(command, stderr=subprocess.PIPE, text=True)

    def worker():
        family = driver.children(recursive=True)
        return next((each for each in family if each.name().startswith("ray::RayTrainW")), None)

    try:
        wait_until(checkpoints.steps, "a checkpoint", 240)
        with pytest.raises(SystemExit, match="2"):
            main(["train", *keys])
        assert "another process is training" in capsys.readouterr().err
        first = worker()
        first.kill()
        wait_until(lambda: worker() not in (None, first), "a new worker")
        killed_after = checkpoints.steps()[-1]
        wait_until(lambda: checkpoints.steps()[-1] > killed_after, "the new worker's checkpoint")
        family = driver.children(recursive=True)
        driver.send_signal(signal.SIGTERM)
        last_line = driver.communicate(timeout=120)[1].splitlines()[-1]
    finally:
        end_processes(with_descendants([driver]))
    assert (driver.returncode, "the same command resumes" in last_line) == (130, True)
    assert not [each for each in family if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]
    steps = [row["step"] for row in ranks.rows(run_dir)]
    assert steps == list(range(10, checkpoints.steps()[-1] + 1, 10))


def test_two_workers_with_zero_2_through_ray_job_submit(tmp_path):
    keys = [f"run_dir={tmp_path}/run", f"data.train={toy.write_corpus(tmp_path / 'train', 600)}"]
    keys += [*ranks.SMALL, "train.steps=20", "train.workers=2", "train.zero_stage=2"]
    with local_head() as head:
        done = head.run(
            "ray",
            "job",
            "submit",
            "--runtime-env",
            "jobs/runtime_env.yaml",
            "--",
            "python",
            "jobs/train.py",
            *keys,
        )
    assert done.returncode == 0, done.stdout
    assert "2 x cpu" in done.stdout
    assert json.loads((tmp_path / "run/model/manifest.json").read_text())["origin"]["steps"] == 20
    assert manyway.load(tmp_path / "run/model").translate(["Shoowee."], to="de", source="en")[0].text
