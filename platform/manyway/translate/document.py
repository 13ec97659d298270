"""One text, taken apart: its layout, its sentences, and the evidence for each one's language."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from manyway.errors import UserError
from manyway.text import sentences
from manyway.text.detect import LanguageDetector, probabilities
from manyway.translate.protect import Span, protect

MAX_CHARACTERS = 1_000_000
"""In one text."""
SWITCH_RATE = 0.1
"""How often a sentence is taken to differ in language from the rest of its text, before it is read."""

_LETTER = re.compile(r"[^\W\d_]")


@dataclass(slots=True)
class Sentence:
    place: int
    """Its index in `Document.parts`."""
    text: str
    """What the model reads."""
    spans: tuple[Span, ...]
    chances: NDArray[np.floating] | None = None
    """Of each of the detector's languages, where the source was not given."""


@dataclass(slots=True)
class Document:
    parts: list[str]
    """Gaps and sentences in turn, which joined are the text."""
    sentences: list[Sentence]
    """Those that hold a letter. The others need no translation."""

    @classmethod
    def read(cls, text: str, source: str | LanguageDetector, max_bytes: int, split: bool) -> Self:
        if not _LETTER.search(text):
            return cls([text], [])
        if isinstance(source, str):
            return cls._split(text, source, max_bytes, split)
        evidence = source.evidence(text)
        document = cls._split(text, source.languages[evidence.argmax()], max_bytes, split)
        if len(document.sentences) == 1:
            document.sentences[0].chances = probabilities(evidence)
        elif document.sentences:
            document._detect_each(source)
        return document

    @classmethod
    def _split(cls, text: str, language: str, max_bytes: int, split: bool) -> Self:
        parts = sentences.split(text, language, max_bytes, sentences=split)
        found = (Sentence(place, *protect(parts[place])) for place in range(1, len(parts), 2))
        return cls(parts, [sentence for sentence in found if _LETTER.search(sentence.text)])

    def _detect_each(self, detector: LanguageDetector) -> None:
        """The other sentences set each one's prior, so a short one follows them and a clear one need not."""
        evidence = np.stack([detector.evidence(sentence.text) for sentence in self.sentences])
        votes = probabilities(evidence) * [[len(sentence.text)] for sentence in self.sentences]
        rest = votes.sum(axis=0) - votes
        prior = (1 - SWITCH_RATE) * rest / rest.sum(axis=1, keepdims=True) + SWITCH_RATE / votes.shape[1]
        for sentence, chances in zip(self.sentences, probabilities(evidence + np.log(prior)), strict=True):
            sentence.chances = chances


def check_texts(texts: object, name: str = "text") -> list[str]:
    """`texts` as a list, or a refusal that names the first one that cannot be translated."""
    if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable):
        raise UserError(f"give a list of strings, one for each {name}, not {type(texts).__name__}")
    checked = list(texts)
    for number, text in enumerate(checked, 1):
        if not isinstance(text, str):
            raise UserError(f"{name} {number} must be a string, not {type(text).__name__}")
        if len(text) > MAX_CHARACTERS:
            raise UserError(f"{name} {number} has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}")
        try:
            text.encode()
        except UnicodeEncodeError as error:
            where = f"U+{ord(text[error.start]):04X} at character {error.start + 1}"
            raise UserError(f"{name} {number} is not valid Unicode: a lone surrogate, {where}") from None
    return checked
