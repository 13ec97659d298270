"""When two sentences count as the same."""

import unicodedata
from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from manyway.text.placeholders import STAND_IN, mask_row

Hashes = NDArray[np.uint64]
Mask = NDArray[np.bool_]


def hash_texts(texts: Iterable[str]) -> Hashes:
    """Never zero, which stands for no sentence."""
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, texts)), np.uint64) | np.uint64(1)


def fold(text: str) -> str:
    """`text` regardless of its case, punctuation, spacing, Unicode form and placeholders' numbers."""
    unnumbered = STAND_IN.sub("\ufffc", text) if "{" in text else text
    words = unicodedata.normalize("NFKC", unnumbered).casefold().translate(_punctuation_to_spaces()).split()
    return " ".join(words) or text


def identify(texts: Iterable[str]) -> Hashes:
    """The folded hashes that preparation gives to sentences as they stand in a corpus."""
    return hash_texts(fold((mask_row([text])[0] or "").lstrip("\ufeff").strip()) for text in texts)


def is_among(hashes: Hashes, ordered: Hashes) -> Mask:
    if not len(ordered):
        return np.zeros(hashes.shape, bool)
    return ordered.take(np.searchsorted(ordered, hashes), mode="clip") == hashes


@cache
def _punctuation_to_spaces() -> str:
    return "".join(" " if unicodedata.category(chr(code))[0] == "P" else chr(code) for code in range(0x10000))
