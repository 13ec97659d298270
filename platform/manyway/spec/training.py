"""The parts of a recipe that training reads. `None` means: chosen when the run first starts."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

from manyway.spec.architecture import Kind
from manyway.spec.base import OneOrMany, Spec

Rate = Annotated[float, Field(ge=0, lt=1)]
Weight = Annotated[float, Field(ge=0)]
Count = Annotated[
    PositiveInt, BeforeValidator(lambda given: float(given) if isinstance(given, str) else given)
]
"""A large number, which an override may write as 2e9."""
Preset = Literal["tiny", "small", "base", "big", "1b", "3b", "12b", "base-shallow", "big-shallow"]
Part = Literal["embedding", "encoder", "decoder", "parent"]
PARTS = frozenset(("embedding", "encoder", "decoder"))

SHAPE_KEYS = ("encoder_layers", "decoder_layers", "width", "ffn", "heads")
PRESETS: dict[Preset, tuple[int, int, int, int, int]] = {
    "tiny": (3, 2, 128, 512, 4),
    "small": (3, 3, 256, 1024, 4),
    "base": (6, 6, 512, 2048, 8),
    "big": (6, 6, 1024, 4096, 16),
    "1b": (24, 24, 1024, 8192, 16),
    "3b": (24, 24, 2048, 8192, 16),
    "12b": (24, 24, 4096, 16384, 32),
    "base-shallow": (12, 2, 512, 2048, 8),
    "big-shallow": (12, 2, 1024, 4096, 16),
}
VARIANT_KEYS = (
    "kind",
    "positions",
    "transition_depth",
    "residual_free_layer",
    "experts",
    "experts_per_token",
)
ADDABLE_KEYS = ("adapter_width", "lora_rank", "substring_buckets", "coverage_input", "fertility")
"""What a trained parent can gain."""


class ModelSpec(Spec):
    preset: Preset | None = None
    """Default: the largest that the budget and the corpus can train well, up to `big`."""
    parent: str | None = None
    """A trained or imported bundle to fine-tune. It fixes the shape; new languages grow its vocabulary."""
    keep_directions: bool | None = None
    """Whether the bundle still offers the parent's other directions. Default: if they cannot have changed."""
    encoder_layers: PositiveInt | None = None
    """Default: the preset's."""
    decoder_layers: PositiveInt | None = None
    """Default: the preset's."""
    width: PositiveInt | None = None
    """Default: the preset's."""
    ffn: PositiveInt | None = None
    """Default: four times the width."""
    heads: PositiveInt | None = None
    """Default: the preset's."""
    kind: Kind | None = None
    """`gru` and `lstm` are attentional recurrent networks. Default: transformer."""
    positions: Literal["sinusoidal", "learned", "rotary"] | None = None
    """A Transformer's. Default: sinusoidal."""
    transition_depth: PositiveInt | None = None
    """The cells that a recurrent decoder layer's state passes through for each piece. Default: 1."""
    residual_free_layer: PositiveInt | None = None
    """An encoder layer, counted from 1, that has no residual around its self-attention. Default: none."""
    experts: PositiveInt | None = None
    """Make every second FFN a mixture of this many. Default: none."""
    experts_per_token: PositiveInt | None = None
    """Default: 2."""
    adapter_width: PositiveInt | None = None
    """End each layer with an adapter of this width for each language. Default: none."""
    lora_rank: PositiveInt | None = None
    """Freeze the parent, and learn a change of this rank to each of its projections. Default: none."""
    substring_buckets: PositiveInt | None = None
    """Add to each piece's embedding the mean of its substrings', hashed into this many. Default: none."""
    coverage_input: bool | None = None
    """Tell cross-attention how much attention each source piece has had. Default: false."""
    fertility: bool | None = None
    """Predict the attention that each source piece is due, in place of 1. Default: false."""
    language_model: str | None = None
    """Deep fusion: a language model's bundle, whose frozen state the decoder reads through a gate."""
    dropout: Rate | None = None
    """On residuals, attention weights and the FFN. Default: 0 to 0.3, by how often the corpus repeats."""
    attention_dropout: Rate | None = None
    """Default: `dropout` if that is set, else 0."""
    ffn_dropout: Rate | None = None
    """Default: `dropout` if that is set, else 0."""


class MixtureSpec(Spec):
    temperature: PositiveFloat = 5.0
    """Sizes are raised to 1 / temperature: 1 follows the data, and 100 is close to uniform."""
    final_temperature: PositiveFloat | None = None
    """The temperature moves to this one in a straight line over the budget. Default: it stays."""
    temperatures: tuple[PositiveFloat, ...] = ()
    """In place of `temperature`, one for each equal part of the budget."""
    max_repeats: PositiveFloat | None = None
    """How often a pair may be seen, spread over the budget. A run also ends when every pair has been."""
    over: Literal["directions", "targets"] = "directions"
    """What the temperature evens out. With `targets`, a target's sources follow their sizes."""
    weights: tuple[PositiveFloat, ...] = ()
    """For each corpus of `data.train`, a factor on how often its pairs are drawn. Default: all 1."""

    @model_validator(mode="after")
    def _check_schedule(self) -> Self:
        if self.temperatures and self.final_temperature:
            raise ValueError("temperatures and final_temperature are two schedules; give one")
        return self


