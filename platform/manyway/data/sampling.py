"""Even samples of each language's text, from which the vocabulary and the detector learn."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from manyway.data.rows import Rows

BALANCE_TEMPERATURE = 3
MOST_REPEATS = 8


def count_sentences(corpora: Sequence[Rows]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for rows in corpora:
        counts.update(dict(zip(rows.languages, rows.kept.sum(axis=0).tolist(), strict=True)))
    return +counts


def count_bytes(corpora: Sequence[Rows]) -> int:
    return sum(int(rows.sizes().sum(where=rows.kept)) for rows in corpora)


def balanced(counts: Mapping[str, int], total: int) -> dict[str, int]:
    """Shares of about `total` sentences that lift small languages, by repeating them if need be."""
    weights = {language: count ** (1 / BALANCE_TEMPERATURE) for language, count in counts.items()}
    scale = total / sum(weights.values())
    return {tag: min(max(round(weights[tag] * scale), 1), MOST_REPEATS * counts[tag]) for tag in counts}


def sample(corpora: Sequence[Rows], sizes: Mapping[str, int]) -> dict[str, list[str]]:
    """So many sentences of each language, at even steps through the corpora."""
    counts = count_sentences(corpora)
    picks = {tag: np.arange(size) * counts[tag] // size for tag, size in sizes.items()}
    samples: dict[str, list[str]] = {tag: [] for tag in sizes}
    passed: Counter[str] = Counter()
    for rows in corpora:
        for part, batch in rows.batches():
            for tag, kept in zip(rows.languages, rows.kept[part].T, strict=True):
                if tag in picks:
                    here = np.flatnonzero(kept)
                    first, last = np.searchsorted(picks[tag], [passed[tag], passed[tag] + len(here)])
                    samples[tag] += batch[tag].take(here[picks[tag][first:last] - passed[tag]]).to_pylist()
                    passed[tag] += len(here)
    return samples
