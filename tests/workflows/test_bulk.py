from contextlib import suppress

import pytest

import toy
from manyway import storage
from manyway.text.lines import read_lines
from manyway.workflows.bulk import translate_file
from manyway.workflows.chunks import Work

TEXT = toy.corpus(10)


@pytest.fixture
def folder(tmp_path):
    toy.write_corpus(tmp_path / "in", 10)
    toy.bundle(tmp_path / "model")
    return tmp_path


def attempt(folder, out=None, count=None, finishes=False, **settings):
    """Translate `count` of the missing chunks, last first, and give the numbers of all that were missing."""
    missing = []

    def spread(chunks, names):
        missing.extend(int(name[:7]) for name in names)
        for name in reversed(names[:count]):
            yield chunks.translate(name, toy.scripted())
        if not finishes:
            raise KeyboardInterrupt

    work = Work.parse({"profile": {"model": folder / "model"}, "chunk_lines": 3} | settings)
    with suppress(KeyboardInterrupt):
        translate_file(work, str(folder / "in.en"), out or str(folder / "out"), "de", None, False, spread)
    return missing


@pytest.mark.parametrize("form", ["{}/out", "memory://{}/out.gz"])
def test_a_second_run_does_only_the_rest_and_keeps_the_order(folder, form):
    out = form.format(folder)
    assert attempt(folder, out, count=2) == [0, 1, 2, 3] and not storage.exists(out)
    assert attempt(folder, out, finishes=True, workers=9, engine={"threads": 2}) == [2, 3]
    assert list(read_lines(out)) == TEXT["de"] and not storage.exists(f"{out}.manyway-chunks")


def test_work_is_redone_where_input_settings_or_weights_changed(folder):
    attempt(folder)
    (folder / "in.en").write_text("\n".join([TEXT["en"][9], *TEXT["en"][1:]]), encoding="utf-8")
    assert attempt(folder) == [0]
    assert len(attempt(folder, options={"beam": 1})) == 4
    assert len(attempt(folder, profile={"model": folder / "model", "ensemble": [folder / "model"]})) == 4
    toy.bundle(folder / "model", seed=1)
    assert len(attempt(folder)) == 4


def test_a_chunk_whose_writer_was_killed_is_done_again(folder):
    attempt(folder)
    chunk = min(folder.glob("out.manyway-chunks/*.out"))
    (draft := chunk.parent / ".draft-left").mkdir()
    chunk.rename(draft / chunk.name)
    assert attempt(folder, finishes=True) == [0]
    assert list(read_lines(folder / "out")) == TEXT["de"]


def test_an_empty_file_gives_an_empty_file(folder):
    (folder / "in.en").write_text("")
    attempt(folder, finishes=True)
    assert (folder / "out").read_bytes() == b""
