"""Choosing dev rows from training data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from manyway.data.cleaning import count_pairs, with_partner
from manyway.data.identity import Hashes, Mask, hash_texts
from manyway.data.rows import Block, Rows
from manyway.data.spreading import Exchange, Spread

DEV_PAIRS = 500
"""The aim for each direction."""
ROWS_FOR_A_DEV_PAIR = 25
"""A direction gives up one pair for this many that it has."""

_Quotas = NDArray[np.int64]
"""`[L, L]`: the pairs that a corpus is to give."""


@dataclass(frozen=True)
class _Candidates:
    rows: NDArray[np.int64]
    """Their numbers in the corpus."""
    kept: Mask
    costs: NDArray[np.int64]
    """In how many of the corpus's rows a row's commonest sentence stands."""
    keys: Hashes


def hold_out(spread: Spread, blocks: Sequence[Block]) -> tuple[list[Block], list[Block]]:
    """The blocks without their dev rows, and those rows. Real corpora give in proportion to their size."""
    real = [block for block in blocks if not block.role.is_synthetic]
    if not real:
        return list(blocks), []
    quotas = _quotas(real, spread(_count_pairs, real))
    about = sum(block.counts.total() for block in real)
    exchange = Exchange.run(spread, real[0].scratch, "sentences", real, _sentence_keys, _count_equal, about)
    items = [(number, block, quotas[block.corpus]) for number, block in enumerate(real)]
    offers = zip(real, spread(partial(_offer, exchange), items), strict=True)
    chosen = {}
    for corpus, group in groupby(offers, key=lambda offer: offer[0].corpus):
        fields = zip(*(vars(candidates).values() for _, candidates in group), strict=True)
        chosen[corpus] = _choose(_Candidates(*map(np.concatenate, fields)), quotas[corpus]).rows
    parted = spread(_part, [(block, chosen.get(block.corpus, np.zeros(0, np.int64))) for block in blocks])
    return [train for train, _ in parted], [dev for _, dev in parted if dev]


def _count_pairs(block: Block) -> NDArray[np.int64]:
    return count_pairs(block.open().kept) * block.role.pairs


def _quotas(blocks: Sequence[Block], pair_counts: Sequence[NDArray[np.int64]]) -> dict[str, _Quotas]:
    languages = sorted({tag for block in blocks for tag in block.role.languages})
    totals = np.zeros((len(languages),) * 2, np.int64)
    places = {}
    counts: dict[str, NDArray[np.int64]] = {}
    for block, count in zip(blocks, pair_counts, strict=True):
        places[block.corpus] = place = np.ix_(*[[languages.index(tag) for tag in block.role.languages]] * 2)
        counts[block.corpus] = counts.get(block.corpus, 0) + count
        totals[place] += count
    wanted = np.minimum(totals // ROWS_FOR_A_DEV_PAIR, DEV_PAIRS)
    return {
        name: -(-wanted[place] * counts[name] // np.maximum(totals[place], 1))
        for name, place in places.items()
    }


def _sentence_keys(block: Block) -> Hashes:
    rows = block.open()
    return (rows.folded * hash_texts(f"{block.corpus} {tag}" for tag in block.role.languages))[rows.kept]


def _count_equal(keys: Hashes) -> NDArray[np.int64]:
    _, group, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return sizes[group]


def _offer(exchange: Exchange, item: tuple[int, Block, _Quotas]) -> _Candidates:
    """The rows that would fill the quotas if this block were alone. No other row of it can be chosen."""
    number, block, quotas = item
    rows, languages = block.open(), block.role.languages
    repeats = np.zeros(rows.kept.shape, np.int64)
    repeats[rows.kept] = exchange.answers(number)
    keys = rows.folded[:, languages.index("en") if "en" in languages else 0]
    keys = np.where(keys != 0, keys, rows.folded.sum(axis=1))
    return _choose(
        _Candidates(block.start + np.arange(len(keys)), rows.kept, repeats.max(axis=1), keys), quotas
    )


def _choose(candidates: _Candidates, quotas: _Quotas) -> _Candidates:
    """Rows that fill the quotas.

    A held-out row takes with it every row that shares a sentence, so those that share none come first,
    and the others are charged in full. Then the order is by the hash of the English, so that corpora
    that translate the same English give up the same rows.
    """
    kept, costs, wanted = candidates.kept, candidates.costs, quotas.copy()
    order = np.lexsort((candidates.keys, costs))
    chosen = np.zeros(len(order), bool)
    for start in range(0, len(order), 1024):
        part = order[start : start + 1024]
        affordable = wanted >= max(costs[part[0]], 1)
        if not affordable.any():
            break
        for row in part[with_partner(kept[part], affordable).any(axis=1)]:
            pairs = np.outer(kept[row], kept[row])
            if (wanted[pairs] >= costs[row]).any():
                wanted[pairs] -= costs[row]
                chosen[row] = True
    return _Candidates(*(values[chosen] for values in vars(candidates).values()))


def _part(item: tuple[Block, NDArray[np.int64]]) -> tuple[Block, Block | None]:
    block, chosen = item
    kept = block.open().kept
    is_dev = np.isin(block.start + np.arange(len(kept)), chosen)[:, None]
    if not is_dev.any():
        return block, None
    return Rows(block, kept & ~is_dev).save(), Rows(
        replace(block, dropped=Counter(), examples=()), kept & is_dev
    ).save()
