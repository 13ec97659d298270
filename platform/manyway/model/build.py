"""From a shape to its network."""

from functools import lru_cache

import torch

from manyway.model.network import Network
from manyway.model.recurrent import Recurrent
from manyway.model.transformer import Transformer
from manyway.spec.architecture import Architecture


def build_network(shape: Architecture) -> Network:
    """With fresh weights. A fused language model's are named `language_model.` and then as in its bundle."""
    language_model = build_network(shape.language_model) if shape.language_model else None
    return (Recurrent if shape.recurrent else Transformer)(shape, language_model)


@lru_cache(maxsize=16)
def parameter_shapes(shape: Architecture) -> dict[str, torch.Size]:
    with torch.device("meta"):
        return {name: parameter.shape for name, parameter in build_network(shape).named_parameters()}
