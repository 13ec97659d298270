"""From a recipe's keys to the exact shape of its network."""

from dataclasses import dataclass
from typing import Any

from manyway.errors import UserError
from manyway.spec.architecture import Architecture
from manyway.spec.training import (
    ADDABLE_KEYS,
    PRESETS,
    SHAPE_KEYS,
    VARIANT_KEYS,
    ModelSpec,
    Preset,
    TrainSpec,
)

_RECIPE_NAMES = {"guided_alignment": "train.alignment", "dependency_head": "train.dependency"}


@dataclass(frozen=True)
class Givens:
    """What the corpus and other models fix."""

    vocabulary_size: int
    languages: tuple[str, ...] = ()
    """Those that get adapters: the new ones, if a parent gains any."""
    monolingual: bool = False
    source_factors: tuple[int, ...] = ()
    target_factors: tuple[int, ...] = ()
    parent: Architecture | None = None
    language_model: Architecture | None = None
    adds_languages: bool = False


def shape_of(model: ModelSpec, train: TrainSpec, preset: Preset, givens: Givens) -> Architecture:
    fields = _inherited(model, givens) if givens.parent else _fresh(model, preset, givens)
    fields |= model.model_dump(include=set(ADDABLE_KEYS), exclude_none=True)
    added = {
        "vocabulary_size": givens.vocabulary_size,
        "source_factors": givens.source_factors,
        "target_factors": givens.target_factors,
        "language_model": givens.language_model,
        "guided_alignment": train.alignment > 0,
        "dependency_head": train.dependency > 0,
    }
    fields |= {name: value for name, value in added.items() if value}
    if fields.get("adapter_width"):
        fields["adapter_languages"] = tuple(
            dict.fromkeys([*fields.get("adapter_languages", ()), *givens.languages])
        )
    try:
        return Architecture.parse(fields)
    except UserError as error:
        message = str(error)
        for name, key in _RECIPE_NAMES.items():
            message = message.replace(name, key)
        raise UserError(f"model: {message}") from None


def _fresh(model: ModelSpec, preset: Preset, givens: Givens) -> dict[str, Any]:
    fields: dict[str, Any] = dict(zip(SHAPE_KEYS, PRESETS[preset], strict=True))
    if model.width:
        fields["ffn"] = 4 * model.width
    if givens.monolingual:
        fields |= {"encoder_layers": 0, "decoder_layers": fields["encoder_layers"] + fields["decoder_layers"]}
    fields |= model.model_dump(include={*SHAPE_KEYS, *VARIANT_KEYS}, exclude_none=True)
    if model.positions == "sinusoidal":
        del fields["positions"]
    return fields


def _inherited(model: ModelSpec, givens: Givens) -> dict[str, Any]:
    assert givens.parent
    parent = givens.parent
    if parent.is_language_model != givens.monolingual:
        raise UserError("data.monolingual is needed if model.parent is a language model, and only then")
    if parent.adapter_width and model.adapter_width not in (None, parent.adapter_width):
        raise UserError(f"model.parent fixes model.adapter_width at {parent.adapter_width}")
    if parent.language_model and givens.language_model:
        raise UserError("model.parent already has a model.language_model")
    return parent.model_dump()
