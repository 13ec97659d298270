import json
import re
from pathlib import Path

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings, strategies
from prometheus_client.parser import text_string_to_metric_families
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from fake_pools import Fake
from manyway.web.metrics import Metrics, exposition

pytestmark = pytest.mark.anyio

DASHBOARD = Path(__file__).parents[2] / "serve_configs" / "grafana" / "dashboard.json"


def samples(page):
    return [sample for family in text_string_to_metric_families(page) for sample in family.samples]


def total(page, name, **labels):
    return sum(s.value for s in samples(page) if s.name == name and labels.items() <= s.labels.items())


@pytest.mark.parametrize(("empty", "status"), [("pool-fr", 200), ("pool-rest", 503)])
async def test_readiness_needs_the_pools_that_may_not_sleep(model, empty, status):
    service = Fake(model, pools=[{"languages": "fr", "min_replicas": 0}, {}])
    service.pools[empty].replicas = 0
    assert (await service.http.get("/readyz")).status_code == status
    assert (await service.http.get("/healthz")).status_code == 200


async def test_metrics_for_each_direction(model):
    service = Fake(model, pools=[{"languages": "fr"}, {}])
    await service.results(["A cat.", "A dog."], "fr")
    await service.post("A cat.", "xx")
    service.rest.replicas = 2
    service.rest.open.clear()
    waiting = await service.waiting(service.rest, "A cat.")
    page = (await service.http.get("/metrics")).text
    assert total(page, "manyway_tokens_total", source="en", target="fr", pool="pool-fr") == 6
    assert total(page, "manyway_request_seconds_count", source="en", target="fr") == 1
    assert [total(page, "manyway_queued_sentences", target=target) for target in ("de", "fr")] == [1, 0]
    assert [total(page, "manyway_requests_total", status=status) for status in ("200", "400")] == [1, 1]
    assert total(page, "manyway_replicas", pool="pool-rest") == 2
    assert total(page, "manyway_queued_tokens", pool="pool-rest") == 14
    service.rest.open.set()
    await waiting


def test_one_page_holds_every_gateway():
    gateways = [Metrics(), Metrics()]
    for metrics in gateways:
        metrics.count_request(200)
    page = exposition([metrics.snapshot() for metrics in gateways], {}).decode()
    assert page.count("# TYPE manyway_requests_total") == 1
    assert len({sample.labels["gateway"] for sample in samples(page)}) == 2


async def test_the_dashboard_asks_only_for_metrics_and_labels_that_exist(model):
    service = Fake(model)
    await service.results("A cat.")
    labels = {s.name: set(s.labels) for s in samples((await service.http.get("/metrics")).text)}
    queries = [
        target["expr"] for panel in json.loads(DASHBOARD.read_text())["panels"] for target in panel["targets"]
    ]
    assert queries
    for query in queries:
        (metric,) = re.findall(r"manyway_\w+", query)
        assert set(re.search(r"by \((.*?)\)", query)[1].split(", ")) <= labels[metric]


@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode))
def test_generated_requests_get_documented_answers(model, mode):
    api = schemathesis.openapi.from_asgi("/openapi.json", Fake(model).app)
    checks = [not_a_server_error, status_code_conformance, response_schema_conformance]
    statuses = set()

    @given(api["/v1/translate"]["POST"].as_strategy(mode), strategies.booleans())
    @settings(max_examples=200, suppress_health_check=list(HealthCheck))
    def check(case, use_known_languages):
        if use_known_languages and isinstance(case.body, dict):  # or little would get past that check
            case.body |= {"target": "de", "source": None, "via": None}
        statuses.add(case.call_and_validate(checks=checks).status_code)

    check()
    assert 400 in statuses
    assert 200 in statuses or mode.is_negative
