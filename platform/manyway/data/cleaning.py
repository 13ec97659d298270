"""What is dropped from training data. The rules work on hashes and sizes, never on the text."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from manyway.data.identity import Hashes, Mask, hash_texts, is_among
from manyway.data.reading import read
from manyway.data.roles import Role
from manyway.data.rows import Block, Rows
from manyway.data.spreading import Exchange, Spread

MAX_BYTES = 1 << 14
"""A longer sentence is dropped at once, without being sampled or tokenised."""

_Projection = tuple[int, frozenset[str]]
"""The number of a kind of corpus, and its languages."""


def clean(block: Block) -> Block:
    """Read a block that was just cut, and apply the rules that look at one row alone."""
    rows = read(block)
    rows.drop(rows.sizes > MAX_BYTES, "too_long")
    _drop_copies(rows)
    rows.drop(~with_partner(rows.kept, rows.role.pairs), "unpaired")
    return rows.save()


def drop_duplicates(spread: Spread, blocks: Sequence[Block]) -> list[Block]:
    """Drop rows that repeat an earlier row, or the part of an earlier corpus's row in these languages.

    A row stays if its tags differ, or if it trains more directions.
    """
    kinds: dict[tuple, tuple[int, Role]] = {}
    projections: dict[str, list[_Projection]] = {}
    for corpus, role in reversed({block.corpus: block.role for block in blocks}.items()):
        own = kinds.setdefault((*role.languages, role.tags, role.trains.tobytes()), (len(kinds), role))
        later = [each for each in kinds.values() if each is not own and role.covers(each[1])]
        projections[corpus] = [(number, frozenset(kind.languages)) for number, kind in (own, *later)]
    items = [(block, projections[block.corpus]) for block in blocks]
    about = sum(max(block.counts.values(), default=0) * len(each) for block, each in items)
    exchange = Exchange.run(spread, blocks[0].scratch, "rows", items, _row_keys, _is_repeat, about)
    return spread(partial(_drop_repeats, exchange), list(enumerate(blocks)))


def keep_out(spread: Spread, blocks: Sequence[Block], held_out: Sequence[Block]) -> list[Block]:
    """Drop each row that has a held-out sentence, in any language: the rest of the row translates it."""
    if not held_out:
        return list(blocks)
    hashes = np.unique(np.concatenate(spread(_kept_hashes, held_out)))
    name = f"{held_out[0].state}-held-out"
    blocks[0].scratch.write(name, pa.record_batch({"folded": hashes}))
    return spread(partial(_drop_leaks, name), blocks)


def count_pairs(present: Mask) -> NDArray[np.int64]:
    """`[L, L]`: the rows that hold both of two languages."""
    counts = np.zeros((present.shape[1],) * 2, np.int64)
    for start in range(0, len(present), 1 << 16):  # few enough rows for fp32 to count exactly
        part = present[start : start + (1 << 16)].astype(np.float32)
        counts += (part.T @ part).astype(np.int64)
    return counts


def with_partner(present: Mask, grid: Mask) -> Mask:
    """The sentences that have another in their row to be paired with under `grid`."""
    return present & (present.astype(np.float32) @ grid.astype(np.float32) > 0)


def _drop_copies(rows: Rows) -> None:
    """Drop text that was left untranslated.

    English is taken for a row's original, so its copies go, and translations that agree with each other
    stay. In a row without English the original is unknown, so all equal sentences go. Variants of one
    language, such as pt and pt-BR, may always be equal.
    """
    bases = np.array([tag.partition("-")[0] for tag in rows.role.languages])
    copies = np.zeros_like(rows.kept)
    for english in np.flatnonzero(bases == "en"):
        copies |= (rows.exact == rows.exact[:, [english]]) & (bases != "en")

    others = np.flatnonzero(~rows.kept[:, bases == "en"].any(axis=1))
    order = np.argsort(rows.exact[others], axis=1, kind="stable")
    ordered = rows.exact[others[:, None], order]
    family = np.unique(bases, return_inverse=True)[1][order]
    row, place = np.nonzero((ordered[:, 1:] == ordered[:, :-1]) & (family[:, 1:] != family[:, :-1]))
    copies[others[row], order[row, place]] = copies[others[row], order[row, place + 1]] = True
    rows.drop(copies, "copy")


def _row_keys(item: tuple[Block, list[_Projection]]) -> Hashes:
    """The hash of each row that is left, and then those of its parts that later corpora could repeat."""
    block, projections = item
    rows, tags = block.open(), block.role.languages
    keys = []
    for number, languages in projections:
        columns = [index for index, tag in enumerate(tags) if tag in languages]
        kept = rows.kept[:, columns]
        hashes = (rows.exact[:, columns] * kept) @ hash_texts(f"{number} {tags[index]}" for index in columns)
        keys.append(hashes[kept.any(axis=1)])
    return np.concatenate(keys)


def _is_repeat(keys: Hashes) -> NDArray[np.uint8]:
    repeats = np.ones(len(keys), np.uint8)
    repeats[np.unique(keys, return_index=True)[1]] = 0
    return repeats


def _drop_repeats(exchange: Exchange, numbered: tuple[int, Block]) -> Block:
    rows = numbered[1].open()
    left, repeated = np.flatnonzero(rows.kept.any(axis=1)), np.zeros(len(rows.kept), bool)
    repeated[left] = exchange.answers(numbered[0])[: len(left)]
    rows.drop(repeated, "duplicate")
    return rows.save()


def _kept_hashes(block: Block) -> Hashes:
    rows = block.open()
    return rows.folded[rows.kept]


def _drop_leaks(file: str, block: Block) -> Block:
    rows = block.open()
    leaks = is_among(rows.folded, block.scratch.read(file)["folded"].to_numpy()) & rows.kept
    rows.drop(np.asarray(leaks.any(axis=1)), "leak")
    return rows.save()
