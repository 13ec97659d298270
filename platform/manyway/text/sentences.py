"""Text to sentences and the gaps between them, so that a translation can keep the layout."""

import re
from collections.abc import Iterator
from functools import lru_cache

import regex
import sentencex
from langcodes import Language

LONG_SENTENCE = 500
"""A sentence of more characters than this is cut into pieces."""
PIECE = 200
"""The most characters in such a piece."""

LAYOUT = re.compile(r"([\t\n-\r\x1c-\x1f\x85\u2028\u2029]\s*)")
"""Line breaks and tabs: no sentence runs across one."""

_PLAIN_SENTENCE = re.compile(r"(?! )[\w ,'-]++(?<! )(?: ?[.!?])?")  # most lines, which need no closer look
_WINDOW = 4000  # sentencex takes quadratic time on text without spaces
_CUTS = [re.compile(pattern) for pattern in (r".*(?:[,;:)–—،؛]\s|[，、；：])", r".*\s")]
_SCRIPTS_WITHOUT_GAPS = {"Hans", "Hant", "Jpan"}


def split(text: str, language: str, max_bytes: int, *, sentences: bool = True) -> list[str]:
    """`[gap, sentence, gap, ..., gap]`, which joined is `text`. Gaps are white space, or empty.

    No sentence is longer than `max_bytes` of UTF-8. With `sentences` off, a line is cut only for its length.
    """
    if len(text) <= min(LONG_SENTENCE, max_bytes // 4) and _PLAIN_SENTENCE.fullmatch(text):
        return ["", text, ""]
    parts = [""]
    for stretch in LAYOUT.split(text):
        for sentence in _sentences(stretch, language.partition("-")[0]) if sentences else (stretch,):
            for piece in _pieces(sentence, max_bytes):
                before, core, after = piece.partition(piece.strip()) if piece.strip() else (piece, "", "")
                parts[-1] += before
                if core:
                    parts += core, after
    return parts


def gap_between(gap: str, target: str) -> str:
    """What stands between two translated sentences where `gap` stood between their sources."""
    if _sentences_touch(target):
        return "" if gap == " " else gap
    return gap or " "


@lru_cache(maxsize=1024)
def _sentences_touch(language: str) -> bool:
    return Language.get(language).maximize().script in _SCRIPTS_WITHOUT_GAPS


def _sentences(line: str, language: str) -> Iterator[str]:
    start = read = 0
    while read + _WINDOW < len(line):
        ends = _ends(line[read : read + _WINDOW], language)[:-1]  # the last sentence may go on
        for end in ends:
            yield line[start : read + end]
            start = read + end
        read = start if ends else read + _WINDOW
    for end in _ends(line[read:], language)[:-1]:
        yield line[start : read + end]
        start = read + end
    yield line[start:]


def _ends(text: str, language: str) -> list[int]:
    """Where sentences end. None ends inside a run of ASCII, such as `example.org/?Page=2`."""
    ends = [found["end_index"] for found in sentencex.get_sentence_boundaries(language, text)]
    return [end for end in ends[:-1] if not _is_tight(text[end - 1 : end + 1])] + ends[-1:]


def _is_tight(pair: str) -> bool:
    return pair.isascii() and " " not in pair


def _pieces(sentence: str, max_bytes: int) -> Iterator[str]:
    """The sentence or, if it is too long, its pieces, cut after a clause if possible, or else a word."""
    start = 0
    if len(sentence) > LONG_SENTENCE or len(sentence.encode()) > max_bytes:
        while True:
            room = sentence[start : start + PIECE].encode()[:max_bytes].decode(errors="ignore")
            if start + len(room) == len(sentence):
                break
            found = (cut.match(room, len(room) // 3) for cut in _CUTS)
            size = next((cut.end() for cut in found if cut), None) or _whole_characters(sentence, start, room)
            yield sentence[start : start + size]
            start += size
    yield sentence[start:]


def _whole_characters(sentence: str, start: int, room: str) -> int:
    """How much of `room` ends between two characters as a reader sees them, marks and emoji included."""
    clusters = regex.findall(r"\X", sentence[start : start + len(room) + 1])
    return sum(map(len, clusters[:-1])) or len(room) or 1
