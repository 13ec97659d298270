"""From attention between pieces to links between words."""

from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np
from numpy.typing import NDArray

from manyway.text.spans import Span
from manyway.translate.backend import Attention
from manyway.translate.words import tokens, words

RIVAL = 0.3
"""A target word is linked to the source word with the most of its attention, and to any with this much."""
UNCOVERED = 0.2
"""A source word with less attention than this from the whole translation is taken to be left out."""
MIN_UNCOVERED_LETTERS = 4
"""Shorter words, such as articles, often have no counterpart."""
SHOWN_WORDS = 8


def between(attention: Attention, source: Sequence[Span], target: Sequence[Span]) -> Attention:
    """For other units, such as words: a target unit has the mean of its pieces, a source unit their sum."""
    rows = _overlap(attention.target, target).T
    columns = _overlap(attention.source, source)
    return Attention(source, target, _shares(rows) @ attention.weights @ _shares(columns))


def rewritten(attention: Attention, old: str, new: str) -> Attention:
    """With a row for each word of `new`, an edit of the target text `old`. An added word's row is empty."""
    rows = _shares(_overlap(attention.target, tokens(old)).T) @ attention.weights
    if new == old:
        return Attention(attention.source, tokens(new), rows)
    before, after = ([word.casefold() for word in words(text)] for text in (old, new))
    weights = np.zeros((len(after), rows.shape[1]), np.float32)
    for kind, start, end, first, last in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if kind == "equal" or end - start == last - first:
            weights[first:last] = rows[start:end]
    return Attention(attention.source, tokens(new), weights)


def through(first: Attention, second: Attention) -> Attention:
    """Both hops of a pivot as one. `first` wrote the text that `second` read."""
    passed = between(second, first.target, second.target).weights
    return Attention(first.source, second.target, passed @ first.weights)


def links(weights: NDArray[np.float32]) -> list[tuple[int, int]]:
    """`(source, target)` numbers, in order, from `[target, source]` weights."""
    linked = (weights > 0) & (weights >= np.minimum(weights.max(axis=1, keepdims=True, initial=0), RIVAL))
    return [(source, target) for source, target in np.argwhere(linked.T).tolist()]


def uncovered_warning(attention: Attention, source: str) -> tuple[str, ...]:
    spans = tokens(source)
    coverage = attention.weights.sum(axis=0) @ _shares(_overlap(attention.source, spans))
    left = [
        word
        for word, covered in zip(words(source), coverage, strict=True)
        if covered < UNCOVERED and sum(map(str.isalpha, word)) >= MIN_UNCOVERED_LETTERS
    ]
    named = ", ".join(left[:SHOWN_WORDS]) + " and more" * (len(left) > SHOWN_WORDS)
    return (f"source words may be left out: {named}",) if left and attention.target else ()


def _overlap(pieces: Sequence[Span], units: Sequence[Span]) -> NDArray[np.float32]:
    """`[piece, unit]`: 1 where they share a character. A piece that is only a space goes with the next."""
    (starts, ends), (firsts, lasts) = (np.array(each, int).reshape(-1, 2).T for each in (pieces, units))
    shared = (starts[:, None] < lasts) & (ends[:, None] > firsts)
    shared |= ~shared.any(axis=1, keepdims=True) & (ends[:, None] == firsts)
    return shared.astype(np.float32)


def _shares(counts: NDArray[np.float32]) -> NDArray[np.float32]:
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
