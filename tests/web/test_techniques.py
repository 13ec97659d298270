"""What /v1 passes between a client and the pools, beyond plain texts."""

import json

import numpy as np
import pytest

import toy
from fake_pools import Fake, FakePool
from manyway.translate.backend import Attention, Hypothesis, Output

pytestmark = pytest.mark.anyio

BOTH = {"de": "Ein Hund.", "fr": "Un chien."}


def bundle(folder, tags=(), routes=None):
    file = toy.bundle(folder, directions=("en:*", "*:en")) / "manifest.json"
    manifest = json.loads(file.read_text())
    manifest["codec"]["sentence_tags"] = tags
    file.write_text(json.dumps(manifest | {"routes": routes or {}}))
    return folder


@pytest.mark.parametrize(("source", "leader", "other"), [(None, "de", "fr"), ("fr", "fr", "de")])
async def test_a_text_in_several_languages_is_one_job(model, source, leader, other):
    service = Fake(model)
    (result,) = await service.results(BOTH, "en", source)
    assert (result["source"], result["text"]) == (leader, f"en:{BOTH[leader]}")
    ((job,),) = service.rest.calls
    assert job.others == ((BOTH[other], other),)


async def test_plain_texts_and_those_in_several_languages_may_be_mixed(model):
    results = await Fake(model).results(["Eine Katze.", BOTH], "en", "de")
    assert [each["text"] for each in results] == ["en:Eine Katze.", "en:Ein Hund."]


async def test_every_source_counts_against_the_limit_and_the_queue(model):
    refused = await Fake(model, limits={"characters": 17}).post(BOTH, "en", None)
    assert (refused.status_code, "18 characters" in refused.text) == (400, True)
    service = Fake(model, pools=[{"queue_characters": 100}])
    service.rest.open.clear()
    first = await service.waiting(
        service.rest, BOTH | {"fr": "Un chien" + " noir" * 16}, target="en", source=None
    )
    assert (await service.post("A cat.", timeout=5)).status_code == 429
    service.rest.open.set()
    assert (await first).status_code == 200


@pytest.mark.parametrize(
    ("text", "more", "cause"),
    [
        ({}, {}, "0 languages"),
        ({"de": 1}, {}, "text.0.sources.de"),
        ({"de": "Ja.", "xx": "Oui."}, {}, "'xx'"),
        ({"de": "Ja.", "deu": "Ja."}, {}, "twice"),
        (BOTH, {"source": "cs"}, "cs is not among"),
        (BOTH, {"markup": "html"}, "markup"),
        ("Ja.", {"markup": "html", "align": True}, "markup"),
        ("Ja.", {"tags": "formal"}, "no sentence tags"),
        ("Ja.", {"tags": list("abcde")}, "tags"),
    ],
)
async def test_a_mistake_is_named_and_reaches_no_pool(model, text, more, cause):
    service = Fake(model)
    refused = await service.post(text, **{"target": "en", "source": None, **more})
    assert (refused.status_code, service.rest.calls) == (400, [])
    assert cause in refused.json()["error"]


async def test_align_gives_links_and_names_the_words_that_were_left_out(model, monkeypatch):
    async def run(pool, jobs):
        looked = Attention([(0, 5), (5, 10)], [(0, 5)], np.array([[0, 1]], np.float32))
        return [
            Output((Hypothesis("Hunde", -1.0, (), looked if job.search.align else None),), 2) for job in jobs
        ]

    monkeypatch.setattr(FakePool, "run", run)
    service = Fake(model, cache=10)
    (plain,), (aligned,) = (
        await service.results("Black dogs"),
        await service.results("Black dogs", align=True),
    )
    assert (plain["alignment"], plain["warnings"]) == (None, [])
    assert aligned["alignment"] == [
        {"source": "dogs", "target": "Hunde", "source_span": [6, 10], "target_span": [0, 5]}
    ]
    assert aligned["warnings"] == ["source words may be left out: Black"]


async def test_tags_are_offered_and_taken_for_each_target(tmp_path):
    general, german = bundle(tmp_path / "all", ["legal"]), bundle(tmp_path / "de", ["formal", "legal"])
    service = Fake(general, cache=10, pools=[{"languages": "de", "model": str(german)}, {}])
    offered = (await service.http.get("/v1/languages")).json()["tags"]
    assert offered == {"de": ["formal", "legal"], "cs": ["legal"], "en": ["legal"], "fr": ["legal"]}
    for tags in (["formal", "legal"], "formal", [], "formal"):
        await service.results("A cat.", tags=tags)
    assert [job.tags for (job,) in service.pools["pool-de"].calls] == [("formal", "legal"), ("formal",), ()]
    assert "choose from legal" in (await service.post("A cat.", "fr", tags="formal")).text


async def test_measured_routes_are_followed_and_listed(tmp_path):
    routes = {
        "de:fr": {"via": "en", "direct": 50.0, "pivot": 40.0},
        "fr:de": {"via": "en", "direct": 30.0, "pivot": 40.0},
    }
    service = Fake(bundle(tmp_path / "model", routes=routes))
    listed = (await service.http.get("/v1/languages")).json()["routes"]
    assert listed == {
        "de:fr": routes["de:fr"] | {"route": "zero-shot"},
        "fr:de": routes["fr:de"] | {"route": "pivot"},
    }
    for direction, about in listed.items():
        source, target = direction.split(":")
        assert (await service.results(BOTH[source], target, source))[0]["route"] == about["route"]
