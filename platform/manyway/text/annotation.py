"""Annotated text: `word|lemma|tag` lines and CoNLL-U, read as plain text and the spans of its tokens."""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from manyway.errors import UserError
from manyway.spec.vocabulary import HEAD
from manyway.text.lines import read_lines

JOINER = "￭"
"""Before a token: no space comes before it in the text."""
CONLLU_COLUMNS = {"lemma": 2, "tag": 3, "xpos": 4, "features": 5, HEAD: 6, "relation": 7}
MOST_TOKENS = 10_000

_SPECIAL = re.compile(rf"[| \t{JOINER}]|&(?=#\d+;)")
_ESCAPED = re.compile(rf"&#(124|32|9|{ord(JOINER)}|38);")
_ITEM = re.compile(r"[^ \t]+")
_UNIT = re.compile(r"\{\d+\}|\w+|\S")
_CONLLU_ID = re.compile(r"([0-9]{1,9})(?:([-.])([0-9]{1,9}))?")


class Token(NamedTuple):
    start: int
    end: int
    fields: tuple[str, ...]
    """An empty one is unknown."""


Annotated = tuple[str, tuple[Token, ...]]


def parse(line: str, fields: Sequence[str]) -> Annotated:
    """`A|a|DET dog|dog|NOUN ￭.|.|PUNCT` is the text `A dog.`. A line with few bars is plain text."""
    items = [item.split("|") for item in _ITEM.findall(line)] if fields and "|" in line else []
    if 2 * sum(len(item) > 1 and bool(item[0]) for item in items) <= len(items):
        return line, ()
    for item in items:
        if len(item) != len(fields) + 1 or not item[0].removeprefix(JOINER):
            form = "|".join(("word", *fields))
            raise UserError(f"{'|'.join(item)[:60]!r} is not {form} (write a bar in a word as &#124;)")
    return _assemble(
        (
            (_unescape(word.removeprefix(JOINER)), word[0] != JOINER, [*map(_unescape, values)])
            for word, *values in items
        ),
        fields,
    )


def write(text: str, tokens: Sequence[Token]) -> str:
    """The line that `parse` reads back, where single spaces are all that lies between the tokens."""
    items, last = [], -1
    for start, end, values in tokens:
        parts = (text[start:end], *(value or "_" for value in values))
        items.append(JOINER * (start == last) + "|".join(map(escape, parts)))
        last = end
    return " ".join(items) if items else text


def is_conllu(path: str) -> bool:
    return path.lower().removesuffix(".gz").removesuffix(".zst").endswith(".conllu")


def read_sentences(path: str | None, fields: Sequence[str]) -> Iterator[str]:
    """A file's lines. Those of a CoNLL-U file are its sentences, with these fields after each word."""
    lines = read_lines(path)
    return _conllu_as_lines(path, lines, fields) if path and is_conllu(path) else lines


def _conllu_as_lines(path: str, lines: Iterable[str], fields: Sequence[str]) -> Iterator[str]:
    try:
        for text, tokens in from_conllu(lines, fields):
            yield write(text, tokens) if fields else text
    except UserError as error:
        raise UserError(str(error) if path in str(error) else f"{path}, {error}") from None


def from_conllu(lines: Iterable[str], fields: Sequence[str]) -> Iterator[Annotated]:
    """Each sentence. A token of several words, such as French `du`, is annotated as its highest word."""
    if unknown := [name for name in fields if name not in CONLLU_COLUMNS]:
        raise UserError(f"CoNLL-U has no field {unknown[0]}; it has {', '.join(CONLLU_COLUMNS)}")
    rows: list[list[str]] = []
    for number, line in enumerate(lines, 1):
        if line.lstrip().startswith("#") or not line.strip():
            continue
        row = [cell.strip(" \r\n") for cell in line.rstrip().split("\t")]
        found = _CONLLU_ID.fullmatch(row[0])
        if len(row) != 10 or not found or not row[1]:
            raise UserError(f"line {number} is not CoNLL-U: it needs a word's number and 9 cells, with tabs")
        if found[2] == ".":  # an empty node is no part of the text
            continue
        if found[1] == "1" and rows and "-" not in rows[-1][0]:
            yield _sentence(rows, fields, number)
            rows = []
        rows.append(row)
    if rows:
        yield _sentence(rows, fields, number + 1)


