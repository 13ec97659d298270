"""Which language a text is in, among those that a model knows."""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from manyway.errors import UserError

FILE = "detector.safetensors"
VERSION = 1
SAMPLE_CHARACTERS = 1_500_000
"""Training reads about this much of each language, spread evenly."""
READ_CHARACTERS = 1000
"""Detection reads this much of a text."""
BROAD_COVERAGE = 50
"""py3langid may stand in for a model's detector if it knows all of its languages, or at least this many."""

Evidence = NDArray[np.floating]
"""For each language, the log-likelihood of a text, up to a constant, scaled to give honest probabilities."""

# These fix what a stored table means: to change one is to change VERSION.
_BUCKET_BITS = 17
_WINDOW = 5
_HASHES = np.array(  # columns hash the first 1, 3 and 5 characters of a window
    [
        [0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D],
        [0, 0x27D4EB2F, 0x165667B1],
        [0, 0xD3A2646D, 0xFD7046C5],
        [0, 0, 0xB55A4F09],
        [0, 0, 0x7FEB352D],
    ],
    dtype=np.uint32,
)
_UNSEEN_RATE = 2e-7
_STEPS_PER_NAT = 16
_NOT_LANGUAGE = re.compile(r"\{[^{}]{0,80}\}|<[^<>]{0,80}>|[%$]\(?\w+|https?://\S+|\d+")
_RARE_CHARACTER = 4 * _STEPS_PER_NAT
_TEMPERING = 0.15  # overlapping n-grams are far from independent


class LanguageDetector:
    languages: tuple[str, ...]

    def evidence(self, text: str) -> Evidence:
        raise NotImplementedError

    def detect(self, text: str) -> tuple[str, float]:
        """The likeliest language, and its probability."""
        chances = probabilities(self.evidence(text))
        best = chances.argmax()
        return self.languages[best], float(chances[best])


def probabilities(evidence: Evidence) -> NDArray[np.floating]:
    """Softmax over the last axis."""
    odds = np.exp(evidence - evidence.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


class Detector(LanguageDetector):
    """Naive Bayes over hashed character n-grams, learnt from a model's own corpus.

    An unseen n-gram costs every language the same, so a small corpus does not attract strange text, and each
    language's column stands alone.
    """

    def __init__(self, columns: Mapping[str, NDArray[np.uint8]]) -> None:
        self.columns = dict(sorted(columns.items()))
        self.languages = tuple(self.columns)

    @classmethod
    def train(cls, samples: Mapping[str, Sequence[str]]) -> Self:
        columns = {}
        for language, sentences in samples.items():
            stride = 1 + sum(map(len, sentences)) // SAMPLE_CHARACTERS
            counts = np.bincount(_buckets(" ".join(sentences[::stride])), minlength=1 << _BUCKET_BITS)
            nats = np.log1p(counts / (counts.sum() * _UNSEEN_RATE))
            columns[language] = np.rint(nats * _STEPS_PER_NAT).astype(np.uint8)
        return cls(columns)

    def save(self, folder: Path) -> None:
        save_file(self.columns, folder / FILE, metadata={"version": str(VERSION)})

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            with safe_open(folder / FILE, "numpy") as file:
                version = (file.metadata() or {}).get("version")
                columns = file.get_tensors()
        except SafetensorError as error:
            raise UserError(f"{folder / FILE} is damaged: {error}") from error
        if version != str(VERSION):
            raise UserError(f"{folder / FILE} is a version {version} detector; upgrade manyway to open it")
        return cls(columns)

    @cached_property
    def _table(self) -> NDArray[np.uint8]:
        return np.ascontiguousarray(np.stack(list(self.columns.values())).T)

    def evidence(self, text: str) -> Evidence:
        rows = self._table.take(_buckets(text[:READ_CHARACTERS]), axis=0)
        totals = rows.sum(axis=0, dtype=np.uint32)
        characters = rows[:: _HASHES.shape[1], totals.argmax()]
        if 2 * np.count_nonzero(characters < _RARE_CHARACTER) > len(characters):
            return np.zeros(len(totals))  # a script that no language uses: the totals are hash collisions
        return totals * (_TEMPERING / _STEPS_PER_NAT)


def _buckets(text: str) -> NDArray[np.uint32]:
    plain = unicodedata.normalize("NFC", _NOT_LANGUAGE.sub("", text).lower())
    characters = f" {plain}{' ' * _WINDOW}".encode("utf-32-le", "replace")
    windows = np.ndarray((len(plain) + 2, _WINDOW), np.uint32, characters, strides=(4, 4))
    return ((windows @ _HASHES) >> (32 - _BUCKET_BITS)).ravel()


class LibraryDetector(LanguageDetector):
    """py3langid, held to the given languages: for imported models, which bring no corpus.

    It does not tell scripts or regions apart, so zh-Hans and zh-Hant always tie.
    """

    def __init__(self, languages: Sequence[str], added: Collection[str] = ()) -> None:
        """A model was given the `added` languages in order to use them, so none may pass for another."""
        self.languages, self._added = tuple(sorted(languages)), added

    @cached_property
    def _library(self) -> tuple[Callable[[str], list[tuple[str, float]]], list[str]]:
        from py3langid.langid import MODEL_FILE, LanguageIdentifier

        identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
        aliases = {"nb": "no", "fil": "tl"}
        codes = [aliases.get(code, code) for code in (tag.partition("-")[0] for tag in self.languages)]
        known = set(codes).intersection(identifier.labels)
        missing = [tag for tag, code in zip(self.languages, codes, strict=True) if code not in known]
        if len(known) >= BROAD_COVERAGE:
            missing = [tag for tag in missing if tag in self._added]
        if missing:
            raise UserError(f"give the source language: this model cannot detect {', '.join(missing[:10])}")
        identifier.set_languages(known)
        return identifier.rank, codes

    def evidence(self, text: str) -> Evidence:
        rank, codes = self._library
        chances = dict(rank(text[:READ_CHARACTERS]))
        return np.log([chances.get(code, 0.0) + 1e-30 for code in codes])


def open_detector(folders: Sequence[Path], languages: Sequence[str]) -> LanguageDetector:
    """A detector of `languages`: the bundles' own if between them they know all, or else the library's."""
    columns: dict[str, NDArray[np.uint8]] = {}
    for folder in folders:
        if (folder / FILE).exists():
            columns = Detector.load(folder).columns | columns
    if all(language in columns for language in languages):
        return Detector({language: columns[language] for language in languages})
    return LibraryDetector(languages, set(columns))
