"""gettext catalogues."""

import re
from collections.abc import Iterator

from manyway import languages
from manyway.data.formats.base import Corpus, Record, Records
from manyway.errors import UserError
from manyway.text.headings import is_well_known, language_coded
from manyway.text.lines import open_bytes
from manyway.translate.documents.plurals import PluralForms
from manyway.translate.documents.po_syntax import Entry, read_catalogue


def open_po(path: str) -> Corpus:
    """The target language is the header's, or else the path's. The source is English unless it is stated."""
    header, _ = _read(path)
    source = languages.parse(header.get("x-source-language", "")) or "en"
    target = languages.parse(header.get("language", "").partition("@")[0]) or _language_in_path(path)
    if target is None:
        raise UserError(f'{path} does not say its language; add "Language: de\\n" or the like to its header')
    forms = PluralForms.parse(header.get("plural-forms", "")) or PluralForms.of(target)
    singular = forms.singular if forms else 0

    def records() -> Iterator[Record]:
        for entry in _read(path)[1]:
            for original, translation in _pairs(entry, singular):
                yield Record({source: original, target: translation}, entry.is_fuzzy)

    return Records(path, sorted({source, target}), records)


def _pairs(entry: Entry, singular: int | None) -> Iterator[tuple[str, str]]:
    """The singular takes the form for 1, and the plural the last form, which is the general one."""
    texts = entry.translations
    if entry.plural is None:
        yield entry.singular, texts[0]
    else:
        yield entry.singular, texts[min(singular or 0, len(texts) - 1)]
        yield entry.plural, texts[-1]


def _read(path: str) -> tuple[dict[str, str], list[Entry]]:
    with open_bytes(path) as stream:
        content = stream.read()
    try:
        return read_catalogue(content)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def _language_in_path(path: str) -> str | None:
    """From de.po, django.de.po or de/LC_MESSAGES/django.po."""
    found = re.search(r"([\w-]+)/LC_MESSAGES/[^/]+$", path) or re.search(r"([\w-]+)\.po(?:\.\w+)?$", path)
    tag = language_coded(found[1]) if found else None
    return tag if tag and is_well_known(tag) else None
