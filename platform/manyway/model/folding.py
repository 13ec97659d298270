"""From the weights that were trained to the plain ones that decode, and that a bundle stores."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from manyway.model.build import parameter_shapes
from manyway.model.substrings import Substrings
from manyway.spec.architecture import Architecture
from manyway.text.codec import Codec


def fold(shape: Architecture, read: Callable[[str], Tensor], codec: Codec) -> Iterator[tuple[str, Tensor]]:
    """The weights of `shape.folded`, one at a time, from those of `shape`, which `read` gives by name."""
    trained = parameter_shapes(shape)
    for name in parameter_shapes(shape.folded):
        weight, module = read(name), name.removesuffix(".weight")
        if f"{module}.lora_up" in trained:
            weight = torch.addmm(weight, read(f"{module}.lora_up"), read(f"{module}.lora_down"))
        if name == "embedding" and (substrings := Substrings.of(shape, codec, weight.device)):
            weight = substrings.compose(weight, read("substring_embedding"))
        yield name, weight
