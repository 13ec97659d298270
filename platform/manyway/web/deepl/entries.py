"""Glossary entries as DeepL's API takes them: no header, and the source term first."""

import csv
import io
import re
from typing import Literal

from manyway.errors import UserError
from manyway.web.store.glossaries import Pair, family

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def parse_entries(text: str, kind: Literal["tsv", "csv"], pair: Pair) -> dict[str, str]:
    """A CSV row may name its two languages after its terms; one for another pair is left out."""
    lines = io.StringIO(text.removeprefix("\ufeff"), newline="")
    rows = csv.reader(lines, delimiter="\t", quoting=csv.QUOTE_NONE) if kind == "tsv" else csv.reader(lines)
    entries: dict[str, str] = {}
    try:
        for row in rows:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if kind == "csv" and len(cells) == 4:
                cells = cells[:2] if (family(cells[2]), family(cells[3])) == pair else []
            if cells:
                _add(entries, cells, "a tab" if kind == "tsv" else "a comma")
    except (csv.Error, UserError) as error:
        raise UserError(f"entries, line {rows.line_num}: {error}") from None
    if not entries:
        raise UserError(f"entries: none from {pair[0]} to {pair[1]}")
    return entries


def _add(entries: dict[str, str], terms: list[str], separator: str) -> None:
    if len(terms) != 2 or not terms[0]:
        raise UserError(f"write a source term, {separator} and a target term")
    source, target = terms
    if _CONTROL.search(source + target):
        raise UserError("a term is one line, with no control character")
    if entries.setdefault(source, target) != target:
        raise UserError(f"{source[:64]!r} already has another translation")


def as_tsv(entries: dict[str, str]) -> str:
    return "\n".join(f"{source}\t{target}" for source, target in entries.items())
