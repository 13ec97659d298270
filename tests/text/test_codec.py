import random
from functools import cache
from itertools import product

import numpy as np
import pytest

import toy
from manyway.errors import UserError
from manyway.text import annotation
from manyway.text.codec import Codec
from toy_codecs import HARD, any_text, learn

KINDS = ("bpe", "unigram", "wordpiece", "characters")
FIELDS = ("lemma", "tag", "head")
LINE = "The|the|DET|3 OLD|old|ADJ|3 dog|dog|NOUN|4 runs|run|VERB|0 ￭.|.|PUNCT|4"
TEXT, TOKENS = annotation.parse(LINE, FIELDS)


@cache
def codec_of(kind="bpe", annotated=False, **options):
    """It has seen the hard texts, so that they have the chance to become pieces."""
    texts = toy.corpus(60, languages=("en", "de"))
    texts["en"] += [*HARD, LINE if annotated else TEXT] * 30
    uses = {"input": ("lemma", "tag"), "output": "tag", "interleave": "tag", "tree": "lemma"}
    notes = {"fields": FIELDS, **uses} if annotated else {}
    return learn(texts, notes, tags=("formal", "bt"), size=600, kind=kind, **options)


def named(codec, ids):
    return " ".join(map(codec.vocabulary.piece_of, ids))


