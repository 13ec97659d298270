"""What all formats of corpus share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from manyway import storage
from manyway.data.synthetic import SyntheticManifest
from manyway.errors import UserError
from manyway.text.headings import language_named

BATCH_CELLS = 1 << 18
SAMPLE_ROWS = 1000


class Part(NamedTuple):
    """Some rows of a corpus."""

    columns: list[pa.Array]
    drafts: pa.BooleanArray | None = None
    """The rows that their file marks as not yet checked, such as fuzzy PO entries."""


@dataclass(frozen=True)
class Corpus(ABC):
    """Rows that say the same thing in several languages."""

    path: str
    languages: list[str]
    """Canonical tags, in order."""
    synthetic: SyntheticManifest | None = field(default=None, kw_only=True)

    def size(self) -> int:
        """Of its files, in bytes."""
        return file_size(self.path)

    @abstractmethod
    def read(self, wanted: Sequence[str], rows: int) -> Iterator[Part]:
        """All rows, at most `rows` at a time, with a column of `large_string` for each wanted language."""

    def parts(self, wanted: Sequence[str]) -> Iterator[Part]:
        return self.read(wanted, max(BATCH_CELLS // max(len(wanted), 1), 1))

    def batches(self, wanted: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """Stream the rows as written, drafts aside, in the wanted languages (default: all).

        A cell is null where the corpus has none. Files of unequal length are refused when the first ends.
        """
        wanted = self.languages if wanted is None else wanted
        for columns, drafts in self.parts(wanted):
            batch = pa.record_batch(columns, names=wanted)
            yield batch if drafts is None else batch.filter(pc.invert(drafts))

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


class Record(NamedTuple):
    texts: Mapping[str, str | None]
    """By canonical tag."""
    is_draft: bool = False


@dataclass(frozen=True)
class Records(Corpus):
    """A corpus that is read one row at a time."""

    records: Callable[[], Iterator[Record]]

    @classmethod
    def scan(cls, path: str, records: Callable[[], Iterator[Record]]) -> Self:
        """For a format in which any row may bring a new language."""
        return cls(path, sorted({tag for record in records() for tag in record.texts}), records)

    def read(self, wanted: Sequence[str], rows: int) -> Iterator[Part]:
        records = self.records()
        while some := list(islice(records, rows)):
            try:
                columns = [
                    pa.array([one.texts.get(tag) for one in some], pa.large_string()) for tag in wanted
                ]
            except UnicodeEncodeError as error:
                raise UserError(
                    f"{self.path} has half of a surrogate pair in {error.object[:60]!a}"
                ) from None
            yield Part(columns, pa.array([one.is_draft for one in some]))


def file_size(path: str) -> int:
    fs, inner = storage.filesystem(path)
    return fs.size(inner)


def text_schema(tags: Iterable[str]) -> pa.Schema:
    return pa.schema([(tag, pa.large_string()) for tag in tags])


def language_columns(
    path: str, headings: Sequence[str], sample: Callable[[int], list[str]]
) -> dict[str, int]:
    """The place of each language's column. `sample` gives the first texts at a place."""
    found = [(tag, place) for place, heading in enumerate(headings) if (tag := language_named(heading))]
    found = [(tag, place) for tag, place in found if not _holds_keys(headings[place], sample, place)]
    if not found:
        listed = ", ".join(heading[:30] for heading in headings[:12]) or "none"
        raise UserError(
            f"{path} has no text column named for a language, such as en or German; it has {listed}"
        )
    check_distinct(path, [(tag, headings[place]) for tag, place in found])
    return dict(sorted(found))


def _holds_keys(heading: str, sample: Callable[[int], list[str]], place: int) -> bool:
    """Whether a column such as `id` or `no` holds keys like 17 or menu.open, and so no language."""
    if heading.strip().lower() not in ("id", "no", "nr"):
        return False
    values = [value.strip() for value in sample(place) if value.strip()]
    return not any(" " in value for value in values) and not all(map(str.isalpha, values))


def check_distinct(path: str, found: Iterable[tuple[str, str]]) -> None:
    """Refuse two files or columns for one language."""
    first: dict[str, str] = {}
    for language, name in found:
        if language in first:
            raise UserError(f"{path} has {language} twice, as {first[language]} and {name}; keep one")
        first[language] = name
