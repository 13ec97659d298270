"""Word alignments and annotation, from users' files to shards."""

import shutil

import numpy as np
import pytest

import corpora
import toy
from corpora import fed, prepared, write
from manyway.data import aligning
from manyway.data.corpus import open_corpus
from manyway.data.links import Words
from manyway.errors import UserError

CONLLU = """\
# text = A dog runs.
1	A	a	DET	_	_	2	det	_	_
2	dog	dog	NOUN	_	_	3	nsubj	_	_
3	runs	run	VERB	_	_	0	root	_	SpaceAfter=No
4	.	.	PUNCT	_	_	3	punct	_	_

1	Send	send	VERB	_	_	0	root	_	_
2	%s	%s	SYM	_	_	1	obj	_	_
3	now	now	ADV	_	_	1	advmod	_	_
"""


def linked_words(data, direction):
    """For each source text, the pairs of words that are linked."""
    found = {}
    for each in (example for example in fed(data, 400) if example.direction == direction):
        texts = [data.codec.decode(ids) for ids in (each.source, each.target)]
        numbers = [data.codec.word_of(ids) for ids in (each.source, each.target)]
        places = [] if each.links is None else np.argwhere(each.links.T)
        found[texts[0]] = {tuple(texts[n].split()[numbers[n][at[n]]] for n in (0, 1)) for at in places}
    return found


def with_links(tmp_path, lines, pair="en:de"):
    return {"path": str(tmp_path / "t"), "alignments": {pair: write(tmp_path / "links", txt=lines) + ".txt"}}


def test_links_follow_their_rows_through_cleaning_and_masking(tmp_path):
    english = ["red car", "same", "red car", "open %s now", "hi 🎉 you", "no links"]
    german = ["Auto rot", "same", "Auto rot", "jetzt %s öffnen", "hallo du", "keine"]
    write(tmp_path / "t", en=english, de=german)
    lines = ["0-1 1-0", "0-0", "0-0", "2-0  1-1\t0-2 ", "0-0 1-2", "", " "]
    assert linked_words(prepared(tmp_path, train=with_links(tmp_path, lines, "deu:EN")), ("en", "de")) == {
        "red car": {("red", "rot"), ("car", "Auto")},
        "open {0} now": {("open", "öffnen"), ("{0}", "{0}"), ("now", "jetzt")},
        "hi you": set(),
        "no links": set(),
    }


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["0-0"], r"links\.txt has 1 lines but .*t has 2 rows"),
        (["0-0"] * 3, r"links\.txt has 3 lines but .*t has 2 rows"),
        (["0-0", "1-1 2-2"], r"links\.txt, line 2: the link 2-2 is outside sentences of 2 and 2 words"),
        (["0:0", ""], r"links\.txt, line 1: '0:0' is not a link"),
    ],
)
def test_a_pharaoh_file_that_does_not_fit_is_refused(tmp_path, lines, message):
    write(tmp_path / "t", en=["a b", "c d"], de=["e f", "g h"])
    with pytest.raises(UserError, match=message):
        prepared(tmp_path, train=with_links(tmp_path, lines))


def test_changed_links_are_a_changed_corpus(tmp_path):
    write(tmp_path / "t", en=["a b"], de=["e f"])
    prepared(tmp_path, train=with_links(tmp_path, ["0-0"]))
    with pytest.raises(UserError, match=r"different data\.train"):
        prepared(tmp_path, train=with_links(tmp_path, ["0-1"]))


def test_eflomal_finds_the_links_of_each_language_with_english(tmp_path):
    pytest.importorskip("eflomal")
    small = toy.write_corpus(tmp_path / "small", 3, 1, ("en", "fr"))  # too small to be aligned alone
    data = prepared(tmp_path, train=[corpora.mirrored(tmp_path / "t", 200)["path"], small], alignments="auto")
    assert [list(shard.links) for shard in data.shards] == [[("de", "en"), ("en", "fr")], [("en", "fr")]]
    for direction in [("en", "de"), ("de", "fr"), ("fr", "en")]:
        found = linked_words(data, direction)
        right = [corpora.meaning(a)[1] == corpora.meaning(b)[1] for links in found.values() for a, b in links]
        assert np.mean(right) > 0.9 and sum(right) > 0.8 * sum(len(text.split()) for text in found)


def test_more_pairs_are_aligned_only_when_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr(aligning, "eflomal", lambda: "")
    monkeypatch.setattr(aligning, "align_words", lambda first, _: [{(0, 0)}] * len(first))
    path = toy.write_corpus(tmp_path / "t", 5)
    for name, alignments, pairs in [
        ("hub", "auto", 3),
        ("one", {"de:fr": "auto"}, 1),
        ("all", {"*:*": "auto"}, 6),
    ]:
        assert (
            len(prepared(tmp_path / name, train={"path": path, "alignments": alignments}).shards[0].links)
            == pairs
        )


def test_a_missing_aligner_is_named_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    with pytest.raises(UserError, match="needs eflomal, which is under the GPL"):
        prepared(tmp_path, train=toy.write_corpus(tmp_path / "t", 5), alignments="auto")


def test_the_aligners_words_part_from_punctuation(tmp_path):
    text = "„Hi“, said  the 犬 7."
    codec = prepared(tmp_path, train=write(tmp_path / "t", en=[text], de=["x"])).codec
    ids = np.array(codec.encode(text)[0])
    words, word_of = Words(codec).split(ids)
    assert words == ["„", "Hi", "“,", "said", "the", "犬", "7", "."]
    assert codec.decode(ids[word_of == 3].tolist()) == "said"


def test_conllu_is_text_to_most_readers_and_annotation_where_it_is_asked_for(tmp_path):
    write(tmp_path / "t", de=["Ein Hund rennt.", "Sende %s jetzt"], **{"en.conllu": [CONLLU]})
    assert open_corpus(tmp_path / "t").table()["en"].to_pylist() == ["A dog runs.", "Send %s now"]
    write(tmp_path / "t", en=["Other", "text"])
    assert open_corpus(tmp_path / "t").table()["en"].to_pylist() == ["Other", "text"]

    train = with_links(tmp_path, ["1-1 3-2", "2-2"])  # an annotated sentence counts its tokens
    data = prepared(
        tmp_path, train=train, annotation={"fields": ["tag", "head"], "input": "tag", "dropout": 0}
    )
    assert linked_words(data, ("en", "de")) == {
        "A dog runs.": {("dog", "Hund"), ("runs.", "rennt.")},
        "Send {0} now": {("now", "jetzt")},
    }
    verb = data.codec.factors.ids["tag"]["VERB"]
    verbs = {
        data.codec.decode(np.compress(example.source_factors[:, 0] == verb, example.source).tolist())
        for example in fed(data, 400)
    }
    assert verbs == {"runs", "Send", ""}


@pytest.mark.parametrize(
    ("english", "message"),
    [
        ({"en": ["a|X b|Y", "c|X d|Y|Z"]}, r"t, row 2, en: 'd\|Y\|Z' is not word\|tag"),
        ({"en.conllu": ["1 A a DET"]}, r"t\.en\.conllu, line 1 is not CoNLL-U"),
        ({"en.conllu": [CONLLU, CONLLU]}, r"t\.de has 2 lines but .*conllu has 4 sentences"),
    ],
)
def test_broken_annotation_is_refused_with_its_place(tmp_path, english, message):
    with pytest.raises(UserError, match=message):
        prepared(
            tmp_path, train=write(tmp_path / "t", de=["e", "f"], **english), annotation={"fields": "tag"}
        )
