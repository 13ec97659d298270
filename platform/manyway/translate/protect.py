"""Spans that must come out once and unchanged, whatever the model emits: at present, emoji.

The model never sees them. `protect` takes them out of a sentence, and `restore` puts them at the same
relative place in its translation. A new kind of span joins `_SPAN` and `_MAY_HOLD_SPAN`.
"""

import re
from dataclasses import dataclass

import regex

_SPAN = r"(?=\p{Emoji_Presentation}|[^\P{Extended_Pictographic}©®™]|[©®™]\uFE0F|[#*0-9]\uFE0F?\u20E3)\X"
_MAY_HOLD_SPAN = re.compile(r"[\u203C-\u303D\u3297\u3299\uFE0F\U0001F000-\U0001FFFF]")  # a quick first look
_RUN = regex.compile(rf"(?: ?{_SPAN})+")
_FRAGMENT = regex.compile(r"(?<![\p{L}\p{M}])[\u200D\p{M}]+|[\uFE0F\u20E3]")  # would fuse with a span
_WORD_END = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|\w(?=[^\w\s]*+(?:\s|$))")


@dataclass(frozen=True, slots=True)
class Span:
    text: str
    """With the space before it, if there was one; at the start of a sentence, the space after it."""
    place: float
    """The share of the sentence's words that come before it. Infinite after the closing punctuation."""


def protect(sentence: str) -> tuple[str, tuple[Span, ...]]:
    """The sentence without its spans, and the spans."""
    if not _MAY_HOLD_SPAN.search(sentence):
        return sentence, ()
    bare, found, read = "", [], 0
    for run in _RUN.finditer(sentence):
        bare += sentence[read : run.start()]
        text, read = run[0], run.end()
        if not bare and sentence.startswith(" ", read):
            text, read = f"{text} ", read + 1
        found.append((text, len(bare)))
        if bare and sentence[read : read + 1].isalnum() and (text[0] == " " or bare[-1].isascii()):
            bare += " "  # the span was all that parted two words
    bare += sentence[read:]
    ends = _word_ends(bare)
    spans = (
        Span(text, float("inf") if at == len(bare) else sum(end <= at for end in ends) / max(len(ends), 1))
        for text, at in found
    )
    return bare.strip(), tuple(spans)


def restore(translation: str, spans: tuple[Span, ...], prefix: str = "") -> str:
    """`translation` with these spans and no others. A `prefix` that the caller asked for stays as it is."""
    if not spans and not _MAY_HOLD_SPAN.search(translation):
        return translation
    head = prefix if translation.startswith(prefix) else ""
    text = _RUN.sub("", translation, pos=len(head))
    text = _FRAGMENT.sub("", text, pos=len(head)).strip()
    places = [0, *_word_ends(text)]
    for span in reversed(spans):
        if span.text.strip() not in head:
            at = (
                len(text) if span.place > 1 else max(places[round(span.place * (len(places) - 1))], len(head))
            )
            text = text[:at] + span.text + text[at:]
    return text.strip()


def _word_ends(text: str) -> list[int]:
    return [found.end() for found in _WORD_END.finditer(text)]
