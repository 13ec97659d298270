"""Minimum Bayes risk selection."""

from collections.abc import Sequence

from fastchrf import pairwise_chrf

from manyway.translate.backend import Hypothesis


def by_consensus(candidates: Sequence[Hypothesis]) -> tuple[Hypothesis, ...]:
    """The distinct candidates, by falling mean chrF against all of them. A repeated one votes each time."""
    distinct = list({candidate.text: candidate for candidate in candidates}.values())
    (table,) = pairwise_chrf([[c.text for c in distinct]], [[c.text for c in candidates]])
    order = sorted(range(len(distinct)), key=lambda index: -sum(table[index]))
    return tuple(distinct[index] for index in order)
