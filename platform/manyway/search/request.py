"""What a search is asked for. Tokens are columns of the output layer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import regex
from numpy.typing import NDArray

_SPACELESS = "".join(
    rf"\p{{scx={script}}}" for script in ("Hani", "Hira", "Kana", "Thai", "Laoo", "Khmr", "Mymr", "Tibt")
)
LETTER = regex.compile(rf"[[\p{{L}}\p{{M}}\p{{N}}]--[[{_SPACELESS}]--\p{{Latin}}]]", regex.VERSION1)
"""A character of a word, in a script that puts spaces between words."""


@dataclass(frozen=True)
class Term:
    text: str
    spaced: tuple[int, ...]
    joined: tuple[int, ...]
    """Its tokens after a space and after none. `joined` is empty where there are no such tokens."""

    def ways_after(self, spelt: bytes) -> tuple[tuple[int, ...], ...]:
        """The ways to write it next that leave it a word of its own."""
        last = spelt[-4:].decode(errors="ignore")[-1:]
        if not self.joined or not last or (LETTER.match(last) and LETTER.match(self.text)):
            return (self.spaced,)
        return (self.joined,) if last == " " else (self.spaced, self.joined)


class Terms:
    """A term that is listed twice must be written twice."""

    def __init__(self, wanted: Sequence[Term]) -> None:
        self.wanted = tuple(wanted)
        self.last_bytes = {term.text.encode()[-1] for term in wanted}
        self._longest_first = sorted({term.text for term in wanted}, key=lambda text: (-len(text), text))

    def check(self, spelt: bytes) -> tuple[tuple[Term, ...], bool]:
        """The terms that the text lacks, and whether it ends in one that another letter would spoil."""
        text, missing, at_edge = spelt.decode(errors="ignore"), list(self.wanted), False
        for term in self._longest_first:
            start = text.find(term)
            while start >= 0 and (found := next((one for one in missing if one.text == term), None)):
                end = start + len(term)
                if not _splits_word(text, start) and not _splits_word(text, end):
                    missing.remove(found)
                    at_edge |= end == len(text) and bool(LETTER.match(term[-1]))
                    text = text[:start] + "\0" * len(term) + text[end:]  # a shorter term cannot use it again
                start = text.find(term, start + 1)
        return tuple(missing), at_edge


def _splits_word(text: str, place: int) -> bool:
    return place > 0 and bool(LETTER.match(text, place - 1) and LETTER.match(text, place))


@dataclass(slots=True)
class Request:
    """One sentence to search for."""

    source: tuple[int, ...]
    frame: Sequence[int]
    """The decoder's first tokens, which are neither scored nor returned."""
    prefix: Sequence[int]
    end: int
    beam: int
    least: int
    most: int
    """Bounds on the number of pieces, with the prefix and without the end mark."""
    forbidden: int = 0
    forbidden_first: int = 0
    adapters: tuple[int, int] = (0, 0)
    """The encoder's and the decoder's, in a network that has them."""
    panels: NDArray[np.uint8] | None = None
    sampling: tuple[float, ...] | None = None
    terms: Terms | None = None

    @property
    def cells(self) -> int:
        """The most that its search can need."""
        return len(self.source) + self.beam * (len(self.frame) + self.most + 1)