def any_tokens(text, draw):
    """Spans that start and end anywhere, some of them empty, in any tree."""
    cuts = sorted(draw.choices(range(len(text) + 1), k=2 * draw.randrange(5)))
    order = draw.sample(range(1, len(cuts) // 2 + 1), len(cuts) // 2)
    heads = {number: draw.choice([0, *order[:rank]]) for rank, number in enumerate(order)}
    return [
        annotation.Token(start, end, ("dog", draw.choice(["NOUN", "new", ""]), str(heads[number])))
        for number, (start, end) in enumerate(zip(cuts[::2], cuts[1::2], strict=True), 1)
    ]


@pytest.mark.parametrize(("kind", "case", "annotated"), [*product(KINDS, (False, True), (False, True))])
def test_every_text_comes_back_the_same(kind, case, annotated):
    codec, draw = codec_of(kind, annotated, case=case), random.Random(0)
    backwards = codec.with_spec(reverse=True)
    for text in ["", *HARD, *(any_text(draw) for _ in range(250))]:
        ids, notes = codec.encode(text, "en", any_tokens(text, draw))
        assert codec.decode(ids) == text
        assert notes is None or len(notes) == len(ids)
        assert backwards.target_text(backwards.target_side(ids, notes).ids) == text
        assert backwards.target_text(backwards.target_ids(text)) == text
        assert codec.decode(codec.resample(ids, "en", 0.5, draw)[0]) == text
        assert codec.decode(codec.source_side(ids, notes).ids) == codec.folded(text)
        assert codec.encode_stored([text], "en")[0] == [codec.encode(text)[0]]


@pytest.mark.parametrize("kind", KINDS)
def test_text_cannot_spell_a_tag_or_a_mark(kind):
    codec = codec_of(kind, True, case=False)
    special = set(codec.vocabulary.reserved)
    spelt = " ".join(codec.vocabulary.piece_of(id_) for id_ in special)
    assert {"<tag:formal>", "<word:NOUN>", "<close>", "__de__"} <= set(spelt.split())
    for text in (spelt, spelt.replace(" ", "")):
        assert special.isdisjoint(codec.target_ids(text))


def test_wordpiece_takes_the_longest_piece_at_each_place():
    vocabulary, draw = codec_of("wordpiece").vocabulary, random.Random(0)
    words = toy.words("en")
    differs = False
    for word in (draw.choice(words)[: draw.randint(2, 5)] + draw.choice(words)[1:] for _ in range(200)):
        rest, ids = "▁" + word, vocabulary.encode(word)
        for id_ in ids:
            longest = max((piece for piece in vocabulary.pieces if rest.startswith(piece)), key=len)
            assert vocabulary.piece_of(id_) == longest
            rest = rest.removeprefix(longest)
        differs |= ids != codec_of("bpe").vocabulary.encode(word)
    assert differs


def test_characters_are_one_piece_each():
    codec = codec_of("characters")
    assert named(codec, codec.target_ids("dog runs")) == "▁ d o g ▁ r u n s"


@pytest.mark.parametrize(
    ("options", "encoder", "decoder"),
    [
        ({}, "__de__ <tag:bt> <tag:formal> ▁dog </s> ▁runs </s>", "</s>"),
        ({"target_tag": "decoder"}, "<tag:bt> <tag:formal> ▁dog </s> ▁runs </s>", "</s> __de__"),
        ({"source_tag": True}, "__de__ __en__ <tag:bt> <tag:formal> ▁dog </s> __de__ ▁runs </s>", "</s>"),
    ],
)
def test_tags_and_joined_sources(options, encoder, decoder):
    codec = codec_of().with_spec(**options)
    assert named(codec, codec.read("dog", "en", "de", ["formal", "bt"], [("runs", "de")]).ids) == encoder
    assert named(codec, codec.frame("en", "de").target_prefix) == decoder


def test_an_unknown_sentence_tag_is_refused_with_the_known_ones():
    with pytest.raises(UserError, match="no sentence tag 'legal'; it has bt, formal"):
        codec_of().frame("en", "de", ["legal"])


def test_case_is_a_factor_of_the_source_and_a_mark_of_the_target():
    codec = codec_of(case=True)
    lower, mixed = (codec.read(text, "en", "de") for text in ("the old (dog) Ω", "The OLD (Dog) Ω"))
    assert lower.ids == mixed.ids
    spans = codec.source_spans("The OLD (Dog) Ω", mixed.ids)
    cased = {span: case for span, (case,) in zip(spans, mixed.factors.tolist(), strict=True) if span and case}
    letters = {place: case for (start, end), case in cased.items() for place in range(start, end)}
    assert "".join(str(letters.get(place, "-")) for place in range(15)) == "111-222--111--1"
    assert named(codec, codec.target_ids("The OLD dog")) == "▁the <case:title> ▁old <case:upper> ▁dog"
    assert codec.marks.isdisjoint(codec.banned)


def test_annotation_on_both_sides():
    codec = codec_of("bpe", True, case=True)
    ids, notes = codec.encode(TEXT, "en", TOKENS)
    source, target = codec.source_side(ids, notes), codec.target_side(ids, notes)
    assert named(codec, target.ids) == (
        "<open:run> <open:dog> <word:DET> ▁the <case:title> <word:ADJ> ▁old <case:upper> <word:NOUN> ▁dog "
        "<close> <word:VERB> ▁runs <word:PUNCT> . <close>"
    )
    tags = ("", *codec.factors.values["tag"])
    assert [tags[id_] for id_ in target.factors[:, 0] if id_ >= 0] == ["DET", "ADJ", "NOUN", "VERB", "PUNCT"]
    assert named(codec, source.ids) == "▁the ▁old ▁dog ▁runs ."
    assert [tags[id_] for id_ in source.factors[:, 1]] == ["DET", "ADJ", "NOUN", "VERB", "PUNCT"]
    assert source.heads.tolist() == [2, 2, 3, 3, 3]
    assert [ids[place] for place in source.origin] == source.ids
    assert np.array_equal(codec.read(TEXT, "en", "de", tokens=TOKENS).factors[1:-1], source.factors)


def test_plain_text_gets_the_factors_that_dropout_trains():
    codec = codec_of("bpe", True, case=True)
    dropped = codec.source_side(*codec.encode(TEXT, "en", TOKENS), factors=False)
    plain = codec.read(TEXT, "en", "de")
    assert plain.ids[1:-1] == dropped.ids
    assert plain.factors[1:-1].tolist() == dropped.factors.tolist() == [[0, 0, c] for c in (1, 2, 0, 0, 0)]


def test_a_saved_codec_encodes_the_same(tmp_path):
    codec = codec_of("bpe", True, case=True)
    codec.save(tmp_path)
    loaded = Codec.load(tmp_path, codec.spec, codec.languages)
    for before, after in zip(*(one.encode(TEXT, "en", TOKENS) for one in (codec, loaded)), strict=True):
        assert np.array_equal(before, after)


@pytest.mark.parametrize("kind", KINDS)
def test_pieces_know_their_words_and_their_characters(kind):
    codec, draw = codec_of(kind, False, case=True).with_spec(reverse=True), random.Random(1)
    for text in [*HARD, *(any_text(draw) for _ in range(100))]:
        ids = codec.encode(text)[0]
        spans = codec.target_spans(text, ids[::-1])[::-1]
        words = [{} for _ in text.split()]
        for span, word in zip(spans, codec.word_of(ids), strict=True):
            assert (span is None) == (word < 0)
            if span:
                words[word][span] = text[slice(*span)]
        assert ["".join(parts.values()) for parts in words] == text.split()


@pytest.mark.parametrize("kind", KINDS[:3])
def test_sampling_follows_its_seed_and_its_rate(kind):
    codec = codec_of(kind)
    ids = codec.target_ids(" ".join(toy.words("de")))
    sampled = {
        (rate, seed): codec.resample(ids, "de", rate, random.Random(seed))
        for rate, seed in product((0, 0.2, 0.9), (1, 2))
    }
    assert sampled[0, 1][0] == ids
    assert sampled[0.2, 1][0] == codec.resample(ids, "de", 0.2, random.Random(1))[0] != sampled[0.2, 2][0]
    assert len(ids) < len(sampled[0.2, 1][0]) < len(sampled[0.9, 1][0])
    pieces, origin = sampled[0.9, 1]
    for place, id_ in enumerate(ids):
        parts = named(codec, np.array(pieces)[origin == place].tolist())
        assert parts.replace(" ", "") == named(codec, [id_])
