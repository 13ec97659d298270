"""What is dropped from training data. The rules work on hashes and sizes, never on the text."""

from collections.abc import Collection, Sequence, Set

import numpy as np
from numpy.typing import NDArray

from manyway.data.rows import Hashes, Mask, Rows, hash_texts
from manyway.languages import Direction

MAX_BYTES = 1 << 14
"""A longer sentence is dropped at once, without being sampled or tokenised."""


def clean(corpora: Sequence[Rows], directions: Set[Direction]) -> None:
    for index, rows in enumerate(corpora):
        rows.drop(rows.sizes() > MAX_BYTES, "too_long")
        _drop_copies(rows)
        rows.drop(~with_partner(rows.kept, direction_grid(rows.languages, directions)), "unpaired")
        _drop_duplicates(rows, corpora[:index])


def keep_out(corpora: Sequence[Rows], held_out: Sequence[Rows]) -> None:
    """Drop each row that has a held-out sentence, in any language: the rest of the row translates it."""
    if held_out:
        hashes = np.concatenate([rows.folded[rows.kept] for rows in held_out])
        for rows in corpora:
            leaks = _is_among(rows.folded, hashes) & rows.kept
            rows.drop(np.asarray(leaks.any(axis=1)), "leak")


def direction_grid(languages: Sequence[str], directions: Set[Direction]) -> Mask:
    """`[L, L]`: whether two languages are trained together, in either order."""
    grid = np.array([[(source, target) in directions for target in languages] for source in languages])
    return grid | grid.T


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
    bases = np.array([tag.partition("-")[0] for tag in rows.languages])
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


def _drop_duplicates(rows: Rows, earlier: Sequence[Rows]) -> None:
    """Drop rows that repeat an earlier row, or the part of an earlier corpus's row in these languages."""
    hashes = _row_hashes(rows, rows.languages)
    repeated = np.ones(len(hashes), bool)
    repeated[np.unique(hashes, return_index=True)[1]] = False
    for other in earlier:
        if len(set(other.languages) & set(rows.languages)) > 1:
            repeated |= _is_among(hashes, _row_hashes(other, rows.languages))
    rows.drop(repeated, "duplicate")


def _row_hashes(rows: Rows, languages: Collection[str]) -> Hashes:
    salts = hash_texts(rows.languages) * np.isin(rows.languages, list(languages))
    return (rows.exact * rows.kept) @ salts


def _is_among(hashes: Hashes, others: Hashes) -> Mask:
    ordered = np.append(np.sort(others), np.iinfo(np.uint64).max)
    return ordered[np.searchsorted(ordered, hashes)] == hashes
