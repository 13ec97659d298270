import asyncio
import pickle
from types import SimpleNamespace

import pytest
from ray.exceptions import ActorDiedError, ActorUnavailableError, RayTaskError
from ray.serve.exceptions import DeploymentUnavailableError

from manyway.cluster.serve import pools
from manyway.cluster.serve.replica import OtherModel
from manyway.errors import UserError
from manyway.web.refusals import Refusal


class Handle:
    """Fails with each of `errors`, and then answers."""

    app_name, deployment_name = "manyway", "gateway"

    def __init__(self, *errors, answer="answer"):
        self.errors, self.answer = list(errors), answer

    def options(self, **options):
        return self

    async def remote(self, *arguments):
        if self.errors:
            raise self.errors.pop(0)
        return [self.answer]


@pytest.fixture
def call(monkeypatch):
    monkeypatch.setattr(pools, "_PAUSE_SECONDS", 0)

    def call(*errors, deployed=("gateway", "pool-de")):
        status = SimpleNamespace(applications={"manyway": SimpleNamespace(deployments=deployed)})
        monkeypatch.setattr(pools.serve, "status", lambda: status)
        gateways = Handle(OtherModel(), answer="a new gateway's answer")
        return asyncio.run(pools.RemotePool("pool-de", Handle(*errors), gateways).run([]))

    return call


def test_a_lost_replica_and_a_replica_of_the_other_model_are_retried(call):
    assert call(ActorDiedError(), ActorUnavailableError("gone", None), *[OtherModel()] * 10) == ["answer"]


def test_a_request_that_keeps_losing_replicas_is_given_up(call):
    with pytest.raises(Refusal) as refusal:
        call(*[ActorDiedError()] * 4)
    assert refusal.value.status == 503


def test_an_engines_own_error_is_not_retried(call):
    with pytest.raises(FloatingPointError):
        call(FloatingPointError())


def test_a_replicas_refusal_keeps_its_one_line(call):
    with pytest.raises(UserError, match=r"^no such tag$"):
        call(RayTaskError("run", "Traceback ...", UserError("no such tag")).as_instanceof_cause())


def test_only_a_dropped_pool_hands_its_work_to_the_gateways(call):
    gone = DeploymentUnavailableError("pool-de")
    assert call(gone, deployed=("gateway", "pool-rest")) == ["a new gateway's answer"]
    for deployed in [("gateway", "pool-de"), ()]:  # it cannot start; the application is deleted
        with pytest.raises(Refusal, match="no working replica"):
            call(gone, deployed=deployed)


def test_a_refusal_passes_between_gateways():
    refusal = pickle.loads(pickle.dumps(Refusal(429, "full", retry_after=3)))
    assert (refusal.status, str(refusal), refusal.headers) == (429, "full", {"Retry-After": "3"})
