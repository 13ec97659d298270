"""The part of a recipe that `manyway tune` reads."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, PositiveFloat, PositiveInt, Tag, field_validator, model_validator

from manyway.spec.base import OneOrMany, Spec

TEMPERATURE = "mixture.temperature"
MOST_TRIALS = 10_000

Judge = Literal["macro", "low", "worst"]


class Range(Spec):
    """Numbers from `low` to `high`, both included. They are whole if their recipe key needs that."""

    low: float
    high: float
    log: bool = False
    step: PositiveFloat | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low >= self.high:
            raise ValueError("low must be less than high")
        if self.log and (self.low <= 0 or self.step):
            raise ValueError("a log range needs a positive low, and takes no step")
        return self


Axis = Annotated[
    Annotated[Range, Tag("range")] | Annotated[tuple[Any, ...], Field(min_length=1), Tag("list")],
    Discriminator(lambda given: "range" if isinstance(given, dict | Range) else "list"),
]


class TuneSpec(Spec):
    space: dict[str, Axis] = Field({TEMPERATURE: (1, 2, 5, 100)}, min_length=1)
    """For each dotted recipe key, a list of values or a range `{low, high, log, step}`."""
    search: Literal["grid", "random", "optuna"] = "grid"
    """`grid` tries every combination of the lists. `optuna` learns from the trials so far."""
    trials: Annotated[int, Field(ge=1, le=MOST_TRIALS)] | None = None
    """How many settings to try; with `pbt`, the population. Default: the whole grid, or else 16."""
    scheduler: Literal["none", "asha", "pbt"] = "none"
    """`asha` takes only the best trials to the end. `pbt` lets the temperature change at each validation."""
    reduction: Annotated[int, Field(ge=2)] = 4
    """`asha` promotes one trial in so many to so many times the budget; `pbt` replaces one in so many."""
    judge: Judge = "macro"
    """Dev chrF: the mean of all directions, the mean of those with least data, or the worst one."""
    directions: OneOrMany[str] = ("*:*",)
    """The trained directions that count. Default: all that have dev data."""
    sentences: PositiveInt = 6000
    """Dev sentences on which finished trials are judged, shared among the directions."""
    compare_by: Literal["loss", "chrf"] | None = None
    """What `asha` and `pbt` read of the dev set in mid-run. Default: loss, or chrF if vocabularies differ."""
    concurrent: PositiveInt | None = None
    """Trials at a time. Default: as many as the cluster has room for."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 1
    """Fixes the order of a grid, and the draws of the other searches."""

    @field_validator("space", mode="before")
    @classmethod
    def _dot_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {key: axis for key, axis in dict(_flattened(given)).items() if axis is not None}

    @model_validator(mode="after")
    def _check(self) -> Self:
        ranges = [key for key, axis in self.space.items() if isinstance(axis, Range)]
        if ranges and self.search == "grid":
            raise ValueError(f"search=grid needs a list for {ranges[0]}; a range needs random or optuna")
        if self.scheduler == "pbt" and (list(self.space) != [TEMPERATURE] or self.search == "optuna"):
            raise ValueError(f"scheduler=pbt takes a space of {TEMPERATURE} alone, and search=grid or random")
        return self


def _flattened(space: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """An override such as `tune.space.model.width=[64,128]` arrives as nested sections."""
    for key, axis in space.items():
        if isinstance(axis, dict) and axis.keys().isdisjoint(Range.model_fields):
            yield from _flattened(axis, f"{prefix}{key}.")
        else:
            yield (
                f"{prefix}{key}",
                axis if axis is None or isinstance(axis, dict | list | tuple | Range) else [axis],
            )
