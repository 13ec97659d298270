"""A corpus during preparation: its text on disk, and two hashes of each sentence in memory."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, reduce
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from manyway.data.formats.base import text_schema
from manyway.data.sources import Source
from manyway.text.placeholders import MAY_HOLD, STAND_IN, mask_row

Hashes = NDArray[np.uint64]
Mask = NDArray[np.bool_]


EXAMPLES = 3
"""Of each reason for dropping."""


class Dropped(NamedTuple):
    corpus: str
    row: int
    """From 1: the line of line-aligned files, else the entry."""
    language: str
    text: str


@dataclass
class Rows:
    """The arrays are `[rows, languages]`. A sentence is dropped by clearing its place in `kept`."""

    path: str
    languages: list[str]
    file: Path
    kept: Mask
    exact: Hashes
    folded: Hashes
    """Equal for sentences that differ only in case, punctuation, spacing or Unicode form."""
    dropped: Counter[str] = field(default_factory=Counter)
    """Sentences, by reason."""
    first_dropped: dict[str, list[tuple[int, int]]] = field(default_factory=dict)

    @classmethod
    def read(cls, source: Source, file: Path) -> Self:
        """Copy a corpus to `file` as a model will see it, hash it, and drop its drafts and blanks."""
        tags = list(source.columns)
        hashes, present = [np.zeros((2, 0, len(tags)), np.uint64)], [np.zeros((0, len(tags)), bool)]
        drafts = [np.zeros(0, bool)]
        with pa.ipc.new_file(file, text_schema(tags)) as writer:
            for part in source.corpus.parts(list(source.columns.values())):
                columns = [_trim(column) for column in _masked(part.columns, tags)]
                writer.write_batch(pa.record_batch(columns, names=tags))
                hashes.append(np.stack([_hash_column(column) for column in columns], axis=-1))
                present.append(np.stack([_as_numpy(column.is_valid()) for column in part.columns], axis=-1))
                drafts.append(_as_numpy(part.drafts) if part.drafts else np.zeros(len(columns[0]), bool))
        rows = cls(source.corpus.path, tags, file, np.concatenate(present), *np.concatenate(hashes, axis=1))
        rows.drop(np.concatenate(drafts), "draft")
        rows.drop(rows.exact == 0, "blank")
        return rows

    def sizes(self) -> NDArray[np.int32]:
        """Each sentence's length in bytes."""
        sizes = np.zeros(self.kept.shape, np.int32)
        for rows, batch in self.batches():
            sizes[rows] = np.transpose([pc.binary_length(column).fill_null(0) for column in batch.columns])
        return sizes

    def drop(self, which: Mask, reason: str) -> None:
        """Drop the marked sentences, or the marked rows if `which` has one dimension."""
        lost = self.kept & (which if which.ndim == 2 else which[:, None])
        self.dropped[reason] += int(lost.sum())
        self.kept &= ~lost
        first = self.first_dropped.setdefault(reason, [])
        first += [
            (row, int(lost[row].argmax())) for row in np.flatnonzero(lost.any(axis=1))[:EXAMPLES].tolist()
        ]

    def examples(self) -> Iterator[tuple[str, Dropped]]:
        """The first sentences that were dropped for each reason."""
        for rows, batch in self.batches():
            for reason, places in self.first_dropped.items():
                for row, column in places:
                    if rows.start <= row < rows.stop:
                        text = batch[column][row - rows.start].as_py() or ""
                        yield reason, Dropped(self.path, row + 1, self.languages[column], text[:200])

    def batches(self) -> Iterator[tuple[slice, pa.RecordBatch]]:
        """The text a part at a time, dropped sentences included, with the rows of each part."""
        start = 0
        with pa.OSFile(str(self.file)) as stream:
            reader = pa.ipc.open_file(stream)
            for index in range(reader.num_record_batches):
                batch = reader.get_batch(index)
                yield slice(start, start + batch.num_rows), batch
                start += batch.num_rows

    def table(self) -> pa.Table:
        """What is kept, with null for a row's other sentences."""
        parts = []
        for rows, batch in self.batches():
            kept = self.kept[rows]
            columns = [pc.if_else(kept[:, i], column, None) for i, column in enumerate(batch.columns)]
            parts.append(pa.record_batch(columns, names=self.languages).filter(kept.any(axis=1)))
        return pa.Table.from_batches(parts, text_schema(self.languages))


def hash_texts(texts: Iterable[str]) -> Hashes:
    """Never zero, which stands for no sentence."""
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, texts)), np.uint64) | np.uint64(1)


def fold(text: str) -> str:
    """`text` regardless of its case, punctuation, spacing, Unicode form and placeholders' numbers."""
    unnumbered = STAND_IN.sub("\ufffc", text) if "{" in text else text
    words = unicodedata.normalize("NFKC", unnumbered).casefold().translate(_punctuation_to_spaces()).split()
    return " ".join(words) or text


@cache
def _punctuation_to_spaces() -> str:
    return "".join(" " if unicodedata.category(chr(code))[0] == "P" else chr(code) for code in range(0x10000))


def _as_numpy(flags: pa.BooleanArray) -> Mask:
    return flags.to_numpy(zero_copy_only=False)


def _masked(columns: list[pa.Array], languages: list[str]) -> list[pa.Array]:
    """The columns with placeholders and markup hidden, as in translation. English sets the numbering."""
    holds = (pc.match_substring_regex(column, MAY_HOLD.pattern).fill_null(False) for column in columns)
    which = reduce(pc.or_, holds)
    if not which.true_count:
        return columns
    order = sorted(range(len(languages)), key=lambda index: not languages[index].startswith("en"))
    rows = zip(*(columns[index].filter(which).to_pylist() for index in order), strict=True)
    masked = dict(zip(order, zip(*map(mask_row, rows), strict=True), strict=True))
    return [
        pc.replace_with_mask(column, which, pa.array(masked[index], column.type))
        for index, column in enumerate(columns)
    ]


def _trim(column: pa.Array) -> pa.Array:
    """One line for each sentence, without outer space or the mark that joined files leave; null if blank."""
    if pc.any(pc.match_substring(column, "\n")).as_py():
        column = pc.replace_substring_regex(column, r"\s*\n\s*", " ")
    column = pc.utf8_trim_whitespace(pc.utf8_ltrim(column, "\ufeff"))
    return pc.if_else(pc.equal(pc.binary_length(column), 0), None, column)


def _hash_column(column: pa.Array) -> Hashes:
    """`[2, rows]`: exact, then folded."""
    texts = column.drop_null().to_pylist()
    hashes = np.zeros((2, len(column)), np.uint64)
    hashes[:, _as_numpy(column.is_valid())] = (
        hash_texts(texts),
        hash_texts(map(fold, texts)),
    )
    return hashes
