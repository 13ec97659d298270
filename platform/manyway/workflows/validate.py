"""Dev chrF for each direction, from the engine that will serve the model."""

from collections.abc import Iterator

import torch
import torch.distributed as dist
from torch import Tensor

from manyway.engine.engine import Engine
from manyway.evaluate.metrics import chrf
from manyway.languages import Direction
from manyway.model.transformer import Transformer
from manyway.spec.decoding import EngineSpec, SearchSpec
from manyway.text.codec import Codec
from manyway.train.settings import Run
from manyway.train.validation import DevSample
from manyway.translate.backend import Job

_GREEDY = SearchSpec(beam=1)


def dev_chrf(
    run: Run, codec: Codec, sample: DevSample, weights: Iterator[tuple[str, Tensor]]
) -> dict[Direction, float]:
    """With greedy search. The ranks share out the directions, and each gets all the scores."""
    with torch.device("meta"):
        network = Transformer(run.identity.choices.architecture)
    network.load_state_dict({name: tensor.cpu() for name, tensor in weights}, assign=True)
    settings, own = run.settings, list(sample)[dist.get_rank() :: dist.get_world_size()]
    precision = "int8" if settings.device == "cpu" else settings.precision
    spec = EngineSpec(precision=precision, threads=settings.threads, device=settings.device)
    with Engine(network.requires_grad_(False).eval(), codec, spec) as engine:
        outputs = iter(
            engine.run([Job(pair.source, *each, _GREEDY) for each in own for pair in sample[each]])
        )
    scores = {
        direction: chrf(
            [next(outputs).hypotheses[0].text for _ in sample[direction]],
            [pair.reference for pair in sample[direction]],
        )
        for direction in own
    }
    shares = [scores] * dist.get_world_size()
    dist.all_gather_object(shares, scores)
    return {direction: score for share in shares for direction, score in share.items()}
