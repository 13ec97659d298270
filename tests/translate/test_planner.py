"""What holds whatever the model emits."""

import numpy as np
import pytest

import toy
from manyway.errors import UserError
from manyway.text.detect import Detector, LanguageDetector
from manyway.translate.passage import MAX_CHARACTERS

TEXT = toy.corpus(10, seed=4)
EN, DE, FR, CS = (TEXT[language] for language in toy.LANGUAGES)
HUB = ("en:*", "*:en")


def bracket(job):
    return f"[{job.text}]"


def texts_of(results):
    return [result.text for result in results]


def test_sentences_are_translated_apart_and_the_layout_is_kept():
    text = "  A dog runs. Dr. Lee sleeps.\r\n\r\n\tTwo men talk.\n"
    (result,) = toy.scripted(bracket).translate([text], "de", "en")
    assert result.text == "  [A dog runs.] [Dr. Lee sleeps.]\r\n\r\n\t[Two men talk.]\n"
    assert (result.source, result.target, result.route, result.score) == ("en", "de", "direct", -1)


def test_splitting_can_be_switched_off():
    assert texts_of(toy.scripted(bracket).translate(["A b. C d."], "de", "en", split=False)) == [
        "[A b. C d.]"
    ]


def test_spacing_follows_the_target_script():
    translator = toy.scripted(bracket, languages=("en", "zh-Hans"))
    assert texts_of(translator.translate(["Hello. Goodbye."], "zh", "en")) == ["[Hello.][Goodbye.]"]
    assert texts_of(translator.translate(["你好。再见。"], "en", "zh_CN")) == ["[你好。] [再见。]"]


def test_a_very_long_line_goes_in_pieces_and_loses_no_word():
    long = " ".join(f"word{number}" for number in range(2000))
    translator = toy.scripted(lambda job: job.text.upper(), max_length=64)
    assert texts_of(translator.translate(["One.", long, "Three."], "de", "en")) == [
        "ONE.",
        long.upper(),
        "THREE.",
    ]
    assert max(len(job.text) for job in translator.backend.jobs) <= 56


@pytest.mark.parametrize("source", ["en", None])
def test_blanks_and_text_without_letters_come_back_as_given(source):
    translator = toy.scripted()
    results = translator.translate([EN[0], "", "  ", "7.45 – 🎉", EN[1]], "de", source)
    assert texts_of(results) == [DE[0], "", "  ", "7.45 – 🎉", DE[1]]
    assert [result.route for result in results] == ["direct", "kept", "kept", "kept", "direct"]
    assert translator.translate([], "de", source) == [] and len(translator.backend.rounds) == 1


def test_an_emoji_comes_out_once_with_both_sentences():
    translator = toy.scripted(lambda job: f"👩 {job.text.upper()} 🔬")
    (result,) = translator.translate(["Well done 👩🏽‍🔬! See you soon."], "de", "en")
    assert result.text == "WELL DONE 👩🏽‍🔬! SEE YOU SOON."


def test_line_breaks_from_the_model_never_add_lines():
    assert texts_of(toy.scripted(lambda job: "a\nb\r\nc\u2028d\te\n").translate(["x"], "de", "en")) == [
        "a b c d e"
    ]


@pytest.mark.parametrize("source", ["en", "fr"])
def test_a_sentence_is_never_lost_to_an_empty_answer(source):
    (result,) = toy.scripted(lambda job: " 🎉", directions=HUB).translate(["Hello."], "de", source)
    assert (result.text, result.warnings) == ("Hello.", ("the model gave no text, so the source was kept",))


def test_many_targets_equal_separate_calls_and_share_the_first_hop():
    texts, targets = [DE[0], "", f"{DE[1]} {CS[2]}"], ["en", "FR", "cs"]
    translator = toy.scripted(directions=HUB)
    together = translator.translate(texts, targets)
    first, second = translator.backend.rounds
    assert [job.text for job in first] == [DE[0], DE[1], CS[2]] and len(second) == 5
    assert together == {target: translator.translate(texts, target) for target in targets}
    assert texts_of(together["FR"]) == [FR[0], "", f"{FR[1]} {FR[2]}"]
    assert (together["FR"][0].route, together["FR"][0].via, together["FR"][0].score) == ("pivot", "en", -2)


def test_text_already_in_the_target_is_kept_and_the_result_says_so():
    samples = {
        "de": ["Der Drucker ist aus.", "Bitte den Server neu starten.", "Die Datei ist nicht da."],
        "en": ["Please close the window.", "Restart the server.", "It is off."],
    }
    translator = toy.scripted(bracket, languages=("en", "de"), detector=Detector.train(samples))
    (result,) = translator.translate(["Der Server ist aus. Please restart it."], "en")
    assert result.text == "[Der Server ist aus.] Please restart it."
    assert (result.source, result.warnings) == ("de", ("sentence 2: already in en, so kept as it is",))
    assert result.confidence > 0.9


class Leaning(LanguageDetector):
    """Sure of German, and takes anything else for English at 95%."""

    languages = ("de", "en")

    def __init__(self, odds=19):
        self.odds = odds

    def evidence(self, text):
        return np.array([30.0, 0.0]) if "ist" in text else np.log([1, self.odds])


