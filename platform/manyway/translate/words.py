"""Words, as far as terms and tags need them: where scripts have no spaces, each character is one."""

import re
from bisect import bisect_right
from functools import lru_cache

import regex

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_TOKEN = regex.compile(rf"\{{\d+\}}|[{_UNSPACED}]\p{{M}}*|[^\W{_UNSPACED}]+|\S")
UNSPACED = regex.compile(rf"[{_UNSPACED}\u3000-\u303F\uFF00-\uFF65]")

LETTER = re.compile(r"[^\W\d_]")


def tokens(text: str) -> list[tuple[int, int]]:
    """Where each word, stand-in or sign starts and ends."""
    return [token.span() for token in _TOKEN.finditer(text)]


def words(text: str) -> list[str]:
    return _TOKEN.findall(text)


def word_gap(text: str, share: float) -> int:
    """The start of `text`, or the end of a word, that is nearest to `share` of the way through its words."""
    ends = [0, *_word_ends(text)]
    return ends[round(share * (len(ends) - 1))]


def share_before(text: str, offset: int) -> float:
    """The share of the words of `text` that end by `offset`."""
    ends = _word_ends(text)
    return bisect_right(ends, offset) / max(len(ends), 1)


@lru_cache(maxsize=8)
def _word_ends(text: str) -> list[int]:
    spans = tokens(text)
    return [
        end
        for (start, end), following in zip(spans, [*spans[1:], (len(text) + 1, 0)], strict=False)
        if _is_word(text[start:end]) and not _runs_on(text, end, following)
    ]


def _is_word(token: str) -> bool:
    return token[0].isalnum() or len(token) > 1


def _runs_on(text: str, end: int, following: tuple[int, int]) -> bool:
    """Whether a sign joins this word to another, as in `it's` or `7.45`."""
    after = text[following[1] : following[1] + 1]
    return following[0] == end and after.isalnum() and not UNSPACED.search(text[end - 1 : end + 1])
