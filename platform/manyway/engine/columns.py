"""The output layer's columns: which id each holds, what it spells, and which of them a language may use."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from manyway.engine.shortlist import Shortlist
from manyway.ops.decoding.packing import padded
from manyway.ops.decoding.rows import PANEL
from manyway.search.request import LETTER
from manyway.search.rules import BANNED, BLANK, END, LINE_BREAK, RUNS_ON, SPACE, UNSPACED
from manyway.text.codec import Codec

BREAKS = re.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")
_RARE_LETTERS = 0xA7FB
"""Case marks are spelt with letters from here on, so that a term in another case is another word."""


class Columns:
    """A shortlist puts them in another order than ids. Each growth of a vocabulary starts a new panel."""

    def __init__(self, codec: Codec, size: int, shortlist: Shortlist | None) -> None:
        self._codec, self._shortlist = codec, shortlist
        ids, firsts = (
            shortlist.order if shortlist else np.arange(size),
            [g.first_id for g in codec.spec.growths],
        )
        growths = np.searchsorted(firsts, ids, side="right")
        self.order = np.concatenate([padded(ids[growths == growth]) for growth in range(len(firsts) + 1)])
        self._moved = bool(shortlist or firsts)
        self._ids, self._columns = self.order.tolist(), np.argsort(self.order)[-size:].tolist()
        self._panels: dict[str, tuple[NDArray[np.uint8], NDArray[np.uint8]]] = {}

        # A network may have more rows than there are pieces. The last is for the padding.
        spellings = [*codec.spellings, *[b""] * (size + 1 - len(codec))]
        kinds = np.array([_kinds(spelling) for spelling in spellings], np.uint8)
        kinds[list(codec.marks)], kinds[codec.end] = BLANK, END
        cases = (id_ for id_ in sorted(codec.marks) if codec.vocabulary.piece_of(id_).startswith("<case:"))
        for number, id_ in enumerate(cases):
            spellings[id_], kinds[id_] = chr(_RARE_LETTERS + number).encode(), BLANK | UNSPACED | RUNS_ON
        self.spellings, self.kinds = [spellings[id_] for id_ in self._ids], kinds[self.order]

    def of(self, ids: Sequence[int]) -> Sequence[int]:
        return [self._columns[id_] for id_ in ids] if self._moved else ids

    def ids(self, columns: Sequence[int]) -> Sequence[int]:
        return [self._ids[column] for column in columns] if self._moved else columns

    def panels(self, language: str, own: Iterable[Sequence[int]]) -> NDArray[np.uint8] | None:
        """The language's list and a sentence's `own` columns, so that names can be copied. None for all."""
        if not self._moved:
            return None
        if language not in self._panels:
            self._panels[language] = self._listed(language)
        listed, known = self._panels[language]
        panels = listed.copy()
        panels[[column // PANEL for columns in own for column in columns]] = 1
        return panels & known

    def _listed(self, language: str) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        """The panels on its list, and those that are no newer than it."""
        limit, shortlist = self._codec.limit(language), self._shortlist
        known = ((self.order[::PANEL] < limit) | (limit == len(self._codec))).astype(np.uint8)
        if not shortlist or language not in shortlist.panels:
            return known, known
        wanted = np.zeros(len(shortlist.order) + 1, np.uint8)
        wanted[shortlist.order] = shortlist.panels[language].repeat(PANEL)[: len(shortlist.order)]
        return wanted[self.order].reshape(-1, PANEL).max(1), known


def _kinds(spelling: bytes) -> int:
    """A byte that is only part of a character may be any letter."""
    text = spelling.decode(errors="replace")
    if not text:
        return BANNED
    kinds = (0 if text.strip() else BLANK | SPACE) | (LINE_BREAK if BREAKS.search(text) else 0)
    if text[0] == " ":
        return kinds
    return kinds | UNSPACED | (RUNS_ON if text[0] == "\ufffd" or LETTER.match(text) else 0)
