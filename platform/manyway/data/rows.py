"""A corpus during preparation: its text on disk, and two hashes of each sentence in memory."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, reduce
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from manyway.data.corpus import text_schema
from manyway.data.sources import Source
from manyway.text.placeholders import MAY_HOLD, STAND_IN, mask_row

Hashes = NDArray[np.uint64]
Mask = NDArray[np.bool_]


@dataclass
class Rows:
    """The arrays are `[rows, languages]`. A sentence is dropped by clearing its place in `kept`."""

    languages: list[str]
    file: Path
    kept: Mask
    exact: Hashes
    folded: Hashes
    """Equal for sentences that differ only in case, punctuation, spacing or Unicode form."""
    dropped: Counter[str]
    """Sentences, by reason."""

    @classmethod
    def read(cls, source: Source, file: Path) -> Self:
        """Copy a corpus to `file`, as a model will see it and without blanks, and hash it."""
        tags = list(source.columns)
        parts, blanks = [np.zeros((2, 0, len(tags)), np.uint64)], 0
        with pa.ipc.new_file(file, text_schema(tags)) as writer:
            for batch in source.corpus.batches(list(source.columns.values())):
                columns = [_trim(column) for column in _masked(batch, tags)]
                blanks += sum(c.null_count for c in columns) - sum(c.null_count for c in batch.columns)
                writer.write_batch(pa.record_batch(columns, names=tags))
                parts.append(np.stack([_hash_column(column) for column in columns], axis=-1))
        exact, folded = np.concatenate(parts, axis=1)
        return cls(tags, file, exact != 0, exact, folded, Counter(blank=blanks))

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


def _masked(batch: pa.RecordBatch, languages: list[str]) -> list[pa.Array]:
    """The columns with placeholders and markup hidden, as in translation. English sets the numbering."""
    holds = (pc.match_substring_regex(column, MAY_HOLD.pattern).fill_null(False) for column in batch.columns)
    which = reduce(pc.or_, holds)
    if not which.true_count:
        return batch.columns
    order = sorted(range(len(languages)), key=lambda index: not languages[index].startswith("en"))
    rows = zip(*(batch[index].filter(which).to_pylist() for index in order), strict=True)
    masked = dict(zip(order, zip(*map(mask_row, rows), strict=True), strict=True))
    return [
        pc.replace_with_mask(column, which, pa.array(masked[index], column.type))
        for index, column in enumerate(batch.columns)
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
    hashes[:, column.is_valid().to_numpy(zero_copy_only=False)] = (
        hash_texts(texts),
        hash_texts(map(fold, texts)),
    )
    return hashes
