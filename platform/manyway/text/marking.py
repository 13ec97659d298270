"""A sentence with case marks, interleaved tags and brackets among its pieces, and notes beside them.

A corpus stores this one form, in reading order. The target side writes the marks; the source side drops them.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from manyway.spec.vocabulary import HEAD, AnnotationSpec, CodecSpec
from manyway.text import case
from manyway.text.annotation import Annotated, Token, phrases
from manyway.text.factors import Factors, common_values
from manyway.text.vocabulary import Vocabulary

Notes = NDArray[np.int32]
"""A row for each id: its token's number, its head's, and then its factors. Zeros mean none."""
NUMBER, HEAD_NUMBER, FIRST_FACTOR = 0, 1, 2
IGNORED = -1
MOST_LABELS = 500

_CASE_MARKS = {kind: f"<case:{name}>" for kind, name in case.NAMES.items()}
_CLOSE = "<close>"


class Side(NamedTuple):
    """What one side of the network gets of a sentence."""

    ids: list[int]
    factors: NDArray[np.int32] | None = None
    """`[ids, factors]`"""
    heads: NDArray[np.int32] | None = None
    """For each id, the place of its head word's first piece, or -1. A root is its own head."""
    origin: NDArray[np.intp] | None = None
    """For each id, its place among the stored ids."""


def mark_pieces(spec: CodecSpec, sentences: Sequence[Annotated]) -> list[str]:
    """The marks that a vocabulary for these sentences needs."""
    pieces = list(_CASE_MARKS.values()) if spec.case else []
    for kind, name in _labelled(spec.annotation):
        labels = ("", *common_values(spec.annotation, name, sentences, MOST_LABELS))
        pieces += dict.fromkeys(_piece(kind, label) for label in labels)
    return pieces + [_CLOSE] * bool(spec.annotation.tree)


