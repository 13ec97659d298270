"""TSV and CSV files, as scripts and spreadsheets write them."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from statistics import mode

from manyway import storage
from manyway.errors import UserError
from manyway.text.headings import is_well_known, language_named
from manyway.text.lines import read_lines

HEAD_ROWS = 20
"""A header is looked for among so many rows, below any title."""

Row = tuple[int, list[str]]
"""A line's number, and the cells of the row that starts there."""

_SEPARATORS = "\t,;|"
_INSIDE = '(?:[^"]|"")*+'
_QUOTED, _OPENS, _CLOSES = map(re.compile, (f'"{_INSIDE}"', f'"{_INSIDE}', f'{_INSIDE}"'))


def read_table(path: storage.Location) -> Iterator[Row]:
    """Stream the rows that hold any text, title and header included. The first choose the separator."""
    head = list(islice(filter(str.strip, read_lines(path)), HEAD_ROWS))
    separator = max(_SEPARATORS, key=lambda candidate: _fit(head, candidate))
    tabs = mode([line.count("\t") for line in head if "\t" in line] or [0])
    if separator == "\t" and _has_bare_quotes(read_lines(path), tabs):
        rows: Iterable[Row] = enumerate((line.split("\t") for line in read_lines(path)), 1)
    else:
        rows = _quoted_rows(path, separator)
    return (row for row in rows if any(map(str.strip, row[1])))


def find_header(rows: Iterable[Sequence[str]]) -> int | None:
    """The index of the first row to name two languages. Below the top row, they must be well known."""
    for index, cells in enumerate(islice(rows, HEAD_ROWS)):
        named = set(filter(None, map(language_named, cells)))
        if len(named if index == 0 else list(filter(is_well_known, named))) > 1:
            return index
    return None


def _fit(head: list[str], separator: str) -> tuple[bool, bool, int]:
    """Whether `separator` is a tab in every line, whether it gives a header, and its rows of one width."""
    rows = [[cell.strip(' "') for cell in line.strip().split(separator)] for line in head]
    widths = [len(row) for row in rows if len(row) > 1]
    is_tsv = separator == "\t" and len(widths) == len(rows)
    return is_tsv, find_header(rows) is not None, max(map(widths.count, widths), default=0)


def _has_bare_quotes(lines: Iterable[str], tabs: int) -> bool:
    """Whether a TSV file uses quotation marks as text. A spreadsheet only puts them around whole cells."""
    for line in lines:
        if '"' in line and line.count("\t") == tabs:
            for index, cell in enumerate(line.split("\t")):
                opens = index == tabs and _OPENS.fullmatch(cell)  # a cell that spans lines
                closes = index == 0 and _CLOSES.fullmatch(cell)
                if '"' in cell and not (opens or closes or _QUOTED.fullmatch(cell)):
                    return True
    return False


def _quoted_rows(path: storage.Location, separator: str) -> Iterator[Row]:
    lines = (line.replace("\r", " ") + "\n" for line in read_lines(path))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{path}, line {start}: a quotation mark is out of place ({error})") from None
