"""Users' corpora as multi-way rows: line-aligned text files, or a Parquet table."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from manyway import languages, storage
from manyway.errors import UserError
from manyway.languages import Direction
from manyway.text.lines import read_lines

BATCH_CELLS = 1 << 18

# Nearly any three letters are some language's code. As a suffix or a column's name, these are not.
_NOT_LANGUAGES = frozenset(
    {"aln", "bak", "bin", "bpe", "csv", "dev", "doc", "hyp", "ids", "key", "log", "new", "old", "out", "raw"}
    | {"ref", "set", "sgm", "sh", "spm", "src", "tag", "tar", "tgt", "tmp", "trg", "tsv", "txt", "uid", "uri"}
    | {"url", "xml", "yml"}
)


@dataclass(frozen=True)
class Corpus(ABC):
    """Rows that say the same thing in several languages."""

    path: str
    parts: dict[str, str]
    """For each language, as a canonical tag, its file or column."""

    @property
    def languages(self) -> list[str]:
        return sorted(self.parts)

    def batches(self, wanted: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """Stream the rows as written, with one text column for each wanted language (default: all).

        A cell is null where a table has none. Files of unequal length are refused when the first ends.
        """
        wanted = self.languages if wanted is None else wanted
        parts = [self.parts[language] for language in wanted]
        for columns in self._read(parts, max(BATCH_CELLS // len(parts), 1)):
            yield pa.record_batch(columns, names=wanted)

    def table(self, wanted: Sequence[str] | None = None) -> pa.Table:
        """All rows at once, for a dev or test set."""
        return pa.Table.from_batches(self.batches(wanted), text_schema(wanted or self.languages))

    def digest(self, wanted: Sequence[str]) -> str:
        """Changes with the text of these languages, and not with where or how it is stored."""
        digests = [xxhash.xxh3_128() for _ in wanted]
        for batch in self.batches(wanted):
            for digest, column in zip(digests, batch.columns, strict=True):
                digest.update("\0".join([*column.fill_null("").to_pylist(), ""]).encode())
        return xxhash.xxh3_128_hexdigest(b"".join(digest.digest() for digest in digests))

    @abstractmethod
    def _read(self, parts: list[str], rows: int) -> Iterator[list[pa.Array]]: ...


class _LineFiles(Corpus):
    def _read(self, parts: list[str], rows: int) -> Iterator[list[pa.Array]]:
        readers = [read_lines(file) for file in parts]
        done = 0
        while any(columns := [list(islice(reader, rows)) for reader in readers]):
            for other, column in enumerate(columns):
                if len(column) != len(columns[0]):
                    first, second = (
                        f"{parts[i]} has {done + len(columns[i]) + sum(1 for _ in readers[i])} lines"
                        for i in (0, other)
                    )
                    raise UserError(f"{first} but {second}; they must be aligned line by line")
            done += len(columns[0])
            yield [pa.array(column, pa.large_string()) for column in columns]


class _Table(Corpus):
    def _read(self, parts: list[str], rows: int) -> Iterator[list[pa.Array]]:
        with _parquet(self.path) as file:
            for batch in file.iter_batches(rows, columns=parts):
                batch.validate(full=True)
                yield [batch[part].cast(pa.large_string()) for part in parts]


def text_schema(tags: Iterable[str]) -> pa.Schema:
    return pa.schema([(tag, pa.large_string()) for tag in tags])


def pairs(table: pa.Table, direction: Direction) -> tuple[list[str], list[str]]:
    """The sources and targets of the rows that have text in both of a direction's languages."""
    if not set(direction) <= set(table.column_names):
        return [], []
    rows = zip(*(table[language].to_pylist() for language in direction), strict=True)
    both = [row for row in rows if all(text and not text.isspace() for text in row)]
    return [source for source, _ in both], [target for _, target in both]


def open_corpus(path: storage.Location) -> Corpus:
    """The corpus at `path`: a Parquet file, or a prefix that finds train.en, train.de.gz and so on."""
    path = str(path)
    fs, inner = storage.filesystem(path)
    if fs.isfile(inner):
        with fs.open(inner, "rb") as stream:
            if stream.read(4) == b"PAR1":
                return _open_table(path)
    if files := _find_files(path):
        return _LineFiles(path, _by_language(path, files))
    if fs.isfile(f"{inner}.parquet"):
        return _open_table(f"{path}.parquet")
    example = "a Parquet file, or a prefix such as corpora/train for train.en and train.de"
    if fs.exists(inner):
        raise UserError(f"{path} is not a corpus; give {example}")
    raise UserError(f"no corpus at {path}; give {example}")


def _find_files(prefix: str) -> list[tuple[str, str]]:
    """The language and path of each file named PREFIX.LANG, or else PREFIX_LANG or PREFIX-LANG."""
    folder, slash, stem = prefix.rpartition("/")
    fs, inner = storage.filesystem(folder + slash or ".")
    if not fs.isdir(inner):
        return []
    names = sorted(entry.rpartition("/")[2] for entry in fs.ls(inner, detail=False))
    for separator in (r"(?:[-.](?:src|ref))?\.", "[-_]"):
        start = re.escape(stem.rstrip("._-")) + separator
        pattern = re.compile(start + r"([\w-]+)(?i:\.txt)?(?i:\.gz|\.zst)?")
        found = [
            (language, folder + slash + name)
            for name in names
            if (match := pattern.fullmatch(name)) and (language := _language_named(match[1]))
        ]
        if found:
            return found
    return []


def _open_table(path: str) -> Corpus:
    with _parquet(path) as file:
        columns = [
            (language, field.name)
            for field in file.schema_arrow
            if _holds_text(field.type)
            and (language := _language_named(field.name))
            and not (language == "id" and _holds_identifiers(file, field.name))
        ]
        if not columns:
            names = ", ".join(file.schema_arrow.names[:12])
            raise UserError(f"{path} has no text column named for a language, such as en; it has {names}")
    return _Table(path, _by_language(path, columns))


@contextmanager
def _parquet(path: str) -> Iterator[pq.ParquetFile]:
    fs, inner = storage.filesystem(path)
    try:
        with fs.open(inner, "rb") as stream:
            yield pq.ParquetFile(stream, buffer_size=1 << 18, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"cannot read {path} as Parquet: {error}") from error


def _holds_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _holds_identifiers(file: pq.ParquetFile, column: str) -> bool:
    """Whether a column called `id` holds keys such as 17 or menu.open, and so is not Indonesian."""
    for batch in file.iter_batches(1000, columns=[column]):
        if values := batch[0].drop_null().to_pylist():
            return not any(" " in value for value in values) and not all(map(str.isalpha, values))
    return False


def _language_named(name: str) -> str | None:
    return None if name.strip().lower() in _NOT_LANGUAGES else languages.parse(name)


def _by_language(path: str, found: Collection[tuple[str, str]]) -> dict[str, str]:
    parts: dict[str, str] = {}
    for language, part in found:
        if language in parts:
            raise UserError(f"{path} has {language} twice, as {parts[language]} and {part}; keep one")
        parts[language] = part
    return parts
