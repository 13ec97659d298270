import sys

import pytest

import corpora
import toy
from manyway.cluster.prepare import on_ray
from manyway.data.formats import base
from manyway.errors import UserError
from manyway.spec.data import DataSpec
from manyway.spec.vocabulary import VocabularySpec
from manyway.workflows import prepare as workflow


@pytest.mark.ray
def test_ray_data_gives_the_same_files_and_a_users_mistake_in_one_line(tmp_path, monkeypatch):
    monkeypatch.setattr(base, "BATCH_CELLS", 400)
    monkeypatch.setattr(workflow, "SPREAD_FROM_BYTES", 0)
    text = {tag: lines + lines[:20] for tag, lines in toy.corpus(200).items()}
    data = DataSpec(train=corpora.write(tmp_path / "t", **text))
    uneven = DataSpec(train=[data.train[0], corpora.write(tmp_path / "u", en=["a", "b"], de=["c"])])
    here = workflow.prepare(str(tmp_path / "here"), data, VocabularySpec())
    with on_ray() as spread:
        there = workflow.prepare(str(tmp_path / "there"), data, VocabularySpec(), spread=spread)
        assert sys.modules["ray"].is_initialized()
        with pytest.raises(UserError, match=r"^\S+u\.de has 1 lines but"):
            workflow.prepare(str(tmp_path / "bad"), uneven, VocabularySpec(), spread=spread)
    assert here.manifest.counts.dropped["duplicate"] == 80
    files = [{file.name: file.read_bytes() for file in each.folder.iterdir()} for each in (here, there)]
    assert files[0] == files[1]
