"""What in a string is not language: placeholders, addresses, code, tags and emoji.

A model never sees these, in training or after. Those that stand for words reach it as `{0}`, `{1}` and so on.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import regex

Kind = Literal["word", "emoji", "open", "close", "break"]
"""A `word` is part of the sentence. `open` and `close` are tags; a `break` is one that ends a line."""

MAY_HOLD = re.compile("[%$#&@{}<>`\\\\\u203c-\u303d\u3297\u3299\ufe0f\ufffc\U0001f000-\U0001ffff]|://|www\\.")
"""A quick first look: a string in which this finds nothing holds no span."""
STAND_IN = re.compile(r"\{\s*(\d{1,4})\s*\}")
POSITIONAL = re.compile(r"(?<!%)(?:%%)*%(?!\d+\$|[A-Z_]{2})[-+#0]*[\d.*]*[a-zA-Z@]|\{(?:[:!][^{}]*)?\}")
"""Placeholders that take their values by their order, such as `%s` and `{}`."""

_BRACES = r"\{[^{}]*+\}"
for _ in range(7):  # a bound on nesting keeps the search linear
    _BRACES = rf"\{{(?:[^{{}}]++|{_BRACES})*+\}}"
_EMOJI = (
    r"(?:\p{Regional_Indicator}{1,2}|"  # `\X` would count back to the start of a run of flags
    r"(?=\p{Emoji_Presentation}|[^\P{Extended_Pictographic}©®™]|[©®™]\uFE0F|[#*0-9]\uFE0F?\u20E3)\X)"
)
_NAME = r"[A-Za-z_][A-Za-z0-9_]*+"
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}"  # words in these may follow with no space
_IN_ADDRESS = (
    rf"[^\s<>\"`{{}}(){_UNSPACED}\u2018-\u201F«»\u3000-\u303F\uFF00-\uFFEF\p{{Extended_Pictographic}}]"
)
_WORDS = [
    r"<(?P<code>code|kbd|pre|samp|script|style|tt|var)\b[^<>]*+>[^<]*+</(?P=code)>",
    r"```[^`]++```|`[^`\n]++`",
    rf"(?<![A-Za-z0-9])(?:[a-z][a-z0-9+]{{1,15}}://|www\.|mailto:)"
    rf"(?:{_IN_ADDRESS}|(?<=[/=#_-])[{_UNSPACED}]++|\({_IN_ADDRESS}*+\)|\{{[^{{}}]*+\}})+"
    r"(?<![.,;:!?'\]*])",
    r"(?<![A-Za-z0-9._+-])[A-Za-z0-9._+-]++@[A-Za-z0-9-]++(?:\.[A-Za-z0-9-]++)++",
    rf"[$%#]?{_BRACES}",  # Python, ICU, Fluent, Ruby, shell and templates
    r"%[A-Za-z_][A-Za-z0-9_]++%(?![%A-Za-z0-9(])|%[A-Z][A-Z_][A-Z0-9_]*+|%L\d++",
    rf"%(?:\d++\$|\([\w.-]++\)|<{_NAME}>)?[-+#0']*+(?:\d++|\*)?(?:\.(?:\d++|\*))?(?:hh|ll|[hlLqjzt])?"
    r"[diouxXeEfFgGaAcCsSpr@]|%%|%\d++",
    rf"\$\({_NAME}\)|\${_NAME}\$?|[$#]\d(?![\d.,]?\d)",
    r"&(?:[A-Za-z][\w.]*+|#\d++|#x[0-9A-Fa-f]++);|\\[nt]|\uFFFC",
]
_ATTRIBUTE = r"""\s++[\w:.-]++\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s<>]++)"""
_TAG = rf"<(?P<end>/)?(?P<tag>[A-Za-z][\w:.-]*+|\d{{1,3}})(?:{_ATTRIBUTE})*+\s*+(?P<empty>/)?>"
_SPAN = regex.compile(rf"(?P<emoji>{_EMOJI}(?: ?{_EMOJI})*)|{'|'.join(_WORDS)}|{_TAG}")
_BLOCKS = {
    "br",
    "hr",
    "p",
    "div",
    "ul",
    "ol",
    "li",
    "table",
    "tr",
    "td",
    "th",
    *(f"h{n}" for n in range(1, 7)),
}

_ICU_CHOICE = regex.compile(r"\{\s*[\w.]+\s*,\s*(plural|selectordinal|select)\s*,")
_ICU_BODY = regex.compile(_BRACES)
_FLUENT_CHOICE = regex.compile(r"\{[^{}\n]*->\s*?\n")
_FLUENT_BODY = regex.compile(
    rf"\n\s*+\*?\[[^\]\n]++\] *+\K(?:[^{{}}\n]++|{_BRACES}|\n(?!\s*+(?:\*?\[|\}})))++"
)


class Span(NamedTuple):
    start: int
    end: int
    kind: Kind
    tag: str = ""


def stand_in(number: int) -> str:
    return f"{{{number}}}"


def scan(text: str, claimed: Iterable[tuple[int, int]] = ()) -> list[Span]:
    """The spans of `text`, in order. `claimed` are more words. Spans that overlap become one."""
    found = [_span(match) for match in _SPAN.finditer(text)] if MAY_HOLD.search(text) else []
    if not (more := [Span(start, end, "word") for start, end in claimed if end > start]):
        return found
    spans: list[Span] = []
    for span in sorted(more + found, key=lambda span: (span.start, -span.end)):
        if not spans or span.start >= spans[-1].end:
            spans.append(span)
        elif span.end > spans[-1].end:
            spans[-1] = Span(spans[-1].start, span.end, "word")
    return spans


def _span(match: regex.Match[str]) -> Span:
    kind: Kind = "emoji" if match["emoji"] else "word"
    if tag := (match["tag"] or "").lower():
        kind = (
            "break" if tag in _BLOCKS else "close" if match["end"] else "word" if match["empty"] else "open"
        )
    return Span(match.start(), match.end(), kind, tag)


def paired(tags: Sequence[tuple[str, object]]) -> dict[int, int]:
    """Among `(kind, name)` items, the index of each `open` and of its `close`, where they nest well."""
    pairs: dict[int, int] = {}
    stack: list[int] = []
    waiting: dict[object, list[int]] = {}
    for index, (kind, name) in enumerate(tags):
        if kind == "open":
            stack.append(index)
            waiting.setdefault(name, []).append(index)
        elif kind == "close" and waiting.get(name):
            while tags[top := stack.pop()][1] != name:
                waiting[tags[top][1]].pop()
            pairs[waiting[name].pop()] = index
    return pairs


def branches(placeholder: str) -> tuple[list[tuple[int, int]], bool]:
    """Where the messages of an ICU or Fluent choice lie, and whether `#` in them stands for its number."""
    if head := _ICU_CHOICE.match(placeholder):
        bodies = _ICU_BODY.finditer(placeholder, head.end(), len(placeholder) - 1)
        return [(body.start() + 1, body.end() - 1) for body in bodies], head[1] != "select"
    if _FLUENT_CHOICE.match(placeholder):
        return [body.span() for body in _FLUENT_BODY.finditer(placeholder)], False
    return [], False


def placeholders(text: str) -> list[str]:
    """All that a translation of `text` must hold unchanged, in order. A choice is given in parts."""
    found: list[str] = []
    for span in scan(text):
        whole, read = text[span.start : span.end], 0
        for start, end in branches(whole)[0]:
            found += whole[read:start], *placeholders(whole[start:end])
            read = end
        found += regex.findall(_EMOJI, whole) if span.kind == "emoji" else [whole[read:]]
    return found


def mask_row(cells: Sequence[str | None]) -> list[str | None]:
    """One sentence in several languages, as a model sees it. A placeholder has the same number in each."""
    numbers: dict[tuple[str, int], int] = {}
    return [_mask(cell, numbers) if cell and MAY_HOLD.search(cell) else cell for cell in cells]


def _mask(text: str, numbers: dict[tuple[str, int], int]) -> str:
    spans = scan(text)
    pairs = paired([(span.kind, span.tag) for span in spans])
    hidden = {*pairs, *pairs.values()}
    seen: Counter[str] = Counter()
    parts, read = [], 0
    for index, span in enumerate(spans):
        before, whole, read = text[read : span.start], text[span.start : span.end], span.end
        if span.kind in ("emoji", "break"):
            parts.append(before.rstrip(" ") + " " * text[read : read + 1].isalnum())
        elif index in hidden:
            parts.append(before)
        else:
            name = whole.replace(" ", "")  # translators space `{ $name }` as they like
            seen[name] += 1
            parts += before, stand_in(numbers.setdefault((name, seen[name]), len(numbers)))
    return "".join([*parts, text[read:]]).strip()
