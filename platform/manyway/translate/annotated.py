"""Annotated input: the plain text is taken apart as any other, and each sentence gets its words' fields."""

import re
from collections.abc import Sequence
from itertools import groupby

from manyway.text import annotation
from manyway.text.placeholders import STAND_IN
from manyway.translate.backend import Annotation
from manyway.translate.offsets import locate, source_layout
from manyway.translate.passage import Passage, Reader
from manyway.translate.segment import Segment


def split_off(text: str, fields: Sequence[str], annotated: bool | None) -> tuple[str, Annotation]:
    """The plain text and its words' fields. Each line is annotated or not, as it shows."""
    if annotated is False or "|" not in text:
        return text, ()
    plain, words = "", []
    for part in re.split(r"([\r\n]+)", text):
        line, tokens = annotation.parse(part, fields)
        words += [(len(plain) + start, len(plain) + end, values) for start, end, values in tokens]
        plain += line
    return plain, tuple(words)


def read(reader: Reader, segment: Segment, fields: Sequence[str], annotated: bool | None) -> Passage:
    if not fields or not isinstance(segment, str):
        return reader.read(segment)
    text, words = split_off(segment, fields, annotated)
    passage = reader.read(text)
    word_at = {offset: word for word in words for offset in range(word[0], word[1])}
    for sentence, offsets in locate(passage, source_layout, text).items() if words else ():
        for name in STAND_IN.finditer(sentence.text):
            offsets[name.start() : name.end()] = [None] * len(name[0])
        owned = [(word_at[span[0]], at) for at, span in enumerate(offsets) if span and span[0] in word_at]
        runs = ((word, [at for _, at in run]) for word, run in groupby(owned, lambda pair: pair[0]))
        sentence.annotation = tuple((places[0], places[-1] + 1, word[2]) for word, places in runs)
    return passage
