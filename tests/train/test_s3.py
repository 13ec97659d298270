"""Corpus, checkpoints and bundle on a real S3-compatible server, on loopback."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import toy
from manyway.cluster.embedded import end_processes, with_descendants
from ray_head import free_ports, wait_until

WEED = os.environ.get("MANYWAY_SEAWEEDFS") or shutil.which("weed")

# In a process of its own, because forked ranks take their environment from when they were first started.
SCRIPT = """
import sys, manyway, ranks, toy
from manyway import storage
from manyway.train.checkpoint import Checkpoints

keys = "s3://bucket/run", "s3://bucket/corpus/train", "train.steps=30", "train.validations=3", "train.keep=1"
ranks.train(*keys, kill_at=20)
assert Checkpoints(keys[0]).steps() == [10]
ranks.train(*keys, "train.workers=2")
assert Checkpoints(keys[0]).steps()[-1] == 30
assert manyway.load("s3://bucket/run/model").translate(["Shoowee."], to="de", source="en")[0].text
"""


@pytest.fixture
def s3(tmp_path):
    """A file system for the server, and the variables that lead to it."""
    if not WEED:
        pytest.skip("needs SeaweedFS: put `weed` on PATH")
    s3fs = pytest.importorskip("s3fs")
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    options = "-s3 -ip=127.0.0.1 -master.telemetry=false -s3.port.iceberg=0"
    options += " -master.volumeSizeLimitMB=64 -volume.max=32"
    url = f"http://127.0.0.1:{ports['s3.port']}"
    variables = os.environ | {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test-secret",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": url,
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
    }
    command = [
        WEED,
        "server",
        f"-dir={tmp_path}",
        *options.split(),
        *(f"-{name}={ports[name]}" for name in ports),
    ]
    server = psutil.Popen(
        command, env=variables, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    fs = s3fs.S3FileSystem(
        key="test",
        secret="test-secret",
        endpoint_url=url,
        use_listings_cache=False,
        client_kwargs={"region_name": "us-east-1"},
    )

    def takes_files():
        """It makes buckets before its volume server is ready to store anything."""
        assert server.poll() is None
        with suppress(Exception):
            fs.makedirs("bucket", exist_ok=True)
            fs.pipe("bucket/probe", b"x" * 4096)
            return True

    try:
        wait_until(takes_files, "the S3 server")
        yield fs, variables
    finally:
        end_processes(with_descendants([server]))


def test_a_run_that_lives_on_s3_is_killed_resumed_and_loaded(s3, tmp_path):
    fs, variables = s3
    toy.write_corpus(tmp_path / "corpus/train", languages=("en", "de"))
    fs.put(f"{tmp_path}/corpus/", "bucket/corpus/", recursive=True)
    variables["PYTHONPATH"] = str(Path(toy.__file__).parent)
    subprocess.run([sys.executable, "-c", SCRIPT], env=variables, check=True, timeout=300)
    rows = [json.loads(line) for line in fs.cat_file("bucket/run/metrics.jsonl").splitlines()]
    assert [row["step"] for row in rows if "loss" in row] == [10, 20, 30]
    assert fs.ls("bucket/run/tensorboard")
