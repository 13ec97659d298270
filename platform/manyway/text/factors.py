"""The values that each annotated field can have, numbered for the network's tables."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

from pydantic import ValidationError

from manyway.errors import UserError
from manyway.spec.base import Spec
from manyway.spec.vocabulary import AnnotationSpec
from manyway.text.annotation import Annotated

FILE = "factors.json"
MOST_VALUES = 8000


class Factors(Spec):
    version: Literal[1] = 1
    values: dict[str, tuple[str, ...]] = {}
    """For each field, its values from id 1 on. Id 0 is any other, or none."""

    @classmethod
    def learn(cls, spec: AnnotationSpec, sentences: Iterable[Annotated]) -> Self:
        sentences = list(sentences)
        names = dict.fromkeys((*spec.input, *spec.output))
        return cls(values={name: common_values(spec, name, sentences, MOST_VALUES) for name in names})

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / FILE).read_bytes())
        except (OSError, ValidationError) as error:
            raise UserError(f"{folder / FILE} is missing or damaged") from error

    def save(self, folder: Path) -> None:
        (folder / FILE).write_text(self.model_dump_json(), encoding="utf-8")

    @cached_property
    def ids(self) -> dict[str, dict[str, int]]:
        return {name: {value: id_ for id_, value in enumerate(own, 1)} for name, own in self.values.items()}

    def size(self, name: str) -> int:
        return len(self.values[name]) + 1


def common_values(
    spec: AnnotationSpec, name: str, sentences: Iterable[Annotated], most: int
) -> tuple[str, ...]:
    """The commonest values of a field. Those seen once are left out, so that the unknown value is trained."""
    place = spec.fields.index(name)
    counts = Counter(token.fields[place] for _, tokens in sentences for token in tokens)
    del counts[""]
    if not counts:
        raise UserError(f"data.annotation uses the field {name}, but no word of data.train has it")
    return tuple(value for value, count in counts.most_common(most) if count > 1)
