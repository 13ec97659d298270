"""The one place where text meets ids, for training and decoding alike.

`encode` gives a sentence's stored form; `source_side` and `target_side` make the network's input of it.
"""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from random import Random
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from manyway.spec.vocabulary import CodecSpec
from manyway.text import case, imported_vocabulary
from manyway.text.annotation import Token
from manyway.text.factors import Factors
from manyway.text.frames import Frame, Frames, sentence_tag_piece
from manyway.text.imported_vocabulary import AnyVocabulary, ImportedVocabulary
from manyway.text.marking import Marker, Notes, Side
from manyway.text.resampling import Resampler
from manyway.text.spans import Span, spans_in, word_numbers
from manyway.text.vocabulary import BYTE_PIECE, Vocabulary

__all__ = ["Codec", "Frame", "sentence_tag_piece"]


class Codec(Frames):
    """`vocabulary` splits targets. Some imported models split sources in another way, into the same ids.

    A codec that has grown keeps the `earlier` one, which still splits the languages that it knew.
    """

    def __init__(
        self,
        spec: CodecSpec,
        vocabulary: AnyVocabulary,
        languages: Sequence[str],
        source_vocabulary: AnyVocabulary | None = None,
        factors: Factors | None = None,
        earlier: "Codec | None" = None,
    ) -> None:
        super().__init__(spec, vocabulary)
        self.factors, self.earlier = factors or Factors(), earlier
        self.source_vocabulary = source_vocabulary or vocabulary
        self.splits_sides = self.source_vocabulary is not vocabulary
        self.languages = tuple(languages)

        annotation, self._marker = spec.annotation, None
        if isinstance(vocabulary, Vocabulary) and (spec.case or annotation.fields):
            self._marker = Marker(spec, vocabulary, self.factors)
        self.plain = not (self._marker or spec.reverse)
        """Whether both sides get the stored ids as they are, and nothing else."""
        self.marks = self._marker.marks if self._marker else frozenset[int]()
        """Ids that the decoder writes, but that spell nothing."""
        self.marks_per_word = spec.case + bool(annotation.interleave) + 2 * bool(annotation.tree)
        self.note_columns = self._marker.columns if self._marker else 0
        self.source_factor_sizes = (*map(self.factors.size, annotation.input), *[case.UPPER + 1] * spec.case)
        self.target_factor_sizes = tuple(map(self.factors.size, annotation.output))

    @classmethod
    def load(cls, folder: Path, spec: CodecSpec, languages: Sequence[str], prefix: str = "") -> Self:
        factors = Factors.load(folder) if spec.annotation.input or spec.annotation.output else None
        earlier = None
        if spec.growths:
            before = spec.model_copy(update={"growths": spec.growths[:-1]})
            added = spec.growths[-1].languages
            before = before.model_copy(
                update={"tags": {k: v for k, v in spec.tags.items() if k not in added}}
            )
            earlier = cls.load(folder, before, languages, _earlier_prefix(spec))
        if spec.family == "manyway":
            return cls(spec, Vocabulary.load(folder, prefix), languages, None, factors, earlier)
        source, target = ImportedVocabulary.load_sides(folder, prefix)
        return cls(spec, target, languages, source, factors, earlier)

    def save(self, folder: Path, prefix: str = "") -> None:
        self.vocabulary.save(folder, prefix)
        if self.splits_sides and isinstance(self.source_vocabulary, ImportedVocabulary):
            self.source_vocabulary.save(folder, prefix, "source")
        if self.earlier:
            self.earlier.save(folder, _earlier_prefix(self.spec))
        if self.factors.values:
            self.factors.save(folder)

    def with_spec(self, **changes: Any) -> "Codec":
        spec = self.spec.model_copy(update=changes)
        return Codec(
            spec, self.vocabulary, self.languages, self.source_vocabulary, self.factors, self.earlier
        )

    def __len__(self) -> int:
        return len(self.vocabulary)

    @property
    def banned(self) -> list[int]:
        """Ids that a translation never holds."""
        return [id_ for id_ in self.vocabulary.reserved if id_ != self.end and id_ not in self.marks]

    @cached_property
    def spellings(self) -> list[bytes]:
        """What each id adds to a translation, in UTF-8."""
        reserved = set(self.vocabulary.reserved)
        return [b"" if id_ in reserved else spelt for id_, spelt in enumerate(self.vocabulary.spellings)]

    def of_language(self, language: str | None) -> "Codec":
        """The codec as it was when it gained `language`."""
        if self.earlier and language and language not in self.spec.growths[-1].languages:
            return self.earlier.of_language(language)
        return self

    def limit(self, target: str) -> int:
        """Ids from here on came after `target`, and must stay out of its softmax."""
        return len(self.of_language(target))

    def may_spell_out(self, target: str) -> bool:
        """Whether `target` may take a piece for each letter, however few its source takes."""
        return self.spec.kind == "characters" or self.of_language(target).earlier is not None

    def initialisers(self, first_id: int) -> dict[int, list[int]]:
        """For each id from `first_id` on, the ids before it whose mean embedding should start its own."""
        from manyway.text.growing import initialisers

        return initialisers(self, first_id)

    # The stored form

    def encode(
        self,
        text: str,
        language: str | None = None,
        tokens: Sequence[Token] = (),
        side: imported_vocabulary.Side = "target",
    ) -> tuple[list[int], Notes | None]:
        """The target's form serves as a source too, unless the codec `splits_sides`."""
        vocabulary = self._splitter(language, side)
        if self._marker and isinstance(vocabulary, Vocabulary):
            return self._marker.encode(vocabulary, text, tokens, labelled=side == "target")
        return vocabulary.encode(text), None

    def encode_stored(
        self,
        texts: list[str],
        language: str,
        annotations: Sequence[Sequence[Token]] | None = None,
        side: imported_vocabulary.Side = "target",
    ) -> tuple[list[list[int]], Notes | None]:
        """`encode` for many texts. The notes lie end to end; a codec without annotation gives None."""
        if not self._marker:
            return self._splitter(language, side).encode_all(texts), None
        pairs = zip(texts, annotations or [()] * len(texts), strict=True)
        encoded = [self.encode(text, language, tokens, side) for text, tokens in pairs]
        sentences, start = [ids for ids, _ in encoded], 0
        notes = np.zeros((sum(map(len, sentences)), self.note_columns), np.int32)
        for ids, own in encoded:
            if own is not None:
                notes[start : start + len(ids)] = own
            start += len(ids)
        return sentences, notes if self.note_columns else None

    def decode(self, ids: Sequence[int]) -> str:
        return self._marker.decode(ids) if self._marker else self.vocabulary.decode(ids)

    def folded(self, text: str) -> str:
        """`text` as its pieces spell it."""
        return case.fold(text)[0] if self.spec.case else text

    def word_of(self, ids: Sequence[int]) -> NDArray[np.int64]:
        """For each stored id, the number of its word in `text.split()`; -1 for marks and spaces."""
        return np.array(word_numbers(self._spell(ids)), np.int64)

    def resample(
        self, ids: Sequence[int], language: str, rate: float, draw: Random
    ) -> tuple[list[int], NDArray[np.intp]]:
        """The same text in other pieces, and for each the place in `ids` of the piece that held it."""
        sampled, origin = self.of_language(language)._resampler(ids, rate, draw)
        return sampled, np.array(origin, np.intp)

    def source_side(self, ids: Sequence[int], notes: Notes | None = None, factors: bool = True) -> Side:
        """Without `factors`, those of annotation are unknown, as they are in plain text."""
        if self._marker:
            return self._marker.source_side(ids, notes, factors)
        return Side(list(ids), origin=np.arange(len(ids)))

    def target_side(self, ids: Sequence[int], notes: Notes | None = None) -> Side:
        order = slice(None, None, -1 if self.spec.reverse else 1)
        factors = self._marker.target_factors(len(ids), notes) if self._marker else None
        factors = factors if factors is None else factors[order]
        return Side(list(ids[order]), factors, origin=np.arange(len(ids))[order])

    def _splitter(self, language: str | None, side: imported_vocabulary.Side) -> AnyVocabulary:
        codec = self.of_language(language)
        return codec.source_vocabulary if side == "source" else codec.vocabulary

    def _spell(self, ids: Sequence[int]) -> list[bytes]:
        spellings = self.vocabulary.spellings
        return [spellings[id_] for id_ in ids]

    @cached_property
    def _resampler(self) -> Resampler:
        pieces = self.vocabulary.pieces
        in_bytes = (id_ for id_, piece in enumerate(pieces) if BYTE_PIECE.fullmatch(piece))
        return Resampler(pieces, {*self.vocabulary.reserved, *in_bytes})

    # Decoding

    def read(
        self,
        text: str,
        source: str,
        target: str,
        tags: Sequence[str] = (),
        others: Sequence[tuple[str, str]] = (),
        tokens: Sequence[Token] = (),
    ) -> Side:
        """All that the encoder reads. `others` are the texts and the languages of sources to be joined."""
        ids = list(self.frame(source, target, tags).source_prefix)
        factors = {}  # by their first place
        for number, (own, language) in enumerate(((text, source), *others)):
            ids += self.joiner(language) if number else ()
            pieces, notes = self.encode(own, language, () if number else tokens, "source")
            if self._marker:
                pieces, factors[len(ids)], *_ = self._marker.source_side(pieces, notes, True)
            ids += pieces
        ids.append(self.end)
        if not self.source_factor_sizes:
            return Side(ids)
        table = np.zeros((len(ids), len(self.source_factor_sizes)), np.int32)
        for start, rows in factors.items():
            assert rows is not None
            table[start : start + len(rows)] = rows
        return Side(ids, table)

    def source_ids(self, text: str, source: str, target: str) -> list[int]:
        return self.read(text, source, target).ids

    def target_ids(self, text: str, language: str | None = None) -> list[int]:
        """The pieces of a translation as the decoder writes them, without its frame."""
        ids, _ = self.encode(text, language)
        return ids[::-1] if self.spec.reverse else ids

    def target_text(self, ids: Sequence[int]) -> str:
        return self.decode(ids[::-1] if self.spec.reverse else ids)

    def source_spans(self, text: str, ids: Sequence[int]) -> list[Span | None]:
        """For each id that the encoder reads, its characters in `text`, the first source."""
        own = ids.index(self.end)
        return [*spans_in(text, self._spell(ids[:own])), *[None] * (len(ids) - own)]

    def target_spans(self, text: str, ids: Sequence[int]) -> list[Span | None]:
        """For each id that the decoder wrote, its characters in `text`."""
        order = slice(None, None, -1 if self.spec.reverse else 1)
        return spans_in(text, self._spell(ids[order]))[order]


def _earlier_prefix(spec: CodecSpec) -> str:
    return f"before-{spec.growths[-1].first_id}."
