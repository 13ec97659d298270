"""Teaches a model to take glossary terms as hints: some sources are given words of their own translation."""

import random
from collections.abc import Sequence

import regex

from manyway.languages import Direction
from manyway.text.codec import Codec
from manyway.text.terms import annotate

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_WORD = regex.compile(rf"(?V1)(?:(?=[{_UNSPACED}])\X){{2,4}}|[\p{{L}}\p{{M}}--[{_UNSPACED}]]{{3,}}")
_Pair = tuple[Direction, list[int], list[int]]


def with_hints(pairs: Sequence[_Pair], codec: Codec, step: int, max_length: int) -> list[_Pair]:
    """`pairs`, with hints after the share of sources that the codec's spec names.

    What a pair is given depends on that pair and the step alone, so not on the number of workers.
    """
    hinted = list(pairs)
    for index, (direction, source, target) in enumerate(pairs if codec.spec.term_hints else ()):
        seed = hash((step, *source, *target))
        if seed % 1000 < 1000 * codec.spec.term_hints:
            terms = _choose_terms(codec.target_text(target), random.Random(seed))
            longer = source + codec.source_vocabulary.encode(annotate("", terms).lstrip())
            if len(longer) + len(codec.frame(*direction).source_prefix) < max_length:
                hinted[index] = direction, longer, target
    return hinted


def _choose_terms(text: str, draw: random.Random) -> list[str]:
    """Up to three terms of one or two words. Long words are likelier, as they are in glossaries."""
    words = [match.span() for match in _WORD.finditer(text)]
    if not words:
        return []
    weights = [(end - start) ** 2 for start, end in words]
    chosen = set(draw.choices(range(len(words)), weights, k=draw.choice((1, 1, 2, 3))))
    terms = []
    for index in sorted(chosen):
        start, end = words[index]
        if index + 1 < len(words) and index + 1 not in chosen and draw.random() < 0.25:
            following, further = words[index + 1]
            end = end if text[end:following].strip() else further
        terms.append(text[start:end])
    return terms
