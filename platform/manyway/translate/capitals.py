"""Sentences in capitals, which a model has hardly seen: it reads them in ordinary case."""

import re
import unicodedata

_WORD = re.compile(r"[^\W\d_]{2,}")
_DOTTED_I = ("tr", "az")
_LONGEST_ACRONYM = 5


def is_shouted(sentence: str) -> bool:
    """In capitals, and more than an acronym."""
    if not sentence.isupper():
        return False
    words = [word for word in _WORD.findall(sentence) if word.isupper() and word.lower().islower()]
    letters = sum(map(len, words))
    return letters > _LONGEST_ACRONYM and 2 * sum(map(str.isupper, sentence)) > sum(
        map(str.isalpha, sentence)
    )


def quieten(sentence: str, language: str) -> str:
    """The sentence with only its first letter a capital. Each character keeps its offset."""
    first = next(index for index, character in enumerate(sentence) if character.isupper()) + 1
    if language.partition("-")[0] in _DOTTED_I:
        sentence = sentence[:first] + sentence[first:].replace("I", "ı")
    quiet = sentence[:first] + sentence[first:].replace("İ", "i").lower()
    return re.sub(r"\bi\b", "I", quiet) if language.partition("-")[0] == "en" else quiet


def shout(text: str, language: str) -> str:
    base = language.partition("-")[0]
    if base in _DOTTED_I:
        text = text.replace("i", "İ")
    elif base == "el":  # Greek capitals take no accent
        text = unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).replace("\u0301", ""))
    return text if base == "ka" else text.upper()
