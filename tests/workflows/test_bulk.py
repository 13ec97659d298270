from pathlib import Path

import pytest

import toy
from manyway import storage
from manyway.text.lines import read_lines
from manyway.workflows.bulk import BulkSpec, Chunks

TEXT = toy.corpus(10)


@pytest.fixture
def settings(tmp_path):
    toy.write_corpus(tmp_path / "in", 10)
    model = toy.bundle(tmp_path / "model")
    paths = {"model": model, "file": tmp_path / "in.en", "out": tmp_path / "out"}
    return {name: str(path) for name, path in paths.items()} | {"target": "de", "chunk_lines": 3}


def finish(settings, count=None):
    chunks = Chunks.of(BulkSpec.parse(settings))
    names, missing = chunks.cut()
    for name in reversed(missing[:count]):
        chunks.translate(name, toy.scripted())
    return chunks, names, missing


@pytest.mark.parametrize("remote", [False, True])
def test_a_second_run_does_only_the_rest_and_keeps_the_order(settings, remote):
    if remote:
        settings["out"] = f"memory://{settings['out']}.gz"
    _, names, _ = finish(settings, 2)
    assert len(names) == 4 and not storage.exists(settings["out"])
    chunks, _, missing = finish(settings | {"workers": 9, "engine": {"threads": 2}})
    assert missing == names[2:]
    chunks.join(names)
    assert list(read_lines(settings["out"])) == TEXT["de"] and not storage.exists(chunks.folder)


def test_work_is_redone_where_input_settings_or_weights_changed(settings):
    finish(settings)
    Path(settings["file"]).write_text("\n".join([TEXT["en"][9], *TEXT["en"][1:]]), encoding="utf-8")
    assert len(finish(settings)[2]) == 1
    assert len(finish(settings | {"options": {"beam": 1}})[2]) == 4
    toy.bundle(settings["model"], seed=1)
    assert len(finish(settings)[2]) == 4


def test_an_empty_file_gives_an_empty_file(settings):
    Path(settings["file"]).write_text("")
    chunks, names, _ = finish(settings)
    chunks.join(names)
    assert Path(settings["out"]).read_bytes() == b""