def carry(text: str, tokens: Sequence[Token], other: str) -> tuple[Token, ...]:
    """`tokens` in `other`, which is `text` with parts cut out or replaced. A lost token's span is empty."""
    if other == text:
        return tuple(tokens)
    before, after = (list(_UNIT.finditer(one)) for one in (text, other))
    matcher = SequenceMatcher(None, [unit[0] for unit in before], [unit[0] for unit in after])
    moved: dict[int, int] = {}  # the offset of each character that is kept
    for old, new, length in matcher.get_matching_blocks():
        for unit, twin in zip(before[old : old + length], after[new : new + length], strict=True):
            moved.update(zip(range(*unit.span()), range(*twin.span()), strict=True))
    carried, last = [], 0
    for start, end, values in tokens:
        first = moved.get(start, -1)
        if first >= last and other.startswith(text[start:end], first):
            last = first + end - start
            carried.append(Token(first, last, values))
        else:
            carried.append(Token(last, last, values))
    return tuple(carried)


def phrases(heads: Sequence[int]) -> list[tuple[int, int, int]]:
    """The first, head and last token of each phrase of two or more, outer ones first. Heads count from 1.

    A phrase stops where a word of another breaks into it, so that phrases nest even if arcs cross.
    """
    order, found = _top_down(heads), []
    spans = [[index, index] for index in range(len(heads))]
    starting: list[dict[int, int]] = [{} for _ in heads]  # for each token, the spans of words below it
    for index in reversed(order):
        (first, last), below = spans[index], starting[index]
        ending = {end: start for start, end in below.items()}
        while last + 1 in below:
            last = below.pop(last + 1)
        while first - 1 in ending:
            first = ending[first - 1]
            del below[first]
        if first < last:
            found.append((first, index, last))
        if heads[index]:
            starting[heads[index] - 1] |= below | {first: last}
    return found[::-1]


def _top_down(heads: Sequence[int]) -> list[int]:
    """The tokens that a root reaches, each after its head."""
    below: list[list[int]] = [[] for _ in range(len(heads) + 1)]
    for index, head in enumerate(heads):
        below[head].append(index)
    order = below[0]
    for index in order:
        order += below[index + 1]
    return order


def _assemble(items: Iterable[tuple[str, bool, list[str]]], fields: Sequence[str]) -> Annotated:
    """From each token's form, whether a space comes before it, and its values."""
    parts, tokens, end = [], [], 0
    for form, spaced, values in items:
        parts.append(" " + form if spaced and end else form)
        end += len(parts[-1])
        tokens.append(Token(end - len(form), end, tuple("" if value == "_" else value for value in values)))
    text = "".join(parts)
    if len(tokens) > MOST_TOKENS:
        raise UserError(f"an annotated sentence has over {MOST_TOKENS:,} tokens: {text[:60]!r}")
    if HEAD in fields:
        heads = [token.fields[fields.index(HEAD)] or "0" for token in tokens]
        for head in heads:
            if not (head.isdecimal() and len(head) < 10 and int(head) <= len(tokens)):
                raise UserError(f"the head {head[:20]!r} is not the number of a word in {text[:60]!r}")
        if len(_top_down([*map(int, heads)])) < len(tokens):
            raise UserError(f"the heads in {text[:60]!r} go round in a circle; they count from 1")
    return text, tuple(tokens)


def _sentence(rows: list[list[str]], fields: Sequence[str], next_line: int) -> Annotated:
    words = [row for row in rows if "-" not in row[0]]
    highest = max(int(row[0].rpartition("-")[2]) for row in rows)
    if [int(row[0]) for row in words] != list(range(1, len(words) + 1)) or highest > len(words):
        raise UserError(f"the words of the sentence before line {next_line} are not numbered 1, 2, 3 and on")
    tokens: list[tuple[list[str], list[list[str]]]] = []  # the row with the form, and those of its words
    numbers, covered = {}, 0
    for row in rows:
        first, _, last = row[0].partition("-")
        if int(first) > covered:
            covered = int(last or first)
            tokens.append((row, words[int(first) - 1 : covered]))
        numbers[first] = str(len(tokens))
    items, spaced, head = [], True, CONLLU_COLUMNS[HEAD]
    for number, (row, own) in enumerate(tokens, 1):
        top = next((word for word in own if numbers.get(word[head]) != str(number)), row).copy()
        top[head] = numbers.get(top[head], top[head])
        items.append((row[1], spaced, [top[CONLLU_COLUMNS[name]] for name in fields]))
        spaced = "spaceafter=no" not in row[9].lower().split("|")
    return _assemble(items, fields)


def escape(text: str) -> str:
    return _SPECIAL.sub(lambda match: f"&#{ord(match[0])};", text)


def _unescape(text: str) -> str:
    return _ESCAPED.sub(lambda match: chr(int(match[1])), text) if "&#" in text else text