class TrainSpec(Spec):
    minutes: PositiveFloat | None = None
    """From the first step, validation included. With several budgets, the first one spent ends the run."""
    steps: PositiveInt | None = None
    """Optimiser steps."""
    tokens: Count | None = None
    """Target tokens. With no budget at all: ten times the tokens of the corpus."""
    flops: PositiveFloat | None = None
    """Arithmetic: the way to give models of different sizes the same budget."""
    workers: PositiveInt | None = None
    """Default: one for each GPU of the cluster, or one if there is none."""
    min_workers: PositiveInt | None = None
    """Go on with as few as this while nodes are missing, and grow back when they return. Default: wait."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes GPUs if the cluster has any."""
    threads: PositiveInt | None = None
    """Cores for each worker. Default: an equal share of a node's."""
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """`auto` is bf16 where the hardware has it. Master weights are always fp32."""
    zero_stage: Annotated[int, Field(ge=1, le=3)] = 2
    """Shard optimiser state (1), gradients too (2), and weights too (3)."""
    recompute: bool = False
    """Keep only each layer's input for the backward pass: less memory, a third more arithmetic."""
    offload: bool = False
    """Keep master weights and optimiser state in the host's memory."""
    batch_tokens: PositiveInt | None = None
    """Target tokens in a step, over all workers. Default: grows with the budget, from 1,024."""
    micro_batch_tokens: PositiveInt = 8192
    """A worker's share of a step is split into passes of about this many target tokens."""
    optimizer: Literal["muon", "adamw"] = "muon"
    """`muon` orthogonalises the updates of hidden matrices and gives the rest to AdamW."""
    learning_rate: PositiveFloat | None = None
    """AdamW's peak; Muon's follows from it. Default: falls with the width, and is lower for a parent."""
    warmup: Rate = 0.05
    """The share of the budget over which the rate rises. It falls to zero over the last 70%."""
    weight_decay: Rate = 0.05
    """On hidden matrices."""
    label_smoothing: Rate = 0.1
    """The share of each label's probability that is spread over the vocabulary."""
    balance: Weight = 0.01
    """The weight of the loss that spreads each sentence over the experts."""
    alignment: Weight = 0
    """The weight of the loss that guides one cross-attention head to the corpus's word alignments."""
    dependency: Weight = 0
    """The weight of the loss that guides one encoder head to each word's dependency head."""
    coverage: Weight = 0
    """The weight of the squared gap between the attention that each source piece gets and is due."""
    factors: Weight = 1.0
    """The weight of each output factor's loss."""
    freeze: OneOrMany[Part] = ()
    """Parts of `model.parent` that stay as they are; `parent` is all three. New pieces and adapters learn."""
    online_backtranslation: Annotated[float, Field(ge=0, le=0.9)] = 0
    """From half the budget on, the share of pairs whose source the model rewrites in an unseen direction."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 1
    """Fixes the first weights, the batches and dropout."""
    validations: PositiveInt = 5
    """How many, evenly spread over the budget; the last is at its end."""
    validation_sentences: PositiveInt = 2400
    """Dev sentences in a validation, shared among the directions; each gets at least two."""
    validation_directions: OneOrMany[str] = ("*:*",)
    """Patterns for the directions that are validated."""
    select_by: Literal["chrf", "loss"] | None = None
    """What makes a checkpoint the best. chrF needs the whole model on a worker: the default up to 1B."""
    patience: PositiveInt | None = None
    """Stop after this many validations in a row with no new best. Default: never."""
    checkpoint_minutes: PositiveFloat = 10.0
    """The longest time between checkpoints. Every validation saves one too."""
    keep: PositiveInt = 2
    """How many of the latest checkpoints stay, beside the best."""
    average: PositiveInt = 1
    """The bundle's weights are the mean of this many checkpoints, which are kept too."""
    average_of: Literal["best", "last"] = "best"
    """Which of the validations' checkpoints."""

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        if self.min_workers and self.min_workers > (self.workers or 0):
            raise ValueError("min_workers needs workers, and cannot exceed it")
        if self.average > self.validations:
            raise ValueError(f"average ({self.average}) needs as many validations ({self.validations})")
        return self


RESUMABLE = frozenset(
    f"train.{key}"
    for key in (
        *("minutes", "steps", "tokens", "flops", "patience"),
        *("workers", "min_workers", "device", "threads", "precision"),
        *("zero_stage", "recompute", "offload", "micro_batch_tokens"),
        *("validations", "checkpoint_minutes", "keep", "average", "average_of"),
    )
)
"""Budget, hardware and logging: what a resumed run may change."""
