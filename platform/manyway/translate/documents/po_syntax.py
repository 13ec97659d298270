"""The entries of a PO file, each with the text that it was written as."""

import re
from dataclasses import dataclass

from manyway.errors import UserError
from manyway.translate.documents.base import decode, line_at

_LITERAL = r'"(?:[^"\\\n]++|\\.)*+"'
_STRINGS = rf"(?:\s*+{_LITERAL})++"
_COMMENTS = re.compile(r"(?:\s*+[#].*+)*+\s*+")
_ENTRY = re.compile(
    rf"""(?P<comments>{_COMMENTS.pattern})
    (?P<keys> (?:msgctxt(?P<context>{_STRINGS})\s*+)? msgid(?P<id>{_STRINGS})\s*+
              (?:msgid_plural(?P<plural>{_STRINGS})\s*+)? )
    (?P<values> (?(plural) (?:\s*+msgstr\s*+\[\d\d?\]{_STRINGS})++ | msgstr{_STRINGS} ))""",
    re.VERBOSE,
)
_LITERALS, _VALUES = re.compile(_LITERAL), re.compile(_STRINGS)
_OBSOLETE = re.compile(r"\A.*^#~[^\n]*\n", re.MULTILINE | re.DOTALL)
_FLAGS = re.compile(r"^#,", re.MULTILINE)
_FUZZY = re.compile(r"^#,(?:.*,)? *fuzzy *(?:,|$)", re.MULTILINE)
_PREVIOUS = re.compile(r"^#\|.*\n", re.MULTILINE)
_CHARSET = re.compile(rb'"Content-Type:[^\n]{0,100}?charset=([\w-]+)', re.IGNORECASE)
_ESCAPE = re.compile(r"(?:\\[0-3][0-7]{2}|\\[0-7]{1,2}|\\x[0-9a-fA-F]{1,2})++|\\(.)")
_ESCAPES = dict(zip('abfnrtv\\"', '\a\b\f\n\r\t\v\\"', strict=True))
_ESCAPED = str.maketrans({character: f"\\{letter}" for letter, character in _ESCAPES.items()})


@dataclass(slots=True)
class Entry:
    singular: str
    plural: str | None
    translations: list[str]
    _found: re.Match[str]

    @property
    def is_header(self) -> bool:
        return not self.singular and not self._found["context"]

    @property
    def is_fuzzy(self) -> bool:
        return bool(_FUZZY.search(self._comments()[1]))

    @property
    def written(self) -> str:
        return self._found[0]

    def rewritten(self, translations: list[str], fuzzy: bool) -> str:
        """A fuzzy entry loses its previous source, which the new translation was not made from."""
        obsolete, comments = self._comments()
        if fuzzy:
            comments = _PREVIOUS.sub("", comments)
            if not _FUZZY.search(comments):
                comments, flagged = _FLAGS.subn("#, fuzzy,", comments)
                comments += "" if flagged else "#, fuzzy\n"
        keyword = "msgstr" if self.plural is None else "msgstr[{}]"
        values = [quote(keyword.format(form), text) for form, text in enumerate(translations)]
        return obsolete + comments + self._found["keys"] + "\n".join(values)

    def _comments(self) -> tuple[str, str]:
        """Obsolete entries that come before this one, and its own comments."""
        comments = self._found["comments"]
        own = obsolete.end() if "#~" in comments and (obsolete := _OBSOLETE.match(comments)) else 0
        return comments[:own], comments[own:]


def read_catalogue(data: bytes) -> tuple[dict[str, str], list[Entry]]:
    """The header's fields under their names in lower case, and the other entries."""
    entries, _ = parse(decode(data, declared_encoding(data))[0])
    header = next((entry.translations[0] for entry in entries if entry.is_header), "")
    return header_fields(header), [entry for entry in entries if not entry.is_header]


def parse(text: str) -> tuple[list[Entry], str]:
    """The entries, and the comments after the last."""
    entries, read = [], 0
    while found := _ENTRY.match(text, read):
        plural = _unquote(found["plural"]) if found["plural"] else None
        translations = [_unquote(value) for value in _VALUES.findall(found["values"])]
        entries.append(Entry(_unquote(found["id"]), plural, translations, found))
        read = found.end()
    if (rest := _COMMENTS.match(text, read)) and rest.end() < len(text):
        raise UserError(f"{line_at(text, rest.end())}: not a well-formed PO entry")
    return entries, text[read:]


def declared_encoding(data: bytes) -> str | None:
    found = _CHARSET.search(data)
    return found[1].decode() if found and found[1].upper() not in (b"CHARSET", b"ASCII") else None


def header_lines(header: str) -> dict[str, str]:
    return {line.partition(":")[0].strip().lower(): line for line in header.split("\n") if line}


def header_fields(header: str) -> dict[str, str]:
    return {name: line.partition(":")[2].strip() for name, line in header_lines(header).items()}


def quote(keyword: str, text: str) -> str:
    lines = re.findall(r"[^\n]*+\n|[^\n]+", text) if "\n" in text[:-1] else [text]
    quoted = [f'"{line.translate(_ESCAPED)}"' for line in lines]
    return f"{keyword} " + "\n".join(['""', *quoted] if len(quoted) > 1 else quoted)


def _unquote(strings: str) -> str:
    return "".join([_ESCAPE.sub(_unescape, literal[1:-1]) for literal in _LITERALS.findall(strings)])


def _unescape(found: re.Match[str]) -> str:
    if found[1]:
        return _ESCAPES.get(found[1], found[0])
    codes = found[0].split("\\")[1:]
    return bytes(int(c[1:], 16) if c[0] == "x" else int(c, 8) for c in codes).decode(errors="replace")
