"""The one place where text meets ids, for training and decoding alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from manyway.spec.base import Spec
from manyway.text.vocabulary import END, Vocabulary, tag_piece


class CodecSpec(Spec):
    """How a bundle tokenises and tags."""


@dataclass(frozen=True, slots=True)
class Frame:
    """The ids around the pieces of a sentence pair, in one direction.

    The encoder reads `source_prefix + pieces + (end,)`. The decoder reads `target_prefix + pieces` and
    predicts `pieces + (end,)` from the last id of `target_prefix` on.
    """

    source_prefix: tuple[int, ...]
    target_prefix: tuple[int, ...]
    end: int


class Codec:
    def __init__(self, spec: CodecSpec, vocabulary: Vocabulary, languages: Sequence[str]) -> None:
        self.spec = spec
        self.vocabulary = vocabulary
        self.languages = tuple(languages)
        self._tags = {language: vocabulary.id_of(tag_piece(language)) for language in languages}

    @classmethod
    def load(cls, folder: Path, spec: CodecSpec, languages: Sequence[str]) -> Self:
        return cls(spec, Vocabulary.load(folder), languages)

    def save(self, folder: Path) -> None:
        self.vocabulary.save(folder)

    def __len__(self) -> int:
        return len(self.vocabulary)

    @property
    def banned(self) -> list[int]:
        """Ids that a translation never holds."""
        return [id_ for id_ in self.vocabulary.reserved if id_ != END]

    def frame(self, source: str, target: str) -> Frame:
        return Frame(source_prefix=(self._tags[target],), target_prefix=(END,), end=END)

    def source_ids(self, text: str, source: str, target: str) -> list[int]:
        """All that the encoder reads."""
        frame = self.frame(source, target)
        return [*frame.source_prefix, *self.vocabulary.encode(text), frame.end]

    def target_ids(self, text: str) -> list[int]:
        """The pieces of a translation, without its frame."""
        return self.vocabulary.encode(text)

    def target_text(self, ids: Sequence[int]) -> str:
        return self.vocabulary.decode(ids)
