"""Choosing dev rows from training data."""

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from manyway.data.cleaning import count_pairs, direction_grid, keep_out, with_partner
from manyway.data.rows import Mask, Rows
from manyway.languages import Direction

DEV_PAIRS = 500
"""The aim for each direction."""
ROWS_FOR_A_DEV_PAIR = 25
"""A direction gives up one pair for this many that it has."""


def hold_out(corpora: Sequence[Rows], directions: Set[Direction]) -> list[Rows]:
    """Take dev rows out of the corpora, which give to a direction in proportion to their size."""
    languages = sorted({tag for rows in corpora for tag in rows.languages})
    columns = [[languages.index(tag) for tag in rows.languages] for rows in corpora]
    places = [np.ix_(indexes, indexes) for indexes in columns]
    counts = [count_pairs(rows.kept) for rows in corpora]
    totals = np.zeros((len(languages),) * 2, np.int64)
    for place, count in zip(places, counts, strict=True):
        totals[place] += count
    quotas = np.minimum(totals // ROWS_FOR_A_DEV_PAIR, DEV_PAIRS) * direction_grid(languages, directions)
    dev = []
    for rows, place, count in zip(corpora, places, counts, strict=True):
        chosen = _choose(rows, -(-quotas[place] * count // np.maximum(totals[place], 1)))
        dev.append(replace(rows, kept=rows.kept & chosen[:, None], dropped=Counter(), first_dropped={}))
        rows.kept[chosen] = False
    keep_out(corpora, dev)
    return dev


def _choose(rows: Rows, wanted: NDArray[np.int64]) -> Mask:
    """Rows that fill the `[L, L]` quotas.

    A held-out row takes with it every row that shares a sentence, so those that share none come first,
    and the others are charged in full. Then the order is by the hash of the English, so that corpora
    that translate the same English give up the same rows.
    """
    costs = _repeats(rows)
    key = rows.folded[:, rows.languages.index("en") if "en" in rows.languages else 0]
    order = np.lexsort((np.where(key != 0, key, rows.folded.sum(axis=1)), costs))
    chosen = np.zeros(len(order), bool)
    for start in range(0, len(order), 1024):
        part = order[start : start + 1024]
        affordable = wanted >= max(costs[part[0]], 1)
        if not affordable.any():
            break
        for row in part[with_partner(rows.kept[part], affordable).any(axis=1)]:
            pairs = np.outer(rows.kept[row], rows.kept[row])
            if (wanted[pairs] >= costs[row]).any():
                wanted[pairs] -= costs[row]
                chosen[row] = True
    return chosen


def _repeats(rows: Rows) -> NDArray[np.int64]:
    """For each row, in how many rows its commonest sentence stands."""
    repeats = np.zeros(len(rows.kept), np.int64)
    for kept, folded in zip(rows.kept.T, rows.folded.T, strict=True):
        _, group, sizes = np.unique(folded[kept], return_inverse=True, return_counts=True)
        repeats[kept] = np.maximum(repeats[kept], sizes[group])
    return repeats
