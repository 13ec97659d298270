"""Placeholders, tags, emoji and capitals, with good models and deliberately bad ones."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import toy
from manyway.errors import UserError
from manyway.text.placeholders import POSITIONAL, mask_row, placeholders
from manyway.translate.inline import as_segment as joined
from manyway.translate.segment import Mark

HIDDEN = [
    "%s",
    "%d",
    "%1",
    "%2$s",
    "%NAME",
    "{count}",
    "{0}",
    "{}",
    "$(A)",
    "https://a.org/x",
    "a@b.org",
    "`x`",
]
HIDDEN += ["&amp;", "<br>", "<b>bold</b>", '<a href="%s">it</a>', "👩🏽‍🔬", "🇩🇪", "1️⃣", "❤️", "\ufffc"]
HIDDEN += ["{n, plural, one {# dog} other {# dogs of {who}}}"]
PLAIN = ["dog", "Big cat", "猫", "!", ".", ",", "\n"]
JUNK = [*"%{}<>$#&`\\'\n7sX 🏽👩🇩\u200d\ufe0f", "{0}", "{1}", "{ 2 }", "{9}", "</b>", "Hund", " Katze "]

texts = st.lists(st.sampled_from(HIDDEN + PLAIN * 3), max_size=10).map(" ".join)
answers = st.lists(st.sampled_from(JUNK * 2 + HIDDEN), max_size=12).map("".join)
trees = st.recursive(
    st.sampled_from(
        ["dog ", "red", " Big cat. ", " ", "猫。", " %s ", "\n", " 🎉", "{", "0", "}", "point", "word"]
    ),
    lambda inner: st.lists(inner, max_size=4),
    max_leaves=14,
)


def as_segment(tree, ids):
    if isinstance(tree, str):
        return (Mark(tree, next(ids)),) if tree in ("point", "word") else (tree,)
    number = next(ids)
    return (
        Mark("open", number),
        *(piece for child in tree for piece in as_segment(child, ids)),
        Mark("close", number),
    )


def parents(segment):
    """Each mark's enclosing pairs. Fails if they do not nest."""
    found, stack = [], []
    for mark in (piece for piece in segment if isinstance(piece, Mark)):
        if mark.kind == "close":
            assert stack.pop() == mark.id
        found.append((mark.id, mark.kind, *stack))
        if mark.kind == "open":
            stack.append(mark.id)
    return sorted(found)


def word_for_word(dictionary, reverse=False):
    def answer(job):
        words = [dictionary.get(word.lower(), word) for word in job.text.rstrip(".").split()]
        return " ".join(words[::-1] if reverse else words) + "." * job.text.endswith(".")

    return answer


def one(answer, text, target="de", source="en", languages=toy.LANGUAGES, **options):
    (result,) = toy.scripted(answer, languages=languages).translate([text], target, source, **options)
    return result


@settings(max_examples=300)
@given(texts, answers, st.sampled_from(["en", "fr"]))
def test_placeholders_come_out_once_and_unchanged_whatever_the_model_emits(text, answer, source):
    translator = toy.scripted(lambda job: answer, directions=("en:*", "*:en"))
    (result,) = translator.translate([text], "de", source)
    before, after = (
        Counter(p for p in placeholders(each) if p[0] not in "%$#" or p in text)
        for each in (text, result.text)
    )
    assert after == before
    if any(placeholder[0] == "%" for placeholder in placeholders(text)):
        assert result.text.count("%") == text.count("%")
        assert POSITIONAL.findall(result.text) == POSITIONAL.findall(text)
    assert [result.text.count(sign) for sign in "\n{}"] == [text.count(sign) for sign in "\n{}"]


@settings(max_examples=300)
@given(st.lists(trees, max_size=4), answers | st.just("reverse"))
def test_marks_come_out_once_and_in_the_same_pairs_whatever_the_model_emits(forest, answer):
    segment = as_segment(forest, iter(range(1000)))[1:-1]
    result = one(word_for_word({}, reverse=True) if answer == "reverse" else lambda job: answer, segment)
    assert parents(result.segment) == parents(segment)
    assert result.text == "".join(piece for piece in result.segment if isinstance(piece, str))


@given(texts, st.lists(trees, max_size=4))
def test_a_model_that_copies_changes_nothing(text, forest):
    assert one(lambda job: job.text, text).text == text
    segment = joined(as_segment(forest, iter(range(1000))))
    assert one(lambda job: job.text, segment, split=False).segment == segment


def test_the_model_reads_what_training_showed_it():
    text = "Hi %1$s 👋, <b>{count} files</b> wait at https://example.org/red-car"
    translator = toy.scripted(
        lambda job: "Bei {2} warten {1} Dateien, {0}" if "Hi" in job.text else "{1} Dateien"
    )
    (result,) = translator.translate([text], "de", "en")
    assert [translator.backend.jobs[0].text] == mask_row([text]) == ["Hi {0}, {1} files wait at {2}"]
    assert Counter(placeholders(result.text)) == Counter(placeholders(text)) and not result.warnings


def test_a_lost_placeholder_is_asked_for_again_and_then_put_in():
    translator = toy.scripted(lambda job: "{0} Dateien warten" if job.terms else "Dateien warten")
    assert [r.text for r in translator.translate(["%d files wait"], "de", "en")] == ["%d Dateien warten"]
    assert [job.terms for job in translator.backend.jobs] == [(), ("{0}",)]
    result = one(lambda job: "Es warten viele Dateien.", "There are %d files.")
    assert result.text == "Es warten %d viele Dateien." and "left out a placeholder" in result.warnings[0]


