"""From cleaned rows to shards."""

from collections.abc import Iterator, Set

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from manyway.data.cleaning import direction_grid, with_partner
from manyway.data.rows import Mask, Rows
from manyway.data.shard import Shard
from manyway.errors import UserError
from manyway.languages import Direction
from manyway.text.codec import Codec

MAX_LENGTH = 256
"""The most ids on either side of a training pair."""
FRAME_IDS = 4
"""Room for a sentence's tags and end mark."""
SHARD_VALUES = 1 << 24

_Part = tuple[NDArray[np.int32], NDArray[np.int32]]
"""The lengths `[rows, languages]` and the ids of some rows."""


class Tokeniser:
    """Encodes rows a batch at a time, and drops from them the sentences that turn out too long."""

    def __init__(self, codec: Codec, directions: Set[Direction], max_length: int = MAX_LENGTH) -> None:
        self._directions = directions
        self._most_pieces = min(max_length, MAX_LENGTH) - FRAME_IDS
        self._vocabularies = {target: codec.vocabulary for _, target in directions}
        for source in sorted({source for source, _ in directions}):
            if self._vocabularies.setdefault(source, codec.source_vocabulary) is not codec.source_vocabulary:
                raise UserError(
                    f"data.directions: model.parent splits sources and targets differently, so {source} "
                    "cannot be both in one run"
                )

    def shards(self, rows: Rows) -> Iterator[Shard]:
        waiting: list[_Part] = []
        for lengths, ids in self._parts(rows):
            if len(ids):
                waiting.append((lengths, ids))
            if sum(array.size for part in waiting for array in part) >= SHARD_VALUES:
                yield _join(rows, waiting)
                waiting = []
        if waiting:
            yield _join(rows, waiting)

    def drop_too_long(self, rows: Rows) -> None:
        for _ in self._parts(rows):
            pass

    def _parts(self, rows: Rows) -> Iterator[_Part]:
        grid = direction_grid(rows.languages, self._directions)
        too_long, stored = np.zeros_like(rows.kept), np.zeros_like(rows.kept)
        for part, batch in rows.batches():
            kept = rows.kept[part]
            sentences = self._encode(batch, kept)
            lengths, places = np.zeros(kept.shape, np.int32), np.zeros(kept.shape, np.int64)
            lengths.T[kept.T] = sentences.value_lengths().to_numpy()
            places.T[kept.T] = np.arange(len(sentences))
            too_long[part] = lengths > self._most_pieces
            stored[part] = here = with_partner((lengths > 0) & ~too_long[part], grid)
            yield (lengths * here)[here.any(axis=1)], sentences.take(places[here]).flatten().to_numpy()
        rows.drop(too_long, "too_long")
        rows.drop(~stored, "unpaired")

    def _encode(self, batch: pa.RecordBatch, kept: Mask) -> pa.ListArray:
        """The kept sentences' ids, one language after another."""
        encoded = []
        for tag, mask in zip(batch.column_names, kept.T, strict=True):
            encoded += self._vocabularies[tag].encode_all(batch[tag].filter(mask).to_pylist())
        return pa.array(encoded, pa.list_(pa.int32()))


def _join(rows: Rows, parts: list[_Part]) -> Shard:
    lengths, ids = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    return Shard(tuple(rows.languages), np.append(0, np.cumsum(lengths)).astype(np.int32), ids)
