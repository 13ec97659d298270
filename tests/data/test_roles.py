"""What a recipe may ask of each corpus."""

from collections import Counter
from pathlib import Path

import pytest

import corpora
import toy
import toy_codecs
from corpora import fed, prepared, synthetic, write
from manyway.errors import UserError
from manyway.spec.recipe import Recipe
from manyway.text.detect import Detector
from manyway.workflows.prepare import prepare_recipe

PAIR = ("en", "de")


def texts(data, examples):
    return {(e.direction, e.tags, data.codec.decode(e.source), data.codec.decode(e.target)) for e in examples}


@pytest.mark.parametrize("path", ["made", "made/round", "made/round/part.tsv"])
def test_a_backtranslated_corpus_trains_towards_its_real_side_with_its_tag_and_gives_no_dev(tmp_path, path):
    made = toy.corpus(300, 1, PAIR)
    synthetic(tmp_path / "made" / "round", made)
    data = prepared(tmp_path, train=[str(tmp_path / path), toy.write_corpus(tmp_path / "real", 50, 0, PAIR)])
    kinds = {
        (direction, tags, target in made[direction[1]])
        for direction, tags, _, target in texts(data, fed(data))
    }
    assert kinds == {(PAIR, ("bt",), True), (PAIR, (), False), (PAIR[::-1], (), False)}
    assert data.sizes == {PAIR: 348, PAIR[::-1]: 48}
    sources, _ = data.pairs("dev", PAIR)
    assert len(sources) == 2 and set(sources) <= set(toy.corpus(50)["en"])


def test_a_synthetic_row_that_holds_a_dev_sentence_is_a_leak_and_is_no_dev_itself(tmp_path):
    real = toy.corpus(50, 0, PAIR)
    made = synthetic(tmp_path / "made", {"en": toy.corpus(50, 1)["en"], "de": real["de"]})
    data = prepared(tmp_path, train=[write(tmp_path / "real", **real), made])
    assert data.manifest.counts.dropped == {"leak": 4}
    with pytest.raises(UserError, match=r"data\.dev: a model wrote one side of"):
        prepared(tmp_path / "other", train=str(tmp_path / "real"), dev=made)


def test_a_small_direct_corpus_adds_to_two_indirect_ones(tmp_path):
    wide = {
        "path": toy.write_corpus(tmp_path / "wide", 20, 0, ("en", "de", "fr")),
        "directions": ["en:*", "*:en"],
    }
    direct = toy.write_corpus(tmp_path / "direct", 5, 0, ("de", "fr"))  # rows that the wide one has too
    again = toy.write_corpus(tmp_path / "again", 5, 0, PAIR)
    data = prepared(tmp_path, train=[wide, {"path": direct, "directions": "de:fr"}, again])
    assert data.sizes == {("de", "fr"): 5} | {
        d: 20 for tag in ("de", "fr") for d in (("en", tag), (tag, "en"))
    }
    assert len([each for each in texts(data, fed(data)) if each[0] == ("de", "fr")]) == 5


def test_one_row_under_two_tags_is_no_duplicate_and_dev_keeps_its_tags(tmp_path):
    path = toy.write_corpus(tmp_path / "t", 10, 0, PAIR)
    train, dev = (
        [{"path": path, "tags": tag} for tag in ("formal", "legal", "legal")],
        toy.write_corpus(tmp_path / "d", 3, 1, PAIR),
    )
    data = prepared(tmp_path, train=train, dev={"path": dev, "tags": "legal"})
    assert data.sizes[PAIR] == 20 and data.codec.spec.sentence_tags == ("formal", "legal")
    assert [pair.example.tags for pair in data.dev_pairs(PAIR)] == [("legal",)] * 3
    with pytest.raises(UserError, match="has the tag medical"):
        prepared(tmp_path / "other", train=train, dev={"path": dev, "tags": "medical"})


def test_weights_follow_the_recipes_list_and_a_new_order_is_refused_only_with_them(tmp_path):
    small = {"path": toy.write_corpus(tmp_path / "small", 10, 0, PAIR), "tags": "small"}
    wide = toy.write_corpus(tmp_path / "wide", 20, 1)

    def run(train, **mixture):
        data = {"train": train, "directions": "en:de"}
        return prepare_recipe(
            Recipe.parse({"run_dir": str(tmp_path / "run"), "data": data, "mixture": mixture})
        )

    data = run([small, wide], weights=[6, 1])
    counts = Counter(example.tags for example in fed(data, 20_000, weights=[6, 1]))
    assert counts["small",] / counts.total() == pytest.approx(60 / 80, abs=0.03)
    assert run([wide, small]).fingerprint == data.fingerprint
    with pytest.raises(UserError, match=r"order of data\.train"):
        run([wide, small], weights=[1, 6])


def test_changed_tags_or_directions_of_a_corpus_are_refused(tmp_path):
    path = toy.write_corpus(tmp_path / "t", 10)
    prepared(tmp_path, train=path)
    for change in ({"tags": "formal"}, {"directions": "en:*"}):
        with pytest.raises(UserError, match=r"different data\.train"):
            prepared(tmp_path, train={"path": path} | change)


@pytest.mark.parametrize("name", ["news", "news.de"])
def test_monolingual_text_trains_a_language_model(tmp_path, name):
    lines = toy.corpus(50)["de"]
    write(tmp_path / "news", de=[*lines, lines[0], ""])
    made = synthetic(tmp_path / "made", toy.corpus(5, 1, PAIR))
    data = prepared(tmp_path, train=[str(tmp_path / name), made], monolingual=True)
    assert data.sizes == {("de", "de"): 53}
    dev = data.dev_pairs(("de", "de"))
    assert [(pair.source, pair.example.source) for pair in dev] == [("", [])] * 2
    trained = {target for _, tags, source, target in texts(data, fed(data)) if not source and not tags}
    assert trained == set(lines) - {pair.reference for pair in dev}


def test_a_parent_gains_a_language_and_still_detects_its_own(tmp_path):
    parent = toy.bundle(tmp_path / "parent")
    train = write(tmp_path / "t", en=toy.corpus(100)["en"], el=toy_codecs.GREEK)
    data = prepared(tmp_path, parent=str(parent), train=train)
    assert data.languages == ("el", "en") and data.codec.languages == ("cs", "de", "el", "en", "fr")
    assert len(data.codec) > len(toy.codec())
    (bundle := Path(tmp_path, "child")).mkdir()
    data.copy_text_files(bundle)
    samples = {"el": toy_codecs.GREEK[0], **{tag: lines[0] for tag, lines in toy.corpus(1).items()}}
    assert [Detector.load(bundle).detect(text)[0] for text in samples.values()] == list(samples)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"monolingual": True, "directions": "en:de"}, "data.monolingual cannot go with data.directions"),
        ({"monolingual": True, "alignments": "auto"}, "data.monolingual cannot go with data.alignments"),
        ({"dev": {"path": "d", "directions": "en:de"}}, "data.dev takes only path and tags"),
        ({"train": {"path": "t", "tags": "two words"}}, "train.0.tags.0"),
        ({"train": {"path": "t", "directions": "en:cs"}}, "data.train: .*t: unknown language 'cs'"),
        ({"train": {"path": "t", "alignments": {"en:*": "x"}}}, "a Pharaoh file aligns two languages"),
    ],
)
def test_settings_that_make_no_sense_are_refused(tmp_path, monkeypatch, data, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=message):
        corpora.prepared(tmp_path, **{"train": toy.write_corpus("t", 5, 0, PAIR)} | data)
