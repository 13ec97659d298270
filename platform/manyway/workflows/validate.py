"""Dev scores for each direction, from the engine that will serve the model."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
import torch.distributed as dist
from torch import Tensor

from manyway.data.prepared import Prepared
from manyway.engine.engine import Engine
from manyway.evaluate.metrics import chrf
from manyway.languages import Direction
from manyway.model.transformer import Transformer
from manyway.spec.architecture import Architecture
from manyway.spec.decoding import EngineSpec, SearchSpec
from manyway.train.settings import Settings
from manyway.translate.backend import Job

_GREEDY = SearchSpec(beam=1, length_penalty=0)

Scores = dict[str, dict[str, float]]


@dataclass(frozen=True)
class _DevSet:
    jobs: list[Job]
    references: list[str]
    tokens: int


class DevValidator:
    """Greedy chrF and unsmoothed loss on a fixed sample. The ranks share out the directions."""

    def __init__(self, data: Prepared, shape: Architecture, settings: Settings) -> None:
        self._codec, self._shape = data.codec, shape
        precision = "int8" if settings.device == "cpu" else settings.precision
        self._spec = EngineSpec(precision=precision, threads=settings.threads, device=settings.device)
        limit = max(2, settings.validation_sentences // len(data.directions))
        own = data.directions[dist.get_rank() :: dist.get_world_size()]
        sets = {":".join(direction): self._dev_set(data, direction, limit) for direction in own}
        self._sets = {name: dev for name, dev in sets.items() if dev.jobs}

    def _dev_set(self, data: Prepared, direction: Direction, limit: int) -> _DevSet:
        dev, tokens = _DevSet([], [], 0), 0
        for source, reference in zip(*data.pairs("dev", direction, limit), strict=True):
            length = len(self._codec.target_ids(reference)) + 1
            if max(length, len(self._codec.source_ids(source, *direction))) <= self._shape.max_length // 2:
                dev.jobs.append(Job(source, *direction, _GREEDY))
                dev.references.append(reference)
                tokens += length
        return _DevSet(dev.jobs, dev.references, tokens)

    def __call__(self, weights: Iterator[tuple[str, Tensor]]) -> Scores:
        with torch.device("meta"):
            network = Transformer(self._shape)
        network.load_state_dict({name: tensor.cpu() for name, tensor in weights}, assign=True)
        shares: list[Scores] = [{}] * dist.get_world_size()
        dist.all_gather_object(
            shares, self._score(network.requires_grad_(False).eval()) if self._sets else {}
        )
        return dict(sorted(item for share in shares for item in share.items()))

    def _score(self, network: Transformer) -> Scores:
        jobs = [job for dev in self._sets.values() for job in dev.jobs]
        references = [reference for dev in self._sets.values() for reference in dev.references]
        engine = Engine(network, self._codec, self._spec)
        try:
            outputs, log_probabilities = iter(engine.run(jobs)), iter(engine.score(jobs, references))
        finally:
            engine.close()
        return {
            name: {
                "chrf": chrf([next(outputs).hypotheses[0].text for _ in dev.jobs], dev.references),
                "loss": -sum(next(log_probabilities) for _ in dev.jobs) / dev.tokens,
            }
            for name, dev in self._sets.items()
        }
