"""The tags and end marks around a sentence's pieces."""

from collections.abc import Sequence
from dataclasses import dataclass

from manyway.errors import UserError
from manyway.spec.vocabulary import CodecSpec
from manyway.text.imported_vocabulary import AnyVocabulary
from manyway.text.vocabulary import tag_piece


def sentence_tag_piece(tag: str) -> str:
    return f"<tag:{tag}>"


@dataclass(frozen=True, slots=True)
class Frame:
    """The ids around the pieces of a sentence pair, in one direction.

    The encoder reads `source_prefix + pieces + (end,)`. The decoder reads `target_prefix + pieces` and
    predicts `pieces + (end,)` from the last id of `target_prefix` on.
    """

    source_prefix: tuple[int, ...]
    target_prefix: tuple[int, ...]
    end: int


class Frames:
    """The half of a codec that needs no text."""

    def __init__(self, spec: CodecSpec, vocabulary: AnyVocabulary) -> None:
        self.spec, self.vocabulary = spec, vocabulary
        self.tags = spec.tags if spec.family != "manyway" else _own_tags(vocabulary)
        self._tag_ids = {language: (vocabulary.id_of(piece),) for language, piece in self.tags.items()}
        self._untagged: dict[tuple[str, str], Frame] = {}
        self.end = vocabulary.id_of("</s>")
        self.start = vocabulary.id_of("<pad>") if spec.family == "marian" else self.end
        """What the decoder reads first."""
        self.tags_source = spec.source_tag or spec.family in ("m2m100", "nllb")
        """Whether the encoder is told the source language."""
        self.tags_decoder = spec.target_tag == "decoder" or spec.family in ("m2m100", "nllb")
        """Whether the decoder is told the target language. Otherwise the encoder is."""

    def frame(self, source: str, target: str, tags: Sequence[str] = ()) -> Frame:
        if not (frame := self._untagged.get((source, target))):
            frame = self._untagged[source, target] = self._between(source, target)
        if not tags:
            return frame
        marks = map(self._sentence_tag, sorted(set(tags)))
        return Frame((*frame.source_prefix, *marks), frame.target_prefix, frame.end)

    def joiner(self, language: str) -> tuple[int, ...]:
        """What comes before each further source of a joined input."""
        return (self.end, *self._source_tag(language))

    def _between(self, source: str, target: str) -> Frame:
        # A Marian model has no tag for the one target that it began with.
        told = self._tag_ids.get(target, ()) if self.spec.family == "marian" else self._tag_ids[target]
        if self.tags_decoder:
            return Frame(self._source_tag(source), (self.start, *told), self.end)
        return Frame(told + self._source_tag(source), (self.start,), self.end)

    def _source_tag(self, language: str) -> tuple[int, ...]:
        return self._tag_ids[language] if self.tags_source else ()

    def _sentence_tag(self, tag: str) -> int:
        if tag not in self.spec.sentence_tags:
            known = ", ".join(self.spec.sentence_tags) or "none"
            raise UserError(f"this model has no sentence tag {tag[:40]!r}; it has {known}")
        return self.vocabulary.id_of(sentence_tag_piece(tag))


def _own_tags(vocabulary: AnyVocabulary) -> dict[str, str]:
    pieces = map(vocabulary.piece_of, vocabulary.reserved)
    return {piece[2:-2]: piece for piece in pieces if piece == tag_piece(piece[2:-2])}