class Marker:
    def __init__(self, spec: CodecSpec, vocabulary: Vocabulary, factors: Factors) -> None:
        self._spec, self._annotation = spec, spec.annotation
        self._spellings, self._factors = vocabulary.spellings, factors
        starts = ("<case:", _CLOSE, *(f"<{kind}:" for kind, _ in _labelled(spec.annotation)))
        named = {vocabulary.piece_of(id_): id_ for id_ in vocabulary.reserved}
        self._ids = {piece: id_ for piece, id_ in named.items() if piece.startswith(starts)}
        self.marks = frozenset(self._ids.values())
        self._cases = {self._ids[piece]: kind for kind, piece in _CASE_MARKS.items() if spec.case}
        self._names = list(dict.fromkeys((*spec.annotation.input, *spec.annotation.output)))
        self.columns = FIRST_FACTOR + len(self._names) if spec.annotation.fields else 0

    def encode(
        self, vocabulary: Vocabulary, text: str, tokens: Sequence[Token], labelled: bool
    ) -> tuple[list[int], Notes | None]:
        marks: defaultdict[int, list[int]] = defaultdict(list)  # by their offset in the text
        if self._spec.case:
            text, cases = case.fold(text)
            for end, kind in cases:
                marks[end].append(self._ids[_CASE_MARKS[kind]])
        tokens = tokens if self.columns else ()
        spans = _with_spaces(text, tokens)
        for offset, id_ in self._labels(tokens, spans) if labelled and tokens else ():
            marks[offset].append(id_)
        owners = {end: 0 for _, end in spans}
        owners |= {start: number for number, (start, end) in enumerate(spans, 1) if start < end}
        cuts = sorted({*marks, *owners} - {0, len(text)})
        ids: list[int] = []
        numbers, owner = [], 0
        for offset, stretch in zip((0, *cuts), vocabulary.encode_cut(text, cuts), strict=True):
            before, owner = marks.pop(offset, ()), owners.get(offset, owner)
            ids += (*before, *stretch)
            numbers += [0] * len(before) + [owner] * len(stretch)
        ids += marks[len(text)]
        numbers += [0] * len(marks[len(text)])
        return ids, self._rows(tokens)[numbers] if tokens else None

    def decode(self, ids: Iterable[int]) -> str:
        parts, spelt = [], bytearray()
        for id_ in ids:
            if id_ in self._cases:
                parts.append(case.restore(spelt.decode(errors="replace"), self._cases[id_]))
                spelt.clear()
            else:
                spelt += self._spellings[id_]
        return "".join((*parts, spelt.decode(errors="replace"))).removeprefix(" ")

    def source_side(self, ids: Sequence[int], notes: Notes | None, with_factors: bool) -> Side:
        places: list[int] = []
        cases: list[int] = []
        settled = 0  # the pieces before the latest case mark
        for place, id_ in enumerate(ids):
            if id_ not in self.marks:
                places.append(place)
                cases.append(0)
            elif id_ in self._cases:
                first = settled + self._word_start([ids[place] for place in places[settled:]])
                cases[first:], settled = [self._cases[id_]] * (len(cases) - first), len(cases)
        origin, inputs = np.array(places, np.intp), self._annotation.input
        factors = np.zeros((len(places), len(inputs) + self._spec.case), np.int32)
        if self._spec.case:
            factors[:, -1] = cases
        if notes is not None and with_factors:
            factors[:, : len(inputs)] = notes[:, self._columns(inputs)][origin]
        heads = _heads(notes[origin]) if notes is not None and HEAD in self._annotation.fields else None
        return Side([ids[place] for place in places], factors if factors.shape[1] else None, heads, origin)

    def target_factors(self, length: int, notes: Notes | None) -> NDArray[np.int32] | None:
        if not (outputs := self._annotation.output):
            return None
        if notes is None:
            return np.full((length, len(outputs)), IGNORED, np.int32)
        return np.where(notes[:, [NUMBER]] > 0, notes[:, self._columns(outputs)], IGNORED)

    def _columns(self, names: Sequence[str]) -> list[int]:
        return [FIRST_FACTOR + self._names.index(name) for name in names]

    def _word_start(self, ids: Sequence[int]) -> int:
        """The place of the first piece of the word that ends `ids`."""
        for index in reversed(range(len(ids))):
            spelling = self._spellings[ids[index]]
            text = spelling.decode(errors="ignore")  # empty for a part of a character
            if text and not case.is_cased(text):
                return index + 1
            if spelling.startswith(b" "):
                return index
        return 0

    def _values(self, tokens: Sequence[Token], name: str) -> list[str]:
        place = self._annotation.fields.index(name)
        return [values[place] for _, _, values in tokens]

    def _rows(self, tokens: Sequence[Token]) -> Notes:
        """The notes of no token, and then of each."""
        rows = np.zeros((len(tokens) + 1, self.columns), np.int32)
        rows[:, NUMBER] = np.arange(len(rows))
        if HEAD in self._annotation.fields:
            heads = enumerate(self._values(tokens, HEAD), 1)
            rows[1:, HEAD_NUMBER] = [int(head) or number if head else 0 for number, head in heads]
        for column, name in enumerate(self._names, FIRST_FACTOR):
            known = self._factors.ids[name]
            rows[1:, column] = [known.get(value, 0) for value in self._values(tokens, name)]
        return rows

    def _labels(self, tokens: Sequence[Token], spans: list[tuple[int, int]]) -> Iterable[tuple[int, int]]:
        """The offset and the id of each bracket and interleaved tag, in order."""
        before: list[list[int]] = [[] for _ in tokens]
        closing = [0] * len(tokens)
        if name := self._annotation.tree:
            labels = self._values(tokens, name)
            for first, head, last in phrases([int(head or 0) for head in self._values(tokens, HEAD)]):
                before[first].append(self._label("open", labels[head]))
                closing[last] += 1
        if name := self._annotation.interleave:
            for own, label, (start, end) in zip(before, self._values(tokens, name), spans, strict=True):
                own += [self._label("word", label)] * (start < end)
        for (start, end), own, closed in zip(spans, before, closing, strict=True):
            yield from ((start, id_) for id_ in own)
            yield from ((end, self._ids[_CLOSE]) for _ in range(closed))

    def _label(self, kind: str, label: str) -> int:
        return self._ids.get(_piece(kind, label)) or self._ids[_piece(kind, "")]


def _labelled(spec: AnnotationSpec) -> list[tuple[str, str]]:
    return [(kind, name) for kind, name in (("word", spec.interleave), ("open", spec.tree)) if name]


def _piece(kind: str, label: str) -> str:
    return f"<{kind}:{'_'.join(label.split())}>"


def _with_spaces(text: str, tokens: Sequence[Token]) -> list[tuple[int, int]]:
    """The tokens' spans, each with the space before it, which its first piece holds."""
    spans, last = [], 0
    for start, end, _ in tokens:
        spans.append((start - (last < start and text[start - 1] == " "), end))
        last = end
    return spans


def _heads(notes: Notes) -> NDArray[np.int32]:
    first = np.full(notes[:, :FIRST_FACTOR].max(initial=0) + 1, -1, np.int32)
    numbers, places = np.unique(notes[:, NUMBER], return_index=True)
    first[numbers] = places
    first[0] = -1
    return first[notes[:, HEAD_NUMBER]]
