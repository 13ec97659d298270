import pytest
from hypothesis import given
from hypothesis import strategies as st

from manyway.text.sentences import LAYOUT, LONG_SENTENCE, PIECE, gap_between, split

TRICKY = st.lists(
    st.sampled_from([*' \n\r\t.!?。,"(\u2028\x85\xa0é你', "Dr. ", "word ", "Yes. ", "👩🏽‍🔬", "x" * 300]),
    max_size=40,
).map("".join)


@given(
    TRICKY | st.text(), st.sampled_from(["en", "zh-Hans", "hsb"]), st.sampled_from([24, 1016]), st.booleans()
)
def test_parts_are_the_text_and_every_sentence_fits(text, language, max_bytes, sentences):
    parts = split(text, language, max_bytes, sentences=sentences)
    assert "".join(parts) == text
    assert not "".join(parts[::2]).strip()
    for sentence in parts[1::2]:
        assert sentence == sentence.strip() != ""
        assert len(sentence.encode()) <= max_bytes and len(sentence) <= LONG_SENTENCE
        assert not LAYOUT.search(sentence)


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", "A dog runs. Dr. Lee sleeps.", ["A dog runs.", "Dr. Lee sleeps."]),
        ("de-CH", "Am 3. Mai geht er. Gut.", ["Am 3. Mai geht er.", "Gut."]),
        ("zh-Hans", "你好，世界！我很好。", ["你好，世界！", "我很好。"]),
        ("en", "See example.org/a?Page=2 now.", ["See example.org/a?Page=2 now."]),
        ("en", "Name\tAge\r\nOld", ["Name", "Age", "Old"]),
    ],
)
def test_sentences(language, text, expected):
    assert split(text, language, 1000)[1::2] == expected


@pytest.mark.parametrize(
    ("language", "sentence"), [("en", "Dr. Lee sleeps here. "), ("ja", "猫が寝ている。")]
)
def test_a_line_longer_than_the_window_splits_like_a_short_one(language, sentence):
    assert split(sentence * 2000, language, 1000)[1::2] == [sentence.strip()] * 2000


def test_a_long_sentence_is_cut_after_clauses_or_else_words():
    clause = "the quick brown fox jumps over the lazy dog, "
    assert all(piece.endswith("dog,") for piece in split(clause * 30, "en", 1000)[1::2])
    pieces = split("seven " * 300, "en", 1000)[1::2]
    assert {word for piece in pieces for word in piece.split()} == {"seven"}
    assert max(map(len, pieces)) <= PIECE


def test_a_cut_never_parts_an_emoji():
    assert all(not piece.replace("👩🏽‍🔬", "") for piece in split("👩🏽‍🔬" * 200, "en", 100)[1::2])


@pytest.mark.parametrize(
    ("gap", "target", "expected"),
    [
        ("", "de", " "),
        ("  ", "de", "  "),
        (" ", "ja", ""),
        (" ", "zh-Hant", ""),
        ("\n", "ja", "\n"),
        (" ", "ko", " "),
    ],
)
def test_gaps_suit_the_target(gap, target, expected):
    assert gap_between(gap, target) == expected
