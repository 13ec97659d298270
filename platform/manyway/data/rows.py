"""A corpus during preparation: blocks of rows in scratch files, each small enough for one task."""

import json
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_hexdigest

from manyway.data.identity import Hashes, Mask
from manyway.data.roles import Role
from manyway.data.spreading import Scratch
from manyway.text.annotation import Token

EXAMPLES = 3
"""Of each reason for dropping."""
TAGS = "/tags"
"""The column of a dev or test row's sentence tags."""


class Dropped(NamedTuple):
    corpus: str
    row: int
    """From 1: the line of line-aligned files, else the entry."""
    language: str
    text: str


def tokens_column(language: str) -> str:
    return f"{language}/tokens"


def annotated_column(language: str) -> str:
    """In a dev or test table: the sentence as its corpus has it, in `word|lemma|tag` form."""
    return f"{language}/annotated"


def read_tokens(table: pa.RecordBatch | pa.Table, language: str) -> list[tuple[Token, ...]]:
    """The annotation of each row's sentence, which is empty where there is none."""
    if tokens_column(language) not in table.column_names:
        return [()] * table.num_rows
    cells = (json.loads(cell or "[]") for cell in table[tokens_column(language)].to_pylist())
    return [tuple(Token(start, end, tuple(fields)) for start, end, fields in cell) for cell in cells]


@dataclass(frozen=True)
class Block:
    """Where some rows are kept, and what became of them so far."""

    role: Role
    scratch: Scratch
    corpus: str
    """A name that all blocks of its corpus share."""
    start: int
    """Its first row in the corpus."""
    state: str = ""
    """The file that says which sentences are kept."""
    counts: Counter[str] = field(default_factory=Counter)
    """Kept sentences, by language."""
    text_bytes: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    """Sentences, by reason."""
    examples: tuple[tuple[str, Dropped], ...] = ()

    @property
    def name(self) -> str:
        return f"{self.corpus}-{self.start}"

    def open(self) -> "Rows":
        kept = self.scratch.read(self.state)["kept"].to_numpy(zero_copy_only=False)
        return Rows(self, kept.reshape(-1, len(self.role.languages)))


class Rows:
    """A block in memory. The arrays are `[rows, languages]`; clearing a place in `kept` drops a sentence."""

    def __init__(self, block: Block, kept: Mask) -> None:
        self.block, self.role, self.kept = block, block.role, kept
        self._dropped, self._examples = block.dropped.copy(), list(block.examples)

    @cached_property
    def text(self) -> pa.RecordBatch:
        """As a model will see it, dropped sentences included. Annotation and links follow the languages."""
        return self.block.scratch.read(f"{self.block.name}-text")

    @property
    def exact(self) -> Hashes:
        return self._cells("exact")

    @property
    def folded(self) -> Hashes:
        """Equal for sentences that differ only in case, punctuation, spacing or Unicode form."""
        return self._cells("folded")

    @property
    def sizes(self) -> np.ndarray:
        """In bytes."""
        return self._cells("size")

    @cached_property
    def _facts(self) -> pa.RecordBatch:
        return self.block.scratch.read(f"{self.block.name}-facts")

    def _cells(self, name: str) -> np.ndarray:
        return self._facts[name].to_numpy().reshape(self.kept.shape)

    def drop(self, which: Mask, reason: str) -> None:
        """Drop the marked sentences, or the marked rows if `which` has one dimension."""
        lost = self.kept & (which if which.ndim == 2 else which[:, None])
        self._dropped[reason] += int(lost.sum())
        self.kept = self.kept & ~lost
        for row in np.flatnonzero(lost.any(axis=1))[:EXAMPLES].tolist():
            language = self.role.languages[lost[row].argmax()]
            text = (self.text[language][row].as_py() or "")[:200]
            self._examples.append(
                (reason, Dropped(self.role.path, self.block.start + row + 1, language, text))
            )

    def save(self) -> Block:
        """The block as it is now. Earlier states stay as they are, so a task can be run again."""
        state = f"{self.block.name}-kept-{xxh3_64_hexdigest(self.kept.tobytes())}"
        if state != self.block.state:
            self.block.scratch.write(state, pa.record_batch({"kept": self.kept.ravel()}))
        return replace(
            self.block,
            state=state,
            counts=+Counter(dict(zip(self.role.languages, self.kept.sum(axis=0).tolist(), strict=True))),
            text_bytes=int(self.sizes.sum(where=self.kept)),
            dropped=+self._dropped,
            examples=tuple(self._examples),
        )

    def table(self) -> pa.Table:
        """What is kept, with null for a row's other sentences, and with its annotation and tags."""
        columns: dict[str, pa.Array] = {}
        raw = self.block.scratch.read(f"{self.block.name}-raw") if self.role.fields else None
        for language, kept in zip(self.role.languages, self.kept.T, strict=True):
            own = {language: self.text[language]}
            if raw is not None:
                own[tokens_column(language)] = self.text[tokens_column(language)]
                own[annotated_column(language)] = raw[language]
            columns |= {name: pc.if_else(kept, column, None) for name, column in own.items()}
        if self.role.tags:
            columns[TAGS] = pa.repeat(" ".join(self.role.tags), len(self.kept))
        return pa.table(columns).filter(self.kept.any(axis=1))
