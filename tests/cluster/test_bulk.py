import pytest

import manyway
import toy
from manyway.cluster.bulk import over_cluster
from manyway.cluster.embedded import connect
from manyway.errors import UserError
from manyway.workflows.bulk import translate_file
from manyway.workflows.chunks import Work

pytestmark = pytest.mark.ray


@pytest.fixture(scope="module")
def cluster():
    with connect(num_cpus=2):
        yield


@pytest.fixture
def model(tmp_path):
    return toy.bundle(tmp_path / "model", trained=True)


def translate(model, on_chunk=lambda done: None, **settings):
    def spread(chunks, names):
        for done, warned in enumerate(over_cluster(chunks, names), 1):
            on_chunk(done)
            yield warned

    work = Work.parse({"profile": {"model": model}, "chunk_lines": 7} | settings)
    translate_file(work, str(model.parent / "in"), str(model.parent / "out"), "de", None, False, spread)


def test_an_interrupted_run_resumes_and_equals_one_process(cluster, model, tmp_path):
    lines = toy.corpus(60, seed=3)["fr"]
    lines[5:8] = ["", "  ", f"{lines[0]}\u2028{lines[1]}"]
    (tmp_path / "in").write_text("\n".join(lines), encoding="utf-8")

    def interrupt(done):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        translate(model, interrupt, workers=1)
    assert not (tmp_path / "out").exists()
    progress = []
    translate(model, progress.append)
    assert 1 <= len(progress) <= 7
    expected = manyway.load(model).translate(lines, "de")
    assert (tmp_path / "out").read_bytes().decode().split("\n") == [result.text for result in expected] + [""]


def test_a_refusal_in_a_worker_reaches_the_user(cluster, model, tmp_path):
    (tmp_path / "in").write_text("Hello.\n")
    (tmp_path / "model/weights-000.safetensors").write_bytes(b"damaged")
    with pytest.raises(UserError, match=r"weights.*damaged"):
        translate(model)
