"""The recipe: one YAML file, with dotted overrides, that says all about a run."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from pydantic import Field, model_validator

from manyway import storage
from manyway.errors import UserError
from manyway.spec.base import Spec, read_yaml, with_overrides, with_values
from manyway.spec.data import AugmentSpec, DataSpec
from manyway.spec.pairs import check_pairs
from manyway.spec.shaping import Givens, shape_of
from manyway.spec.training import MixtureSpec, ModelSpec, TrainSpec
from manyway.spec.tuning import TuneSpec
from manyway.spec.vocabulary import HEAD, VocabularySpec


class Recipe(Spec):
    run_dir: str = Field(min_length=1)
    """A local folder or a URL such as s3://bucket/run. The same command again resumes."""
    data_dir: str | None = Field(None, min_length=1)
    """Where the prepared corpus is kept, so that runs can share one. Default: RUN/data."""
    data: DataSpec
    vocabulary: VocabularySpec = VocabularySpec()
    model: ModelSpec = ModelSpec()
    mixture: MixtureSpec = MixtureSpec()
    augment: AugmentSpec = AugmentSpec()
    train: TrainSpec = TrainSpec()
    tune: TuneSpec = TuneSpec()

    @property
    def prepared(self) -> str:
        return self.data_dir or storage.join(self.run_dir, "data")

    @classmethod
    def from_arguments(cls, arguments: Sequence[str]) -> Self:
        """Read `[RECIPE.yaml] [dotted.key=value ...]`."""
        has_file = bool(arguments) and "=" not in arguments[0]
        return cls._of(with_overrides(read_yaml(arguments[0]) if has_file else {}, arguments[has_file:]))

    def with_values(self, values: Mapping[str, Any]) -> Self:
        """A copy with other values for some dotted keys. None stands for the default."""
        return self._of(with_values(self.model_dump(exclude_unset=True), values))

    def with_corpus(self, path: str) -> Self:
        """A copy with one more corpus to train on."""
        weights = self.mixture.weights and (*self.mixture.weights, 1.0)
        return self.with_values({"data.train": (*self.data.train, path), "mixture.weights": weights})

    @classmethod
    def _of(cls, given: dict[str, Any]) -> Self:
        sections = {name: _without_nulls(keys) for name, keys in given.items() if isinstance(keys, dict)}
        return cls.parse(_without_nulls(given | sections))

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        check_pairs(
            self.dotted("data", "vocabulary", "model", "augment", "train")
            | {
                "data.alignments": self.data.has_alignments,
                "head in data.annotation.fields": HEAD in self.data.annotation.fields,
                "train.select_by=chrf": self.train.select_by == "chrf",
            }
        )
        if not self.model.parent:
            try:
                shape_of(
                    self.model, self.train, self.model.preset or "big", Givens(1, (), self.data.monolingual)
                )
            except UserError as error:
                raise ValueError(str(error)) from None
        return self

    def dotted(self, *sections: str) -> dict[str, Any]:
        """Every key of those sections."""
        dumped = self.model_dump(mode="json", include=set(sections))
        return {f"{name}.{key}": value for name, keys in dumped.items() for key, value in keys.items()}


def _without_nulls(settings: dict[str, Any]) -> dict[str, Any]:
    """A key that is null, or left empty, has its default."""
    return {key: value for key, value in settings.items() if value is not None}
