import asyncio

import pytest

import toy
from fake_pools import Fake
from manyway.errors import UserError

pytestmark = pytest.mark.anyio

POOLS = [{"languages": ["fr"]}, {"languages": ["de"]}, {}]
DOCUMENT = " ".join(f"This is sentence number {number} of a long report." for number in range(200))


def used(service):
    return {
        name: [(job.source, job.target) for call in pool.calls for job in call]
        for name, pool in service.pools.items()
        if pool.calls
    }


@pytest.mark.parametrize(
    ("source", "target", "pool"),
    [("en", "fr", "pool-fr"), ("fr", "en", "pool-fr"), ("fr", "de", "pool-de"), ("en", "cs", "pool-rest")],
)
async def test_the_target_chooses_the_pool_and_then_the_source(model, source, target, pool):
    service = Fake(model, pools=POOLS)
    await service.results("Words.", target, source, route="direct")
    assert used(service) == {pool: [(source, target)]}


async def test_a_specialist_and_the_general_model_meet_at_the_pivot(tmp_path):
    general = toy.bundle(tmp_path / "general", languages=("en", "de", "fr"))
    specialist = toy.bundle(tmp_path / "cs", languages=("en", "cs"))
    service = Fake(general, pools=[{"languages": "cs", "model": str(specialist)}, {}])
    (result,) = await service.results(toy.corpus(1)["cs"], "de", source=None)
    assert (result["source"], result["route"], result["via"]) == ("cs", "pivot", "en")
    assert used(service) == {"pool-cs": [("cs", "en")], "pool-rest": [("en", "de")]}
    assert (await service.post("Slovo.", "de", "cs", route="direct")).status_code == 400


async def test_a_model_trained_on_the_direction_beats_the_pool_of_the_language(model, tmp_path):
    service = Fake(toy.bundle(tmp_path / "all"), pools=[{"languages": "de", "model": str(model)}, {}])
    await service.results("Mots.", "de", "fr")
    assert used(service) == {"pool-rest": [("fr", "de")]}


async def test_a_language_that_the_pools_model_lacks_is_refused(model):
    with pytest.raises(UserError, match=r"pool-ja .*unknown language 'ja'"):
        Fake(model, pools=[{"languages": ["ja"]}])


async def test_a_document_is_spread_over_the_replicas_and_rejoined_in_order(model):
    service = Fake(model, pools=[{"max_replicas": 3}])
    (result,) = await service.results(DOCUMENT)
    assert result["text"] == DOCUMENT.replace("This", "de:This")
    assert [len(call) for call in service.rest.calls] == [67, 67, 66]


async def test_a_full_pool_answers_429_and_other_pools_are_not_affected(model):
    service = Fake(model, pools=[{"languages": "de", "queue_characters": 50}, {}])
    full = service.pools["pool-de"]
    full.open.clear()
    waiting = [await service.waiting(full, text) for text in ("One.", "Two.")]
    refused = await service.post("Three.", ["fr", "de"])
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
    assert not service.rest.calls
    assert await service.results("Three.", "fr")
    full.open.set()
    assert [response.status_code for response in await asyncio.gather(*waiting)] == [200, 200]
    assert await service.results("Three.")


async def test_documents_that_fill_a_pool_leave_room_for_sentences(model):
    service = Fake(model, pools=[{"queue_characters": 1000}])
    service.rest.open.clear()
    document = await service.waiting(service.rest, DOCUMENT)
    assert (await service.post(DOCUMENT)).status_code == 429
    sentence = await service.waiting(service.rest, "A cat.")
    service.rest.open.set()
    assert [response.status_code for response in await asyncio.gather(document, sentence)] == [200, 200]


@pytest.mark.parametrize(("limit", "asked"), [(0.02, 100), (100, 0.02)])
async def test_the_deadline_drops_the_work_and_frees_the_queue(model, limit, asked):
    service = Fake(model, pools=[{"queue_characters": 1}], limits={"seconds": limit})
    service.rest.open.clear()
    for _ in range(2):
        assert (await service.post("A cat.", timeout=asked)).status_code == 504
        assert service.rest.running == 0


async def test_one_pools_failure_drops_the_requests_work_in_the_others(model):
    service = Fake(model, pools=POOLS)
    service.pools["pool-de"].open.clear()
    service.pools["pool-fr"].error = UserError("no")
    assert (await service.post("A cat.", ["de", "fr"])).status_code == 400
    assert service.pools["pool-de"].calls
    assert service.pools["pool-de"].running == 0
