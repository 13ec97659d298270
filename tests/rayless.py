"""The commands that need Ray, on forked ranks and a server in this process instead, with tiny budgets."""

import asyncio
from contextlib import ExitStack, closing
from unittest import mock

import ranks
import sweeps
import web_server
from manyway.cluster.serve.config import checked
from manyway.web.service import Service
from manyway.workflows.load import open_backend
from manyway.workflows.sweep.sweep import Sweep

_SHAPE = {"preset": None, "encoder_layers": 1, "decoder_layers": 1, "width": 32, "ffn": 64, "heads": 2}
_BUDGET = {"tokens": 512, "batch_tokens": 256, "validation_sentences": 12, "precision": "fp32"}
_BUDGET |= dict.fromkeys(["minutes", "steps", "flops", "workers"])


def stand_in(stack):
    """Until `stack` closes. Gives the server that `manyway serve` starts."""
    server = stack.enter_context(Server())
    for name, own in ("train.train", _train), ("tune.tune", _tune), ("serve.run.serve_forever", server.start):
        stack.enter_context(mock.patch(f"manyway.cluster.{name}", own))
    stack.enter_context(mock.patch("manyway.cluster.embedded.has_cluster", lambda: False))
    return server


def _shrunk(recipe, more):
    shape = {} if recipe.model.parent else {f"model.{key}": value for key, value in _SHAPE.items()}
    if recipe.data.monolingual:
        del shape["model.encoder_layers"]
    return recipe.with_values(shape | {f"train.{key}": value for key, value in _BUDGET.items()} | more)


def _train(recipe, *_, **__):
    return ranks.bundle(_shrunk(recipe, {"train.validations": 1}))


def _tune(recipe, _):
    few = {"train.validations": 2, "tune.trials": 2, "tune.sentences": 24}
    return sweeps.run(Sweep(_shrunk(recipe, few)))


class _Pool:
    def __init__(self, engine):
        self._engine = engine

    async def run(self, jobs):
        return await asyncio.to_thread(self._engine.run, jobs)

    async def loads(self):
        return [0]


class Server(ExitStack):
    """The real application and engines, on a free port. Starting it again stops the one before."""

    address = None

    @property
    def url(self):
        assert self.address, "no `manyway serve` came before this"
        return self.address

    def start(self, spec, *_, **__):
        self.close()
        spec, pools = checked(spec), {}
        for pool in spec.pools:
            engine = open_backend(spec.profile_of(pool), spec.engine_of(pool, 1))
            pools[pool.name] = _Pool(self.enter_context(closing(engine)))
        with mock.patch.object(web_server, "Service", lambda own, _: Service(own, pools)):
            settings = spec.model_dump(mode="json", exclude_unset=True) | {"store": "store"}
            self.address = self.enter_context(web_server.serve(**settings)).url
