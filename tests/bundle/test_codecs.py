import random

import pytest

import toy
from manyway import storage
from manyway.bundle.codecs import Opened
from manyway.errors import UserError
from manyway.text.codec import Codec
from manyway.text.detect import Detector
from toy_codecs import GREEK, HARD, any_text, learn

OLD = toy.corpus(100, languages=("en", "de", "cs"))
SLOVAK = [line.replace("ů", "ô").replace("zd", "dz") for line in OLD["cs"]]


def publish(folder, codec):
    """A bundle without weights."""
    with storage.publish(folder) as draft:
        codec.save(draft)
        Detector.train(OLD).save(draft)
        manifest = toy.manifest(codec.languages, ["en:*"])
        storage.write_manifest(draft, manifest.model_copy(update={"codec": codec.spec}))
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
    text = {
        id_: b"".join(pieces.spellings[old] for old in starts[id_]) for id_ in starts.keys() - pieces.reserved
    }
    spelt = [id_ for id_ in text if not child.earlier.vocabulary.missing_characters([pieces.piece_of(id_)])]
    assert spelt and all(text[id_] == pieces.spellings[id_] for id_ in spelt)
    letters = [text[pieces.id_of(letter)].decode() for letter in set("".join(GREEK)) - set(" .")]
    assert all(map(str.isalpha, letters)) and len(set(letters)) == len(letters)
    assert min(grandchild.initialisers(len(child))) == grandchild.limit("sk") == len(child)


@pytest.mark.parametrize("family", ["m2m100", "nllb", "marian", "marian-multi"])
def test_an_imported_vocabulary_gains_a_script_and_tags(case_of, tmp_path, family):
    parent = case_of(family).bundle
    old, unseen = Opened.open(parent).codec, [line.replace("ξ", "ϡ") for line in GREEK]
    grown = learn({"en": OLD["en"], "grc": unseen}, parent=parent, tags=["bt"])
    new = Opened.open(publish(tmp_path / "new", grown)).codec
    unknown = old.vocabulary.id_of("<unk>")

    for text in (*unseen[:20], *OLD["en"][:20]):
        assert new.source_ids(text, "en", "de") == old.source_ids(text, "en", "de")
        assert new.target_ids(text, "de") == old.target_ids(text)
    for text in unseen:
        assert unknown in old.target_ids(text)
        assert unknown not in new.source_ids(text, "grc", "de")
        assert new.target_text(new.target_ids(text, "grc")) == text
    frame, starts = new.frame("en", "grc", ["bt"]), new.initialisers(len(old))
    assert len({*frame.source_prefix, *frame.target_prefix} & starts.keys() & {*new.banned}) == 2
    assert list(starts) == list(range(len(old), len(new)))
    assert all(ids and max(ids) < len(old) == new.limit("de") for ids in starts.values())
    for ids in new.target_ids(unseen[0], "grc"), new.source_ids(unseen[0], "grc", "de"):
        assert len(ids) < len(unseen[0]) / 2


def test_pieces_of_a_normalising_tokeniser_find_their_characters(case_of):
    codec, (first, second, *_) = Opened.open(case_of("nllb").bundle).codec, toy.words("en")
    text = f"  {first}\u2026   {second}"
    spans = [span for span in codec.source_spans(text, codec.source_ids(text, "en", "de")) if span]
    assert "".join(text[start:end] for start, end in dict.fromkeys(spans)) == f"{first}\u2026{second}"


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
