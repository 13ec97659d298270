"""What a search asks of a network in one step, and the answer: one row for each live hypothesis.

Tokens are columns of the output layer here, and a cell is one token's place in the key-value cache.
"""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

PANEL = 64
"""Columns that are multiplied, and shortlisted, together."""
MAX_BEAM = PROBES = 32
CANDIDATES = MAX_BEAM + PROBES
IMPOSSIBLE = -1e30
"""The logit of what cannot be chosen. It is finite, so differences of logits are never NaN."""

TOKEN, POSITION, CELL, SLOT, RANK, SOURCE_LENGTH, ADAPTER, WANTED, FORCED, FORBIDDEN = FIELDS = range(10)
"""The token to read, its position and its cell; the sentence's slot and the row's rank in it; the number of
source tokens and the target language's adapter; how many candidates to give, the only one allowed or -1, and
the kinds that are not allowed."""

TEMPERATURE, TOP_K, TOP_P, SEED = SAMPLING = range(4)

Head = Literal["best", "draw", "probe"]
"""What a step gives each row: its best candidates; one sample; or the best, and its probes' scores too."""


@dataclass(frozen=True)
class Rows:
    fields: NDArray[np.int32]
    """`[FIELDS, rows]`"""
    ancestry: NDArray[np.int32]
    """`[rows, length]`: the cell of each of the row's tokens. Beams reorder this, never the cache."""
    sources: NDArray[np.int32]
    """`[slots, length]`: the cell of each source token."""
    panels: NDArray[np.uint8]
    """`[slots, panels]`: which are on the sentence's shortlist."""
    sampling: NDArray[np.float64]
    """`[slots, SAMPLING]`"""
    kinds: NDArray[np.uint8]
    """Each column's kinds, as bits."""
    candidates: NDArray[np.int32]
    """`[rows, CANDIDATES]`: the best in order, and from `MAX_BEAM` on the probes, which the search sets."""
    log_probs: NDArray[np.float32]
    """The candidates'; minus infinity where there were too few."""

    @classmethod
    def allocate(cls, capacity: int, length: int, kinds: NDArray[np.uint8]) -> Self:
        return cls(
            fields=np.zeros((len(FIELDS), capacity), np.int32),
            ancestry=np.zeros((capacity, length), np.int32),
            sources=np.zeros((capacity, length), np.int32),
            panels=np.ones((capacity, len(kinds) // PANEL), np.uint8),
            sampling=np.ones((capacity, len(SAMPLING))),
            kinds=kinds,
            candidates=np.zeros((capacity, CANDIDATES), np.int32),
            log_probs=np.zeros((capacity, CANDIDATES), np.float32),
        )

    @property
    def capacity(self) -> int:
        return len(self.ancestry)


def random_bits(seed: Any, position: Any, rank: Any) -> Any:
    """24 bits that depend on these alone. The same arithmetic serves 64-bit integers and tensors of them."""
    bits = seed
    for part in (position, rank, 1, 2):
        bits = ((bits ^ (bits >> 16)) * 0x45D9F3B + part * 0x9E3779B1) & 0xFFFFFFFF
    return bits >> 8
