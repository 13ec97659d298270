"""Whether a sentence in one language holds a phrase in another."""

from functools import lru_cache

import numpy as np
import regex

from manyway.text.detect import LanguageDetector

WORD_EVIDENCE, NAME_EVIDENCE = 4.0, 1.0
"""The most that one word counts for another language, and one with a capital, which may be a name."""
PHRASE_EVIDENCE = 5.0
"""What a run of words needs. So one word is never enough."""

_WORD = regex.compile(r"\p{Latin}[\p{Latin}\p{M}'’-]*+|(?:(?!\p{Latin})[\p{L}\p{M}]){1,12}")


class PhraseFinder:
    def __init__(self, detector: LanguageDetector) -> None:
        self._languages = detector.languages
        self._evidence = lru_cache(maxsize=1 << 14)(detector.evidence)

    def foreign(self, sentence: str, language: str) -> list[str]:
        """The other languages that some run of the sentence's words is clearly in, clearest first."""
        if len(words := _WORD.findall(sentence)) < 2:
            return []
        evidence = np.array([self._evidence(word) for word in words])
        gains = evidence - evidence[:, [self._languages.index(language)]]
        most = [[NAME_EVIDENCE if word[0].isupper() else WORD_EVIDENCE] for word in words]
        capped, whole = _best_run(np.minimum(gains, most)), _best_run(gains)
        return [self._languages[index] for index in (-whole).argsort() if capped[index] >= PHRASE_EVIDENCE]


def _best_run(gains: np.ndarray) -> np.ndarray:
    """For each column, the largest sum of rows that follow one another."""
    totals = np.concatenate([np.zeros_like(gains[:1]), gains]).cumsum(axis=0)
    return (totals - np.minimum.accumulate(totals)).max(axis=0)
