"""Text files that are aligned line by line: train.en, train.de.gz. In CoNLL-U a sentence is a line."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import pyarrow as pa

from manyway import storage
from manyway.data.formats.base import Corpus, Part, check_distinct, file_size
from manyway.errors import UserError
from manyway.text.annotation import is_conllu, read_sentences
from manyway.text.headings import language_coded

_ENDING = r"([\w-]+)(?i:\.txt|\.conllu)?(?i:\.gz|\.zst)?"


@dataclass(frozen=True)
class AlignedFiles(Corpus):
    files: dict[str, str]
    fields: Sequence[str] = ()
    """What to keep of CoNLL-U's annotation, which is then given as `word|lemma|tag` text."""

    def size(self) -> int:
        return sum(map(file_size, self.files.values()))

    def read(self, wanted: Sequence[str], rows: int) -> Iterator[Part]:
        files = [self.files[language] for language in wanted]
        readers = [read_sentences(file, self.fields) for file in files]
        done = 0
        while any(columns := [list(islice(reader, rows)) for reader in readers]):
            size = min(map(len, columns))
            if size < max(map(len, columns)):
                surplus = [
                    lines_left(chain(own[size:], rest)) for own, rest in zip(columns, readers, strict=True)
                ]
                if other := next((i for i, extra in enumerate(surplus) if extra != surplus[0]), 0):
                    first, second = (
                        f"{files[i]} has {done + size + surplus[i]} "
                        + ("sentences" if is_conllu(files[i]) else "lines")
                        for i in (0, other)
                    )
                    raise UserError(f"{first} but {second}; they must be aligned line by line")
            done += size
            if size:
                yield Part([pa.array(column[:size], pa.large_string()) for column in columns])


def lines_left(lines: Iterable[str]) -> int:
    """Blank lines at the end do not count."""
    return max((number for number, line in enumerate(lines, 1) if line.strip()), default=0)


def one_language(file: str, fields: Sequence[str] = ()) -> Corpus | None:
    """A file such as news.de or news.de.txt.gz, by its whole name."""
    match = re.search(rf"[^/]+?\.{_ENDING}$", file)
    language = match and language_coded(match[1])
    return AlignedFiles(file, [language], {language: file}, fields) if language else None


def find_aligned(prefix: str, fields: Sequence[str] = ()) -> Corpus | None:
    """The files named PREFIX.LANG, or else PREFIX_LANG or PREFIX-LANG, if there are any.

    Of a language's text and its CoNLL-U, the second is taken if `fields` of annotation are wanted.
    """
    folder, slash, stem = prefix.rpartition("/")
    fs, inner = storage.filesystem(folder + slash or ".")
    if not stem or not fs.isdir(inner):
        return None
    names = sorted(entry.rpartition("/")[2] for entry in fs.ls(inner, detail=False))
    for separator in (r"(?:[-.](?:src|ref))?\.", "[-_]"):
        start = re.escape(stem.rstrip("._-")) + separator
        pattern = re.compile(start + _ENDING)
        found = [
            (language, folder + slash + name)
            for name in names
            if (match := pattern.fullmatch(name)) and (language := language_coded(match[1]))
        ]
        suited = {language for language, file in found if is_conllu(file) == bool(fields)}
        found = [(tag, file) for tag, file in found if tag not in suited or is_conllu(file) == bool(fields)]
        if found:
            check_distinct(prefix, found)
            return AlignedFiles(prefix, sorted(dict(found)), dict(found), fields)
    return None
