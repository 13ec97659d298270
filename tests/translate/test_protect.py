import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

import toy
from manyway.translate.protect import protect, restore

EMOJI = [
    "👩🏽‍🔬",
    "👨‍👩‍👧‍👦",
    "🇩🇪",
    "1️⃣",
    "❤️",
    "☺",
    "™️",
    "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
]


def emoji_in(text):
    return [cluster for cluster in regex.findall(r"\X", text) if cluster in EMOJI]


def texts(*others):
    return st.lists(
        st.sampled_from([*EMOJI, "dog", "猫", " ", " ", "!", ". ", ",", *others]), max_size=12
    ).map("".join)


@given(texts("\n"), texts("\n", "👩", "🏽", "\u200d", "\ufe0f", "🇩"))
def test_emoji_come_out_once_whole_and_in_order_whatever_the_model_emits(text, answer):
    translator = toy.scripted(lambda job: answer)
    (result,) = translator.translate([text], "de", "en")
    assert emoji_in(result.text) == emoji_in(text)
    assert result.text.count("\n") == text.count("\n")
    assert not any(emoji_in(job.text) for job in translator.backend.jobs)


@pytest.mark.parametrize(
    ("sentence", "bare", "translation", "expected"),
    [
        ("Well done 🎉!", "Well done!", "Gut gemacht!", "Gut gemacht 🎉!"),
        ("Well done! 🎉🎉", "Well done!", "Sehr gut gemacht!", "Sehr gut gemacht! 🎉🎉"),
        ("🎉 Well done", "Well done", "Gut gemacht", "🎉 Gut gemacht"),
        ("I ❤️ dogs", "I dogs", "Ich Hunde", "Ich ❤️ Hunde"),
        ("I❤️dogs", "I dogs", "Ich Hunde", "Ich❤️ Hunde"),
        ("很好🎉。", "很好。", "Very good.", "Very good🎉."),
        ("Acme™ © 2020 #1", "Acme™ © 2020 #1", "Acme™ 😀", "Acme™"),
    ],
)
def test_spans_keep_their_place(sentence, bare, translation, expected):
    found, spans = protect(sentence)
    assert found == bare
    assert restore(translation, spans) == expected


def test_a_prefix_stays_first_and_its_emoji_is_not_doubled():
    _, spans = protect("🎉 Well done ❤️")
    assert restore("Toll 🎉 gemacht", spans, prefix="Toll 🎉") == "Toll 🎉 gemacht ❤️"
    assert restore("Toll gemacht", spans, prefix="Toll").startswith("Toll")
