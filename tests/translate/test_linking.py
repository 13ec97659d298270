"""Word alignments in results, the warning for words left out, and tags that follow attention."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mirror
from manyway.spec.decoding import SearchSpec
from manyway.translate import attention
from manyway.translate.backend import Attention, Hypothesis, Job, Output
from manyway.translate.cache import Cache
from manyway.translate.segment import Mark

PLAIN = mirror.translator()


def linked(result):
    return [(link.source, link.target) for link in result.alignment]


def test_links_reach_the_users_own_words_through_sentences_placeholders_and_tags():
    text = '  One <a href="dog">dog</a> ran 🎉.\r\n\nSee %1$s now!'
    (result,) = PLAIN.translate([text], "de", "en", align=True)
    assert result.text == '  nar <a href="dog">god</a> enO 🎉.\r\n\nwon %1$s eeS!'
    assert linked(result) == [
        ("One", "enO"), ("dog", "god"), ("ran", "nar"), (".", "."),
        ("See", "eeS"), ("%1$s", "%1$s"), ("now", "won"), ("!", "!"),
    ]  # fmt: skip
    assert result.alignment[1][2:] == ((20, 23), (20, 23))
    assert json.loads(json.dumps(result.as_json()))["alignment"][0] == {
        "source": "One", "target": "enO", "source_span": [2, 5], "target_span": [28, 31],
    }  # fmt: skip


PARTS = [
    *("red", "car", "BIG BUS", "Über", "%s", "%1", "{n}", "<b>", "</b>", "<br>", "🎉", "`a b`", "42"),
    *("{n, plural, one {# old file} other {# new files}}", " ", " ", " ", ". ", "\n", "'"),
]


@given(st.lists(st.sampled_from(PARTS), max_size=14).map("".join))
def test_any_link_joins_a_word_to_its_own_translation(text):
    (result,) = PLAIN.translate([text], "de", "en", align=True)
    assert result.text == PLAIN.translate([text], "de", "en")[0].text
    for link in result.alignment:
        assert text[slice(*link.source_span)] == link.source
        assert result.text[slice(*link.target_span)] == link.target
        if link.source.isalpha():
            assert link.target == link.source[::-1]


def test_links_reach_into_choices_and_past_marks():
    choice = "{n, plural, one {# old file} other {new files}}"
    marked = ("A ", Mark("word", 1), " red ", Mark("open", 2), "car", Mark("close", 2))
    first, second, blank = PLAIN.translate([choice, marked, " "], "de", "en", align=True)
    assert linked(first) == [("#", "#"), ("old", "dlo"), ("file", "elif"), ("new", "wen"), ("files", "selif")]
    assert linked(second) == [("A", "A"), ("red", "der"), ("car", "rac")] and blank.alignment == ()


def test_links_are_carried_through_a_pivot_whose_first_hop_is_still_shared():
    translator = mirror.translator(directions=("en:*", "*:en"))
    results = translator.translate(["Ein roter Bus"], ["en", "fr"], "de", align=True)
    assert linked(results["en"][0]) == [("Ein", "niE"), ("roter", "retor"), ("Bus", "suB")]
    assert linked(results["fr"][0]) == [("Ein", "Ein"), ("roter", "roter"), ("Bus", "Bus")]
    assert len(translator.backend.jobs) == 2


def test_a_word_that_was_put_in_shifts_no_link():
    (result,) = PLAIN.translate(["one two three"], "de", "en", align=True, glossary={"two": "zwei"})
    assert "zwei" in result.text and linked(result) == [("one", "eno"), ("two", "owt"), ("three", "eerht")]


@pytest.mark.parametrize("options", [{"align": True}, {"under_penalty": 0.2}, {"over_penalty": 0.2}])
def test_a_source_word_without_attention_is_named(options):
    results = PLAIN.translate(["Some words. Never skipped here.", "All words here."], "de", "en", **options)
    assert [r.warnings for r in results] == [("sentence 2: source words may be left out: skipped",), ()]


def test_plain_translation_asks_for_no_attention():
    translator = mirror.translator(guided_alignment=True)
    (result,) = translator.translate(["Never skipped here."], "de", "en")
    assert result.alignment is None and "alignment" not in result.as_json()
    assert not translator.backend.jobs[0].search.align
    assert translator.translate(["<b>Never</b> skipped here."], "de", "en")[0].warnings == ()


@pytest.mark.parametrize("directions", [("*:*",), ("de:en", "en:cs")])
def test_a_guided_model_places_tags_in_one_translation(directions):
    translator = mirror.translator(directions=directions, guided_alignment=True)
    text = "<b>one two</b> three four five six <i>seven</i>"
    (result,) = translator.translate([text], "cs", "de")
    once = "<i>neves</i> xis evif ruof eerht <b>owt eno</b>"
    assert result.text == (text if result.via else once)
    assert len(translator.backend.jobs) == len(directions)


def test_a_word_has_the_mean_of_its_target_pieces_and_the_sum_of_its_source_pieces():
    pieces = Attention(
        [(0, 1), (1, 2), (2, 3), (3, 4)], [(0, 1), (1, 2)], np.float32([[0.2, 0.2, 0.1, 0.5], [0.8, 0, 0, 0]])
    )  # `ab c`, whose third piece is the space, and `xy`
    words = attention.between(pieces, [(0, 2), (3, 4)], [(0, 2)]).weights
    assert words == pytest.approx(np.array([[0.6, 0.3]]))
    assert attention.links(np.float32([[0.1, 0.9], [0.5, 0.45], [0, 0]])) == [(0, 1), (1, 0), (1, 1)]


def test_the_cache_keeps_no_attention():
    cache, attended = Cache(10), Attention((), (), np.zeros((0, 0)))
    jobs = [Job(text, "en", "de", SearchSpec()) for text in ("plain", "aligned")]
    outputs = [Output((Hypothesis("x", 0.0, attention=each),), 1) for each in (None, attended)]
    cache.add(zip(jobs, outputs, strict=True))
    assert list(cache.find(jobs)) == [0]
