import pytest

import toy
from manyway.errors import UserError
from manyway.translate.routes import KEPT, Route, Router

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
