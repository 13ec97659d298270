"""The recipe: one YAML file, with dotted overrides, that says all about a run."""

from collections.abc import Sequence
from typing import Any, Self

from pydantic import Field, model_validator

from manyway import storage
from manyway.spec.base import Spec, read_yaml, with_overrides
from manyway.spec.data import DataSpec, VocabularySpec
from manyway.spec.training import BRANCH_KEYS, SHAPE_KEYS, MixtureSpec, ModelSpec, TrainSpec


class Recipe(Spec):
    run_dir: str = Field(min_length=1)
    """A local folder or a URL such as s3://bucket/run. The same command again resumes."""
    data_dir: str | None = Field(None, min_length=1)
    """Where the prepared corpus is kept, so that runs can share one. Default: RUN/data."""
    data: DataSpec
    vocabulary: VocabularySpec = VocabularySpec()
    model: ModelSpec = ModelSpec()
    mixture: MixtureSpec = MixtureSpec()
    train: TrainSpec = TrainSpec()

    @property
    def prepared(self) -> str:
        return self.data_dir or storage.join(self.run_dir, "data")

    @classmethod
    def from_arguments(cls, arguments: Sequence[str]) -> Self:
        """Read `[RECIPE.yaml] [dotted.key=value ...]`."""
        has_file = bool(arguments) and "=" not in arguments[0]
        given = with_overrides(read_yaml(arguments[0]) if has_file else {}, arguments[has_file:])
        sections = {name: _without_nulls(keys) for name, keys in given.items() if isinstance(keys, dict)}
        return cls.parse(_without_nulls(given | sections))

    @model_validator(mode="after")
    def _check_parent(self) -> Self:
        fixed = {f"model.{key}": getattr(self.model, key) for key in ("preset", *SHAPE_KEYS, *BRANCH_KEYS)}
        for key, value in (fixed | {"vocabulary.size": self.vocabulary.size}).items():
            if self.model.parent and value is not None:
                raise ValueError(f"model.parent fixes {key}; leave one of them out")
        return self


def _without_nulls(settings: dict[str, Any]) -> dict[str, Any]:
    """A key that is null, or left empty, has its default."""
    return {key: value for key, value in settings.items() if value is not None}
