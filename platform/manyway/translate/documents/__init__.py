"""Files and markup, taken apart into segments and put together again. No I/O, and no translator.

document = open_document("guide.md", data, "de")
data = document.render(translations)  # one for each of document.segments
"""

from collections.abc import Iterable
from importlib import import_module
from pathlib import PurePosixPath
from typing import Literal

from manyway import languages
from manyway.errors import UserError
from manyway.translate.documents.base import Document, Request
from manyway.translate.documents.hypertext import Fragment, Rules
from manyway.translate.documents.limits import MAX_BYTES

__all__ = ["MAX_BYTES", "SUFFIXES", "Document", "Fragment", "is_document", "open_document", "open_fragment"]

_FORMATS = {
    "plain.PlainText": (".txt",),
    "markdown.Markdown": (".md", ".markdown"),
    "hypertext.Html": (".html", ".htm", ".xhtml"),
    "xliff.Xliff": (".xlf", ".xliff", ".sdlxliff", ".mxliff", ".mqxliff"),
    "po.Po": (".po", ".pot"),
    "messages.Messages": (".json", ".arb"),
    "subtitles.SubRip": (".srt",),
    "subtitles.WebVtt": (".vtt",),
    "docx.Docx": (".docx",),
}
"""Each is imported when first used."""
_FORMAT_OF = {suffix: format_ for format_, suffixes in _FORMATS.items() for suffix in suffixes}
SUFFIXES = tuple(_FORMAT_OF)


def is_document(name: str) -> bool:
    return _suffix(name) in _FORMAT_OF


def open_document(
    name: str, data: bytes, target: str, overwrite: bool = False, encoding: str | None = None
) -> Document:
    """The format goes by the suffix of `name`.

    `overwrite` replaces the translations that a PO or XLIFF file holds. `encoding` is for text that is not
    Unicode and does not say what it is.
    """
    request = Request(languages.canonical(target), overwrite, encoding)
    try:
        if not is_document(name):
            raise UserError(f"not a known kind of document; the name must end in {', '.join(SUFFIXES)}")
        if len(data) > MAX_BYTES:
            raise UserError(f"over {MAX_BYTES >> 20} MiB, which is the limit for a document")
        module, _, class_ = _FORMAT_OF[_suffix(name)].partition(".")
        return getattr(import_module(f"{__name__}.{module}"), class_)(data, request)
    except UserError as error:
        raise UserError(f"{name}: {error}") from None


def open_fragment(
    text: str,
    markup: Literal["html", "xml"],
    *,
    ignore_tags: Iterable[str] = (),
    splitting_tags: Iterable[str] = (),
    non_splitting_tags: Iterable[str] = (),
    outline_detection: bool = True,
    keep_lines: bool = False,
) -> Fragment:
    """The options are DeepL's. With `keep_lines`, a line end in the text ends a sentence and comes back.

    With `outline_detection`, an XML element that stands among no words is a paragraph of its own.
    """
    names = ({name.lower() for name in given} for given in (ignore_tags, splitting_tags, non_splitting_tags))
    ignored, splitting, non_splitting = names
    return Fragment(
        text, Rules(markup == "html", ignored, splitting, non_splitting, outline_detection, keep_lines)
    )


def _suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()
