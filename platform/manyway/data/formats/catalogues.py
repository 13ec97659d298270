"""gettext catalogues."""

import gettext
import io
import json
import re
from collections.abc import Iterator
from contextlib import redirect_stdout

from babel.messages.catalog import Catalog
from babel.messages.pofile import PoFileError, read_po

from manyway import languages
from manyway.data.formats.base import Corpus, Record, Records
from manyway.errors import UserError
from manyway.text.headings import is_well_known, language_coded
from manyway.text.lines import open_bytes

_CHARSET = re.compile(rb"charset=(?!CHARSET|ASCII)([\w-]+)", re.IGNORECASE)
_MANY = 5
"""A count for which the English plural is translated."""


def open_po(path: str) -> Corpus:
    """The target language is the header's, or else the path's. The source is English unless it is stated."""
    text = _decode(path)
    source = languages.parse(_field(text, "X-Source-Language")) or "en"
    target = languages.parse(_field(text, "Language").partition("@")[0]) or _language_in_path(path)
    if target is None:
        raise UserError(f'{path} does not say its language; add "Language: de\\n" or the like to its header')

    def records() -> Iterator[Record]:
        catalogue, forms = _parse(path)
        for message in catalogue:
            if isinstance(message.id, str):
                found = [(message.id, message.string)] if message.id else []
            else:
                strings = dict(enumerate(message.string or ()))
                found = [(id_, strings.get(form)) for id_, form in zip(message.id, forms, strict=True)]
            for original, translation in found:
                yield Record({source: original, target: str(translation or "")}, message.fuzzy)

    return Records(path, sorted({source, target}), records)


def _decode(path: str) -> str:
    with open_bytes(path) as stream:
        content = stream.read()
    encoding, declared = json.detect_encoding(content), _CHARSET.search(content)
    try:
        return content.decode(declared[1].decode() if declared and encoding == "utf-8" else encoding)
    except (UnicodeError, LookupError) as error:
        raise UserError(f"{path} is not in the encoding that its header names: {error}") from None


def _field(text: str, name: str) -> str:
    found = re.search(rf'"{name}:([^"\\]*)', text, re.IGNORECASE)
    return found[1] if found else ""


def _parse(path: str) -> tuple[Catalog, tuple[int, int]]:
    """The catalogue, and which of its forms translate a singular and a plural."""
    try:
        with redirect_stdout(io.StringIO()):
            catalogue = read_po(io.StringIO(_decode(path), None), ignore_obsolete=True, abort_invalid=True)
        form_of = gettext.c2py(catalogue.plural_expr)
        return catalogue, (form_of(1), form_of(_MANY))
    except (PoFileError, ValueError, ArithmeticError) as error:
        raise UserError(f"{path} is not a well-formed PO file: {error}") from None


def _language_in_path(path: str) -> str | None:
    """From de.po, django.de.po or de/LC_MESSAGES/django.po."""
    found = re.search(r"([\w-]+)/LC_MESSAGES/[^/]+$", path) or re.search(r"([\w-]+)\.po(?:\.\w+)?$", path)
    tag = language_coded(found[1]) if found else None
    return tag if tag and is_well_known(tag) else None
