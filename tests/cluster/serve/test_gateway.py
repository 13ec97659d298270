import asyncio

import pytest
from ray.exceptions import ActorDiedError, ActorUnavailableError

from manyway.cluster.serve import gateway
from manyway.cluster.serve.replica import OtherModel, Replica
from manyway.spec.decoding import SearchSpec
from manyway.spec.serving import ServeSpec
from manyway.translate.backend import Job
from manyway.web.refusals import Refusal


class Handle:
    """Fails with each of `errors`, and then answers."""

    def __init__(self, *errors):
        self.errors = list(errors)

    def options(self, **options):
        return self

    async def remote(self, jobs):
        if self.errors:
            raise self.errors.pop(0)
        return ["answer"]


@pytest.fixture
def call(monkeypatch):
    monkeypatch.setattr(gateway, "_PAUSE_SECONDS", 0)
    return lambda *errors: asyncio.run(gateway.RemotePool("pool-de", Handle(*errors)).run([]))


def test_a_lost_replica_and_a_replica_of_the_other_model_are_retried(call):
    assert call(ActorDiedError(), ActorUnavailableError("gone", None), *[OtherModel()] * 10) == ["answer"]


def test_a_request_that_keeps_losing_replicas_is_given_up(call):
    with pytest.raises(Refusal) as refusal:
        call(*[ActorDiedError()] * 4)
    assert refusal.value.status == 503


def test_an_engines_own_error_is_not_retried(call):
    with pytest.raises(FloatingPointError):
        call(FloatingPointError())


def test_a_replica_declines_a_language_that_its_model_lacks(trained):
    spec = ServeSpec(model=str(trained))
    with pytest.raises(OtherModel):
        asyncio.run(Replica(spec, spec.pools[0]).run([Job("A cat.", "en", "ja", SearchSpec())]))
