"""Users' corpora, in any format, as multi-way rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from manyway import storage
from manyway.data.formats.aligned import find_aligned, one_language
from manyway.data.formats.base import Corpus, Part
from manyway.data.formats.catalogues import open_po
from manyway.data.formats.memories import open_tmx, open_xliff
from manyway.data.formats.parquet import open_parquet
from manyway.data.formats.tabular import open_json_lines, open_table
from manyway.data.synthetic import SyntheticManifest
from manyway.errors import UserError
from manyway.languages import Direction

READERS: dict[str, Callable[[str], Corpus]] = {
    "parquet": open_parquet,
    "tsv": open_table,
    "csv": open_table,
    "jsonl": open_json_lines,
    "ndjson": open_json_lines,
    "tmx": open_tmx,
    "xlf": open_xliff,
    "xliff": open_xliff,
    "sdlxliff": open_xliff,
    "mqxliff": open_xliff,
    "po": open_po,
}
_ONLY_BY_NAME = {"json": open_json_lines, "txt": open_table, "tab": open_table}
"""In a folder, files with these suffixes are mostly something else."""
_HINT = (
    "give a TSV, CSV, JSONL, Parquet, TMX, XLIFF or PO file, a folder of those, "
    "or a prefix such as corpora/train for train.en and train.de"
)


def open_corpus(path: storage.Location) -> Corpus:
    """The corpus at `path`: a file, a folder of files, or a prefix that finds train.en and train.de.gz."""
    corpora = open_corpora(path)
    return corpora[0] if len(corpora) == 1 else _Joined.of(str(path), corpora)


def open_corpora(
    path: storage.Location, fields: Sequence[str] = (), monolingual: bool = False
) -> list[Corpus]:
    """Like `open_corpus`, but a folder gives one corpus for each set of languages among its files.

    With `fields`, CoNLL-U keeps that annotation. With `monolingual`, files in one language count too.
    """
    path = str(path)
    fs, inner = storage.filesystem(path)
    if (
        monolingual
        and fs.isfile(inner)
        and _suffix(path) not in READERS
        and (alone := one_language(path, fields))
    ):
        return [_marked(alone)]
    if fs.isfile(inner) and (reader := (READERS | _ONLY_BY_NAME).get(_suffix(path))):
        if not fs.size(inner):
            raise UserError(f"{path} is empty")
        return [_marked(reader(path))]
    if aligned := find_aligned(path, fields):
        return [_marked(aligned)]
    if fs.isdir(inner):
        return _open_folder(path, 1 if monolingual else 2)
    if files := [f"{path}.{suffix}" for suffix in READERS if fs.isfile(f"{inner}.{suffix}")]:
        if len(files) > 1:
            raise UserError(f"{path} could be {' or '.join(files)}; give the whole name")
        return open_corpora(files[0])
    problem = f"{path} is not a corpus" if fs.exists(inner) else f"no corpus at {path}"
    raise UserError(f"{problem}; {_HINT}")


def pairs(table: pa.Table, direction: Direction) -> tuple[list[str], list[str]]:
    """The sources and targets of the rows that have text in both of a direction's languages."""
    if not set(direction) <= set(table.column_names):
        return [], []
    rows = zip(*(table[language].to_pylist() for language in direction), strict=True)
    both = [row for row in rows if all(text and not text.isspace() for text in row)]
    return [source for source, _ in both], [target for _, target in both]


@dataclass(frozen=True)
class _Joined(Corpus):
    corpora: Sequence[Corpus]

    @classmethod
    def of(cls, path: str, corpora: Sequence[Corpus]) -> "_Joined":
        return cls(path, sorted({tag for corpus in corpora for tag in corpus.languages}), corpora)

    def size(self) -> int:
        return sum(corpus.size() for corpus in self.corpora)

    def read(self, wanted: Sequence[str], rows: int) -> Iterator[Part]:
        for corpus in self.corpora:
            own = [tag for tag in wanted if tag in corpus.languages]
            for columns, drafts in corpus.read(own, rows) if own else ():
                found, absent = (
                    dict(zip(own, columns, strict=True)),
                    pa.nulls(len(columns[0]), pa.large_string()),
                )
                yield Part([found.get(tag, absent) for tag in wanted], drafts)


def _marked(corpus: Corpus) -> Corpus:
    return replace(corpus, synthetic=SyntheticManifest.beside(corpus.path))


def _open_folder(path: str, fewest_languages: int) -> list[Corpus]:
    fs, inner = storage.filesystem(path)
    groups: dict[tuple[str | None, ...], list[Corpus]] = {}
    manifests: dict[str, SyntheticManifest | None] = {}
    for name in sorted(file.removeprefix(inner.rstrip("/") + "/") for file in fs.find(inner)):
        if "/." not in f"/{name}" and (reader := READERS.get(_suffix(name))):
            corpus, folder = reader(storage.join(path, name)), name.rpartition("/")[0]
            if folder not in manifests:
                manifests[folder] = SyntheticManifest.beside(corpus.path)
            # In one language are a project's own English catalogue, and a file not yet translated.
            if len(corpus.languages) >= fewest_languages:
                key = (folder if manifests[folder] else None, *corpus.languages)
                groups.setdefault(key, []).append(corpus)
    if not groups:
        raise UserError(f"the folder {path} holds no translations; {_HINT}")
    return [
        replace(
            group[0] if len(group) == 1 else _Joined.of(path, group),
            synthetic=None if folder is None else manifests[folder],
        )
        for (folder, *_), group in groups.items()
    ]


def _suffix(path: str) -> str:
    return path.lower().removesuffix(".gz").removesuffix(".zst").rpartition(".")[2]
