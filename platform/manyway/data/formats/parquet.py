"""Parquet tables, with a column for each language or with a `translation` column that holds those."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from manyway import storage
from manyway.data.formats.base import SAMPLE_ROWS, Corpus, Part, language_columns
from manyway.errors import UserError


@dataclass(frozen=True)
class Parquet(Corpus):
    columns: dict[str, str]

    def read(self, wanted: Sequence[str], rows: int) -> Iterator[Part]:
        for columns in _read(self.path, [self.columns[language] for language in wanted], rows):
            yield Part(columns)


def open_parquet(path: str) -> Corpus:
    with _file(path) as file:
        schema = file.schema_arrow.empty_table().flatten().schema
    names = [field.name for field in schema if _holds_text(field.type)]

    def sample(place: int) -> list[str]:
        batches = (column.drop_null().to_pylist() for (column,) in _read(path, [names[place]], SAMPLE_ROWS))
        return next(filter(None, batches), [])

    places = language_columns(path, [name.removeprefix("translation.") for name in names], sample)
    return Parquet(path, list(places), {language: names[place] for language, place in places.items()})


def _read(path: str, names: list[str], rows: int) -> Iterator[list[pa.Array]]:
    with _file(path) as file:
        for batch in file.iter_batches(rows, columns=names):
            batch.validate(full=True)
            flat = pa.table(batch).flatten()
            yield [flat[name].combine_chunks().cast(pa.large_string()) for name in names]


@contextmanager
def _file(path: str) -> Iterator[pq.ParquetFile]:
    fs, inner = storage.filesystem(path)
    try:
        with fs.open(inner, "rb") as stream:
            yield pq.ParquetFile(stream, buffer_size=1 << 18, pre_buffer=False)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise UserError(f"cannot read {path} as Parquet: {' '.join(str(error).split())}") from error


def _holds_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())
