"""Glossaries as users keep them: TSV, CSV and TBX."""

from collections.abc import Iterator, Sequence

from manyway import languages, storage
from manyway.errors import UserError
from manyway.text.headings import language_named
from manyway.text.tables import Row, read_table
from manyway.translate.glossary import SOURCE, TARGET, Entry, Glossary

MAX_BYTES = 64 << 20

_ROLES = {
    **dict.fromkeys(["source", "src", "source term", "source text", "term", "original"], SOURCE),
    **dict.fromkeys(["target", "tgt", "trg", "target term", "target text", "translation"], TARGET),
}
_UNWANTED = ("deprecated", "superseded", "notrecommended", "obsolete")


def read_glossary(path: storage.Location) -> Glossary:
    fs, inner = storage.filesystem(path)
    if not fs.exists(inner) or fs.isdir(inner):
        raise UserError(f"{path}: no such file")
    if fs.isfile(inner) and fs.size(inner) > MAX_BYTES:
        raise UserError(f"{path} is over {MAX_BYTES >> 20} MiB, which is the limit for a glossary")
    is_tbx = str(path).lower().endswith((".tbx", ".xml"))
    content = fs.cat_file(inner) if is_tbx else list(read_table(path))
    try:
        glossary = Glossary(_tbx_entries(content) if isinstance(content, bytes) else _table_entries(content))
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    if not glossary.entries:
        raise UserError(f"{path} holds no terms")
    return glossary


def _table_entries(table: Sequence[Row]) -> Iterator[Entry]:
    rows = [
        (n, [cell.strip() for cell in row])
        for n, row in table
        if not row[0].startswith(("# ", "sep=", "```"))
    ]
    # Only a title can stand above a header, so the first full row is a header or there is none.
    first = next((index for index, (_, row) in enumerate(rows) if sum(map(bool, row)) > 1), None)
    if first is not None and (columns := _header(rows[first][1])):
        rows = [(number, row) for number, row in rows[first:] if row != rows[first][1]]
    else:
        columns = {0: SOURCE, 1: TARGET}
        if wide := [number for number, row in rows if any(row[2:])]:
            raise UserError(
                f"line {wide[0]} has over two columns; add a header row that names their languages"
            )
    for _, row in rows:
        entry = {name: [row[column]] for column, name in columns.items() if column < len(row) and row[column]}
        if len(entry) == 1 and TARGET not in entry:  # a term on its own is not to be translated
            entry = dict.fromkeys(columns.values(), *entry.values())
        if len(entry) > 1:
            yield entry


def _header(row: Sequence[str]) -> dict[int, str]:
    """The columns that a row names, if it names two or more: by language, or as source and target."""
    for name_of in language_named, lambda cell: _ROLES.get(cell.lower().replace("_", " ")):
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
