import pytest

import toy
from manyway.bundle.manifest import RouteEvidence
from manyway.errors import UserError
from manyway.text.detect import Detector
from manyway.translate.planner import Planner
from manyway.translate.routes import KEPT, Route, Router
from manyway.translate.translator import Translator

HUB = Router.of(toy.manifest(directions=("en:*", "*:en")))
FULL = Router.of(toy.manifest())


@pytest.mark.parametrize(
    ("router", "asked", "expected"),
    [
        (HUB, ("en", "de", "auto"), Route("direct")),
        (HUB, ("de", "fr", "auto"), Route("pivot", "en")),
        (HUB, ("de", "fr", "direct"), Route("zero-shot")),
        (HUB, ("de", "en", "pivot"), Route("direct")),
        (HUB, ("de", "de", "pivot"), KEPT),
        (FULL, ("de", "fr", "auto"), Route("direct")),
        (FULL, ("de", "fr", "pivot"), Route("pivot", "en")),
        (FULL, ("de", "fr", "pivot", "cs"), Route("pivot", "cs")),
        (Router.of(toy.manifest(directions=("cs:*", "*:cs"))), ("en", "fr", "auto"), Route("pivot", "cs")),
        (Router.of(toy.manifest(directions=("en:de", "fr:cs"))), ("en", "cs", "auto"), Route("zero-shot")),
    ],
)
def test_routes(router, asked, expected):
    assert router.route(*asked) == expected


def test_a_one_way_model_refuses_the_way_back():
    router = Router.of(toy.manifest(("en", "de"), ("en:de",)))
    assert (router.sources, router.targets_of("en"), router.targets_of("de")) == (("en",), ("de",), ())
    with pytest.raises(UserError, match="cannot translate de to en"):
        router.route("de", "en")


def test_a_pivot_that_was_not_trained_is_refused():
    with pytest.raises(UserError, match="no route through cs from de to fr"):
        HUB.route("de", "fr", "pivot", "cs")


def test_two_models_meet_in_a_pivot_and_the_smaller_sets_the_size():
    general, special = toy.manifest(), toy.manifest(("en", "ja"), max_length=128)
    router = Router([*toy.LANGUAGES, "ja"], lambda *direction: special if "ja" in direction else general)
    assert router.route("ja", "de") == router.route("de", "ja") == Route("pivot", "en")
    assert router.find("ja", "de", "direct") is None
    assert router.max_bytes == 120


def measured(directions=("en:*", "*:en", "cs:*", "*:cs"), **routes):
    evidence = {
        name.replace("_", ":"): RouteEvidence(via=via, direct=direct, pivot=pivot)
        for name, (via, direct, pivot) in routes.items()
    }
    return toy.manifest(directions=directions).model_copy(update={"routes": evidence})


def test_evidence_decides_an_untrained_direction_unless_the_caller_does():
    router = Router.of(measured(de_fr=("en", 51, 50), fr_de=("cs", 30, 50)))
    assert router.route("de", "fr") == router.route("de", "fr", "auto", "en") == Route("zero-shot")
    assert router.route("fr", "de") == router.route("de", "fr", "auto", "cs") == Route("pivot", "cs")
    assert router.route("de", "fr", "pivot") == Route("pivot", "en")
    assert router.route("fr", "de", "direct") == Route("zero-shot")


def test_evidence_is_not_about_another_models_pivot():
    general, special = measured(de_fr=("en", 51, 50)), toy.manifest(("en", "fr"))
    router = Router(toy.LANGUAGES, lambda *direction: special if direction == ("en", "fr") else general)
    assert router.route("de", "fr") == Route("pivot", "en")


def test_only_evidence_gets_both_directions_right():
    """This model spoils French on the way to English, and German on the way straight to French."""

    def answer(job):
        spoilt = (job.source, job.target) in (("fr", "en"), ("de", "fr"))
        return toy.sentence([0], job.target) if spoilt else toy.right_answer(job)

    def right(manifest, **options):
        planner = Planner(Router.of(manifest), Detector.train(text))
        translator = Translator(planner, toy.Scripted(answer))
        return [
            translator.translate(text[source], target, source, **options)[0].text == text[target][0]
            for source, target in (("de", "fr"), ("fr", "de"))
        ]

    text = toy.corpus(1)
    assert right(measured()) == [True, False] and right(measured(), route="direct") == [False, True]
    assert right(measured(de_fr=("en", 5, 100), fr_de=("en", 100, 5))) == [True, True]
