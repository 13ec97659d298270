"""The exact shape of a network, as a bundle stores it."""

from typing import Literal, Self

from pydantic import NonNegativeInt, PositiveInt, model_validator

from manyway.spec.base import Spec

Activation = Literal["relu", "gelu", "silu"]
Cell = Literal["gru", "lstm"]
Kind = Literal["transformer", Cell]
Positions = Literal["fairseq", "marian", "learned", "rotary"]

NO_ADAPTER = -1


class Architecture(Spec):
    """A network with one embedding for source, target and output.

    The defaults are M2M-100's layout, so trained models export to it.
    """

    vocabulary_size: PositiveInt
    kind: Kind = "transformer"
    """What reads along a sentence: self-attention, or a recurrence with that cell."""
    encoder_layers: NonNegativeInt
    """With none, the network is a language model."""
    decoder_layers: PositiveInt
    width: PositiveInt
    ffn: PositiveInt
    heads: PositiveInt
    norm: Literal["pre", "post"] = "pre"
    """`pre` also ends each stack with a norm."""
    activation: Activation = "relu"
    positions: Positions = "fairseq"
    """A Transformer's. The first two are sinusoids, which differ in their rates and their first position."""
    scale_embedding: bool = True
    output_bias: bool = False
    experts: NonNegativeInt = 0
    """With any, the FFN of each stack's last layer, and of every second one below it, is a mixture."""
    experts_per_token: PositiveInt = 2
    adapter_width: NonNegativeInt = 0
    """With any, each layer ends with an adapter: the source language's in the encoder, else the target's."""
    adapter_languages: tuple[str, ...] = ()
    """Those that have adapters. Any other language passes through unchanged."""
    max_length: PositiveInt = 1024
    """The most ids on either side, tags and end mark included."""
    residual_free_layer: PositiveInt | None = None
    """This encoder layer, counted from 1, has no residual around its self-attention or recurrence."""
    transition_depth: PositiveInt = 1
    """The cells that a recurrent decoder layer's state passes through for each piece."""
    guided_alignment: bool = False
    """The first cross-attention head of `alignment_layer` was trained on word alignments."""
    dependency_head: bool = False
    """The first head of the encoder's `dependency_layer` was trained on dependency trees."""
    coverage_input: bool = False
    """The cross-attention of `alignment_layer` is told how much attention each source piece has had."""
    fertility: bool = False
    """The attention that each source piece is due is predicted, where otherwise it is 1."""
    source_factors: tuple[PositiveInt, ...] = ()
    """How many values each input factor has. Their embeddings are added to the source piece's."""
    target_factors: tuple[PositiveInt, ...] = ()
    """How many values each output factor has. They are predicted from the decoder's state and the piece."""
    language_model: "Architecture | None" = None
    """Deep fusion: a frozen language model, whose gated state is added to the decoder's."""
    lora_rank: NonNegativeInt = 0
    """With any, the layers' projections have a term of this rank, which is folded in for decoding."""
    substring_buckets: NonNegativeInt = 0
    """With any, a piece's embedding gains those of its hashed substrings. They are folded in likewise."""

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

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        kind, positions = f"kind={self.kind}", f"positions={self.positions}"
        if self.recurrent and self.positions in ("learned", "rotary"):
            raise ValueError(f"{kind} takes no {positions}: a recurrence knows the order already")
        if self.recurrent and self.dependency_head:
            raise ValueError(f"dependency_head needs self-attention, which {kind} lacks")
        if self.transition_depth > 1 and not self.recurrent:
            raise ValueError(f"transition_depth needs a recurrence, which {kind} lacks")
        if self.positions == "rotary" and self.width // self.heads % 2:
            raise ValueError(f"{positions} needs width / heads to be even")
        if (self.residual_free_layer or 0) > self.encoder_layers:
            raise ValueError(f"residual_free_layer exceeds encoder_layers ({self.encoder_layers})")
        for name in "guided_alignment", "dependency_head", "coverage_input", "fertility", "language_model":
            if getattr(self, name) and self.is_language_model:
                raise ValueError(f"{name} needs a source, which encoder_layers=0 (a language model) lacks")
        return self

    @model_validator(mode="after")
    def _check_language_model(self) -> Self:
        if not (fused := self.language_model):
            return self
        if not fused.is_language_model:
            raise ValueError("language_model is a translation model: its encoder_layers is not 0")
        if fused.vocabulary_size != self.vocabulary_size:
            raise ValueError("language_model has another vocabulary_size")
        if fused.max_length < self.max_length:
            raise ValueError(f"language_model reads fewer ids than max_length ({self.max_length})")
        if fused.adapter_width:
            raise ValueError("language_model cannot be one with an adapter_width")
        return self

    @property
    def recurrent(self) -> bool:
        return self.kind != "transformer"

    @property
    def is_language_model(self) -> bool:
        return self.encoder_layers == 0

    @property
    def alignment_layer(self) -> int:
        """The index of the decoder layer whose cross-attention gives alignments and coverage.

        It is the last but one, unless that is the first, whose queries know little of the sentence.
        """
        return self.decoder_layers - (2 if self.decoder_layers > 2 else 1)

    @property
    def alignment_heads(self) -> int:
        """That layer's first so many heads are averaged: without guidance, no one of them is the aligner."""
        return 1 if self.guided_alignment else self.heads

    @property
    def dependency_layer(self) -> int:
        return self.encoder_layers // 2

    @property
    def folded(self) -> Self:
        """The shape that decodes: without the terms that `model.folding` adds into plain weights."""
        return self.model_copy(update={"lora_rank": 0, "substring_buckets": 0})

    def adapter_of(self, language: str) -> int:
        return self.adapter_languages.index(language) if language in self.adapter_languages else NO_ADAPTER

    def has_experts(self, layer: int, layers: int) -> bool:
        return self.experts > 0 and (layers - layer) % 2 == 1
