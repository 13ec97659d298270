import json
import logging

import pytest

import toy
from fake_pools import Fake

pytestmark = pytest.mark.anyio


async def test_blanks_come_back_as_given(model):
    results = await Fake(model).results(["A cat.", "", "  ", "A dog."])
    assert [each["text"] for each in results] == ["de:A cat.", "", "  ", "de:A dog."]
    expected = {"source": "en", "target": "de", "route": "direct", "warnings": []}
    assert expected.items() <= results[0].items()


async def test_several_targets_equal_one_call_for_each(model):
    service, texts = Fake(model), ["A cat.", "A dog. A bird."]
    apart = [each for target in ("de", "fr", "cs") for each in await service.results(texts, target)]
    assert await service.results(texts, ["de", "FR", "ces"]) == apart


async def test_the_source_is_detected_for_each_sentence(model):
    service, text = Fake(model), toy.corpus(1, seed=5)
    (result,) = await service.results(f"{text['de'][0]} {text['fr'][0]}", "en", source=None)
    assert [job.source for job in service.rest.calls[0]] == ["de", "fr"]
    assert result["confidence"] > 0.5


@pytest.mark.parametrize(
    ("settings", "asked", "route", "text"),
    [
        ({}, {}, "pivot", "fr:en:Ein Hund."),
        ({}, {"route": "direct"}, "zero-shot", "fr:Ein Hund."),
        ({"route": "direct"}, {}, "zero-shot", "fr:Ein Hund."),
        ({"via": "en"}, {"route": "direct"}, "zero-shot", "fr:Ein Hund."),
    ],
)
async def test_the_route_follows_the_policy_and_is_named(model, settings, asked, route, text):
    (result,) = await Fake(model, **settings).results("Ein Hund.", "fr", "de", **asked)
    assert (result["route"], result["text"]) == (route, text)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"null", "object"),
        (b"", "JSON"),
        (b"\xff\xfe{}", "JSON"),
        (b"[" * 100_000, "JSON"),
        (b'{"text": null, "target": "de"}', "text"),
        (b'{"text": [null], "target": "de"}', "text.0"),
        (b'{"text": ["\\ud800"], "target": "de"}', "JSON"),
        (b'{"text": ["a"]}', "target"),
        (b'{"text": ["a"], "target": []}', "target"),
        (b'{"text": ["a"], "target": "xx"}', "choose from cs, de, en, fr"),
        (b'{"text": ["a"], "target": "de", "source": "ja"}', "'ja'"),
        (b'{"text": ["a"], "target": "de", "beam": 9}', "beam"),
        (b'{"text": ["a"], "target": "de", "timeout": NaN}', "timeout"),
        (b'{"text": ["a"], "target": "de", "taget": "fr"}', "taget"),
    ],
    ids=lambda value: str(value[:40]),
)
async def test_a_bad_request_between_good_ones(model, body, cause):
    service = Fake(model)
    before = await service.results("A cat.")
    refused = await service.http.post("/v1/translate", content=body)
    assert refused.status_code == 400
    assert cause in refused.json()["error"]
    assert await service.results("A cat.") == before


async def test_a_body_with_a_byte_order_mark_and_no_content_type(model):
    body = json.dumps({"text": "A cat.", "target": "de", "source": "en"}).encode("utf-8-sig")
    response = await Fake(model).http.post("/v1/translate", content=body)
    assert response.json()["translations"][0]["text"] == "de:A cat."


async def test_limits_are_exact_and_refused_before_any_work(model):
    service = Fake(model, limits={"texts": 3, "characters": 30})
    for text, target, cause in [
        (["a"] * 4, "de", "limit of 3"),
        ("a" * 31, "de", "limit of 30"),
        ("a" * 16, ["de", "fr"], "limit of 30"),
        ("a" * 10_000, "de", "bytes"),
    ]:
        response = await service.post(text, target)
        assert response.status_code == 400
        assert cause in response.json()["error"]
    assert not service.rest.calls
    assert len(await service.results(["😀" * 10] * 3)) == 3


async def test_an_internal_error_shows_nothing_and_logs_no_text(model, caplog):
    service = Fake(model)
    service.rest.error = RuntimeError("a detail of the machine")
    with caplog.at_level(logging.DEBUG):
        response = await service.post("A confidential merger.")
    assert response.status_code == 500
    assert "detail" not in response.text
    assert "confidential" not in caplog.text


async def test_languages(model):
    response = await Fake(model).http.get("/v1/languages")
    assert response.json()["directions"]["de"] == ["cs", "en", "fr"]


async def test_alternatives(model):
    (result,) = await Fake(model).results("A cat.", alternatives=2)
    assert result["alternatives"] == [
        {"text": "de1:A cat.", "score": -1.5},
        {"text": "de2:A cat.", "score": -2.5},
    ]


async def test_markup_and_an_unknown_glossary(model, tmp_path):
    service = Fake(model, store={"path": str(tmp_path)})
    (result,) = await service.results("<p>A cat.</p><p>A dog.</p>", markup="html")
    assert result["text"] == "<p>de:A cat.</p><p>de:A dog.</p>"
    assert (await service.post("A cat.", glossary_id="nothing")).status_code == 404


async def test_the_services_own_placeholders_are_hidden_from_the_model(model):
    service = Fake(model, placeholders=["SKU-[a-z]+"])
    (result,) = await service.results("Buy SKU-abc today.")
    assert (result["text"], "SKU" in service.rest.calls[0][0].text) == ("de:Buy SKU-abc today.", False)
