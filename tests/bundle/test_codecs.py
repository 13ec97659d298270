import random

import pytest

import toy
from manyway import storage
from manyway.errors import UserError
from manyway.text.codec import Codec
from toy_codecs import HARD, any_text, learn

OLD = toy.corpus(100, languages=("en", "de", "cs"))
_GREEK = str.maketrans("abdefghijklmnopqstuvwyzé", "αβδεφγηιξκλμνοπθστυψωχζέ")
GREEK = [line.lower().translate(_GREEK) for line in toy.corpus(100)["fr"]]
SLOVAK = [line.replace("ů", "ô").replace("zd", "dz") for line in OLD["cs"]]


def publish(folder, codec):
    """A bundle without weights."""
    from manyway.text.detect import Detector

    with storage.publish(folder) as draft:
        codec.save(draft)
        Detector.train(OLD).save(draft)
        storage.write_manifest(draft, toy.manifest(codec.languages).model_copy(update={"codec": codec.spec}))
    return folder


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    return publish(tmp_path_factory.mktemp("parent") / "model", learn(OLD, size=500))


@pytest.mark.parametrize(
    ("kind", "case"), [("bpe", False), ("unigram", True), ("wordpiece", False), ("characters", False)]
)
def test_growth_serves_new_languages_and_leaves_the_old_as_they_were(tmp_path, kind, case):
    old = learn(OLD, size=500, kind=kind, case=case)
    texts = {"en": OLD["en"], "el": GREEK, "sk": SLOVAK}
    grown = learn(texts, parent=publish(tmp_path / "old", old), tags=["bt"])
    new = Codec.load(publish(tmp_path / "new", grown), grown.spec, grown.languages)

    assert new.vocabulary.pieces[: len(old)] == old.vocabulary.pieces
    assert (new.limit("cs"), new.limit("sk")) == (len(old), len(new))
    draw = random.Random(0)
    for text in (*GREEK[:20], *SLOVAK[:20], *HARD, *(any_text(draw) for _ in range(100))):
        assert new.source_ids(text, "cs", "en") == old.source_ids(text, "cs", "en")
        assert new.target_ids(text, "cs") == old.target_ids(text)
        assert max(new.resample(new.encode(text, "cs")[0], "cs", 0.5, draw)[0], default=0) < len(old)
        assert new.target_text(new.target_ids(text, "el")) == text
    for language, lines in (("el", GREEK), ("sk", SLOVAK)):
        before, after = (
            [id_ for line in lines for id_ in one.target_ids(line, language)] for one in (old, new)
        )
        assert len(after) < (1 if kind == "characters" else 0.7) * len(before)
        assert not any(new.vocabulary.piece_of(id_).startswith("<0x") for id_ in after)
    assert {*new.frame("en", "el", ["bt"]).source_prefix} <= {*new.banned} - {*range(len(old))}


def test_new_ids_start_from_old_ids_that_mean_the_same(parent, tmp_path):
    child = learn({"sk": SLOVAK}, parent=parent)
    grandchild = learn({"el": GREEK}, parent=publish(tmp_path / "child", child), tags=["bt"])
    first, pieces = len(child.earlier), grandchild.vocabulary
    starts = grandchild.initialisers(first)

    assert list(starts) == list(range(first, len(grandchild)))
    assert all(ids and max(ids) < first for ids in starts.values())
    assert starts[pieces.id_of("__sk__")] == [pieces.id_of("__cs__")]
    assert starts[pieces.id_of("__el__")] != [pieces.id_of("__cs__")]
    for id_ in starts.keys() - pieces.reserved:
        assert b"".join(pieces.spellings[old] for old in starts[id_]) == pieces.spellings[id_]
    assert min(grandchild.initialisers(len(child))) == grandchild.limit("sk") == len(child)


def test_a_parent_gains_only_what_it_lacks(parent):
    same, tagged = (learn(OLD, parent=parent, tags=tags) for tags in ((), ["bt"]))
    assert not same.spec.growths
    assert tagged.vocabulary.pieces[len(same) :] == ["<tag:bt>"]
    for most in (0, 7):
        added = learn({"el": GREEK}, parent=parent, grow=most).vocabulary.pieces[len(same) + 1 :]
        assert sum(len(piece) > 1 for piece in added) == most
        assert set("".join(GREEK)) - set(" .") <= set(added)


def test_a_borrowed_vocabulary_keeps_its_ids_under_another_frame(parent):
    lender, codec = learn(OLD, parent=parent), learn({"de": OLD["de"][:5]}, like=str(parent), reverse=True)
    assert codec.vocabulary.model == lender.vocabulary.model
    assert codec.target_ids(OLD["de"][50]) == lender.target_ids(OLD["de"][50])[::-1]


@pytest.mark.parametrize(
    ("texts", "keys", "message"),
    [
        ({"el": GREEK}, {"like": True, "tags": ["bt"]}, "lacks el, the sentence tag bt"),
        (OLD, {"like": True, "parent": True}, "model.parent fixes the vocabulary, so vocabulary.like"),
        (OLD, {"like": True, "kind": "unigram"}, "vocabulary.like fixes vocabulary.kind"),
        (OLD, {"parent": True, "case": True}, "model.parent fixes vocabulary.case"),
        (OLD, {"parent": True, "size": 900}, "model.parent fixes vocabulary.size"),
        (
            OLD,
            {"parent": True, "annotation": {"fields": "tag", "input": "tag"}},
            "fixes data.annotation.input",
        ),
        (OLD, {"grow": 10}, "vocabulary.grow needs model.parent"),
        (OLD, {"annotation": {"fields": "tag", "output": "tag"}}, "no word of data.train has it"),
    ],
)
def test_what_cannot_be_done_is_refused(parent, texts, keys, message):
    with pytest.raises(UserError, match=message):
        learn(texts, **keys | {key: str(parent) for key in ("like", "parent") if key in keys})
