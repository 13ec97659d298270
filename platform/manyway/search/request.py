"""What a search is asked for. Tokens are columns of the output layer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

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
    """Its tokens after a space and after none, in the order of writing. `joined` may be empty."""

    def ways_before(self, spelt: bytes) -> tuple[tuple[int, ...], ...]:
        """`ways_after`, for a text that is written from right to left."""
        if LETTER.match(self.text[-1]) and LETTER.match(spelt[:4].decode(errors="ignore")):
            return ()
        return (self.spaced, self.joined) if self.joined else (self.spaced,)

    def ways_after(self, spelt: bytes) -> tuple[tuple[int, ...], ...]:
        """The ways to write it next that leave it a word of its own."""
        last = spelt[-4:].decode(errors="ignore")[-1:]
        if not self.joined or not last or (LETTER.match(last) and LETTER.match(self.text)):
            return (self.spaced,)
        return (self.joined,) if last == " " else (self.spaced, self.joined)


class Terms:
    """A term that is listed twice must be written twice."""

    def __init__(self, wanted: Sequence[Term], backward: bool = False) -> None:
        self.wanted, self.backward = tuple(wanted), backward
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


class Source(NamedTuple):
    """What an encoder reads."""

    tokens: tuple[int, ...]
    adapter: int = 0
    factors: tuple[tuple[int, ...], ...] = ()
    """Each factor's value for every token."""


class Penalties(NamedTuple):
    over: float
    under: float
    first: int
    last: int
    """They count the source's places from `first` up to `last`: not its tags, or its end mark."""


@dataclass(slots=True)
class Request:
    """One sentence to search for."""

    sources: tuple[Source, ...]
    """With several, what a network predicts from each is averaged."""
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
    adapter: int = 0
    """The decoder's, in a network that has them."""
    panels: NDArray[np.uint8] | None = None
    sampling: tuple[float, ...] | None = None
    terms: Terms | None = None
    lm_weight: float = 0.0
    lm_start: int = 0
    """The last token of the language model's own frame."""
    penalties: Penalties | None = None
    align: bool = False
    source: tuple[int, ...] = field(init=False)
    """The first source's tokens."""
    source_cells: int = field(init=False)

    def __post_init__(self) -> None:
        self.source = self.sources[0].tokens
        self.source_cells = max([len(source.tokens) for source in self.sources])

    @property
    def cells(self) -> int:
        """The most that its search can need."""
        return self.source_cells + self.beam * (len(self.frame) + self.most + 1)
