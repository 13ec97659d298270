"""A model's output, made to hold each stand-in once, each term, and no placeholder of its own."""

from collections.abc import Sequence

import regex

from manyway.text.placeholders import MAY_HOLD, STAND_IN, scan, stand_in
from manyway.text.sentences import LAYOUT
from manyway.translate.passage import Sentence
from manyway.translate.words import UNSPACED, word_gap

_FRAGMENT = regex.compile(r"(?<![\p{L}\p{M}])[\u200D\p{M}]+|[\uFE0F\u20E3]")  # would fuse with an emoji
_SPACED_LETTER = regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}]")  # other scripts do join prefixes on
_AMOUNT = regex.compile(r"[%$#](\d+)")
_BROKEN_STAND_IN = regex.compile(r"\{ ?\d{1,3}(?![\d ]*\})|(?<!\{[\d ]*)\d{1,3} ?\}")


def clean(output: str, sentence: Sentence, allowed: str = "") -> str:
    """`output` on one line, with at most one of each of the sentence's stand-ins, and nothing else like them.

    Signs that start placeholders may stay where the sentence, or `allowed`, has them as plain text.
    """
    text = LAYOUT.sub(" ", output)
    if not sentence.inlines and not MAY_HOLD.search(text):
        return text.strip()
    plain = STAND_IN.sub("", sentence.text) + allowed
    left = {int(number) for number in STAND_IN.findall(sentence.text)}
    banned = {*sentence.sigils.replace("<", "<>"), *"{}`\\"}.difference(plain)

    def tidy(stretch: str) -> str:
        if "{" in banned and "}" in banned:
            stretch = _BROKEN_STAND_IN.sub("", stretch)
        while (shorter := _without_spans(stretch, sentence.sigils, plain, banned)) != stretch:
            stretch = shorter
        return stretch

    kept: list[str] = []
    stretch = ""
    for index, part in enumerate(STAND_IN.split(text)):
        if index % 2 == 0:
            stretch += part
        elif int(part) in left:
            left.remove(int(part))
            name, stretch = stand_in(int(part)), tidy(stretch)
            runs_in = _SPACED_LETTER.match(stretch[-1:]) and f" {name}" in f" {sentence.text}"
            kept += stretch, " " if runs_in else "", name
            stretch = ""
    repaired = "".join([*kept, tidy(stretch)])
    if len(repaired) < len(text):  # close up what was taken out
        repaired = regex.sub(r" +(?= |[.,]$)", "", repaired)
    return repaired.strip()


def _without_spans(text: str, sigils: str, plain: str, banned: set[str]) -> str:
    for start, end, _, _ in reversed(scan(text)):
        amount = _AMOUNT.fullmatch(text, start, end)  # such as Turkish %50 or $5
        if (
            not (amount and (text[start] not in sigils or amount[1] in plain))
            and text[start:end] not in plain
        ):
            text = text[:start] + text[end:]
    # A full-width percent sign reads the same, and starts no format.
    return _FRAGMENT.sub("", text).translate({ord(sign): "％" if sign == "%" else None for sign in banned})


def insert(text: str, wanted: Sequence[tuple[str, float]], after: int = 0) -> str:
    """`text` with each word put in at its share of the way through, and not before the offset `after`."""
    places = [(max(word_gap(text, share), min(after, len(text))), share, word) for word, share in wanted]
    for at, _, word in sorted(places, key=lambda place: place[:2])[::-1]:
        before, rest = text[:at], text[at:]
        left = " " if before.strip() and not before[-1].isspace() and not UNSPACED.match(before[-1]) else ""
        right = " " if rest and (not before or rest[0].isalnum()) and not UNSPACED.match(rest[0]) else ""
        text = before + left + word + right + rest
    return text
