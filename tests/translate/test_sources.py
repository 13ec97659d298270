"""What the model is given beside a sentence: other languages, tags and annotation."""

import pytest

import mirror
import toy
from manyway.errors import UserError
from manyway.text.detect import Detector

HUB = ("en:*", "*:en")
FIELDS = {"annotation": {"fields": ["lemma", "tag"], "input": ["tag"]}}
TEXT = toy.corpus(3, seed=4)


def echo(**settings):
    return mirror.translator(toy.Scripted(lambda job: job.text), **settings)


def asked(translator):
    return [(job.text, job.source, job.target, job.others) for job in translator.backend.jobs]


def test_sentences_are_paired_and_the_first_language_sets_the_layout():
    translator = echo()
    texts = [{"FR": "Un. Deux.", "deu": " Eins.\nZwei.", "en": " "}, {"de": "", "fr": "Trois."}, {"de": " "}]
    results = translator.translate(texts, "cs", "de")
    assert asked(translator) == [
        ("Eins.", "de", "cs", (("Un.", "fr"),)),
        ("Zwei.", "de", "cs", (("Deux.", "fr"),)),
        ("Trois.", "fr", "cs", ()),
    ]
    assert [(r.text, r.source, r.warnings) for r in results] == [
        (" Eins.\nZwei.", "de", ()), ("Trois.", "fr", ()), (" ", "de", ())
    ]  # fmt: skip


def test_a_placeholder_has_one_number_in_all_sources_and_comes_out_once():
    translator = mirror.translator(toy.Scripted(lambda job: job.others[0][0] if job.others else job.text))
    text = {"de": "{ $a } hat {b} <b>hier</b>", "fr": "{b} {extra} EST ICI POUR {$a}"}
    (result,) = translator.translate([text], "cs")
    assert translator.backend.jobs[0].others == (("{1} {2} Est ici pour {0}", "fr"),)
    assert result.text.replace("<b>", "").replace("</b>", "") == "{b} Est ici pour { $a }"


def test_a_source_that_splits_otherwise_goes_whole_or_not_at_all():
    translator = echo()
    one, two = translator.translate(
        [{"de": "Eins und zwei.", "fr": "Un. Deux."}, {"de": "Eins. Zwei.", "fr": "Un et deux."}], "cs"
    )
    assert [job.others for job in translator.backend.jobs] == [(("Un. Deux.", "fr"),), (), ()]
    assert not one.warnings and "fr source was not used" in two.warnings[0]


def test_sources_meet_in_the_first_hop_of_a_pivot_and_a_shorter_route_leads():
    translator = echo(directions=HUB)
    translator.translate([{"de": "Eins.", "fr": "Un."}], "cs")
    assert asked(translator) == [("Eins.", "de", "en", (("Un.", "fr"),)), ("Eins.", "en", "cs", ())]
    results = translator.translate([{"de": "Eins.", "en": "One."}], ["cs", "en"])
    assert asked(translator)[2:] == [("One.", "en", "cs", ())]
    assert results["cs"][0].warnings == ("the de source was not used: it has another route",)
    assert (results["en"][0].text, results["en"][0].route) == ("One.", "kept")


@pytest.mark.parametrize("joined", [False, True])
def test_joined_sources_must_fit_the_model_together(joined):
    translator = echo(codec={"joined_sources": joined}, max_length=40)
    (result,) = translator.translate([{"de": "a" * 20, "fr": "b" * 20, "en": "c"}], "cs")
    assert [language for _, language in translator.backend.jobs[0].others] == ["fr", "en"][joined:]
    assert len(result.warnings) == joined


def test_tags_go_to_the_last_hop():
    translator = echo(directions=HUB, codec={"sentence_tags": ["formal", "news"]})
    translator.translate(["Eins."], "cs", "de", tags="formal")
    assert [job.tags for job in translator.backend.jobs] == [(), ("formal",)]
    with pytest.raises(UserError, match="unknown tag 'rude'; choose from formal, news"):
        translator.translate(["Eins."], "cs", "de", tags=["rude"])


def test_annotation_survives_splitting_placeholders_and_tags():
    translator = echo(codec=FIELDS)
    line = "The|the|D %s|%s|X <b>can</b>|can|N ￭.|.|P We|we|R can|can|V ￭'t|not|A ￭!|!|P\nPlain a|b text."
    (result,) = translator.translate([line], "de", "en")
    assert result.text == "The %s <b>can</b>. We can't!\nPlain a|b text."
    first, second, third = (
        [(job.text[start:end], tag) for start, end, (_, tag) in job.annotation]
        for job in translator.backend.jobs[:3]
    )
    assert first == [("The", "D"), ("can", "N"), (".", "P")]
    assert second == [("We", "R"), ("can", "V"), ("'t", "A"), ("!", "P")] and third == []


def test_the_language_is_detected_from_the_words_alone():
    noise = TEXT["de"][0].replace(" ", "")
    line = " ".join(f"{word}|{noise}|{noise}" for word in TEXT["fr"][0].split())
    (result,) = echo(codec=FIELDS).translate([line], "de")
    assert (result.text, result.source, result.route) == (TEXT["fr"][0], "fr", "direct")


def test_bars_are_text_where_annotation_is_off_or_unknown():
    assert echo(codec=FIELDS).translate(["yes|no"], "de", "en", annotated=False)[0].text == "yes|no"
    assert echo().translate(["a|b|c"], "de", "en")[0].text == "a|b|c"
    with pytest.raises(UserError, match=r"is not word\|lemma\|tag"):
        echo(codec=FIELDS).translate(["yes|no"], "de", "en")


def test_a_sentence_that_is_only_mostly_in_the_target_language_is_translated():
    translator = toy.scripted(lambda job: job.source, detector=Detector.train(toy.corpus(200)))
    english, german = toy.words("en"), toy.words("de")
    mixed, named = (" ".join([*english[:8], *words, *english[8:16]]) for words in (german[:2], german[:1]))
    assert translator.planner.detector.detect(mixed) == ("en", pytest.approx(1))
    first, second = translator.translate([mixed, named], "en")
    assert (first.text, first.warnings) == ("de", ("partly in de, so translated as de",))
    assert (second.text, second.route) == (named, "kept")
    assert translator.translate([mixed], "fr")[0].text == "en"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"texts": [{}]}, "give 1 to 8"),
        ({"texts": [{"de": None}]}, "the de source of text 1 must be a string"),
        ({"texts": [{"xx": "a"}]}, "unknown language 'xx'"),
        ({"texts": [{1: "a"}]}, "a language must be a tag"),
        ({"texts": [{"de": "a", "DE": "b"}]}, "name a language twice"),
        ({"texts": [{"de": "a"}], "source": "fr"}, "fr is not among"),
        ({"tags": ["formal"]}, "trained with no sentence tags"),
        ({"annotated": True}, "annotated needs a model that was trained with data.annotation"),
    ],
)
def test_mistakes_are_refused_before_any_work(arguments, message):
    translator = echo()
    with pytest.raises(UserError, match=message):
        translator.translate(**{"texts": ["ok"], "to": "cs"} | arguments)
    assert not translator.backend.rounds
