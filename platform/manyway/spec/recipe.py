"""The recipe: one YAML file, with dotted overrides, that says all about a run."""

from collections.abc import Sequence
from typing import Self

from manyway.spec.base import Spec, read_yaml, with_overrides
from manyway.spec.data import DataSpec, VocabularySpec


class Recipe(Spec):
    run_dir: str
    data: DataSpec
    vocabulary: VocabularySpec = VocabularySpec()

    @classmethod
    def from_arguments(cls, arguments: Sequence[str]) -> Self:
        """Read `[RECIPE.yaml] [dotted.key=value ...]`."""
        has_file = bool(arguments) and "=" not in arguments[0]
        return cls.parse(with_overrides(read_yaml(arguments[0]) if has_file else {}, arguments[has_file:]))
