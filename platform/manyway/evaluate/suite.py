"""A test set in memory, and the part of it that one direction uses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from unicodedata import is_normalized

import numpy as np
from numpy.typing import NDArray

from manyway.evaluate.metrics import Scorer, Statistics, score_counts
from manyway.languages import Direction

Columns = Mapping[str, Sequence[str | None]]
"""For each language, a text or None in every row."""

_SAMPLES = 3000
"""About this many sentences are shown in all, but at least one for each direction."""
_MOST_SAMPLES_OF_A_DIRECTION = 10
_SAMPLE_CHARACTERS = 600


@dataclass(frozen=True)
class Sample:
    """A sentence to show, with each system's output and its chrF."""

    row: int
    """From 1."""
    source: str
    reference: str
    outputs: tuple[str, ...]
    scores: tuple[float, ...]


@dataclass(frozen=True)
class Case:
    """The rows that have text in both of a direction's languages."""

    direction: Direction
    rows: list[int]
    sources: list[str]
    references: list[list[str]]
    """Each list has a line for each row. After the first, a line may be blank."""
    annotated_sources: list[str]

    @property
    def name(self) -> str:
        return ":".join(self.direction)

    def count(self, scorer: Scorer, outputs: Sequence[str]) -> Statistics:
        return scorer.statistics(outputs, *self.references, rows=self.rows)

    def mixes_forms(self, outputs: Sequence[str]) -> bool:
        """Whether one side's text is composed (NFC) and the other's is not, in one sentence of 20 or more."""
        ours, theirs = (
            sum(is_normalized("NFC", text) for text in side) for side in (outputs, self.references[0])
        )
        return abs(ours - theirs) >= max(3, len(outputs) / 20)

    def sample(self, index: int, *systems: tuple[Sequence[str], Statistics]) -> Sample:
        texts = self.sources[index], self.references[0][index], *(outputs[index] for outputs, _ in systems)
        source, reference, *outputs = (
            text[:_SAMPLE_CHARACTERS] + "…" * (len(text) > _SAMPLE_CHARACTERS) for text in texts
        )
        scores = (float(score_counts("chrf", statistics.counts[index])) for _, statistics in systems)
        return Sample(self.rows[index] + 1, source, reference, tuple(outputs), tuple(scores))


@dataclass(frozen=True)
class Suite:
    name: str
    texts: Columns
    more_references: Sequence[Columns] = ()
    files: Mapping[str, str] = field(default_factory=dict)
    """Where each language has a file of its own."""
    annotated: Columns = field(default_factory=dict)
    """For a model that reads annotation: `texts` as they were written, before it was taken off."""

    def place(self, language: str) -> str:
        return self.files.get(language, self.name)

    @cached_property
    def size(self) -> int:
        return max(map(len, self.texts.values()), default=0)

    def rows(self, direction: Direction) -> NDArray[np.int64]:
        source, target = (self._present.get(tag, np.zeros(self.size, bool)) for tag in direction)
        return np.flatnonzero(source & target)

    def case(self, direction: Direction) -> Case:
        rows, (source, target) = self.rows(direction).tolist(), direction
        columns = [each[target] for each in (self.texts, *self.more_references) if target in each]
        references = [[as_line(column[row] or "") for row in rows] for column in columns]
        plain, annotated = (
            [column[row] or "" for row in rows]
            for column in (self.texts[source], self.annotated.get(source, self.texts[source]))
        )
        return Case(direction, rows, plain, references, annotated)

    @cached_property
    def _present(self) -> dict[str, NDArray[np.bool_]]:
        return {
            language: np.array([bool(text and text.strip()) for text in column], bool)
            for language, column in self.texts.items()
        }


def as_line(text: str) -> str:
    """What `sacrebleu` would read from a file of it: a table's cell may hold line breaks."""
    return text.replace("\n", " ").rstrip()


def samples_for_each(directions: int) -> int:
    return max(1, min(_SAMPLES // directions, _MOST_SAMPLES_OF_A_DIRECTION))
