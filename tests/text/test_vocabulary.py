import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import toy
from manyway.errors import UserError
from manyway.text.codec import Codec, CodecSpec
from manyway.text.vocabulary import END, Vocabulary, default_size
from toy_codecs import HARD

MARKS = ["__de__", "</s>", "<s>", "<pad>", "<unk>", "a __fr__ b </s> c"]


@pytest.fixture(scope="module")
def codec():
    """Trained on the hard texts too, so that they have the chance to become pieces."""
    sentences = [*toy.corpus(100)["en"], *[*HARD, *MARKS] * 50]
    return Codec(CodecSpec(), Vocabulary.train(sentences, toy.LANGUAGES, 700), toy.LANGUAGES)


@pytest.mark.parametrize("text", HARD + MARKS)
def test_hard_text_comes_back_the_same(codec, text):
    for vocabulary in (codec.vocabulary, toy.codec().vocabulary):
        assert vocabulary.decode(vocabulary.encode(text)) == text
        assert vocabulary.encode_all(["a", text])[1] == vocabulary.encode(text)


@settings(max_examples=300)
@given(st.text(st.sampled_from("▁ \n\tathe.") | st.characters(codec="utf-8")))
@example("")
def test_any_text_comes_back_the_same(codec, text):
    assert codec.target_text(codec.target_ids(text)) == text


@pytest.mark.parametrize("text", MARKS)
def test_text_that_spells_a_mark_is_text(codec, text):
    tag, *pieces, end = codec.source_ids(text, "en", "cs")
    assert (codec.vocabulary.piece_of(tag), end) == ("__cs__", END)
    assert set(pieces).isdisjoint([END, *codec.banned])


def test_no_piece_holds_white_space(codec):
    assert all(piece.split() == [piece] for piece in codec.vocabulary.pieces)


def test_all_tags_are_banned_even_of_languages_that_a_child_model_drops(codec):
    child = Codec(CodecSpec(), codec.vocabulary, ["en", "de"])
    assert codec.vocabulary.id_of("__cs__") in child.banned
    assert END not in child.banned


def test_more_characters_than_pieces_are_spelled_in_bytes():
    sentences = ["".join(map(chr, range(start, start + 20))) for start in range(0x4E00, 0x5E00, 20)]
    vocabulary = Vocabulary.train(sentences, ["zh-Hans", "ja"], 300)
    assert len(vocabulary) <= 300
    assert [vocabulary.decode(ids) for ids in vocabulary.encode_all(sentences)] == sentences


def test_a_size_with_no_room_beside_the_tags_is_refused():
    with pytest.raises(UserError, match=r"vocabulary\.size: 300 is too small; 100 languages need"):
        Vocabulary.train(["a b"], [f"l{index}" for index in range(100)], 300)


@pytest.mark.parametrize(
    ("text_bytes", "languages", "size"),
    [(10**4, 2, 1000), (8 * 10**6, 4, 4000), (10**8, 100, 32000), (10**10, 2, 32000), (10**10, 100, 64000)],
)
def test_the_default_size_follows_the_text_and_the_languages(text_bytes, languages, size):
    assert default_size(text_bytes, languages) == size
