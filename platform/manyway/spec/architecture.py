"""The exact shape of a network, as a bundle stores it."""

from typing import Literal, Self

from pydantic import NonNegativeInt, PositiveInt, model_validator

from manyway.spec.base import Spec

Activation = Literal["relu", "gelu", "silu"]


class Architecture(Spec):
    """An encoder-decoder Transformer with one embedding for source, target and output.

    The defaults are M2M-100's layout, so trained models export to it.
    """

    vocabulary_size: PositiveInt
    encoder_layers: PositiveInt
    decoder_layers: PositiveInt
    width: PositiveInt
    ffn: PositiveInt
    heads: PositiveInt
    norm: Literal["pre", "post"] = "pre"
    """`pre` also ends each stack with a norm."""
    activation: Activation = "relu"
    positions: Literal["fairseq", "marian"] = "fairseq"
    """Which sinusoids: the two differ in their rates and in their first position."""
    scale_embedding: bool = True
    output_bias: bool = False
    experts: NonNegativeInt = 0
    """With any, the FFN of each stack's last layer, and of every second one below it, is a mixture."""
    experts_per_token: PositiveInt = 2
    adapter_width: NonNegativeInt = 0
    """With any, each layer ends with an adapter: the source language's in the encoder, else the target's."""
    adapter_languages: tuple[str, ...] = ()
    max_length: PositiveInt = 1024
    """The most ids on either side, tags and end mark included."""

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if self.width % self.heads or self.width % 2:
            raise ValueError(f"width {self.width} must be even and a multiple of heads ({self.heads})")
        if 0 < self.experts < self.experts_per_token:
            raise ValueError(f"experts_per_token {self.experts_per_token} exceeds experts ({self.experts})")
        sizes = {
            "width": self.width,
            "ffn": self.ffn if self.experts else 0,
            "adapter_width": self.adapter_width,
        }
        for name, size in sizes.items():
            if size % 8 and (self.experts or self.adapter_width):
                raise ValueError(f"with experts or adapters, {name} must be a multiple of 8")
        return self

    def has_experts(self, layer: int, layers: int) -> bool:
        return self.experts > 0 and (layers - layer) % 2 == 1
