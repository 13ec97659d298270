"""The parts of a recipe that training reads. `None` means: chosen when the run first starts."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

from manyway.spec.base import Spec

Rate = Annotated[float, Field(ge=0, lt=1)]
Count = Annotated[
    PositiveInt, BeforeValidator(lambda given: float(given) if isinstance(given, str) else given)
]
"""A large number, which an override may write as 2e9."""
Preset = Literal["tiny", "small", "base", "big", "1b", "3b", "12b", "base-shallow", "big-shallow"]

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
BRANCH_KEYS = ("experts", "experts_per_token", "adapter_width")


class ModelSpec(Spec):
    preset: Preset | None = None
    """Default: the largest that the budget and the corpus can train well, up to `big`."""
    parent: str | None = None
    """A trained or imported bundle to fine-tune. It fixes the shape and the vocabulary."""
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
    experts: PositiveInt | None = None
    """Make every second FFN a mixture of this many. Default: none."""
    experts_per_token: PositiveInt | None = None
    """Default: 2."""
    adapter_width: PositiveInt | None = None
    """End each layer with an adapter of this width for each language. Default: none."""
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
    max_repeats: PositiveFloat | None = None
    """How often a pair may be seen, spread over the budget. A run also ends when every pair has been."""
    over: Literal["directions", "targets"] = "directions"
    """What the temperature evens out. With `targets`, a target's sources follow their sizes."""
    weights: tuple[PositiveFloat, ...] = ()
    """For each corpus of `data.train`, a factor on how often its pairs are drawn. Default: all 1."""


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
    balance: Annotated[float, Field(ge=0)] = 0.01
    """The weight of the loss that spreads each sentence over the experts."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 1
    """Fixes the first weights, the batches and dropout."""
    validations: PositiveInt = 5
    """How many, evenly spread over the budget; the last is at its end."""
    validation_sentences: PositiveInt = 2400
    """Dev sentences in a validation, shared among the directions; each gets at least two."""
    select_by: Literal["chrf", "loss"] | None = None
    """What makes a checkpoint the best. chrF needs the whole model on a worker: the default up to 1B."""
    patience: PositiveInt | None = None
    """Stop after this many validations in a row with no new best. Default: never."""
    checkpoint_minutes: PositiveFloat = 10.0
    """The longest time between checkpoints. Every validation saves one too."""
    keep: PositiveInt = 2
    """How many of the latest checkpoints stay, beside the best."""

    @model_validator(mode="after")
    def _check_workers(self) -> Self:
        if self.min_workers and self.min_workers > (self.workers or 0):
            raise ValueError("min_workers needs workers, and cannot exceed it")
        return self


RESUMABLE = frozenset(
    f"train.{key}"
    for key in (
        *("minutes", "steps", "tokens", "flops", "patience"),
        *("workers", "min_workers", "device", "threads", "precision"),
        *("zero_stage", "recompute", "offload", "micro_batch_tokens"),
        *("validations", "checkpoint_minutes", "keep"),
    )
)
"""Budget, hardware and logging: what a resumed run may change."""
