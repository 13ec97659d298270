"""A stretch of text with a format's own inline tags, to a segment and back."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from itertools import accumulate
from typing import Any

from manyway.text.placeholders import paired
from manyway.translate.documents.limits import check_depth
from manyway.translate.segment import Mark, Segment
from manyway.translate.words import LETTER

_WORD_END = re.compile(r"[\w.,;:!?)\]”。，]")
_SPACE = " \t\n\r\f"
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Kind(StrEnum):
    OPEN = auto()
    CLOSE = auto()
    WORD = auto()
    """Stands for a word: code, an image, a variable."""
    POINT = auto()
    """Takes no room: a comment, a bookmark. Points keep their order."""
    BREAK = auto()
    """Ends a sentence. The text of a passage that has breaks holds no line feed."""


@dataclass(slots=True, eq=False)
class Tag:
    kind: Kind
    raw: Any
    """Whatever the format needs to write it again."""
    key: Hashable = None
    """A close pairs with the last open of the same key. One with no partner is treated as a point."""


class _Attachment(Tag):
    """Pieces that travel as one point."""


Piece = str | Tag


class Passage:
    """`pieces` is the source until `accept`, and the translation after it."""

    __slots__ = ("_breaks", "_head", "_points", "_tags", "_tail", "changed", "pieces", "segment")

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self.pieces = list(pieces)
        self.changed = False
        self.segment: Segment | None = None
        """None if there is nothing to translate."""
        self._tags: dict[Mark, Tag] = {}
        self._points: list[Tag] = []
        self._breaks: list[Tag] = []
        if not any(isinstance(piece, str) and LETTER.search(piece) for piece in pieces):
            return
        pieces = joined(pieces)
        partners = _partners(pieces) if len(pieces) > 1 else {}
        if partners and len(grouped := _with_attachments(pieces, partners)) < len(pieces):
            pieces, partners = grouped, _partners(grouped)
        start, end = _core(pieces, partners)
        self._head, core, self._tail = pieces[:start], pieces[start:end], pieces[end:]
        if isinstance(first := core[0], str) and first[0] in _SPACE:
            core[0] = rest = first.lstrip(_SPACE)
            self._head.append(first[: -len(rest)])
        if isinstance(last := core[-1], str) and last[-1] in _SPACE:
            core[-1] = rest = last.rstrip(_SPACE)
            self._tail.insert(0, last[len(rest) :])
        self.segment = _compact(
            [
                piece if isinstance(piece, str) else self._mark(piece, place, partners.get(place))
                for place, piece in enumerate(core, start)
            ]
        )

    @property
    def text(self) -> str:
        """Without its tags."""
        return "".join([piece for piece in self.pieces if isinstance(piece, str)])

    def accept(self, translation: Segment) -> None:
        items = [translation] if isinstance(translation, str) else translation
        self.changed = _compact(items) != self.segment
        if not self.changed:
            return
        pieces, points, breaks = self._head.copy(), iter(self._points), iter(self._breaks)
        for item in items:
            if not isinstance(item, str):
                pieces.append(self._tags.get(item) or next(points))
            elif self._breaks:
                first, *lines = self._writable(item).split("\n")
                pieces.append(first)
                for line in lines:
                    pieces += [next(breaks, " "), line]
            else:
                pieces.append(self._writable(item))
        self.pieces = []
        for piece in joined([*pieces, *breaks, *self._tail]):
            self.pieces += piece.raw if isinstance(piece, _Attachment) else [piece]

    def _mark(self, tag: Tag, place: int, partner: int | None) -> str | Mark:
        if tag.kind is Kind.BREAK:
            self._breaks.append(tag)
            return "\n"
        if partner is not None:
            mark = Mark("open", place) if place < partner else Mark("close", partner)
        elif tag.kind is Kind.WORD:
            mark = Mark("word", place)
        else:
            self._points.append(tag)
            return Mark("point", place)
        self._tags[mark] = tag
        return mark

    def _writable(self, text: str) -> str:
        """Without control characters that the source did not have: most formats cannot hold them."""
        if not _UNWRITABLE.search(text):
            return text
        source = self.text
        return _UNWRITABLE.sub(lambda found: found[0] if found[0] in source else "", text)


def joined(items: Sequence[Any]) -> list[Any]:
    """With neighbouring strings made one, and empty ones left out."""
    if len(items) == 1 and items[0]:
        return [items[0]]
    result: list[Any] = []
    texts: list[str] = []
    for item in (*items, None):
        if isinstance(item, str):
            texts.append(item)
            continue
        if text := "".join(texts):
            result.append(text)
        result.append(item)
        texts = []
    return result[:-1]


def _compact(items: Sequence[str | Mark]) -> Segment:
    items = joined(items)
    return items[0] if len(items) == 1 and isinstance(items[0], str) else tuple(items)


def _partners(pieces: Sequence[Piece]) -> dict[int, int]:
    """The place of each well-nested tag's other half."""
    pairs = paired([("", None) if isinstance(piece, str) else (piece.kind, piece.key) for piece in pieces])
    partners = pairs | {close: open_ for open_, close in pairs.items()}
    check_depth(max(accumulate(1 if place in pairs else -1 for place in sorted(partners)), default=0))
    return partners


def _with_attachments(pieces: Sequence[Piece], partners: dict[int, int]) -> list[Piece]:
    """A pair with no letters that hangs on the end of a word, like a footnote's number, is not read."""
    grouped: list[Piece] = []
    place, before = 0, ""
    while place < len(pieces):
        piece, end = pieces[place], partners.get(place, 0) + 1
        place += 1
        if isinstance(piece, str):
            before = piece[-1]
        elif end > place and _WORD_END.match(before):
            inside, after = pieces[place - 1 : end], pieces[end] if end < len(pieces) else ""
            is_read = (LETTER.search(p) if isinstance(p, str) else p.kind is Kind.WORD for p in inside)
            is_spaced = any(isinstance(p, str) and " " in p for p in inside)
            if not (any(is_read) or is_spaced or (isinstance(after, str) and after[:1].isalnum())):
                piece, place = _Attachment(Kind.POINT, inside), end
        grouped.append(piece)
    return grouped


def _core(pieces: Sequence[Piece], partners: dict[int, int]) -> tuple[int, int]:
    """The range left once everything that can stay at an edge has been peeled off."""
    solid = [
        place
        for place, piece in enumerate(pieces)
        if (piece.strip(_SPACE) if isinstance(piece, str) else piece.kind is Kind.WORD)
    ]
    first, last = solid[0], solid[-1]
    halves = [other for place, other in partners.items() if first <= place <= last]
    return min([first, *halves]), max([last, *halves]) + 1
