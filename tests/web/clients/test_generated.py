import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings, strategies
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from web_server import KEY

KNOWN = {"source_lang": "EN", "target_lang": "DE", "source": "auto", "target": "de"}


@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode))
def test_generated_requests_get_documented_answers(server, client, mode):
    api = schemathesis.openapi.from_url(f"{server.url}/openapi.json").exclude(
        path_regex="^/(v1/|metrics|.*z$)"
    )
    checks = [not_a_server_error, status_code_conformance, response_schema_conformance]
    statuses = set()
    for operation in (found.ok() for found in api.get_all_operations()):
        glossary = client.create_glossary("x", "EN", "DE", {"dog": "Hund"}).glossary_id

        @given(operation.as_strategy(mode), strategies.booleans(), strategies.just(glossary))
        @settings(max_examples=12, suppress_health_check=list(HealthCheck))
        def check(case, use_known, glossary):
            if use_known and isinstance(case.body, dict):  # or little would get past the first checks
                case.body |= KNOWN
            if use_known and "glossary_id" in case.path_parameters:
                case.path_parameters["glossary_id"] = glossary
            headers = {"Authorization": f"DeepL-Auth-Key {KEY}"}
            statuses.add(case.call_and_validate(checks=checks, headers=headers).status_code)

        if mode.is_positive or operation.body:
            check()
    assert statuses >= ({400} if mode.is_negative else {200, 204, 400, 404})
