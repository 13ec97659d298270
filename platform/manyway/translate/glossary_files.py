"""Glossaries as users keep them: TSV, CSV and TBX."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from manyway import languages, storage
from manyway.errors import UserError
from manyway.text.lines import read_lines
from manyway.translate.glossary import SOURCE, TARGET, Entry, Glossary

MAX_BYTES = 64 << 20
HEADER_ROWS = 10
"""A header may stand this far down, under a title."""

_ROLES = {
    **dict.fromkeys(["source", "src", "source term", "source text", "term", "original"], SOURCE),
    **dict.fromkeys(["target", "tgt", "trg", "target term", "target text", "translation"], TARGET),
}
_UNWANTED = ("deprecated", "superseded", "notrecommended", "obsolete")


def read_glossary(path: storage.Location) -> Glossary:
    fs, inner = storage.filesystem(path)
    if fs.isfile(inner) and fs.size(inner) > MAX_BYTES:
        raise UserError(f"{path} is over {MAX_BYTES >> 20} MiB, which is the limit for a glossary")
    is_tbx = str(path).lower().endswith((".tbx", ".xml"))
    content = fs.cat_file(inner) if is_tbx else list(read_lines(path))
    try:
        entries = list(_tbx_entries(content) if isinstance(content, bytes) else _table_entries(content))
        if not entries:
            raise UserError("holds no terms")
        return Glossary(entries)
    except (UserError, csv.Error) as error:
        raise UserError(f"{path}: {error}") from None


def _table_entries(lines: Sequence[str]) -> Iterator[Entry]:
    rows = [(number, row) for number, row in _rows(lines, _separator(lines)) if any(row)]
    header = next(
        ((at, names) for at, (_, row) in enumerate(rows[:HEADER_ROWS]) if (names := _header(row))), None
    )
    if header and all(sum(map(bool, row)) == 1 for _, row in rows[: header[0]]):
        columns, rows = header[1], [(n, row) for n, row in rows[header[0] + 1 :] if row != rows[header[0]][1]]
    else:
        columns = {0: SOURCE, 1: TARGET}
        for number, row in rows:
            if any(row[2:]):
                raise UserError(
                    f"line {number} has over two columns; add a header row of languages, such as en, de"
                )
    for _, row in rows:
        entry = {name: [row[column]] for column, name in columns.items() if column < len(row) and row[column]}
        if len(entry) == 1 and TARGET not in entry:  # a term on its own is not to be translated
            entry = dict.fromkeys(columns.values(), *entry.values())
        if len(entry) > 1:
            yield entry


def _separator(lines: Sequence[str]) -> str:
    """The one that most often gives the same number of columns, above one."""

    def fit(separator: str) -> int:
        widths: Counter[int] = Counter()
        with suppress(UserError):
            widths.update(len(row) for _, row in islice(_rows(lines, separator), 200) if len(row) > 1)
        return max(widths.values(), default=0)

    return (
        "\t"
        if any("\t" in line for line in lines[:200]) and fit("\t") * 2 >= fit(",")
        else max(";,|\t", key=fit)
    )


def _rows(lines: Sequence[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    for row in reader:
        if any("\n" in cell and separator in cell.partition("\n")[2] for cell in row):
            raise UserError(f"a quotation mark before line {reader.line_num} is never closed")
        if not (row and row[0].startswith(("# ", "sep="))):
            yield reader.line_num, [cell.strip() for cell in row]


def _header(row: Sequence[str]) -> dict[int, str]:
    """The columns that a row names, if it names two or more: as source and target, or by language."""
    for name_of in lambda cell: _ROLES.get(cell.lower().replace("_", " ")), languages.parse:
        columns = {column: name for column, cell in enumerate(row) if cell and (name := name_of(cell))}
        if len(set(columns.values())) == len(columns) > 1:
            return columns
    return {}


def _tbx_entries(data: bytes) -> Iterator[Entry]:
    """Both TBX 2008 and TBX 2019. Terms that are marked as not to be used are left out."""
    from manyway.translate.documents.xml_tree import XML_LANG, parse_xml

    for concept in parse_xml(data).iter("{*}termEntry", "{*}conceptEntry"):
        entry: dict[str, list[str]] = {}
        for section in concept.iter("{*}langSet", "{*}langSec"):
            ranked = []
            for group in section.iter("{*}tig", "{*}ntig", "{*}termSec"):
                notes = group.iter("{*}termNote", "{*}administrativeStatus")
                status = "".join(
                    note.text or "" for note in notes if "Comment" not in note.get("type", "")
                ).lower()
                if not any(word in status for word in _UNWANTED):
                    terms = ("".join(map(str, term.itertext())) for term in group.iter("{*}term"))
                    ranked += [("preferred" not in status, term) for term in terms]
            language = languages.canonical(section.get(XML_LANG) or section.get("lang") or "")
            entry.setdefault(language, []).extend(
                term for _, term in sorted(ranked, key=lambda pair: pair[0])
            )
        yield entry
