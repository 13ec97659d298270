"""Outputs that are no translation at all: in another language, a copy of the source, empty, or a loop.

Each check also looks at the references, so an output that equals one is never a fault.
"""

import math
import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import regex
from babel import localedata
from numpy.typing import NDArray

from manyway.languages import written
from manyway.text.detect import LanguageDetector, LibraryDetector

FAULTS = {"off_target": "off-target", "copy": "copy", "empty": "empty", "repeat": "repeat"}
"""Keys and labels."""

OFF_TARGET_ODDS = 3
"""Another language must be this many times likelier: a short text often fits two about equally."""

Mask = NDArray[np.bool_]

_NOT_LETTERS = regex.compile(r"[^\p{L}\p{M}]+")
_LOOP = re.compile(r"(.{2,11}?)\1\1|(.{12,80}?)\2")


class FaultFinder:
    """For one target language."""

    def __init__(self, target: str, detector: LanguageDetector) -> None:
        self._detector = detector
        self._accepted = np.array([written(tag) == written(target) for tag in detector.languages])
        self._doubt = lru_cache(maxsize=1 << 16)(self._detect)

    def is_target(self, text: str) -> bool:
        """Whether no other language is likelier."""
        return self._doubt(text) == 0

    def off_target(self, outputs: Sequence[str], references: Sequence[str]) -> tuple[Mask, Mask]:
        """The outputs in another language, and those judged: where the detector knows the reference's."""
        judged = np.array([bool(_letters(line)) and self.is_target(line) for line in references])
        found = [
            bool(known and _letters(output)) and self._doubt(output) > math.log(OFF_TARGET_ODDS)
            for output, known in zip(outputs, judged, strict=True)
        ]
        return np.array(found), judged

    def find(
        self, sources: Sequence[str], outputs: Sequence[str], references: Sequence[Sequence[str]]
    ) -> dict[str, tuple[Mask, Mask]]:
        """For each of `FAULTS`, the sentences that have it, and the sentences judged."""
        marks = []
        for source, output, given in zip(sources, outputs, zip(*references, strict=True), strict=True):
            letters = _letters(output)
            copy = letters and letters == _letters(source) and letters not in map(_letters, given)
            empty = not output.strip() or (not letters and all(_letters(line) for line in given if line))
            repeat = _LOOP.search(letters) and not any(_LOOP.search(_letters(line)) for line in given)
            marks.append((bool(copy), empty, bool(repeat)))
        every = np.ones(len(marks), bool)
        others = [(column, every) for column in np.array(marks).T]
        return dict(zip(FAULTS, [self.off_target(outputs, references[0]), *others], strict=True))

    def _detect(self, text: str) -> float:
        """How many times likelier than the target the likeliest language is, as a logarithm."""
        evidence = self._detector.evidence(text)
        if not self._accepted.any() or not (evidence.any() or self._accepted.all()):
            return math.inf  # a script that none of the detector's languages uses
        return float(evidence.max() - evidence[self._accepted].max())


def off_target_rate(
    outputs: Sequence[str], references: Sequence[str], target: str, detector: LanguageDetector
) -> float | None:
    """From 0 to 1, or None if the detector recognises none of the references."""
    found, judged = FaultFinder(target, detector).off_target(outputs, references)
    return float(found.sum() / judged.sum()) if judged.any() else None


def general_detector(languages: Sequence[str]) -> LanguageDetector:
    """For a system that brings no detector and might write any language."""
    common = {code for code in localedata.locale_identifiers() if len(code) == 2}
    return LibraryDetector(sorted({*common, *languages}))


@lru_cache(maxsize=4096)
def _letters(text: str) -> str:
    """In lower case, with one space after each run of them."""
    return _NOT_LETTERS.sub(" ", f"{text} ").lstrip().casefold()
