"""A recipe with every open choice made: from the corpus, the budget and the hardware."""

import math
from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import Any, Literal

from manyway.languages import Direction, expand_directions
from manyway.spec.architecture import Architecture
from manyway.spec.base import Spec
from manyway.spec.data import AugmentSpec
from manyway.spec.recipe import Recipe
from manyway.spec.shaping import Givens, shape_of
from manyway.spec.training import (
    ADDABLE_KEYS,
    PARTS,
    SHAPE_KEYS,
    VARIANT_KEYS,
    MixtureSpec,
    ModelSpec,
    Preset,
    TrainSpec,
)
from manyway.train import cost

_DEFAULT_PASSES = 10
_FEWEST_DEFAULT_TOKENS = 300_000
_TRAIN_CHOICES = {"batch_tokens", "learning_rate", "select_by"}
_CHRF_PARAMETERS = 10**9
_FINE_TUNING_RATE, _NEW_LANGUAGE_RATE = 0.1, 0.5
_AUTOMATIC: tuple[Preset, ...] = ("tiny", "small", "base", "big")


@dataclass(frozen=True)
class Hardware:
    device: Literal["cpu", "cuda"]
    workers: int
    threads: int
    has_bf16: bool


class Choices(Spec):
    """What a run keeps from its first start, whatever its later budget or hardware. Keys are the recipe's."""

    architecture: Architecture
    dropout: float
    attention_dropout: float
    ffn_dropout: float
    batch_tokens: int
    learning_rate: float
    select_by: Literal["chrf", "loss"]

    def as_recipe_keys(self) -> dict[str, Any]:
        model = self.architecture.model_dump(
            include={*SHAPE_KEYS, *VARIANT_KEYS, *ADDABLE_KEYS} - {"positions"}
        )
        model |= self.model_dump(include={"dropout", "attention_dropout", "ffn_dropout"})
        train = self.model_dump(include=_TRAIN_CHOICES)
        return {f"model.{key}": model[key] for key in model} | {f"train.{key}": train[key] for key in train}


class Settings(TrainSpec):
    """`train`, with nothing left open."""

    workers: int
    threads: int
    device: Literal["cpu", "cuda"]
    precision: Literal["fp32", "bf16"]
    batch_tokens: int
    learning_rate: float
    select_by: Literal["chrf", "loss"]


class Identity(Spec):
    """What makes a run this run."""

    recipe: dict[str, Any]
    """The dotted keys that may not change, as the user gave them."""
    choices: Choices
    data: str
    """The prepared corpus's fingerprint."""


@dataclass(frozen=True)
class Run:
    """All that a worker needs to know."""

    run_dir: str
    data_dir: str
    identity: Identity
    settings: Settings
    mixture: MixtureSpec
    augment: AugmentSpec
    model: ModelSpec
    """With paths that mean the same on every machine."""
    calibrates: bool = True
    """Whether its bundle gets a shortlist, defaults and routes."""

    def validated(self, trained: Sequence[Direction]) -> list[Direction]:
        """Scrambled languages never are."""
        languages = sorted({language for direction in trained for language in direction})
        patterns = self.settings.validation_directions
        wanted = set(trained if patterns == ("*:*",) else expand_directions(patterns, languages))
        return [each for each in trained if each in wanted and not set(each) & set(self.augment.scramble)]


def settle(
    train: TrainSpec,
    choices: Choices,
    hardware: Hardware,
    corpus_tokens: int,
    frozen: cost.Frozen = cost.is_fused,
) -> Settings:
    decided = {
        "tokens": _token_budget(train, corpus_tokens, cost.flops_per_token(choices.architecture, frozen)),
        "workers": hardware.workers,
        "threads": hardware.threads,
        "device": hardware.device,
        "precision": _precision(train, hardware),
        **choices.model_dump(include=_TRAIN_CHOICES),
    }
    return Settings.parse(train.model_dump() | decided)


