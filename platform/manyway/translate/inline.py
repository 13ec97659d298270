"""A segment as plain text, and beside it all that the model must not see or change."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from manyway.text.placeholders import paired, scan
from manyway.translate.segment import Mark, Segment

WORD = "\ufffc"
"""Holds a word-like inline's place in the plain text."""

Claims = Callable[[str], Iterable[tuple[int, int]]]
"""Finds more stretches of a string to protect."""


@dataclass(slots=True, eq=False)
class Inline:
    kind: Literal["word", "open", "close", "point"]
    content: str | Mark
    at: int = 0
    """Its offset in the plain text."""
    width: int = 0
    """Characters of the plain text that stand for it."""
    partner: "Inline | None" = None
    """The other tag of a pair."""


def take_apart(segment: Segment, claims: Claims | None = None) -> tuple[str, list[Inline]]:
    """The plain text and its inlines, in order. `put_together` is the inverse."""
    items: list[str | Inline] = []
    names: dict[Inline, object] = {}
    holders: dict[Inline, str] = {}
    for is_text, run in groupby(
        [segment] if isinstance(segment, str) else segment, lambda x: isinstance(x, str)
    ):
        if not is_text:
            for mark in run:
                assert isinstance(mark, Mark)
                items.append(inline := Inline(mark.kind, mark))
                names[inline] = mark.id
            continue
        text, read = "".join(map(str, run)), 0
        claimed = list(claims(text)) if claims else []
        if text != segment:  # braces that marks part would close up into a false stand-in
            claimed += (brace.span() for brace in re.finditer("[{}]", text))
        for start, end, kind, tag in scan(text, claimed):
            holder = "\n" if kind == "break" else ""
            if kind == "emoji":
                start, end, holder = _with_its_space(text, start, end, read)
            inline = Inline("point" if kind in ("emoji", "break") else kind, text[start:end])
            items += text[read:start], inline
            names[inline], holders[inline], read = tag, holder, end
        items.append(text[read:])
    _pair(names)
    parts, size = [], 0
    for item in items:
        if isinstance(item, Inline):
            holder = WORD if item.kind == "word" else holders.get(item, "")
            item.at, item.width, item = size, len(holder), holder
        parts.append(item)
        size += len(item)
    return "".join(parts), list(names)


def put_together(text: str, placed: Iterable[tuple[int, int, str | Mark]]) -> list[str | Mark]:
    """`text` with each `(offset, width, content)`, in order, put in place of that many characters."""
    pieces: list[str | Mark] = []
    read = 0
    for at, width, content in placed:
        pieces += text[read:at], content
        read = max(read, at + width)
    return [*pieces, text[read:]]


def as_segment(pieces: Sequence[str | Mark]) -> tuple[str | Mark, ...]:
    """`pieces` with neighbouring strings joined, and empty ones left out."""
    joined: list[str | Mark] = []
    for is_text, run in groupby(filter(None, pieces), lambda piece: isinstance(piece, str)):
        group = list(run)
        joined += [text_of(group)] if is_text else group
    return tuple(joined)


def text_of(segment: Segment | Sequence[str | Mark]) -> str:
    return (
        segment
        if isinstance(segment, str)
        else "".join([piece for piece in segment if isinstance(piece, str)])
    )


def _with_its_space(text: str, start: int, end: int, read: int) -> tuple[int, int, str]:
    """Emoji take one space along, so that the words close up; between two words, they leave one."""
    before, after = text[start - 1 : start] if start else "", text[end : end + 1]
    if before == " " and start > read and not after.isalnum():
        return start - 1, end, ""
    if after == " " and not before.strip():
        return start, end + 1, ""
    return start, end, " " if (before + after).isascii() and before.isalnum() and after.isalnum() else ""


def _pair(names: dict[Inline, object]) -> None:
    """A caller's marks pair first. A tag in the text with no partner between them is a word: `<name>`."""
    inlines = list(names)
    _link([inline for inline in inlines if isinstance(inline.content, Mark)], names)
    for _, run in groupby(inlines, lambda inline: inline.partner is not None):
        _link([inline for inline in run if isinstance(inline.content, str)], names)
    for inline in inlines:
        if inline.kind in ("open", "close") and not inline.partner:
            inline.kind = "word" if isinstance(inline.content, str) else "point"


def _link(inlines: Sequence[Inline], names: dict[Inline, object]) -> None:
    for first, last in paired([(inline.kind, names[inline]) for inline in inlines]).items():
        inlines[first].partner, inlines[last].partner = inlines[last], inlines[first]
