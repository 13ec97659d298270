"""gettext catalogues and templates. Entries that need no translation are not rewritten."""

import re
from dataclasses import dataclass
from functools import partial

from manyway import languages
from manyway.errors import UserError
from manyway.text.placeholders import placeholders
from manyway.translate.documents.base import TextDocument, line_at
from manyway.translate.documents.passage import Passage
from manyway.translate.documents.plurals import PluralForms

_LITERAL = r'"(?:[^"\\\n]++|\\.)*+"'
_STRINGS = rf"(?:\s*+{_LITERAL})++"
_COMMENTS = re.compile(r"(?:\s*+#.*+)*+\s*+")
_ENTRY = re.compile(
    rf"""(?P<comments>{_COMMENTS.pattern.replace("#", "[#]")})
    (?P<keys> (?:msgctxt(?P<context>{_STRINGS})\s*+)? msgid(?P<id>{_STRINGS})\s*+
              (?:msgid_plural(?P<plural>{_STRINGS})\s*+)? )
    (?P<values> (?(plural) (?:\s*+msgstr\s*+\[\d\d?\]{_STRINGS})++ | msgstr{_STRINGS} ))""",
    re.VERBOSE,
)
_LITERALS, _VALUES = re.compile(_LITERAL), re.compile(_STRINGS)
_FLAGS = re.compile(r"^#,(.*)", re.MULTILINE)
_OBSOLETE = re.compile(r"^#~.*\n", re.MULTILINE)
_PREVIOUS = re.compile(r"^#\|.*\n", re.MULTILINE)
_CHARSET = re.compile(rb'^"Content-Type:[^\n]{0,100}?charset=([\w-]+)', re.MULTILINE | re.IGNORECASE)
_ESCAPE = re.compile(r"(?:\\[0-3][0-7]{2}|\\[0-7]{1,2}|\\x[0-9a-fA-F]{1,2})++|\\(.)")
_ESCAPES = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v", "\\": "\\", '"': '"'}
_ESCAPED = str.maketrans({character: f"\\{letter}" for letter, character in _ESCAPES.items()})


@dataclass(frozen=True, slots=True)
class _Entry:
    found: re.Match[str]
    values: list[str]


