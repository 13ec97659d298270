"""The one place where text meets ids, for training and decoding alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from manyway.spec.base import Spec
from manyway.text.imported_vocabulary import ImportedVocabulary
from manyway.text.vocabulary import Vocabulary, tag_piece

Family = Literal["manyway", "m2m100", "nllb", "marian"]


class CodecSpec(Spec):
    """How a bundle tokenises and tags."""

    family: Family = "manyway"
    tags: dict[str, str] = {}
    """An imported model's own piece for each language that has one."""
    term_hints: float = 0
    """The share of training sources that carried hints. With any, the model can take a glossary inline."""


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
    """`vocabulary` splits targets. Some imported models split sources in another way, into the same ids."""

    def __init__(
        self,
        spec: CodecSpec,
        vocabulary: Vocabulary | ImportedVocabulary,
        languages: Sequence[str],
        source_vocabulary: ImportedVocabulary | None = None,
    ) -> None:
        self.spec = spec
        self.vocabulary = vocabulary
        self.source_vocabulary = source_vocabulary or vocabulary
        self.languages = tuple(languages)
        self.tags = {tag: tag_piece(tag) for tag in languages} if spec.family == "manyway" else spec.tags
        self._tag_ids = {language: (vocabulary.id_of(piece),) for language, piece in self.tags.items()}
        self.end = vocabulary.id_of("</s>")
        self.start = vocabulary.id_of("<pad>") if spec.family == "marian" else self.end
        """What the decoder reads first."""

    @classmethod
    def load(cls, folder: Path, spec: CodecSpec, languages: Sequence[str]) -> Self:
        if spec.family == "manyway":
            return cls(spec, Vocabulary.load(folder), languages)
        source, target = ImportedVocabulary.load_sides(folder)
        return cls(spec, target, languages, source)

    def save(self, folder: Path) -> None:
        self.vocabulary.save(folder)
        if isinstance(source := self.source_vocabulary, ImportedVocabulary) and source is not self.vocabulary:
            source.save(folder, "source")

    def __len__(self) -> int:
        return len(self.vocabulary)

    @property
    def banned(self) -> list[int]:
        """Ids that a translation never holds."""
        return [id_ for id_ in self.vocabulary.reserved if id_ != self.end]

    @property
    def tags_source(self) -> bool:
        """Whether each side is tagged with its own language. Otherwise the encoder is told the target."""
        return self.spec.family in ("m2m100", "nllb")

    def frame(self, source: str, target: str) -> Frame:
        if self.tags_source:
            return Frame(self._tag_ids[source], (self.start, *self._tag_ids[target]), self.end)
        # A Marian model with one target has no tags.
        tag = self._tag_ids.get(target, ()) if self.spec.family == "marian" else self._tag_ids[target]
        return Frame(tag, (self.start,), self.end)

    def source_ids(self, text: str, source: str, target: str) -> list[int]:
        """All that the encoder reads."""
        frame = self.frame(source, target)
        return [*frame.source_prefix, *self.source_vocabulary.encode(text), frame.end]

    def source_pieces(self, text: str, source: str, target: str) -> list[str]:
        """`source_ids` by name, as an exported model takes them."""
        return [self.vocabulary.piece_of(id_) for id_ in self.source_ids(text, source, target)]

    def target_ids(self, text: str) -> list[int]:
        """The pieces of a translation, without its frame."""
        return self.vocabulary.encode(text)

    def target_text(self, ids: Sequence[int]) -> str:
        return self.vocabulary.decode(ids)
