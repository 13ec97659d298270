"""From cleaned rows to shards."""

from collections.abc import Callable, Collection, Iterator, Mapping

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from manyway.data.cleaning import direction_grid, with_partner
from manyway.data.rows import Mask, Rows
from manyway.data.shard import Shard
from manyway.languages import Direction

MAX_PIECES = 256 - 4
"""Of one stored sentence, which leaves room for its tags and end mark."""
MAX_BYTES = 1 << 14
"""No sentence that is longer is taken to fit, so none is sampled or tokenised."""
SHARD_VALUES = 1 << 24

Encoders = Mapping[str, Callable[[list[str]], list[list[int]]]]
"""For each language, what turns its sentences into ids."""
_Part = tuple[NDArray[np.int32], NDArray[np.int32]]
"""The lengths `[rows, languages]` and the ids of some rows."""


def tokenise(rows: Rows, encoders: Encoders, directions: Collection[Direction]) -> Iterator[_Part]:
    """Encode what is kept, a batch at a time, and drop from `rows` what turns out too long."""
    grid = direction_grid(rows.languages, directions)
    too_long, unpaired = np.zeros_like(rows.kept), np.zeros_like(rows.kept)
    for part, batch in rows.batches():
        kept = rows.kept[part]
        sentences = _encode(batch, kept, encoders)
        lengths, places = np.zeros(kept.shape, np.int32), np.zeros(kept.shape, np.int64)
        lengths.T[kept.T] = sentences.value_lengths().to_numpy()
        places.T[kept.T] = np.arange(len(sentences))
        too_long[part] = lengths > MAX_PIECES
        stored = with_partner((lengths > 0) & ~too_long[part], grid)
        unpaired[part] = ~stored
        yield (lengths * stored)[stored.any(axis=1)], sentences.take(places[stored]).flatten().to_numpy()
    rows.drop(too_long, "too_long")
    rows.drop(unpaired, "unpaired")


def make_shards(rows: Rows, encoders: Encoders, directions: Collection[Direction]) -> Iterator[Shard]:
    waiting: list[_Part] = []
    for lengths, ids in tokenise(rows, encoders, directions):
        if len(ids):
            waiting.append((lengths, ids))
        if sum(array.size for part in waiting for array in part) >= SHARD_VALUES:
            yield _join(rows, waiting)
            waiting = []
    if waiting:
        yield _join(rows, waiting)


def _encode(batch: pa.RecordBatch, kept: Mask, encoders: Encoders) -> pa.ListArray:
    """The kept sentences' ids, one language after another."""
    columns = zip(batch.column_names, batch.columns, kept.T, strict=True)
    encoded = [
        ids
        for tag, column, mask in columns
        if mask.any()
        for ids in encoders[tag](column.filter(mask).to_pylist())
    ]
    return pa.array(encoded, pa.list_(pa.int32()))


def _join(rows: Rows, parts: list[_Part]) -> Shard:
    lengths, ids = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    return Shard(tuple(rows.languages), np.append(0, np.cumsum(lengths)).astype(np.int32), ids)
