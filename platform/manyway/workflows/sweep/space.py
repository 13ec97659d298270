"""The settings that a sweep may try, checked against the recipe's own types."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from manyway.errors import UserError
from manyway.spec.base import Spec
from manyway.spec.recipe import Recipe
from manyway.spec.tuning import MOST_TRIALS, TEMPERATURE, Range

Values = dict[str, Any]
"""For some dotted keys, a value as JSON holds it."""

WEIGHTS = "mixture.weights"
BUDGET = tuple(f"train.{key}" for key in ("minutes", "steps", "tokens", "flops"))
HARDWARE = tuple(f"train.{key}" for key in ("workers", "min_workers", "device", "threads"))
_JUDGING = tuple(
    f"train.{key}" for key in ("validations", "validation_sentences", "validation_directions", "select_by")
)
_FIXED = {
    **dict.fromkeys(BUDGET, "trials get equal budgets"),
    **dict.fromkeys(HARDWARE, "trials get equal hardware"),
    **dict.fromkeys(("data.dev", "data.test", "data.monolingual", *_JUDGING), "trials are judged alike"),
    **dict.fromkeys(("run_dir", "data_dir", "tune"), "it belongs to the sweep"),
}
_SHAPES_DATA = ("data.", "vocabulary.", "model.parent")
_CHANGES_DIRECTIONS = {"data.train", "data.languages", "data.directions"}


@dataclass(frozen=True)
class Span:
    low: float
    high: float
    log: bool
    step: float | None
    is_whole: bool


@dataclass(frozen=True)
class Space:
    axes: dict[str, list[Values] | Span]
    """A list's entries may set several keys, as in `model: [{width: 64, heads: 2}, {preset: small}]`."""

    @classmethod
    def of(cls, recipe: Recipe) -> Self:
        space = cls({name: _axis(name, given) for name, given in recipe.tune.space.items()})
        keys = [key for name in space.axes for key in space.keys_of(name)]
        if twice := [key for key in keys if keys.count(key) > 1]:
            raise UserError(f"tune.space sets {twice[0]} twice")
        if any(key.startswith("data.") for key in keys) and not recipe.data.dev:
            raise UserError("a sweep of data.* needs data.dev, so that no trial trains on another's dev set")
        if (changing := _CHANGES_DIRECTIONS.intersection(keys)) and recipe.tune.directions == ("*:*",):
            raise UserError(
                f"a sweep of {min(changing)} needs tune.directions: those that every trial trains"
            )
        if TEMPERATURE in keys and recipe.mixture.temperatures:
            raise UserError(f"mixture.temperatures would override the swept {TEMPERATURE}; leave one out")
        if recipe.tune.search == "grid" and space.size > MOST_TRIALS:
            raise UserError(f"the grid has {space.size:,} points, and the limit is {MOST_TRIALS:,}")
        return space

    @property
    def size(self) -> float:
        return math.prod(math.inf if isinstance(axis, Span) else len(axis) for axis in self.axes.values())

    @property
    def keys(self) -> list[str]:
        return [key for name in self.axes for key in self.keys_of(name)]

    def keys_of(self, name: str) -> list[str]:
        axis = self.axes[name]
        return [name] if isinstance(axis, Span) else list({key: None for entry in axis for key in entry})

    def values_at(self, point: Mapping[str, float]) -> Values:
        """A point has, for each axis, a range's number or the place in a list."""
        values: Values = {}
        for name, axis in self.axes.items():
            if isinstance(axis, Span):
                values[name] = int(point[name]) if axis.is_whole else point[name]
            else:
                values |= axis[int(point[name])]
        return values

    @property
    def first(self) -> Values:
        return self.values_at({name: getattr(axis, "low", 0) for name, axis in self.axes.items()})


def shaping_data(values: Values, *also: str) -> Values:
    """Those that call for another prepared corpus."""
    return {key: value for key, value in values.items() if key.startswith((*_SHAPES_DATA, *also))}


def show(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, list):
        return f"[{', '.join(map(show, value))}]"
    return value if isinstance(value, str) else "default" if value is None else json.dumps(value)


def describe(values: Values) -> str:
    return ", ".join(f"{key}={show(value)}" for key, value in values.items())


def _axis(name: str, given: Range | tuple[Any, ...]) -> list[Values] | Span:
    if not isinstance(given, Range):
        entries = [_entry(name, value) for value in given]
        return [entry for place, entry in enumerate(entries) if entry not in entries[:place]]
    low, high = (_entry(name, end)[name] for end in (given.low, given.high))
    is_whole = isinstance(low, int)
    if is_whole and (given.step or 1) % 1:
        raise UserError(f"tune.space: {name} takes whole numbers, so its step cannot be {given.step}")
    return Span(low, high, given.log, given.step, is_whole)


def _entry(key: str, value: Any) -> Values:
    field = _field(key)
    if _section(field) and isinstance(value, dict):
        return {k: v for name, inner in value.items() for k, v in _entry(f"{key}.{name}", inner).items()}
    if _section(field):
        raise UserError(f"tune.space: {key} is a section, so each of its values is `{{key: value, ...}}`")
    if value is None or value == "null":
        return {key: None}
    kind: Any = Annotated[field.annotation, *field.metadata, None]
    adapter = TypeAdapter(kind)
    try:
        return {key: adapter.dump_python(adapter.validate_python(value), mode="json", exclude_unset=True)}
    except ValidationError as error:
        problem = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise UserError(f"tune.space: {key}={show(value)}: {problem}") from None


def _field(key: str) -> FieldInfo:
    section: type[Spec] | None = Recipe
    names = key.split(".")
    for depth, name in enumerate(names, 1):
        if reason := _FIXED.get(".".join(names[:depth])):
            raise UserError(f"tune.space cannot vary {key}: {reason}")
        if section is None or name not in section.model_fields:
            choices = f" (there are {', '.join(section.model_fields)})" if section else ""
            raise UserError(f"tune.space: {key} is not a recipe key{choices}")
        field = section.model_fields[name]
        section = _section(field)
    return field


def _section(field: FieldInfo) -> type[Spec] | None:
    kind = field.annotation
    return kind if isinstance(kind, type) and issubclass(kind, Spec) else None
