"""TSV, CSV and JSON Lines."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from manyway.data.formats.base import SAMPLE_ROWS, Corpus, Record, Records, language_columns
from manyway.errors import UserError
from manyway.text.headings import language_coded, language_named
from manyway.text.lines import read_lines
from manyway.text.tables import find_header, read_table

_PAIR_IN_NAME = re.compile(r"(?:^|[._])([a-z]{2,3}(?:_[A-Za-z]{2,4})?)-([a-z]{2,3}(?:_[A-Za-z]{2,4})?)\.")
_UNNAMED = (["source", "target"], ["src", "tgt"], ["src", "trg"])


def open_table(path: str) -> Corpus:
    """A header names the columns' languages, or else the file's name does, as in train.en-de.tsv."""
    head = [cells for _, cells in islice(read_table(path), SAMPLE_ROWS)]
    named, index = _languages_in_name(path), find_header(head)
    if index is not None and (not named or _bases(named) <= _bases(head[index])):
        headings, skipped = head[index], index + 1
    elif named:
        headings, skipped = named, sum([cell.strip().lower() for cell in row] in _UNNAMED for row in head[:1])
    else:
        raise UserError(
            f"{path} has no header row that names two languages, such as en and German; "
            "add one, or name the file like train.en-de.tsv"
        )
    places = language_columns(path, headings, lambda at: [row[at] for row in head[skipped:] if at < len(row)])

    def records() -> Iterator[Record]:
        for line, cells in islice(read_table(path), skipped, None):
            if len(cells) != len(headings):
                if any(map(str.strip, cells[len(headings) :])):
                    problem = f"{len(cells)} cells for {len(headings)} columns; is the separator in its text?"
                    raise UserError(f"{path}, line {line}: {problem}")
                cells += [""] * (len(headings) - len(cells))
            if cells != headings:  # joined files repeat the header
                yield Record({language: cells[place] for language, place in places.items()})

    return Records(path, list(places), records)


def _languages_in_name(path: str) -> list[str]:
    match = _PAIR_IN_NAME.search(path.rpartition("/")[2])
    return list(match.groups()) if match and all(map(language_coded, match.groups())) else []


def _bases(headings: list[str]) -> set[str]:
    return {tag.partition("-")[0] for tag in map(language_named, headings) if tag}


def open_json_lines(path: str) -> Corpus:
    """Each line is `{"en": ..., "de": ...}`, or has such an object under `translation`."""
    samples: dict[str, list[str]] = {}
    for row in _objects(path):
        for key, value in row.items():
            if isinstance(value, str) and len(sample := samples.setdefault(key, [])) < SAMPLE_ROWS:
                sample.append(value)
    names = list(samples)
    places = language_columns(path, names, lambda place: samples[names[place]])
    keys = {language: names[place] for language, place in places.items()}

    def records() -> Iterator[Record]:
        for row in _objects(path):
            yield Record({tag: text for tag, key in keys.items() if isinstance(text := row.get(key), str)})

    return Records(path, list(keys), records)


def _objects(path: str) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line.lstrip("\ufeff"), strict=False)
        except (ValueError, RecursionError):
            row = None
        if not isinstance(row, dict):
            raise UserError(f"{path}, line {number}: not a JSON object; JSON Lines has one on each line")
        yield inner if isinstance(inner := row.get("translation"), dict) else row
