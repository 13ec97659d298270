"""Which models decode together, and with what weights."""

import os
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, model_validator

from manyway import storage
from manyway.errors import UserError
from manyway.spec.base import Spec, read_yaml

MAX_MODELS = 16
SUFFIXES = (".yaml", ".yml")


def _text(path: Any) -> Any:
    return os.fspath(path) if isinstance(path, os.PathLike) else path


_Model = Annotated[str, BeforeValidator(_text), Field(min_length=1)]
_Models = Annotated[
    tuple[_Model, ...],
    BeforeValidator(lambda given: [given] if isinstance(given, str | os.PathLike) else given),
    Field(max_length=MAX_MODELS),
]


class Profile(Spec):
    """Each model is a bundle or a run_dir."""

    model: _Model
    """It sets the languages and routes."""
    ensemble: _Models = ()
    """More models with the same vocabulary, whose probabilities are averaged with its own."""
    ensemble_weights: tuple[NonNegativeFloat, ...] = ()
    """One for `model`, then one for each of `ensemble`. Default: equal."""
    rerank: _Models = ()
    """Models, of any vocabulary, that score the finished candidates. The best mean score wins."""
    rerank_weights: tuple[NonNegativeFloat, ...] = ()
    """One for the search's own score, then one for each of `rerank`. Default: equal."""
    candidates: int | None = Field(None, ge=2, le=32)
    """How many translations of a sentence are reranked. Default: 8, or the beam's width if that is more."""
    lm: _Model | None = None
    """A language model with the same vocabulary, for shallow fusion."""
    lm_weight: float | None = Field(None, ge=0, le=5)
    over_penalty: float | None = Field(None, ge=0, le=10)
    under_penalty: float | None = Field(None, ge=0, le=10)
    """These three hold for a search that does not set its own."""

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        for name, models, weights in (
            ("ensemble", self.ensemble, self.ensemble_weights),
            ("rerank", self.rerank, self.rerank_weights),
        ):
            if weights and not models:
                raise ValueError(f"{name}_weights applies only with {name}")
            if weights and (len(weights) != len(models) + 1 or not any(weights)):
                raise ValueError(
                    f"{name}_weights needs {len(models) + 1} numbers, not all 0: "
                    f"one for the model, then one for each of {name}"
                )
        if self.candidates and not self.rerank:
            raise ValueError("candidates applies only with rerank")
        if self.lm_weight and not self.lm:
            raise ValueError("lm_weight applies only with lm")
        return self

    @classmethod
    def of(cls, model: storage.Location | Self, **overrides: Any) -> Self:
        """From a model, a profile or a profile's YAML file, with the overrides that are not None or empty."""
        if isinstance(model, cls):
            given = model.model_dump(exclude_defaults=True)
        elif not isinstance(model, str | os.PathLike):
            raise UserError(f"a model is given by its path, not as {type(model).__name__}")
        else:
            given = read_yaml(model) if os.fspath(model).lower().endswith(SUFFIXES) else {"model": model}
        return cls.parse(given | {key: new for key, new in overrides.items() if new not in (None, (), [])})

    @property
    def search(self) -> dict[str, float]:
        """The fields of `SearchSpec` that it sets."""
        return self.model_dump(include={"lm_weight", "over_penalty", "under_penalty"}, exclude_none=True)
