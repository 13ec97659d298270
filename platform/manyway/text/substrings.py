"""The substrings from which a piece's embedding can be composed."""

import zlib
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from manyway.text.vocabulary import BYTE_PIECE

LENGTHS = (2, 3, 4)
MOST = 24


def hashed_substrings(pieces: Sequence[str], reserved: Collection[int], buckets: int) -> NDArray[np.int32]:
    """`[pieces, MOST]`: the buckets of each piece's character n-grams in lower case, and then -1.

    A piece too short for any has itself. Marks, tags and bytes have none.
    """
    table, reserved = np.full((len(pieces), MOST), -1, np.int32), set(reserved)
    for id_, piece in enumerate(pieces):
        if id_ not in reserved and not BYTE_PIECE.fullmatch(piece):
            piece = piece.lower()
            grams = [piece[start : start + n] for n in LENGTHS for start in range(len(piece) - n + 1)]
            grams = list(dict.fromkeys(grams or [piece]))
            kept = [grams[index * len(grams) // MOST] for index in range(MOST)] if grams[MOST:] else grams
            table[id_, : len(kept)] = [zlib.crc32(gram.encode()) % buckets for gram in kept]
    return table
