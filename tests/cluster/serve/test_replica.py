"""The HTTP application over real replicas, without Ray, against the same work in Python."""

import asyncio
import json

import httpx
import pytest

import manyway
import toy
from manyway.cluster.serve.config import checked
from manyway.cluster.serve.replica import OtherModel, Replica
from manyway.spec.decoding import SearchSpec
from manyway.spec.serving import ServeSpec
from manyway.translate.backend import Job
from manyway.web.access import Access
from manyway.web.app import create_app
from manyway.web.service import Service

TEXT = toy.corpus(3, seed=6)
ENGINE = {"threads": 1, "precision": "fp32"}


def served(model, body, **settings):
    spec = checked(ServeSpec.parse({"model": str(model), "pools": [{"engine": ENGINE}], **settings}))
    service = Service(spec, {"pool-rest": Replica(spec, spec.pools[0])})
    transport = httpx.ASGITransport(create_app(service, Access(spec, "127.0.0.1")))
    asking = httpx.AsyncClient(transport=transport).post("http://service/v1/translate", json=body)
    return asyncio.run(asking).raise_for_status().json()["translations"]


def assert_alike(answers, results):
    for answer, result in zip(answers, results, strict=True):
        wanted = json.loads(json.dumps(result.as_json()))
        assert answer["score"] == pytest.approx(wanted["score"], abs=1e-4)
        for field in ("text", "warnings", "alignment"):
            assert answer[field] == wanted.get(field)


@pytest.mark.parametrize(
    "profile",
    [
        {"ensemble": ["{other}"], "ensemble_weights": [3, 1]},
        {"rerank": "{other}", "rerank_weights": [3, 1]},
        {"under_penalty": 1.0, "over_penalty": 1.0},
    ],
    ids=lambda profile: next(iter(profile)),
)
def test_a_pool_decodes_with_its_profile(trained, tmp_path, profile):
    profile = json.loads(json.dumps(profile).replace("{other}", str(toy.bundle(tmp_path / "other"))))
    answers = served(trained, {"text": TEXT["en"], "source": "en", "target": "de"}, profile=profile)
    results, plain = (
        manyway.load(trained, **ENGINE, **keys).translate(TEXT["en"], to="de", source="en")
        for keys in (profile, {})
    )
    assert_alike(answers, results)
    assert [each["score"] for each in answers] != pytest.approx([each.score for each in plain], abs=1e-3)


def test_several_sources_and_alignments(trained):
    texts = [{"de": de, "fr": fr} for de, fr in zip(TEXT["de"], TEXT["fr"], strict=True)]
    answers = served(trained, {"text": texts, "target": "en", "align": True})
    assert_alike(answers, manyway.load(trained, **ENGINE).translate(texts, to="en", align=True))
    for text, answer in zip(TEXT["de"], answers, strict=True):
        assert answer["alignment"]
        for link in answer["alignment"]:
            assert text[slice(*link["source_span"])] == link["source"]
            assert answer["text"][slice(*link["target_span"])] == link["target"]


@pytest.mark.parametrize("lacking", [{"target": "ja"}, {"others": (("猫。", "ja"),)}, {"tags": ("formal",)}])
def test_a_replica_declines_what_only_another_model_knows(trained, lacking):
    spec = ServeSpec(model=str(trained))
    job = Job(**{"text": "A cat.", "source": "en", "target": "de", "search": SearchSpec(), **lacking})
    with pytest.raises(OtherModel):
        asyncio.run(Replica(spec, spec.pools[0]).run([job]))
