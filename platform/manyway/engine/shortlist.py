"""The part of the vocabulary that is worth scoring, for each target language.

The output layer's columns are put in an order that keeps pieces of the same languages together. A shortlist
is then a set of panels of that one matrix, so it costs no memory and languages can share a batch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from manyway.errors import UserError
from manyway.ops.decoding.rows import PANEL

FILE = "shortlist.safetensors"
_FORMAT = {"format": "manyway shortlist", "version": "1"}
COVERAGE = 0.9995
"""The share of a language's training tokens that its shortlist holds."""


@dataclass(frozen=True)
class Shortlist:
    order: NDArray[np.int32]
    """The id in each column."""
    panels: dict[str, NDArray[np.uint8]]
    """For each language, 1 for the panels on its list."""

    @classmethod
    def build(cls, counts: dict[str, NDArray[np.int64]], pieces: Sequence[str], end: int) -> Self:
        """From how often each language uses each id.

        A list also holds every byte, and every character that its language ever used, so any word can be
        spelt. A language with no counts gets no list, and so the whole vocabulary.
        """
        counts = {language: count for language, count in counts.items() if count.any()}
        shares = np.stack([count / count.sum() for count in counts.values()])
        characters, always = np.zeros((2, shares.shape[1]), bool)
        characters[: len(pieces)] = [len(piece.lstrip("▁")) <= 1 for piece in pieces]
        always[: len(pieces)] = [piece.startswith("<0x") or piece == "▁" for piece in pieces]
        always[end] = True
        needed = always | characters & (shares > 0)
        wanted = needed | np.stack([_covering(share) for share in shares])
        reach = np.ceil(np.log2(wanted.sum(0) + 1))
        main_language = np.where(wanted.all(0), -1, shares.argmax(0))
        order = np.lexsort((-shares.max(0), *wanted, main_language, -reach)).astype(np.int32)
        starts = np.arange(0, len(order), PANEL)
        common = np.stack([_covering(share) for share in np.add.reduceat(shares[:, order], starts, axis=1)])
        listed = common | np.logical_or.reduceat(needed[:, order], starts, axis=1)
        return cls(order, dict(zip(counts, listed.astype(np.uint8), strict=True)))

    @classmethod
    def load(cls, folder: Path, size: int) -> Self:
        file = folder / FILE
        if not file.is_file():
            raise UserError(f"the model in {folder} has no shortlist; training makes one")
        try:
            with safe_open(file, "numpy") as stored:
                if stored.metadata() != _FORMAT:
                    raise UserError(f"{file} is not a version 1 shortlist; upgrade manyway to open it")
                order = stored.get_tensor("order")
                names = [name for name in stored.offset_keys() if name != "order"]
                panels = {name.removeprefix("panels."): stored.get_tensor(name) for name in names}
        except SafetensorError as error:
            raise UserError(f"{file} is damaged: {error}") from error
        lengths = {len(listed) for listed in panels.values()}
        if not np.array_equal(np.sort(order), np.arange(size)) or lengths - {-(-size // PANEL)}:
            raise UserError(f"{file} belongs to another vocabulary")
        return cls(order, panels)

    def save(self, folder: Path) -> None:
        panels = {f"panels.{language}": listed for language, listed in self.panels.items()}
        save_file({"order": self.order, **panels}, folder / FILE, _FORMAT)


def _covering(shares: NDArray[np.float64]) -> NDArray[np.bool_]:
    """The fewest entries that add up to `COVERAGE`."""
    descending = np.sort(shares)[::-1]
    last = min(int(np.searchsorted(descending.cumsum(), COVERAGE)), len(shares) - 1)
    return (shares >= descending[last]) & (shares > 0)
