"""The exact shape of a network, as a bundle stores it."""

from typing import Literal, Self

from pydantic import PositiveInt, model_validator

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
    max_length: PositiveInt = 1024
    """The most ids on either side, tags and end mark included."""

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        if self.width % self.heads or self.width % 2:
            raise ValueError(f"width {self.width} must be even and a multiple of heads ({self.heads})")
        return self
