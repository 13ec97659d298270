import pytest

import manyway
import toy
from manyway.cluster.bulk import translate_file
from manyway.cluster.embedded import connect
from manyway.errors import UserError
from manyway.workflows.bulk import BulkSpec

pytestmark = pytest.mark.ray


@pytest.fixture(scope="module")
def cluster():
    with connect(num_cpus=2):
        yield


@pytest.fixture
def settings(tmp_path):
    model = toy.bundle(tmp_path / "model", trained=True)
    paths = {"model": model, "file": tmp_path / "in", "out": tmp_path / "out"}
    return {name: str(path) for name, path in paths.items()} | {"target": "de", "chunk_lines": 7}


def test_an_interrupted_run_resumes_and_equals_one_process(cluster, settings, tmp_path):
    lines = toy.corpus(60, seed=3)["fr"]
    lines[5:8] = ["", "  ", f"{lines[0]}\u2028{lines[1]}"]
    (tmp_path / "in").write_text("\n".join(lines), encoding="utf-8")

    def interrupt(done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        translate_file(BulkSpec.parse(settings | {"workers": 1}), interrupt)
    assert not (tmp_path / "out").exists()
    progress = []
    translate_file(BulkSpec.parse(settings), lambda done, total: progress.append(done))
    assert progress[0] >= 2 and progress[-1] == 9
    expected = manyway.load(settings["model"]).translate(lines, "de")
    assert (tmp_path / "out").read_bytes().decode().split("\n") == [result.text for result in expected] + [""]


def test_a_refusal_in_a_worker_reaches_the_user(cluster, settings, tmp_path):
    (tmp_path / "in").write_text("Hello.\n")
    (tmp_path / "model/weights-000.safetensors").write_bytes(b"damaged")
    with pytest.raises(UserError, match=r"weights.*damaged"):
        translate_file(BulkSpec.parse(settings))
