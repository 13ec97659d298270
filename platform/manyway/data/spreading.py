"""Work on many blocks, here or on a cluster. Tasks pass their results on through files."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar
from uuid import uuid4

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from manyway import storage
from manyway.data.identity import Hashes

KEYS_A_PARTITION = 1 << 24

_Item = TypeVar("_Item")
Spread = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]
"""A function's result for each item, in order. It may be called twice for one item, and on any machine."""


def in_turn(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    return [function(item) for item in items]


@dataclass(frozen=True)
class Scratch:
    """A folder of Arrow files that all tasks can reach."""

    folder: str

    def path(self, name: str) -> str:
        return storage.join(self.folder, name)

    def write(self, name: str, *batches: pa.RecordBatch) -> None:
        fs, inner = storage.filesystem(self.path(name))
        with fs.open(inner, "wb") as stream, pa.ipc.new_file(stream, batches[0].schema) as writer:
            for batch in batches:
                writer.write_batch(batch)

    def read(self, name: str, index: int = 0) -> pa.RecordBatch:
        with self._open(name) as stream:
            return pa.ipc.open_file(stream).get_batch(index)

    def move(self, name: str, folder: Path) -> None:
        if storage.is_remote(self.folder):
            fs, inner = storage.filesystem(self.path(name))
            fs.get_file(inner, str(folder / name))
        else:
            Path(self.path(name)).rename(folder / name)

    def _open(self, name: str) -> Any:
        if not storage.is_remote(self.folder):
            return pa.memory_map(self.path(name))
        fs, inner = storage.filesystem(self.path(name))
        return fs.open(inner, "rb", cache_type="none")


@contextmanager
def scratch_beside(location: str, draft: Path) -> Iterator[Scratch]:
    """In the `draft` of a local folder, or next to a remote one. It is deleted at the end."""
    folder = (
        f"{storage.absolute(location)}.{uuid4().hex}" if storage.is_remote(location) else f"{draft}/scratch"
    )
    if not storage.is_remote(folder):
        Path(folder).mkdir()
    try:
        yield Scratch(folder)
    finally:
        storage.remove(folder)


@dataclass(frozen=True)
class Exchange:
    """Answers that depend on all equal keys, wherever they stand.

    Each item's keys are dealt into partitions by their value, so that no task holds more than one partition.
    """

    scratch: Scratch
    name: str
    items: int
    partitions: int

    @classmethod
    def run(
        cls,
        spread: Spread,
        scratch: Scratch,
        name: str,
        items: Sequence[_Item],
        keys_of: Callable[[_Item], Hashes],
        answer: Callable[[Hashes], NDArray],
        about: int,
    ) -> Self:
        """`answer` is given a partition's keys in the items' order, and has a value for each.

        `about` is roughly the number of keys.
        """
        self = cls(scratch, name, len(items), 1 + about // KEYS_A_PARTITION)
        spread(partial(self._deal, keys_of), list(enumerate(items)))
        spread(partial(self._answer, answer), range(self.partitions))
        return self

    def answers(self, item: int) -> NDArray:
        """For each key of the item at this index."""
        parts = (self.scratch.read(f"{self.name}-answers-{each}", item) for each in range(self.partitions))
        table = pa.Table.from_batches(list(parts))
        return table["answer"].to_numpy()[np.argsort(table["place"].to_numpy(), kind="stable")]

    def _deal(self, keys_of: Callable[[_Item], Hashes], numbered: tuple[int, _Item]) -> None:
        number, item = numbered
        keys = keys_of(item)
        partition = ((keys >> 32) % self.partitions).astype(np.int64)
        ends = np.cumsum(np.bincount(partition, minlength=self.partitions))
        dealt = np.split(np.argsort(partition, kind="stable").astype(np.uint32), ends[:-1])
        batches = (pa.record_batch({"key": keys[places], "place": places}) for places in dealt)
        self.scratch.write(f"{self.name}-keys-{number}", *batches)

    def _answer(self, answer: Callable[[Hashes], NDArray], partition: int) -> None:
        asked = [self.scratch.read(f"{self.name}-keys-{item}", partition) for item in range(self.items)]
        answers = answer(np.concatenate([batch["key"].to_numpy() for batch in asked]))
        parts = np.split(answers, np.cumsum([batch.num_rows for batch in asked[:-1]], dtype=np.int64))
        batches = (
            pa.record_batch({"answer": part, "place": batch["place"]})
            for part, batch in zip(parts, asked, strict=True)
        )
        self.scratch.write(f"{self.name}-answers-{partition}", *batches)
