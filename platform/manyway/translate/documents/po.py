"""gettext catalogues and templates. Entries that need no translation are not rewritten."""

from functools import partial

from manyway import languages
from manyway.errors import UserError
from manyway.text.placeholders import placeholders
from manyway.translate.documents import po_syntax as syntax
from manyway.translate.documents.base import Part, TextDocument
from manyway.translate.documents.passage import Passage
from manyway.translate.documents.plurals import PluralForms
from manyway.translate.documents.po_syntax import Entry


class Po(TextDocument):
    media_type = "text/x-gettext-translation; charset=utf-8"
    keeps_byte_order_mark = False  # msgfmt refuses one

    def _declared_encoding(self, data: bytes) -> str | None:
        return syntax.declared_encoding(data)

    def _parse(self, text: str) -> None:
        entries, rest = syntax.parse(text)
        header = next((entry for entry in entries if entry.is_header), None)
        fields = self._read_header(header.translations[0] if header else "", entries)
        if not header:
            self.parts.append(f'msgid ""\n{syntax.quote("msgstr", fields)}\n\n')
        for entry in entries:
            if entry is not header:
                self.parts.append(self._entry(entry))
            else:
                is_same = fields == entry.translations[0]
                self.parts.append(entry.written if is_same else entry.rewritten([fields], fuzzy=False))
        self.parts.append(rest)

    def _read_header(self, header: str, entries: list[Entry]) -> str:
        """Settles the languages and the plural forms, and returns the header that the output needs."""
        lines, given = syntax.header_lines(header), syntax.header_fields(header)
        target, stated = self.request.target, given.get("language", "").partition("@")[0]
        self.source = languages.parse(given.get("x-source-language", ""))
        self._foreign = self._is_for_another_language(stated)
        is_template = not languages.parse(stated)
        is_blank = not any(any(entry.translations) for entry in entries if not entry.is_header)
        own, known = PluralForms.parse(given.get("plural-forms", "")), PluralForms.of(target)
        self._forms = known if self._foreign or (is_template and is_blank and known) else own or known
        if not self._forms and any(entry.plural for entry in entries):
            advice = "set Language and Plural-Forms in the header"
            raise UserError(f"the plural forms of {target} are unknown; {advice}")
        if self._foreign or is_template:
            lines["language"] = f"Language: {target.replace('-', '_')}"
        if self._forms and self._forms is not own:
            lines["plural-forms"] = f"Plural-Forms: {self._forms.header}"
        if not given.get("content-type", "").lower().endswith("charset=utf-8"):
            lines["content-type"] = "Content-Type: text/plain; charset=UTF-8"
        for name in ("language-team", "last-translator") if self._foreign else ():
            if name in lines:
                lines[name] = f"{name.title()}: "
        return "".join(f"{line}\n" for line in lines.values())

    def _entry(self, entry: Entry) -> Part:
        sources, old = self._sources(entry), entry.translations
        if self._foreign or self.request.overwrite:
            self.replaced += any(old)
            old = []
        self.kept += any(old)
        if len(old) >= len(sources) and all(old[: len(sources)]):
            return entry.written
        forms = list(zip(sources, old + [""] * len(sources), strict=False))
        wanted = dict.fromkeys(source for source, text in forms if not text)
        passages = {source: self.add([source]) for source in wanted}
        return partial(_filled, entry, [text or passages[source] for source, text in forms])

    def _sources(self, entry: Entry) -> list[str]:
        """What each form is translated from. "One file" cannot stand for 21 files."""
        singular, plural, forms = entry.singular, entry.plural, self._forms
        if plural is None or forms is None:
            return [singular]
        fits = forms.only_one or sorted(placeholders(singular)) == sorted(placeholders(plural))
        return [singular if form == forms.singular and fits else plural for form in range(forms.count)]


def _filled(entry: Entry, forms: list[str | Passage]) -> str:
    return entry.rewritten([form if isinstance(form, str) else form.text for form in forms], fuzzy=True)
