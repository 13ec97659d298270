"""Glossary entries as DeepL's API takes them: TSV or CSV, with the source term first."""

import csv
import io
import re
from typing import Literal

from manyway.errors import UserError
from manyway.text.headings import language_named
from manyway.web.store.glossaries import Entries, Pair, family

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
_SEPARATORS = {"\t": "a tab", ";": "a semicolon", ",": "a comma"}


def parse_entries(text: str, kind: Literal["tsv", "csv"], pair: Pair) -> Entries:
    """A CSV row may name its two languages after its terms; one for another pair is left out."""
    text = text.removeprefix("\ufeff")
    separator = "\t" if kind == "tsv" else _separator_of(text)
    # Clients write TSV without quoting, so there a term may start with a quotation mark.
    rows = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, quotechar=None if kind == "tsv" else '"'
    )
    entries: Entries = {}
    step = 1
    try:
        for row in rows:
            cells = [(_unquoted(cell) if kind == "tsv" else cell).strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if kind == "csv" and len(cells) == 4:
                cells = cells[:2] if (family(cells[2]), family(cells[3])) == pair else []
            if not cells:
                continue
            if len(cells) != 2 or not cells[0]:
                raise UserError(f"write a source term, {_SEPARATORS[separator]} and a target term")
            if not entries and (order := _header_order(cells, pair)):
                step = order
            else:
                _add(entries, *cells[::step])
    except (csv.Error, UserError) as error:
        raise UserError(f"entries, line {rows.line_num}: {error}") from None
    if not entries:
        raise UserError(f"entries: none from {pair[0]} to {pair[1]}")
    return entries


def _separator_of(text: str) -> str:
    """A comma, unless every line has one of the separators that spreadsheets write in its place."""
    lines = [line for line in _QUOTED.sub("", text).splitlines() if line.strip()]
    return next((mark for mark in ",;\t" if all(mark in line for line in lines)), ",")


def _unquoted(cell: str) -> str:
    return match[1].replace('""', '"') if (match := _QUOTED.fullmatch(cell)) else cell


def _header_order(cells: list[str], pair: Pair) -> int | None:
    """1 for a header, and -1 for one that has the target first.

    The API has no header, but spreadsheets do, and as an entry it would turn "English" into "German".
    """
    named = tuple(family(tag) if (tag := language_named(cell)) else cell.lower() for cell in cells)
    headers = pair, ("source", "target")
    return next((step for step in (1, -1) if named[::step] in headers), None)


def _add(entries: Entries, source: str, target: str) -> None:
    if _CONTROL.search(source + target):
        raise UserError("a term is one line, with no control character")
    if entries.setdefault(source, target) != target:
        raise UserError(f"{source[:64]!r} already has another translation")


def as_tsv(entries: Entries) -> str:
    return "\n".join(f"{source}\t{target}" for source, target in entries.items())
