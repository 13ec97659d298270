"""Capitals as marks after words in lower case, without loss."""

import regex

TITLE, UPPER = 1, 2
NAMES = {TITLE: "title", UPPER: "upper"}

_LETTERS = r"[\p{Lu}\p{Ll}\p{Lt}][\p{Lu}\p{Ll}\p{Lt}\p{M}]*"
_RUN = regex.compile(_LETTERS)
_LAST_RUN = regex.compile(_LETTERS, regex.REVERSE)


def fold(text: str) -> tuple[str, list[tuple[int, int]]]:
    """The text in lower case, as long as it was, and the end and the case of each word that changed.

    A word that no case would bring back, such as `iPhone` or `İzmir`, stays as it is.
    """
    cases = []

    def lowered(match: regex.Match[str]) -> str:
        word, lower = match[0], match[0].lower()
        if word != lower and len(word) == len(lower) and _RUN.fullmatch(lower):
            for case in (TITLE, UPPER):
                if _raised(lower, case) == word:
                    cases.append((match.end(), case))
                    return lower
        return word

    return _RUN.sub(lowered, text), cases


def restore(text: str, case: int) -> str:
    """`text` with the word that ends it in `case`."""
    word = _LAST_RUN.match(text)
    return text[: word.start()] + _raised(word[0], case) if word else text


def is_cased(text: str) -> bool:
    return bool(_RUN.search(text))


def _raised(word: str, case: int) -> str:
    return word.upper() if case == UPPER else word[0].title() + word[1:]
