"""The parts of a recipe that training reads. `None` means: chosen when the run first starts."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from manyway.spec.base import Spec

Rate = Annotated[float, Field(ge=0, lt=1)]
Preset = Literal["tiny", "small", "base", "big"]

SHAPE_KEYS = ("encoder_layers", "decoder_layers", "width", "ffn", "heads")
PRESETS: dict[Preset, tuple[int, int, int, int, int]] = {
    "tiny": (3, 2, 128, 512, 4),
    "small": (3, 3, 256, 1024, 4),
    "base": (6, 6, 512, 2048, 8),
    "big": (6, 6, 1024, 4096, 16),
}


class ModelSpec(Spec):
    preset: Preset | None = None
    """Default: the largest that the budget and the corpus can train well."""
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
    dropout: Rate | None = None
    """On residuals, attention weights and the FFN. Default: 0 to 0.3, by how often the corpus repeats."""
    attention_dropout: Rate | None = None
    """Default: `dropout` if that is set, else 0."""
    ffn_dropout: Rate | None = None
    """Default: `dropout` if that is set, else 0."""


class MixtureSpec(Spec):
    temperature: PositiveFloat = 5.0
    """Sizes are raised to 1 / temperature: 1 follows the data, and 100 is close to uniform."""
    over: Literal["directions", "targets"] = "directions"
    """What the temperature evens out. With `targets`, a target's sources follow their sizes."""


class TrainSpec(Spec):
    minutes: PositiveFloat | None = None
    """From the first step, validation included. With several budgets, the first one spent ends the run."""
    steps: PositiveInt | None = None
    """Optimiser steps."""
    tokens: PositiveInt | None = None
    """Target tokens. With no budget at all: ten times the tokens of the corpus."""
    workers: PositiveInt | None = None
    """Default: one for each GPU of the cluster, or one if there is none."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes GPUs if the cluster has any."""
    threads: PositiveInt | None = None
    """Cores for each worker. Default: an equal share of a node's."""
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """`auto` is bf16 where the hardware has it. Master weights are always fp32."""
    zero_stage: Annotated[int, Field(ge=1, le=3)] = 2
    """Shard optimiser state (1), gradients too (2), and weights too (3)."""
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
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 1
    """Fixes the first weights, the batches and dropout."""
    validations: PositiveInt = 5
    """How many, evenly spread over the budget; the last is at its end."""
    validation_sentences: PositiveInt = 2400
    """Dev sentences in a validation, shared among the directions; each gets at least two."""
    patience: PositiveInt | None = None
    """Stop after this many validations in a row with no better macro chrF. Default: never."""
    checkpoint_minutes: PositiveFloat = 10.0
    """The longest time between checkpoints. Every validation saves one too."""
    keep: PositiveInt = 2
    """How many of the latest checkpoints stay, beside the best."""


RESUMABLE = frozenset(
    f"train.{key}"
    for key in (
        *("minutes", "steps", "tokens", "patience"),
        *("workers", "device", "threads", "precision", "zero_stage", "micro_batch_tokens"),
        *("validations", "checkpoint_minutes", "keep"),
    )
)
"""Budget, hardware and logging: what a resumed run may change."""
