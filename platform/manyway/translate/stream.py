"""Lines in and lines out, in bounded memory."""

import json
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import BinaryIO, Generic, TypeVar

from fsspec.implementations.local import LocalFileSystem

from manyway import storage
from manyway.errors import UserError
from manyway.text.annotation import read_sentences
from manyway.translate.result import Translation

BATCH_LINES = 2000
BATCH_CHARACTERS = 400_000
PATIENCE_SECONDS = 0.005
"""How long a line waits for others to share its batch."""

_Line = TypeVar("_Line", bound=Sized)


def in_step(paths: Sequence[str | None], fields: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """A line of each file at a time. A missing file is refused at once, and a shorter one when it ends."""
    files = [read_sentences(path, fields) for path in paths]

    def rows() -> Iterator[tuple[str, ...]]:
        for done, row in enumerate(zip_longest(*files)):
            if None in row:
                counts = [
                    done if line is None else done + 1 + sum(1 for _ in rest)
                    for line, rest in zip(row, files, strict=True)
                ]
                other = next(index for index, count in enumerate(counts) if count != counts[0])
                first, second = (paths[index] or "standard input" for index in (0, other))
                raise UserError(
                    f"{first} has {counts[0]} lines but {second} has {counts[other]}; "
                    "they must be aligned line by line"
                )
            yield row

    return rows()


def batches(
    lines: Iterable[_Line], size: int = BATCH_LINES, length: Callable[[_Line], int] = len
) -> Iterator[list[_Line]]:
    """Batches of `size` lines, or of fewer where lines are long."""
    batch: list[_Line] = []
    characters = 0
    for line in lines:
        batch.append(line)
        characters += length(line)
        if len(batch) == size or characters * BATCH_LINES >= BATCH_CHARACTERS * size:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


class Arrivals(Generic[_Line]):
    """Batches of whatever lines have arrived, so that a terminal or a slow pipe is answered line by line.

    A thread reads at most one batch ahead.
    """

    def __init__(self, lines: Iterable[_Line], length: Callable[[_Line], int] = len) -> None:
        self._length = length
        self._batch: list[_Line] = []
        self._characters = 0
        self._ended = False
        self._error: Exception | None = None
        self._changed = threading.Condition()
        # The thread holds on to standard input: at exit, Python aborts if it closes a stream being read.
        threading.Thread(target=lambda held=sys.stdin: self._read(lines), daemon=True).start()

    def __iter__(self) -> Iterator[list[_Line]]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._batch or self._ended)
                self._changed.wait_for(lambda: self._is_full() or self._ended, PATIENCE_SECONDS)
                batch, self._batch, self._characters = self._batch, [], 0
                self._changed.notify()
            if batch:
                yield batch
            elif self._error:
                raise self._error
            else:
                return

    def _is_full(self) -> bool:
        return len(self._batch) >= BATCH_LINES or self._characters >= BATCH_CHARACTERS

    def _read(self, lines: Iterable[_Line]) -> None:
        try:
            for line in lines:
                with self._changed:
                    self._batch.append(line)
                    self._characters += self._length(line)
                    if len(self._batch) == 1 or self._is_full():
                        self._changed.notify()
                    self._changed.wait_for(lambda: not self._is_full())
        except Exception as error:
            self._error = error
        with self._changed:
            self._ended = True
            self._changed.notify()


def render(results: Iterable[Translation], as_json: bool) -> bytes:
    """One line for each result."""
    lines = (json.dumps(r.as_json(), ensure_ascii=False) if as_json else r.text for r in results)
    return "".join(f"{line}\n" for line in lines).encode()


@contextmanager
def open_output(path: str) -> Iterator[BinaryIO]:
    """A file that appears whole or not at all, compressed if its name says so; or a device or pipe."""
    if path.endswith("/"):
        raise UserError(f"{path} names a folder; give the output's file name")
    if not storage.is_remote(path):
        local = Path(storage.absolute(path))
        if local.exists() and not local.is_file():
            with local.open("wb") as device:
                yield device
            return
        path = str(local.resolve())  # a link stays a link
    with storage.whole_file(path) as draft, LocalFileSystem().open(draft, "wb", compression="infer") as file:
        yield file