def test_an_unsure_sentence_follows_the_rest_of_its_text():
    translator = toy.scripted(bracket, languages=("en", "de"), detector=Leaning())
    results = translator.translate(["Der Server ist aus. Stop.", "Stop."], "en")
    assert texts_of(results) == ["[Der Server ist aus.] [Stop.]", "Stop."]


def test_a_label_follows_its_document_even_when_it_looks_foreign():
    translator = toy.scripted(bracket, languages=("en", "de"), detector=Leaning(10_000))
    texts = ["Der Server ist aus.", "Status"]
    assert texts_of(translator.translate(texts, "en", one_document=True))[1] == "[Status]"
    assert texts_of(translator.translate(texts, "en"))[1] == "Status"


def test_in_doubt_a_sentence_is_translated_with_a_warning():
    (result,) = toy.scripted(bracket, languages=("en", "de"), detector=Leaning(3)).translate(["Stop."], "en")
    assert (result.text, result.warnings) == ("[Stop.]", ("language unclear, so read as de",))


def test_a_given_source_is_believed():
    assert texts_of(toy.scripted(bracket).translate([EN[0]], "en", "de")) == [f"[{EN[0]}]"]
    (result,) = toy.scripted(bracket).translate([DE[0]], "en", "en")
    assert (result.text, result.route) == (DE[0], "kept")


def test_repeats_are_translated_once_and_the_cache_is_bounded():
    translator = toy.scripted(cache=2)
    assert texts_of(translator.translate([EN[0], f"{EN[1]} {EN[0]}"], "de", "en")) == [
        DE[0],
        f"{DE[1]} {DE[0]}",
    ]
    for index in 0, 2, 0, 1:
        assert texts_of(translator.translate([EN[index]], "de", "en")) == [DE[index]]
    assert [job.text for job in translator.backend.jobs] == [EN[0], EN[1], EN[2], EN[1]]


def test_the_cache_tells_settings_apart_and_can_be_off():
    translator = toy.scripted(bracket, cache=100)
    for options in {}, {"beam": 1}, {"prefix": "A"}, {"sample": True}, {"sample": True, "seed": 1}, {}:
        translator.translate(["Hi."], "de", "en", **options)
    assert len(translator.backend.jobs) == 5
    translator = toy.scripted(bracket, cache=0)
    assert translator.translate(["Hi."], "de", "en") == translator.translate(["Hi."], "de", "en")
    assert len(translator.backend.jobs) == 2


def test_n_best_lists_join_across_sentences():
    translator = toy.scripted(lambda job: ["A1.", "A2.", "A3."] if "One" in job.text else ["B1.", "B2."])
    (result,) = translator.translate(["One here. Two here."], "de", "en", beam=2, n_best=3)
    assert result.text == "A1. B1."
    assert [(other.text, other.score) for other in result.alternatives] == [
        ("A2. B2.", -2),
        ("A3. B2.", -2.5),
    ]
    assert translator.backend.jobs[0].search.beam == 3


def test_minimum_risk_picks_the_consensus_over_the_likeliest():
    translator = toy.scripted(lambda job: ["xyz", "a red bus", "the red car", "the red car"])
    (result,) = translator.translate(["Hi."], "de", "en", mbr=4, sample=True)
    assert (result.text, result.alternatives) == ("the red car", ())
    assert translator.backend.jobs[0].search.n_best == 4


def test_a_prefix_goes_to_the_first_sentence_and_the_last_hop():
    translator = toy.scripted(directions=HUB)
    translator.translate([f"{DE[0]} {DE[1]}"], "fr", "de", prefix=["Le"], sample=True)
    first, second = translator.backend.rounds
    assert [(job.prefix, job.search.sample) for job in first + second] == [
        ("", False), ("", False), ("Le", True), ("", True)
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"texts": "A dog."}, "list of strings"),
        ({"texts": None}, "list of strings"),
        ({"texts": ["ok", None]}, "text 2 must be a string, not NoneType"),
        ({"texts": [b"ok"]}, "text 1 must be a string, not bytes"),
        ({"texts": ["a\ud800"]}, "lone surrogate, U.D800 at character 2"),
        ({"texts": ["a" * (MAX_CHARACTERS + 1)]}, "the limit is 1,000,000"),
        ({"to": "xx"}, "unknown language 'xx'; choose from cs, de, en, fr"),
        ({"to": None}, "a language must be a tag"),
        ({"to": []}, "at least one target"),
        ({"source": ""}, "unknown language"),
        ({"beam": 0}, "beam"),
        ({"beam": [1]}, "beam"),
        ({"bean": 1}, "did you mean beam"),
        ({"top_k": 5}, "only with sample"),
        ({"mbr": 2, "n_best": 3}, "cannot exceed mbr"),
        ({"prefix": ["a", "b"]}, "as many prefixes"),
        ({"prefix": "a\nb"}, "one line"),
    ],
)
def test_bad_input_is_refused_before_any_work(arguments, message):
    translator = toy.scripted(bracket)
    with pytest.raises(UserError, match=message):
        translator.translate(**{"texts": ["ok"], "to": "de"} | arguments)
    assert not translator.backend.rounds