class Po(TextDocument):
    media_type = "text/x-gettext-translation; charset=utf-8"
    keeps_byte_order_mark = False  # msgfmt refuses one

    def _declared_encoding(self, data: bytes) -> str | None:
        found = _CHARSET.search(data)
        return found[1].decode() if found and found[1].upper() not in (b"CHARSET", b"ASCII") else None

    def _parse(self, text: str) -> None:
        entries, read = [], 0
        while found := _ENTRY.match(text, read):
            entries.append(_Entry(found, [_unquote(value) for value in _VALUES.findall(found["values"])]))
            read = found.end()
        if (rest := _COMMENTS.match(text, read)) and rest.end() < len(text):
            raise UserError(f"{line_at(text, rest.end())}: not a well-formed PO entry")
        header = next((e for e in entries if not e.found["context"] and not _unquote(e.found["id"])), None)
        fields = self._read_header(header.values[0] if header else "", entries)
        if not header:
            self.parts.append(f'msgid ""\n{_quote("msgstr", fields)}\n\n')
        for entry in entries:
            if entry is not header:
                self._entry(entry)
            elif fields == entry.values[0]:
                self.parts.append(entry.found[0])
            else:
                self.parts += entry.found["comments"], entry.found["keys"], _quote("msgstr", fields)
        self.parts.append(text[read:])

    def _read_header(self, header: str, entries: list[_Entry]) -> str:
        """Settles the languages and the plural forms, and returns the header that the output needs."""
        lines = {line.partition(":")[0].strip().lower(): line for line in header.split("\n") if line}
        given = {name: line.partition(":")[2].strip() for name, line in lines.items()}
        target, stated = self.request.target, given.get("language", "").partition("@")[0]
        self.source = languages.parse(given.get("x-source-language", ""))
        self._foreign = self._is_for_another_language(stated)
        is_new = self._foreign or not languages.parse(stated)
        is_blank = not any(any(entry.values) for entry in entries if entry.found["id"].strip() != '""')
        own, known = PluralForms.parse(given.get("plural-forms", "")), PluralForms.of(target)
        forms = known if self._foreign or (is_new and is_blank and known) else own or known
        if not forms and any(entry.found["plural"] for entry in entries):
            raise UserError(
                f"the plural forms of {target} are unknown; set Language and Plural-Forms in the header"
            )
        self._forms = forms
        if is_new:
            lines["language"] = f"Language: {target.replace('-', '_')}"
        if forms and forms is not own:
            lines["plural-forms"] = f"Plural-Forms: {forms.header}"
        if not given.get("content-type", "").lower().endswith("charset=utf-8"):
            lines["content-type"] = "Content-Type: text/plain; charset=UTF-8"
        if self._foreign:
            lines |= {
                name: f"{name.title()}: " for name in ("language-team", "last-translator") if name in lines
            }
        return "".join(f"{line}\n" for line in lines.values())

    def _entry(self, entry: _Entry) -> None:
        found, values = entry.found, entry.values
        sources = [_unquote(found["id"])]
        if found["plural"] and self._forms:
            sources = _sources(sources[0], _unquote(found["plural"]), self._forms)
        if self._foreign or self.request.overwrite:
            self.replaced += any(values)
            values = []
        self.kept += any(values)
        values = values + [""] * (len(sources) - len(values))
        if all(values[: len(sources)]):
            self.parts.append(found[0])
            return
        wanted = dict.fromkeys(source for source, value in zip(sources, values, strict=False) if not value)
        passages = {source: self.add([source]) for source in wanted}
        new = [value or passages[source] for source, value in zip(sources, values, strict=False)]
        self.parts += _fuzzy(found["comments"]), found["keys"], partial(_values, new, bool(found["plural"]))


def _sources(singular: str, plural: str, forms: PluralForms) -> list[str]:
    """What each form is translated from. "One file" cannot stand for 21 files."""
    fits = forms.only_one or sorted(placeholders(singular)) == sorted(placeholders(plural))
    return [singular if form == forms.singular and fits else plural for form in range(forms.count)]


def _values(values: list[str | Passage], plural: bool) -> str:
    texts = [value if isinstance(value, str) else value.text for value in values]
    return "\n".join([_quote(f"msgstr[{n}]" if plural else "msgstr", text) for n, text in enumerate(texts)])


def _fuzzy(comments: str) -> str:
    """With the flag, and without the previous source, which the new translation was not made from."""
    own = max((found.end() for found in _OBSOLETE.finditer(comments)), default=0)
    obsolete, comments = comments[:own], _PREVIOUS.sub("", comments[own:])
    lines = list(_FLAGS.finditer(comments))
    if not lines:
        return f"{obsolete}{comments}#, fuzzy\n"
    if "fuzzy" in (flag.strip() for flag in lines[-1][1].split(",")):
        return obsolete + comments
    return f"{obsolete}{comments[: lines[-1].start()]}#, fuzzy,{comments[lines[-1].start(1) :]}"


def _quote(keyword: str, text: str) -> str:
    lines = re.findall(r"[^\n]*\n|[^\n]+", text) if "\n" in text[:-1] else [text]
    quoted = [f'"{line.translate(_ESCAPED)}"' for line in lines]
    return f"{keyword} " + "\n".join(['""', *quoted] if len(quoted) > 1 else quoted)


def _unquote(strings: str) -> str:
    return "".join([_ESCAPE.sub(_unescape, literal[1:-1]) for literal in _LITERALS.findall(strings)])


def _unescape(found: re.Match[str]) -> str:
    if found[1]:
        return _ESCAPES.get(found[1], found[0])
    codes = found[0].split("\\")[1:]
    return bytes(int(c[1:], 16) if c[0] == "x" else int(c, 8) for c in codes).decode(errors="replace")
