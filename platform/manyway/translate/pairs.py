"""Given translations, scored or aligned: each pair whole, as it is, and in one hop."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from manyway.errors import UserError
from manyway.text.spans import word_spans
from manyway.translate import attention
from manyway.translate.backend import Backend, Job, Output

_Answer = TypeVar("_Answer")
Pair = tuple[Job, str]


@dataclass(frozen=True, eq=False)
class Alignment:
    """Of one pair. Words are what white space parts."""

    source: list[str]
    target: list[str]
    weights: NDArray[np.float32]
    """`[target word, source word]`."""

    @property
    def links(self) -> list[tuple[int, int]]:
        """The numbers of a source word and a target word, from 0."""
        return attention.links(self.weights)


def ask(
    method: Callable[[Sequence[Job], Sequence[str]], list[_Answer]],
    pairs: Sequence[Pair | None],
    max_bytes: int,
) -> list[_Answer | None]:
    """A backend's answer for each pair. One that is too long for the model has none."""
    answers: list[_Answer | None] = [None] * len(pairs)
    fitting = {}
    for index, pair in enumerate(pairs):
        if pair and max(len(pair[0].text.encode()), len(pair[1].encode())) <= max_bytes:
            fitting[index] = pair
        elif pair:
            with suppress(UserError):  # only the engine knows whether it fits
                (answers[index],) = method([pair[0]], [pair[1]])
    if fitting:
        jobs, translations = zip(*fitting.values(), strict=True)
        for index, answer in zip(fitting, method(jobs, translations), strict=True):
            answers[index] = answer
    return answers


def align_pairs(
    backend: Backend, pairs: Sequence[Pair | None], max_bytes: int, both_ways: bool
) -> list[Alignment | None]:
    """With `both_ways`, the weights are the mean of those of each direction."""
    found = [
        _by_words(pair, output) if pair and output else None
        for pair, output in zip(pairs, ask(backend.align, pairs, max_bytes), strict=True)
    ]
    if not both_ways:
        return found
    turned = [
        pair and (Job(pair[1], pair[0].target, pair[0].source, pair[0].search), pair[0].text)
        for pair in pairs
    ]
    return [
        replace(there, weights=(there.weights + back.weights.T) / 2) if there and back else None
        for there, back in zip(found, align_pairs(backend, turned, max_bytes, False), strict=True)
    ]


def _by_words(pair: Pair, output: Output) -> Alignment:
    source, target, pieces = pair[0].text, pair[1], output.hypotheses[0].attention
    assert pieces
    weights = attention.between(pieces, word_spans(source), word_spans(target)).weights
    return Alignment(source.split(), target.split(), weights)
