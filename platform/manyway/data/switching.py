"""Code-switching: some of a source's words give way to the words that they are aligned with."""

from random import Random

import numpy as np

from manyway.data.example import StoredPair
from manyway.data.identity import Mask
from manyway.data.links import Words

SWITCH_RATES = (0.05, 0.4)
"""Each sentence draws from this range how likely a switch is at each word."""
LONGEST_SWITCH = 6
"""Words."""


def switched(pair: StoredPair, other: list[int], linked: Mask, words: Words, draw: Random) -> StoredPair:
    """`other` is the sentence in another language, and `linked` is `[source, other]`.

    A run of words is replaced only if its counterpart translates nothing else.
    """
    source, rate = pair.source.ids, draw.uniform(*SWITCH_RATES)
    bounds, other_bounds = ([*words.starts(ids).nonzero()[0].tolist(), len(ids)] for ids in (source, other))
    of_words = np.logical_or.reduceat(np.logical_or.reduceat(linked, bounds[:-1]), other_bounds[:-1], axis=1)
    # For each piece of `other`, the source piece whose links it takes over.
    stands_for = np.where(linked.any(axis=0), linked.argmax(axis=0), -1).tolist()
    ids: list[int] = []
    origin: list[int] = []
    is_own: list[bool] = []
    word, count = 0, len(bounds) - 1
    while word < count:
        longest = min(draw.randint(1, LONGEST_SWITCH), count - word) if draw.random() < rate else 0
        runs = ((end, _counterpart(of_words, word, end)) for end in range(word + longest, word, -1))
        end, found = next((run for run in runs if run[1]), (word + 1, None))
        span = slice(other_bounds[found[0]], other_bounds[found[1]]) if found else None
        if span and words.stand_apart([other[span.start], *source[bounds[end] : bounds[end] + 1]]):
            ids += other[span]
            origin += stands_for[span]
            is_own += [False] * len(other[span])
        else:
            ids += source[bounds[word] : bounds[end]]
            origin += range(bounds[word], bounds[end])
            is_own += [True] * (bounds[end] - bounds[word])
        word = end
    return pair.with_source(ids, np.array(origin), np.array(is_own))


def _counterpart(linked: Mask, start: int, end: int) -> tuple[int, int] | None:
    """The other sentence's words that translate just the words from `start` to `end`."""
    own = linked[start:end]
    if not (own[0].any() and own[-1].any()):
        return None
    reached = np.flatnonzero(own.any(axis=0))
    first, last = reached[0], reached[-1] + 1
    return (first, last) if np.count_nonzero(linked[:, first:last]) == np.count_nonzero(own) else None
