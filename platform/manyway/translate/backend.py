"""The seam between text handling and an engine, local or remote: single sentences in known directions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from manyway.spec.decoding import SearchSpec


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


@dataclass(frozen=True, slots=True)
class Hypothesis:
    text: str
    score: float
    """Log-probability, divided as `SearchSpec.length_penalty` says."""


@dataclass(frozen=True, slots=True)
class Output:
    hypotheses: tuple[Hypothesis, ...]
    """Best first; at least one, and at most `SearchSpec.n_best`."""
    tokens: int
    """Ids in the best hypothesis, end mark included."""
    warnings: tuple[str, ...] = ()


class Backend(Protocol):
    def run(self, jobs: Sequence[Job]) -> list[Output]:
        """One output for each job, in order."""
        ...

    def score(self, jobs: Sequence[Job], translations: Sequence[str]) -> list[float]:
        """The score that the search would give each translation of its job."""
        ...
