"""However the work is cut up and wherever it runs, the prepared corpus is the same."""

import random

import numpy as np
import pytest
from ray import cloudpickle

import corpora
import toy
from manyway.data import spreading
from manyway.data.formats import base
from manyway.data.identity import identify
from manyway.data.prepared import were_trained_on
from manyway.spec.data import DataSpec
from manyway.spec.vocabulary import VocabularySpec
from manyway.workflows import prepare as workflow


def messy(folder):
    """Three corpora, with rows and single sentences that come again far apart."""
    draw, text = random.Random(0), toy.corpus(400)
    rows = [draw.randrange(400) for _ in range(500)]
    wide = {tag: [lines[row] * (draw.random() < 0.95) for row in rows] for tag, lines in text.items()}
    narrow = {"en": text["en"][:300], "de": text["de"][:200] + text["de"][:100]}
    train = [corpora.write(folder / "wide", **wide), corpora.write(folder / "narrow", **narrow)]
    return DataSpec(
        train=[*train, corpora.mirrored(folder / "linked", 60)], test=toy.write_corpus(folder / "test", 9)
    )


def contents(data):
    shards = [shard.batch().to_pylist() for shard in data.shards]
    manifest = data.manifest.model_dump(exclude={"counts": {"examples"}})
    return manifest, shards, {name: table.to_pylist() for name, table in data.held_out.items()}


def elsewhere(function, items):
    """As a cluster may do it: on copies, in another order, and some twice."""

    def run(item):
        return cloudpickle.loads(cloudpickle.dumps(cloudpickle.loads(cloudpickle.dumps(function))(item)))

    copies = cloudpickle.loads(cloudpickle.dumps(list(items)))
    results = [run(item) for item in copies[::-1]][::-1]
    return [run(item) for item in copies[:1]] + results[1:]


@pytest.mark.parametrize("root", ["{}", "memory://{}"])
def test_blocks_partitions_order_and_retries_change_nothing(tmp_path, monkeypatch, root):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    data = messy(tmp_path)
    whole = workflow.prepare(str(tmp_path / "whole"), data, VocabularySpec())
    assert {"duplicate", "leak"} < set(whole.manifest.counts.dropped) and whole.manifest.counts.held_out
    monkeypatch.setattr(base, "BATCH_CELLS", 250)
    monkeypatch.setattr(spreading, "KEYS_A_PARTITION", 500)
    monkeypatch.setattr(workflow, "SPREAD_FROM_BYTES", 0)
    parent = root.format(tmp_path / "runs")
    cut = workflow.prepare(f"{parent}/data", data, VocabularySpec(), spread=elsewhere)
    assert contents(cut) == contents(whole)
    fs, inner = workflow.storage.filesystem(parent)
    assert [name.rpartition("/")[2] for name in fs.ls(inner, detail=False)] == ["data"]
    assert not list(cut.folder.glob("scratch"))


def test_a_small_corpus_is_not_spread(tmp_path):
    def refuse(*_):
        raise AssertionError

    assert workflow.prepare(str(tmp_path / "data"), messy(tmp_path), VocabularySpec(), spread=refuse).tokens


def test_a_prepared_corpus_knows_its_sentences_in_any_spelling(tmp_path):
    train = corpora.write(tmp_path / "t", en=["Open %s now", "Same"], de=["Öffne %s", "Same"])
    data = corpora.prepared(tmp_path, train=train)
    hashes = identify([" OPEN {name}, now!", "Same", "Öffne %s"])
    found = were_trained_on(data.folder, {"en": hashes, "de": hashes, "fr": hashes})
    assert np.array([*found.values()]).tolist() == [[True, False, False], [False, False, True], [False] * 3]
    assert data.manifest.long_sentences == {"de": 9, "en": 12}
