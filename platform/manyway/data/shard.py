"""Tokenised rows of a corpus in one Arrow file. Each sentence is stored once, whatever the directions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from manyway.data.identity import Mask
from manyway.languages import Direction, split_direction


@dataclass(frozen=True)
class Shard:
    """The sentence of `row` in `languages[column]` is `ids[offsets[cell]:offsets[cell + 1]]`, where
    `cell = row * len(languages) + column`. It has no tags or end mark, and is empty where there is none.
    """

    LINKS: ClassVar = pa.large_list(pa.uint8())

    languages: tuple[str, ...]
    offsets: NDArray[np.int32]
    ids: NDArray[np.int32]
    corpus: int = 0
    """Its corpus's place in `data.train`."""
    tags: tuple[str, ...] = ()
    notes: NDArray[np.int32] | None = None
    """A row for each of `ids`: its annotation, as the codec keeps it."""
    links: dict[Direction, tuple[NDArray[np.int64], NDArray[np.uint8]]] = field(default_factory=dict)
    """For each aligned pair of languages, the rows' offsets into the places of linked pieces, two by two."""

    @property
    def rows(self) -> int:
        return (len(self.offsets) - 1) // len(self.languages)

    def span(self, row: int, language: str) -> slice:
        cell = row * len(self.languages) + self.languages.index(language)
        return slice(*self.offsets[cell : cell + 2].tolist())

    def rows_with(self, languages: Sequence[str]) -> NDArray[np.int64]:
        lengths = np.diff(self.offsets).reshape(self.rows, -1)
        return np.flatnonzero(lengths[:, [self.languages.index(tag) for tag in languages]].all(axis=1))

    def linked(self, row: int, first: str, second: str) -> Mask | None:
        """`[first's pieces, second's]`. Two languages are also linked through a third that both are."""
        if (found := self._stored_links(row, first, second)) is not None:
            return found
        for between in (pair[1 - pair.index(first)] for pair in self.links if first in pair):
            onward = self._stored_links(row, between, second)
            if onward is not None and (there := self._stored_links(row, first, between)) is not None:
                return there @ onward
        return None

    def _stored_links(self, row: int, first: str, second: str) -> Mask | None:
        pair = (first, second) if (first, second) in self.links else (second, first)
        if pair not in self.links:
            return None
        offsets, places = self.links[pair]
        if not len(own := places[offsets[row] : offsets[row + 1]]):
            return None
        spans = self.span(row, pair[0]), self.span(row, pair[1])
        linked = np.zeros([span.stop - span.start for span in spans], bool)
        linked[own[::2], own[1::2]] = True
        return linked if pair[0] == first else linked.T

    def batch(self) -> pa.RecordBatch:
        cells = pa.ListArray.from_arrays(self.offsets, self.ids)
        columns = {"sentences": pa.FixedSizeListArray.from_arrays(cells, len(self.languages))}
        if self.notes is not None:
            pieces = pa.FixedSizeListArray.from_arrays(self.notes.ravel(), self.notes.shape[1])
            columns["notes"] = pa.ListArray.from_arrays(self.offsets[:: len(self.languages)].copy(), pieces)
        for pair, links in self.links.items():
            columns[":".join(pair)] = pa.LargeListArray.from_arrays(*links)
        about = {
            "languages": " ".join(self.languages),
            "corpus": str(self.corpus),
            "tags": " ".join(self.tags),
        }
        return pa.record_batch(columns, metadata=about)

    @classmethod
    def of(cls, batch: pa.RecordBatch) -> Self:
        """Nothing is copied."""
        about = {key.decode(): value.decode() for key, value in batch.schema.metadata.items()}
        cells, notes = batch["sentences"].values, None
        if "notes" in batch.column_names:
            pieces = batch["notes"].values
            notes = pieces.values.to_numpy().reshape(-1, pieces.type.list_size)
        return cls(
            tuple(about["languages"].split()),
            cells.offsets.to_numpy(),
            cells.values.to_numpy(),
            int(about.get("corpus", 0)),
            tuple(about.get("tags", "").split()),
            notes,
            {
                split_direction(name): (batch[name].offsets.to_numpy(), batch[name].values.to_numpy())
                for name in batch.column_names
                if ":" in name
            },
        )

    @classmethod
    def open(cls, file: Path) -> Self:
        return cls.of(pa.ipc.open_file(pa.memory_map(str(file))).get_batch(0))


def seen_file(shard_file: str) -> str:
    """The name of the file that holds the folded hashes of a shard's sentences."""
    return shard_file.removesuffix(".arrow") + "-seen.safetensors"
