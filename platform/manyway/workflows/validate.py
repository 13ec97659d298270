"""Translation in the midst of training, by the engine that will serve the model."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from manyway.engine.engine import Engine
from manyway.model.build import build_network
from manyway.model.folding import fold
from manyway.spec.decoding import EngineSpec
from manyway.text.codec import Codec
from manyway.train.settings import Run
from manyway.translate.backend import Job
from manyway.workflows.samples import best_texts


def translate_with(
    run: Run, codec: Codec, weights: Iterator[tuple[str, Tensor]], jobs: Sequence[Job]
) -> list[str]:
    """Every rank reads all the weights, since making them whole takes them all."""
    shape, trained = run.identity.choices.architecture, {name: tensor.cpu() for name, tensor in weights}
    with torch.device("meta"):
        network = build_network(shape.folded)
    network.load_state_dict(dict(fold(shape, trained.__getitem__, codec)), assign=True)
    settings = run.settings
    precision = "int8" if settings.device == "cpu" else settings.precision
    spec = EngineSpec(precision=precision, threads=settings.threads, device=settings.device)
    with Engine(network.requires_grad_(False).eval(), codec, spec) as engine:
        return best_texts(engine, jobs)
