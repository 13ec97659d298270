"""One text, taken apart: its layout, its sentences, and what in them is hidden from the model."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from manyway.errors import UserError
from manyway.text import sentences
from manyway.text.detect import Evidence, LanguageDetector, probabilities
from manyway.text.placeholders import MAY_HOLD, branches, stand_in
from manyway.translate.backend import Annotation
from manyway.translate.inline import WORD, Claims, Inline, take_apart, text_of
from manyway.translate.segment import Input, Mark, Segment
from manyway.translate.words import LETTER

MAX_CHARACTERS = 1_000_000
"""In one text. A mark counts as one."""
MAX_SOURCES = 8
"""Languages in which one text is given."""
SWITCH_RATE = 0.1
"""How often a sentence is taken to differ in language from the rest of its text, before it is read."""
LABEL_SWITCH_RATE = 1e-6
"""The same for one or two words with no full stop in a document, which are mostly names and labels."""

_LABEL = re.compile(r"[\w-]{1,15}(?: [\w-]{1,15})?:?")
_NUMBER_SIGN = re.compile("#")


@dataclass(slots=True, eq=False)
class Sentence:
    place: int
    """Its index in `Passage.parts`."""
    text: str
    """With a numbered stand-in for each inline that is a word."""
    inlines: Sequence[Inline] = ()
    """Their offsets are in `text`."""
    sigils: str = ""
    """What placeholders start with, anywhere in the whole text."""
    evidence: Evidence | None = None
    chances: NDArray[np.floating] | None = None
    """Of each of the detector's languages, where the source was not given."""
    annotation: Annotation = ()
    """Its offsets are in `text`."""


@dataclass(slots=True, eq=False)
class Passage:
    segment: Segment
    parts: list[str]
    """Gaps and sentences in turn, which joined are the plain text."""
    sentences: list[Sentence]
    """Those that hold a letter. The others need no translation."""
    inlines: dict[int, list[tuple[int, Inline]]] = field(default_factory=dict)
    """For a part, its inlines, each with its offset there."""
    choices: dict[Inline, list["str | Passage"]] = field(default_factory=dict)
    """For an ICU or Fluent choice, its syntax and its messages."""

    def placed(self) -> dict[int, Sequence[tuple[int, int, Inline]]]:
        """For a part, its inlines, each with its offset and width there."""
        return {place: [(at, i.width, i) for at, i in found] for place, found in self.inlines.items()}

    def all_sentences(self) -> list[Sentence]:
        if not self.choices:
            return self.sentences
        inner = (part for parts in self.choices.values() for part in parts if isinstance(part, Passage))
        return self.sentences + [sentence for passage in inner for sentence in passage.all_sentences()]