def choose(recipe: Recipe, hardware: Hardware, givens: Givens, corpus_tokens: int) -> Choices:
    """With a budget in steps or tokens, the result does not depend on the hardware."""
    model, train, parent = recipe.model, recipe.train, givens.parent

    def tokens_for(shape: Architecture) -> float:
        return affordable_tokens(train, hardware, corpus_tokens, shape)

    preset = model.preset
    if preset is None and not parent:
        shapes = {name: shape_of(ModelSpec(), TrainSpec(), name, givens) for name in _AUTOMATIC}
        suited = [name for name, shape in shapes.items() if _suits(shape, tokens_for(shape), corpus_tokens)]
        preset = suited[-1] if suited else "tiny"
    shape = shape_of(model, train, preset or "tiny", givens)
    tokens = tokens_for(shape)
    sites = model.dropout or 0.0
    rate = 4e-3 * math.sqrt(128 / shape.width) * (1 if train.optimizer == "muon" else 0.5)
    if parent and not frozen_parts(train, shape) >= PARTS:
        rate *= _NEW_LANGUAGE_RATE if givens.adds_languages else _FINE_TUNING_RATE
    by_chrf = cost.parameters(shape) <= _CHRF_PARAMETERS and not shape.is_language_model
    return Choices(
        architecture=shape,
        dropout=_dropout(shape, tokens, corpus_tokens) if model.dropout is None else model.dropout,
        attention_dropout=sites if model.attention_dropout is None else model.attention_dropout,
        ffn_dropout=sites if model.ffn_dropout is None else model.ffn_dropout,
        batch_tokens=train.batch_tokens or _batch_tokens(tokens, shape),
        learning_rate=train.learning_rate or round(rate, 6),
        select_by=train.select_by or ("chrf" if by_chrf else "loss"),
    )


def frozen_parts(train: TrainSpec, shape: Architecture) -> Set[str]:
    return PARTS if "parent" in train.freeze or shape.lora_rank else set(train.freeze)


def _precision(train: TrainSpec, hardware: Hardware) -> str:
    return ("bf16" if hardware.has_bf16 else "fp32") if train.precision == "auto" else train.precision


def _token_budget(train: TrainSpec, corpus_tokens: int, flops_per_token: int) -> int | None:
    if train.flops:
        return math.ceil(min(train.flops / flops_per_token, train.tokens or math.inf))
    if train.minutes or train.steps or train.tokens:
        return train.tokens
    return max(_DEFAULT_PASSES * corpus_tokens, _FEWEST_DEFAULT_TOKENS)


def affordable_tokens(
    train: TrainSpec, hardware: Hardware, corpus_tokens: int, shape: Architecture, flops: float | None = None
) -> float:
    """`flops` is what one worker sustains."""
    limits: list[float] = [_token_budget(train, corpus_tokens, cost.flops_per_token(shape)) or math.inf]
    if train.steps:
        limits.append(train.steps * (train.batch_tokens or _batch_tokens(train.steps**2 / 2, shape)))
    if train.minutes:
        rate = flops or cost.working_flops(hardware.device, _precision(train, hardware), hardware.threads)
        limits.append(60 * train.minutes * hardware.workers * rate / cost.flops_per_token(shape))
    return min(limits)


def _hidden(shape: Architecture) -> int:
    return cost.parameters(shape) - shape.vocabulary_size * shape.width


def _suits(shape: Architecture, tokens: float, corpus_tokens: int) -> bool:
    return tokens >= 5 * _hidden(shape) and corpus_tokens >= _hidden(shape) / 3


def _dropout(shape: Architecture, tokens: float, corpus_tokens: int) -> float:
    """More, the more often text repeats and the more of it the model can learn by heart."""
    exposure = tokens / corpus_tokens * math.sqrt(_hidden(shape) / corpus_tokens)
    return 0.0 if exposure < 6 else 0.1 if exposure < 40 else 0.2 if exposure < 120 else 0.3


def _batch_tokens(tokens: float, shape: Architecture) -> int:
    """About half as many tokens in a step as there are steps in the run, in multiples of 1,024.

    Muon costs as much as five tokens for each unit of width, so a step has at least eight.
    """
    return 1024 * min(max(round(max(math.sqrt(tokens / 2), 8 * shape.width) / 1024), 1), 1024)
