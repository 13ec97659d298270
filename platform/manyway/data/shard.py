"""Tokenised rows of a corpus in one Arrow file. Each sentence is stored once, whatever the directions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


@dataclass(frozen=True)
class Shard:
    """The sentence of `row` in `languages[column]` is `ids[offsets[cell]:offsets[cell + 1]]`, where
    `cell = row * len(languages) + column`. It has no tags or end mark, and is empty where there is none.
    """

    languages: tuple[str, ...]
    offsets: NDArray[np.int32]
    ids: NDArray[np.int32]

    @property
    def rows(self) -> int:
        return (len(self.offsets) - 1) // len(self.languages)

    def write(self, file: Path) -> None:
        cells = pa.ListArray.from_arrays(self.offsets, self.ids)
        rows = pa.FixedSizeListArray.from_arrays(cells, len(self.languages))
        table = pa.table({"sentences": rows}, metadata={"languages": " ".join(self.languages)})
        with pa.ipc.new_file(file, table.schema) as writer:
            writer.write_table(table)

    @classmethod
    def open(cls, file: Path) -> Self:
        """Map the file; nothing is copied."""
        batch = pa.ipc.open_file(pa.memory_map(str(file))).get_batch(0)
        cells = batch.column("sentences").values
        languages = tuple(batch.schema.metadata[b"languages"].decode().split())
        return cls(languages, cells.offsets.to_numpy(), cells.values.to_numpy())
