"""The folder that `evaluate --out` writes. It holds its test set, so it can be compared or scored again."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from manyway import storage
from manyway.data.corpus import open_corpus
from manyway.data.formats.base import Corpus, Part
from manyway.errors import UserError
from manyway.evaluate.faults import Mask
from manyway.evaluate.provenance import Provenance
from manyway.evaluate.report import some_of
from manyway.evaluate.suite import Case, Suite
from manyway.languages import Direction, matching
from manyway.spec.base import Spec
from manyway.text.lines import read_lines
from manyway.workflows.evaluation.system import System

SCORES_FILE = "scores.json"
PAGE_FILE = "report.html"


class EvaluationManifest(Spec):
    format: Literal["manyway evaluation"] = "manyway evaluation"
    version: Literal[1] = 1
    system: Provenance
    test_set: str
    references: int
    tokeniser: str | None
    routes: dict[str, str | None]
    """For each direction that has outputs."""
    rows_in_training: dict[str, list[int]]
    """From 1, for the languages that were checked."""


@dataclass(frozen=True)
class _Renamed(Corpus):
    """A copy of a corpus, under the original's path."""

    copy: Corpus

    def read(self, wanted: Sequence[str], rows: int) -> Iterator[Part]:
        return self.copy.read(wanted, rows)


class Evaluated(System):
    def __init__(self, folder: str) -> None:
        self.manifest = storage.read_manifest(folder, EvaluationManifest)
        self.provenance = self.manifest.system.model_copy(update={"name": folder})
        stored = open_corpus(_table_file(folder, 0))
        self.test_set: Corpus = _Renamed(self.manifest.test_set, stored.languages, stored)
        self.more_references = [_table_file(folder, index) for index in range(1, self.manifest.references)]
        self._folder, self.languages = folder, self.test_set.languages

    @staticmethod
    def is_at(folder: str) -> bool:
        return storage.is_published(folder) and storage.exists(_table_file(folder, 0))

    def offered(self, wanted: Sequence[Direction], named: Sequence[Direction]) -> set[Direction]:
        if lacking := [":".join(each) for each in named if self._name(each) not in self.manifest.routes]:
            raise UserError(f"{self._folder} has no output for {some_of(lacking)}")
        return {direction for direction in wanted if self._name(direction) in self.manifest.routes}

    def check(self, suite: Suite, directions: Sequence[Direction]) -> None:
        stored = self.test_set.table().to_pydict()
        for language in sorted({tag for direction in directions for tag in direction}):
            own, given = (
                [(text or "").strip() for text in column]
                for column in (stored[self._own(language)], suite.texts[language])
            )
            if own != given:
                raise UserError(
                    f"{self._folder} was evaluated on {self.manifest.test_set}, whose {language} text "
                    f"is not that of {suite.name}; both systems need the same test set"
                )

    def route(self, direction: Direction) -> str | None:
        return self.manifest.routes[self._name(direction)]

    def outputs(self, case: Case) -> list[str]:
        file = _line_file(self._folder, self._name(case.direction), "hyp")
        if len(lines := list(read_lines(file))) != len(case.rows):
            references = _line_file(self._folder, self._name(case.direction), "ref")
            raise UserError(f"{file} has {len(lines):,} lines but {references} has {len(case.rows):,}")
        return lines

    def seen(self, suite: Suite) -> dict[str, Mask]:
        stored, rows = self.manifest.rows_in_training, np.arange(1, suite.size + 1)
        return {tag: np.isin(rows, stored[self._own(tag)]) for tag in suite.texts if self._own(tag) in stored}

    def _own(self, tag: str) -> str:
        return matching(tag, self.languages) or tag

    def _name(self, direction: Direction) -> str:
        return ":".join(map(self._own, direction))


class EvaluationWriter:
    """It replaces its own files and leaves all others. The manifest goes first and comes back last."""

    def __init__(self, folder: storage.Location, suite: Suite) -> None:
        self._folder, self._suite = folder, suite
        if storage.is_published(folder):
            storage.read_manifest(folder, EvaluationManifest)  # never a model's or a corpus's folder
        self._begun = False

    def add(self, case: Case, outputs: Sequence[str]) -> None:
        if not self._begun:
            self._begin()
        _write_lines(_line_file(self._folder, case.name, "hyp"), outputs)
        for number, lines in enumerate(case.references, 1):
            _write_lines(_line_file(self._folder, case.name, f"ref{number}" if number > 1 else "ref"), lines)

    def finish(self, scores: Mapping[str, Any], page: str, manifest: EvaluationManifest) -> None:
        write_results(self._folder, SCORES_FILE, scores, PAGE_FILE, page)
        storage.write_manifest(self._folder, manifest)

    def _begin(self) -> None:
        """Only once there are outputs, so that a model that fails to load costs no earlier evaluation."""
        self._begun = True
        for name in storage.MANIFEST, SCORES_FILE, PAGE_FILE:
            fs, inner = storage.filesystem(storage.join(self._folder, name))
            if fs.exists(inner):
                fs.rm_file(inner)
        for index, columns in enumerate([self._suite.texts, *self._suite.more_references]):
            with storage.whole_file(_table_file(self._folder, index)) as draft:
                pq.write_table(
                    pa.table({tag: pa.array(texts, pa.string()) for tag, texts in columns.items()}), draft
                )


def write_results(
    folder: storage.Location, json_name: str, content: Mapping[str, Any], page_name: str, page: str
) -> None:
    storage.write(storage.join(folder, json_name), f"{json.dumps(content, indent=1)}\n")
    storage.write(storage.join(folder, page_name), page)


def _table_file(folder: storage.Location, index: int) -> str:
    return storage.join(folder, f"evaluated-references-{index + 1}.parquet" if index else "evaluated.parquet")


def _line_file(folder: storage.Location, direction: str, suffix: str) -> str:
    return storage.join(folder, f"{direction.replace(':', '_')}.{suffix}")


def _write_lines(file: str, lines: Iterable[str]) -> None:
    """In place: until the manifest is written, nothing takes the folder for whole."""
    fs, inner = storage.filesystem(file)
    fs.pipe_file(inner, "".join(f"{line}\n" for line in lines).encode())
