"""Which characters, and which word, each piece stands for."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from difflib import SequenceMatcher

Span = tuple[int, int]
"""Where a stretch of a text starts and ends, in characters."""

_WORD = re.compile(r"\S+")
_FILLED = re.compile(r"\S(?:.*\S)?", re.DOTALL)
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


def spans_in(text: str, spellings: Sequence[bytes]) -> list[Span | None]:
    """Where in `text` each piece is. One that spells nothing, or only space, is nowhere."""
    spelt, spans = _spell(spellings)
    if len(spelt) == len(text) and spelt.lower() == text.lower():
        return spans
    # An imported tokeniser normalises its text.
    starts, ends = [0] * len(spelt), [0] * len(spelt)
    for tag, first, last, start, end in SequenceMatcher(None, spelt, text, autojunk=False).get_opcodes():
        same_length = tag == "equal" or last - first == end - start
        starts[first:last] = range(start, end) if same_length else [start] * (last - first)
        ends[first:last] = range(start + 1, end + 1) if same_length else [end] * (last - first)
    found = (span and _FILLED.search(text, starts[span[0]], ends[span[1] - 1]) for span in spans)
    return [match.span() if isinstance(match, re.Match) else None for match in found]


def word_spans(text: str) -> list[Span]:
    """Of the words of `text.split()`."""
    return [word.span() for word in _WORD.finditer(text)]


def word_numbers(spellings: Sequence[bytes]) -> list[int]:
    """For each piece, the number of its word in `text.split()`, or -1."""
    spelt, spans = _spell(spellings)
    starts = [start for start, _ in word_spans(spelt)]
    return [bisect_right(starts, span[0]) - 1 if span else -1 for span in spans]


def _spell(spellings: Sequence[bytes]) -> tuple[str, list[Span | None]]:
    """The text of the pieces, and their spans in it. The bytes of one character share its span."""
    spelt = b"".join(spellings).decode(errors="replace")
    end = -spelt.startswith(" ")
    spelt = spelt.removeprefix(" ")
    spans: list[Span | None] = []
    for spelling in spellings:
        characters = len(spelling.translate(None, _CONTINUATION_BYTES))
        start = end + spelling.startswith(b" ") if characters else max(end - 1, 0)
        end += characters
        spans.append((start, min(end, len(spelt))) if spelling and spelt[start:end].strip() else None)
    return spelt, spans
