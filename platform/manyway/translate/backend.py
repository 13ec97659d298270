"""The seam between text handling and an engine, local or remote: single sentences in known directions."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from manyway.spec.decoding import SearchSpec
from manyway.text.spans import Span

NO_TEXT = "the model gave no text, so the source was kept"

Annotation = tuple[tuple[int, int, tuple[str, ...]], ...]
"""Words of a text, in order: each one's start, end and fields."""


@dataclass(frozen=True, slots=True)
class Job:
    """One non-empty sentence. Both languages are tags that the model knows."""

    text: str
    source: str
    target: str
    search: SearchSpec
    prefix: str = ""
    """Text that the translation must start with."""
    terms: tuple[str, ...] = ()
    """Whole words that it must contain, a repeated term that many times, as far as that can be done."""
    others: tuple[tuple[str, str], ...] = ()
    """The same sentence in more languages, each as `(text, language)`."""
    tags: tuple[str, ...] = ()
    """Sentence-level tags that the model was trained with, such as a domain."""
    annotation: Annotation = ()
    """For a model with input factors."""


@dataclass(frozen=True, slots=True, eq=False)
class Attention:
    """What the alignment head looked at in `Job.text` while it wrote each piece of a translation.

    Tags and end marks have no row or column, so a row may add up to less than 1. Both sides are in reading
    order. A piece's span may take in the space before it, and the bytes of one character share a span.
    """

    source: Sequence[Span]
    target: Sequence[Span]
    weights: NDArray[np.float32]
    """`[target piece, source piece]`."""


@dataclass(frozen=True, slots=True)
class Hypothesis:
    text: str
    score: float
    """Log-probability, divided as `SearchSpec.length_penalty` says."""
    warnings: tuple[str, ...] = ()
    """Those about this very text, such as that it was cut short."""
    attention: Attention | None = field(default=None, compare=False, repr=False)
    """With `SearchSpec.align`."""


@dataclass(frozen=True, slots=True)
class Output:
    hypotheses: tuple[Hypothesis, ...]
    """Best first; at least one, and at most `SearchSpec.n_best`."""
    tokens: int
    """Ids in the hypothesis that the search put first, end mark included."""
    warnings: tuple[str, ...] = ()
    """Those about the job, and those of the best hypothesis."""

    def reordered(self, hypotheses: Sequence[Hypothesis]) -> Self:
        """With these hypotheses, and the warnings of the new best in place of the old one's."""
        if len(hypotheses) == len(self.hypotheses) == 1 and hypotheses[0] is self.hypotheses[0]:
            return self
        general = tuple(each for each in self.warnings if each not in self.hypotheses[0].warnings)
        return replace(self, hypotheses=tuple(hypotheses), warnings=general + hypotheses[0].warnings)


class Backend(Protocol):
    def run(self, jobs: Sequence[Job]) -> list[Output]:
        """One output for each job, in order."""
        ...

    def score(self, jobs: Sequence[Job], translations: Sequence[str]) -> list[float]:
        """The score that the search would give each translation of its job."""
        ...

    def align(self, jobs: Sequence[Job], translations: Sequence[str]) -> list[Output]:
        """Like `score`, but each output holds its translation as one hypothesis, with its attention."""
        ...


class LocalBackend(Backend, Protocol):
    """A backend in this process, which a replica can also drive without blocking."""

    @property
    def queued_tokens(self) -> int: ...

    @property
    def alive(self) -> bool: ...

    def submit(self, jobs: Sequence[Job]) -> list[Future[Output]]:
        """One future for each job. Cancelling one frees its slot."""
        ...

    def close(self) -> None: ...