@dataclass(frozen=True, slots=True)
class Reader:
    source: str | LanguageDetector
    max_bytes: int
    split: bool = True
    claims: Claims | None = None

    def read(self, segment: Segment, counts: bool = False) -> Passage:
        """With `counts`, the segment is a message in a plural choice, where `#` stands for the number."""
        inlines: list[Inline] = []
        if isinstance(segment, str) and not self.claims and not MAY_HOLD.search(segment):
            plain = segment
        else:
            plain, inlines = take_apart(segment, self._claim_number_signs if counts else self.claims)
        passage = self._split(segment, plain, inlines)
        for inline in inlines:
            if isinstance(content := inline.content, str) and content.startswith("{"):
                bodies, plural = branches(content)
                parts: list[str | Passage] = []
                read = 0
                for start, end in bodies:
                    parts += content[read:start], self.read(content[start:end], counts or plural)
                    read = end
                if parts:
                    passage.choices[inline] = [*parts, content[read:]]
        if inlines or counts:
            firsts = {inline.content[0] for inline in inlines if isinstance(inline.content, str)}
            for sentence in passage.all_sentences():
                sentence.sigils += "".join(firsts.intersection("%$#&<{")) + "{#" * counts
        return passage

    def _claim_number_signs(self, text: str) -> list[tuple[int, int]]:
        return [
            *(sign.span() for sign in _NUMBER_SIGN.finditer(text)),
            *(self.claims(text) if self.claims else ()),
        ]

    def _split(self, segment: Segment, plain: str, inlines: list[Inline]) -> Passage:
        language, evidence = self.source, None
        if not isinstance(language, str):
            evidence = language.evidence(plain.replace(WORD, "")) if LETTER.search(plain) else None
            language = language.languages[0 if evidence is None else evidence.argmax()]
        # A stand-in takes up to five bytes, where its holder took three.
        room = (
            self.max_bytes - min(2 * plain.count(WORD), self.max_bytes * 2 // 5)
            if inlines
            else self.max_bytes
        )
        parts = sentences.split(plain, language, room, sentences=self.split)
        shared = _share_out(parts, inlines) if inlines else {}
        found = [
            _sentence(place, parts[place], shared[place])
            if place in shared
            else Sentence(place, parts[place])
            for place in range(1, len(parts), 2)
            if LETTER.search(parts[place])
        ]
        if not isinstance(self.source, str):
            for sentence in found:
                sentence.evidence = evidence if len(found) == 1 else self.source.evidence(sentence.text)
        return Passage(segment, parts, found, shared)


def weigh_languages(group: Sequence[Sentence], is_document: bool) -> None:
    """The other sentences set each one's prior, so a short one follows them and a clear one need not."""
    found = [sentence.evidence for sentence in group if sentence.evidence is not None]
    if len(found) == 1:
        group[0].chances = probabilities(found[0])
    elif found:
        evidence = np.stack(found)
        votes = probabilities(evidence) * [[len(sentence.text)] for sentence in group]
        rest = votes.sum(axis=0) - votes
        labels = [[is_document and bool(_LABEL.fullmatch(sentence.text))] for sentence in group]
        switch = np.where(labels, LABEL_SWITCH_RATE, SWITCH_RATE)
        prior = (1 - switch) * rest / rest.sum(axis=1, keepdims=True) + switch / votes.shape[1]
        for sentence, chances in zip(group, probabilities(evidence + np.log(prior)), strict=True):
            sentence.chances = chances


def _share_out(parts: list[str], inlines: list[Inline]) -> dict[int, list[tuple[int, Inline]]]:
    """Between two parts, an opening tag goes with the second, and a closing tag or a point with the first."""
    shared: dict[int, list[tuple[int, Inline]]] = {}
    place = start = 0
    for inline in inlines:
        ahead = bool(inline.width) or inline.kind == "open"
        while place + 1 < len(parts) and inline.at + ahead > start + len(parts[place]):
            start += len(parts[place])
            place += 1
        shared.setdefault(place, []).append((inline.at - start, inline))
    return shared


def _sentence(place: int, part: str, inlines: list[tuple[int, Inline]]) -> Sentence:
    text, read, words = "", 0, 0
    for at, inline in inlines:
        text += part[read:at]
        inline.at, read = len(text), at
        if inline.kind == "word":
            text += stand_in(words)
            read, words = read + 1, words + 1
    return Sentence(place, text + part[read:], [inline for _, inline in inlines])


def check_inputs(texts: object) -> list[Input]:
    """`texts` as a list, or a refusal that names the first one that cannot be translated."""
    inputs = _listed(texts, "text")
    for number, given in enumerate(inputs, 1):
        if isinstance(given, str) or not isinstance(given, Mapping):
            _check(given, "text", number)
        elif not 1 <= len(given) <= MAX_SOURCES:
            raise UserError(f"text {number} is given in {len(given)} languages; give 1 to {MAX_SOURCES}")
        else:
            for language, text in given.items():
                _check(text, f"the {language} source of text", number, marks=False)
    return inputs


def check_texts(texts: object, name: str = "text") -> list[str]:
    """Like `check_inputs`, for strings alone."""
    strings = _listed(texts, name)
    for number, text in enumerate(strings, 1):
        _check(text, name, number, marks=False)
    return strings


def _listed(texts: object, name: str) -> list[Any]:
    if isinstance(texts, list):  # abstract classes are slow to ask
        return texts.copy()
    if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable):
        raise UserError(f"give a list of strings, one for each {name}, not {type(texts).__name__}")
    return list(texts)


def _check(segment: object, name: str, number: int, marks: bool = True) -> None:
    if isinstance(segment, str):
        text, size = segment, len(segment)
    elif marks and isinstance(segment, tuple) and all(isinstance(piece, str | Mark) for piece in segment):
        text = text_of(segment)
        size = len(text) + sum(isinstance(piece, Mark) for piece in segment)
    else:
        raise UserError(f"{name} {number} must be a string, not {type(segment).__name__}")
    if size > MAX_CHARACTERS:
        raise UserError(f"{name} {number} has {size:,} characters; the limit is {MAX_CHARACTERS:,}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        where = f"U+{ord(text[error.start]):04X} at character {error.start + 1}"
        raise UserError(f"{name} {number} is not valid Unicode: a lone surrogate, {where}") from None