@pytest.mark.parametrize(
    ("text", "answer", "expected"),
    [
        ("%1$s of %2$d", "{1} von {0}", "%2$d von %1$s"),
        ("%s of %d", "{1} von {0}", "%s von %d"),
        ("Page %1", "Seite {0}2", "Seite %1 2"),
        ("See https://a.org/x", "Siehe {0}s", "Siehe https://a.org/x s"),
        ("Open {name}", "Ouvrir l'{0}", "Ouvrir l’{name}"),
        ("%s got half", "{0} bekam 50 % {0}", "%s bekam 50 ％"),
        ("Half off", "%50 indirim {name} 😀", "%50 indirim"),
        ("Well done 🎉!", "Gut gemacht!", "Gut gemacht 🎉!"),
        ("🎉 Well done! 🎉🎉", "Sehr gut gemacht!", "🎉 Sehr gut gemacht! 🎉🎉"),
        ("I ❤️ dogs", "Ich Hunde", "Ich ❤️ Hunde"),
        ("A bus.<code>x=1</code>", "Ein Bus.", "Ein Bus.<code>x=1</code>"),
        ("Give {x} to her", "Gib ihr{0}", "Gib ihr {x}"),
        (
            "Eat C<sub>6</sub>H<sub>12</sub> now",
            "Jetzt C6H12 essen",
            "Jetzt C<sub>6</sub>H<sub>12</sub> essen",
        ),
        ("Open the <b>f</b>ile", "Die Datei", "Die <b>Datei</b>"),
        ("<a>Learn more</a>.", "Hier gibt es mehr dazu.", "<a>Hier gibt es mehr dazu</a>."),
        ("Hi <b>%s</b>", "こんにちは{0}さん", "こんにちは<b>%s</b>さん"),
        ("Pay {n, select, other {7}}", "Zahle ${0}", "Zahle $ {n, select, other {7}}"),
        ("<p>One</p><p>Two<br>Three</p>", "X", "<p>X</p><p>X<br>X</p>"),
    ],
)
def test_repairs(text, answer, expected):
    assert one(lambda job: answer, text).text == expected


def test_the_messages_of_a_choice_are_translated_and_its_syntax_is_not():
    answer = word_for_word(
        {"have": "haben", "file": "Datei", "files": "Dateien", "one": "eins", "other": "andere"}
    )
    icu = "We have {n, plural, one {# file} other {{who, select, a {one file} other {# files}}}}"
    expected = "We haben {n, plural, one {# Datei} other {{who, select, a {eins Datei} other {# Dateien}}}}"
    assert one(answer, icu).text == expected
    assert one(answer, "{ $n ->\n [one] one file\n *[other] { $n } files\n}").text == (
        "{ $n ->\n [one] eins Datei\n *[other] { $n } Dateien\n}"
    )


def test_tags_follow_their_words_and_the_sentence_is_translated_whole():
    translator = toy.scripted(
        word_for_word({"a": "une", "red": "rouge", "car": "voiture", "fast": "vite"}, True)
    )
    (result,) = translator.translate(["A <b>red <i>fast</i></b> <a href='x'>car</a>."], "fr", "en")
    assert result.text == "<a href='x'>voiture</a> <b><i>vite</i> rouge</b> une."
    assert translator.backend.jobs[0].text == "A red fast car."


def test_a_pair_may_span_sentences_and_a_word_mark_is_read():
    segment = ("A dog ", Mark("open", 1), "runs. See ", Mark("word", 2), Mark("close", 1), " now.")
    result = one(lambda job: job.text.upper(), segment)
    assert result.segment == ("A DOG ", segment[1], "RUNS. SEE ", *segment[3:5], " NOW.")


def test_a_users_own_patterns_are_protected_and_bounded():
    assert (
        one(lambda job: job.text.upper(), "Hi [[name]] x", placeholders=[r"\[\[\w+\]\]"]).text
        == "HI [[name]] X"
    )
    for pattern, message in ("(", "not a regular"), ("(a{999}){999}", "too large"), ("(a|aa)+$", "too long"):
        with pytest.raises(UserError, match=message):
            one(lambda job: job.text, "a" * 80 + "!", placeholders=pattern)


@pytest.mark.parametrize(
    ("text", "target", "read", "answer", "expected"),
    [
        (
            "TWO DOGS PLAY IN THE SNOW",
            "de",
            "Two dogs play in the snow",
            "Zwei große Hunde",
            "ZWEI GROSSE HUNDE",
        ),
        ("OPEN %s AT {place}", "de", "Open {0} at {1}", "Öffne {0} in {1}", "ÖFFNE %s IN {place}"),
        ("WARNING", "tr", "Warning", "dikkat, ışık", "DİKKAT, IŞIK"),
        ("AM I LATE", "el", "Am I late", "άργησα", "ΑΡΓΗΣΑ"),
        ("NASA", "de", "NASA", "die NASA", "die NASA"),
    ],
)
def test_capitals_give_the_usual_translation_in_capitals(text, target, read, answer, expected):
    assert one(lambda job: {read: answer}[job.text], text, target, languages=("en", target)).text == expected
