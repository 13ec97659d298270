"""Terms that must be translated in one way, or not at all."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple, Self

from manyway import languages
from manyway.errors import UserError
from manyway.text.placeholders import STAND_IN
from manyway.translate.words import tokens, words

MAX_ENTRIES = 1_000_000
MAX_TERM_CHARACTERS = 200
SOURCE, TARGET = "source", "target"
"""The columns of a glossary that names no languages, and so serves any direction."""

Entry = Mapping[str, Sequence[str]]
"""One concept: its terms in each language, the preferred one first."""


class Term(NamedTuple):
    start: int
    end: int
    translation: str


class Terms:
    """Finds whole-word terms, the longest first. A capital in a term must be one in the text too."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self._pairs: dict[tuple[str, ...], list[tuple[str, str]]] = {}
        self._longest: dict[str, int] = {}
        for term, translation in pairs:
            key = tuple(map(_fold, words(term)))
            self._pairs.setdefault(key, []).append((term, translation))
            self._longest[key[0]] = max(len(key), self._longest.get(key[0], 0))

    def __bool__(self) -> bool:
        return bool(self._pairs)

    def find(self, text: str, any_case: bool = False) -> Iterator[Term]:
        keys = list(map(_fold, words(text)))
        if self._longest.keys().isdisjoint(keys):
            return
        spans, index = tokens(text), 0
        while index < len(keys):
            for size in range(min(self._longest.get(keys[index], 0), len(keys) - index), 0, -1):
                start, end = spans[index][0], spans[index + size - 1][1]
                pairs = self._pairs.get(tuple(keys[index : index + size]), ())
                if fitting := [
                    pair for pair in pairs if any_case or _has_capitals_of(pair[0], text[start:end])
                ]:
                    term, translation = min(fitting, key=lambda pair: pair[0] != text[start:end])
                    if (
                        index == 0
                        and term[0].islower()
                        and text[start].isupper()
                        and translation.split()[0].islower()
                    ):
                        translation = translation[0].upper() + translation[1:]
                    yield Term(start, end, translation)
                    index += size - 1
                    break
            index += 1


class Glossary:
    """Build one and keep it: its index for each direction is made on first use."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self.entries: list[Entry] = []
        for entry in entries:
            if len(self.entries) == MAX_ENTRIES:
                raise UserError(f"a glossary may have {MAX_ENTRIES:,} entries, and this has more")
            cleaned = {name: [t for term in terms if (t := _clean(term))] for name, terms in entry.items()}
            self.entries.append({name: terms for name, terms in cleaned.items() if terms})
        self.languages = sorted({name for entry in self.entries for name in entry} - {SOURCE, TARGET})
        self._directions: dict[languages.Direction, Terms] = {}

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, str]]) -> Self:
        """From terms and their translations. A term with none, or with itself, is not to be translated."""
        glossary = cls({SOURCE: [term], TARGET: [translation or term]} for term, translation in pairs)
        glossary.terms(SOURCE, TARGET)
        return glossary

    @cached_property
    def kept(self) -> Terms:
        """The terms that are the same in every language that the glossary gives them in."""
        return Terms((term, term) for entry in self.entries if (term := _unchanging(entry)))

    def terms(self, source: str, target: str) -> Terms:
        """The other terms, for one direction."""
        direction = (source, target) if self.languages else (SOURCE, TARGET)
        if direction not in self._directions:
            sides = [self._columns(language) for language in direction]
            rows = (
                [[term for name in side for term in entry.get(name, ())] for side in sides]
                for entry in self.entries
                if not _unchanging(entry)
            )
            self._directions[direction] = Terms(
                (term, right[0]) for left, right in rows if right for term in left
            )
        return self._directions[direction]

    def _columns(self, language: str) -> list[str]:
        """The columns that serve a language: its own, and then those of its other regions."""
        if not self.languages:
            return [language]
        found = []
        for name in sorted(self.languages, key=lambda name: (name != language, len(name))):
            with suppress(UserError):
                languages.resolve(name, [language])
                found.append(name)
        return found

    def check(self, source: str | None, targets: Sequence[str]) -> None:
        """Refuse a glossary that cannot be meant for these languages."""
        if not self.languages:
            if len(set(targets)) > 1 and self.terms(SOURCE, TARGET):
                raise UserError(
                    "with several targets, a glossary needs a header row that names its languages"
                )
        elif (source and not self._columns(source)) or not any(map(self._columns, targets)):
            asked = f"{source or 'any language'} to {', '.join(targets)}"
            raise UserError(
                f"the glossary has no terms for {asked}; its header names {', '.join(self.languages)}"
            )


def missing(terms: Sequence[str], text: str) -> list[str]:
    """Those of `terms` that `text` does not hold as whole words. A term may start with a capital there."""
    found = words(text)
    lacking = []
    for term in sorted(terms, key=len, reverse=True):
        wanted = words(term)
        forms = wanted, [wanted[0][0].upper() + wanted[0][1:], *wanted[1:]]
        starts = (at for at, word in enumerate(found) if word == wanted[0] or word == forms[1][0])
        at = next((at for at in starts if found[at : at + len(wanted)] in forms), None)
        if at is None:
            lacking.append(term)
        else:
            found[at : at + len(wanted)] = [""]
    return lacking


def _clean(term: object) -> str:
    if not isinstance(term, str) or len(term) > MAX_TERM_CHARACTERS or STAND_IN.search(term):
        raise UserError(
            f"the term {str(term)[:40]!r} must be text of at most {MAX_TERM_CHARACTERS} characters, "
            "with no {0} in it"
        )
    return " ".join(unicodedata.normalize("NFC", term.encode(errors="replace").decode()).split())


def _unchanging(entry: Entry) -> str | None:
    spellings = {term for terms in entry.values() for term in terms}
    return spellings.pop() if len(spellings) == 1 and len(entry) > 1 else None


def _fold(word: str) -> str:
    return unicodedata.normalize("NFC", word).casefold().replace("’", "'")


def _has_capitals_of(term: str, found: str) -> bool:
    return all(
        b.isupper() for a, b in zip(term, unicodedata.normalize("NFC", found), strict=False) if a.isupper()
    )
