"""Even samples of each language's text, from which the vocabulary and the detector learn."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from manyway.data.rows import Block, read_tokens, tokens_column
from manyway.data.spreading import Spread
from manyway.text.annotation import Token

BALANCE_TEMPERATURE = 3
MOST_REPEATS = 8

Samples = dict[str, list[tuple[str, tuple[Token, ...]]]]
"""For each language, sentences with their annotation."""


def count_sentences(blocks: Sequence[Block]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for block in blocks:
        counts.update(block.counts)
    return counts


def balanced(counts: Mapping[str, int], total: int) -> dict[str, int]:
    """Shares of about `total` sentences that lift small languages, by repeating them if need be."""
    weights = {language: count ** (1 / BALANCE_TEMPERATURE) for language, count in counts.items()}
    scale = total / sum(weights.values())
    return {tag: min(max(round(weights[tag] * scale), 1), MOST_REPEATS * counts[tag]) for tag in counts}


def sample(spread: Spread, blocks: Sequence[Block], sizes: Mapping[str, int]) -> Samples:
    """So many sentences of each language, at even steps through the corpora."""
    counts = count_sentences(blocks)
    picks = {tag: np.arange(size) * counts[tag] // size for tag, size in sizes.items()}
    passed: Counter[str] = Counter()
    items = []
    for block in blocks:
        own = {}
        for tag in picks.keys() & block.counts.keys():
            first, last = np.searchsorted(picks[tag], [passed[tag], passed[tag] + block.counts[tag]])
            own[tag] = picks[tag][first:last] - passed[tag]
        passed.update(block.counts)
        items.append((block, own))
    samples: Samples = {tag: [] for tag in sizes}
    for found in spread(_take, items):
        for tag, sentences in found.items():
            samples[tag] += sentences
    return samples


def _take(item: tuple[Block, dict[str, NDArray[np.int64]]]) -> Samples:
    block, picks = item
    rows, found = block.open(), {}
    for tag, numbers in picks.items():
        columns = [name for name in (tag, tokens_column(tag)) if name in rows.text.column_names]
        kept = np.flatnonzero(rows.kept[:, block.role.languages.index(tag)])
        taken = rows.text.select(columns).take(kept[numbers])
        found[tag] = list(zip(taken[tag].to_pylist(), read_tokens(taken, tag), strict=True))
    return found
