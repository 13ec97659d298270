"""Text files that are aligned line by line: train.en, train.de.gz."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa

from manyway import storage
from manyway.data.formats.base import Corpus, Part, check_distinct
from manyway.errors import UserError
from manyway.text.headings import language_coded
from manyway.text.lines import read_lines


@dataclass(frozen=True)
class AlignedFiles(Corpus):
    files: dict[str, str]

    def read(self, wanted: Sequence[str], rows: int) -> Iterator[Part]:
        files = [self.files[language] for language in wanted]
        readers = [read_lines(file) for file in files]
        done = 0
        while any(columns := [list(islice(reader, rows)) for reader in readers]):
            for other, column in enumerate(columns):
                if len(column) != len(columns[0]):
                    first, second = (
                        f"{files[i]} has {done + len(columns[i]) + sum(1 for _ in readers[i])} lines"
                        for i in (0, other)
                    )
                    raise UserError(f"{first} but {second}; they must be aligned line by line")
            done += len(columns[0])
            yield Part([pa.array(column, pa.large_string()) for column in columns])


def find_aligned(prefix: str) -> Corpus | None:
    """The files named PREFIX.LANG, or else PREFIX_LANG or PREFIX-LANG, if there are any."""
    folder, slash, stem = prefix.rpartition("/")
    fs, inner = storage.filesystem(folder + slash or ".")
    if not stem or not fs.isdir(inner):
        return None
    names = sorted(entry.rpartition("/")[2] for entry in fs.ls(inner, detail=False))
    for separator in (r"(?:[-.](?:src|ref))?\.", "[-_]"):
        start = re.escape(stem.rstrip("._-")) + separator
        pattern = re.compile(start + r"([\w-]+)(?i:\.txt)?(?i:\.gz|\.zst)?")
        found = [
            (language, folder + slash + name)
            for name in names
            if (match := pattern.fullmatch(name)) and (language := language_coded(match[1]))
        ]
        if found:
            check_distinct(prefix, found)
            return AlignedFiles(prefix, sorted(dict(found)), dict(found))
    return None
