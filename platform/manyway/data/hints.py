"""Teaches a model to take glossary terms as hints: some sources are given words of their own translation."""

import random

import regex

from manyway.data.example import StoredPair
from manyway.data.links import UNSPACED
from manyway.text.codec import Codec
from manyway.text.terms import annotate

_WORD = regex.compile(rf"(?V1)(?:(?=[{UNSPACED}])\X){{2,4}}|[\p{{L}}\p{{M}}--[{UNSPACED}]]{{3,}}")


def hints_for(pair: StoredPair, codec: Codec, draw: random.Random) -> list[int]:
    """The ids that follow its source."""
    terms = _choose_terms(codec.decode(pair.target.ids), draw)
    return codec.encode(annotate("", terms).lstrip(), pair.direction[0], side="source")[0]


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
