"""A file translated into the same format."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from manyway import storage
from manyway.errors import UserError
from manyway.translate.documents import MAX_BYTES, Document, open_document
from manyway.translate.inline import text_of
from manyway.translate.result import Translation, named_warnings
from manyway.translate.stream import batches
from manyway.translate.translator import Translator


@dataclass(frozen=True)
class Translated:
    content: bytes
    notes: list[str]
    """About the whole file."""
    warnings: list[str]
    """Each names the text that it is about."""


def read_document(
    path: storage.Location, target: str, overwrite: bool = False, encoding: str | None = None
) -> Document:
    fs, inner = storage.filesystem(path)
    if not fs.isfile(inner):
        raise UserError(f"{path}: no such file")
    with fs.open(inner, "rb") as file:
        return open_document(str(path), file.read(MAX_BYTES + 1), target, overwrite, encoding)


def translate_document(
    translator: Translator,
    document: Document,
    source: str | None = None,
    *,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    **options: Any,
) -> Translated:
    """The source language is the one given, or else the one that the file states, or else detected."""
    results: list[Translation] = []
    for batch in batches(document.segments, length=lambda segment: len(text_of(segment))):
        on_progress(len(results), len(document.segments))
        results += translator.translate(
            batch, document.request.target, source or document.source, one_document=True, **options
        )
    warnings = named_warnings(document.segments, results)
    return Translated(document.render(result.segment for result in results), document.notes, warnings)
