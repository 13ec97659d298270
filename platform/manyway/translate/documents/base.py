"""What every format shares."""

import codecs
import html
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from langcodes import Language

from manyway import languages
from manyway.errors import UserError
from manyway.translate.documents.passage import Passage, Piece
from manyway.translate.segment import Segment

Part = str | Callable[[], str]
"""Text of the output: known already, or once the translations are in."""

_RIGHT_TO_LEFT = {"Adlm", "Arab", "Hebr", "Mand", "Nkoo", "Rohg", "Samr", "Syrc", "Thaa"}
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


@dataclass(frozen=True, slots=True)
class Request:
    target: str
    overwrite: bool = False
    encoding: str | None = None


class Passages:
    """The translatable text of a document or fragment, in reading order."""

    def __init__(self) -> None:
        self.segments: list[Segment] = []
        self._passages: list[Passage] = []

    def add(self, pieces: Sequence[Piece]) -> Passage:
        passage = Passage(pieces)
        if passage.segment is not None:
            self.segments.append(passage.segment)
            self._passages.append(passage)
        return passage

    def accept(self, translations: Iterable[Segment]) -> None:
        for passage, translation in zip(self._passages, translations, strict=True):
            passage.accept(translation)


class Document(Passages, ABC):
    """A file on its way to one target language."""

    media_type: str

    def __init__(self, data: bytes, request: Request) -> None:
        super().__init__()
        self.request = request
        self.source: str | None = None
        """The source language, where the file states one."""
        self.notes: list[str] = []
        """For the user. Complete after `render`."""
        self.kept = 0
        self.replaced = 0
        """Translations in the file that the output will not hold."""
        self._read(data)

    def render(self, translations: Iterable[Segment]) -> bytes:
        """The translated file, given one translation for each of `segments`. Call it once."""
        self.accept(translations)
        if self.kept:
            self.notes.append(f"existing translations kept: {self.kept:,}")
        elif not self.segments:
            self.notes.append("there is no text to translate")
        if self.replaced:
            self.notes.append(f"existing translations replaced: {self.replaced:,}")
        return self._write()

    @abstractmethod
    def _read(self, data: bytes) -> None: ...

    @abstractmethod
    def _write(self) -> bytes: ...

    def _is_for_another_language(self, stated: str | None) -> bool:
        """Whether the target language that a file states rules out keeping its translations."""
        if not stated or not languages.parse(stated):
            return False
        try:
            languages.resolve(stated, [self.request.target])
        except UserError:
            note = f"the file was for {stated}; the output is for {self.request.target}"
            if note not in self.notes:
                self.notes.append(note)
            return True
        return False


class TextDocument(Document):
    """A format that is edited in place: whatever is not translated comes back as it was written."""

    keeps_byte_order_mark = True

    def _read(self, data: bytes) -> None:
        self._marked = data.startswith(_MARKS)
        text, self._line_end = decode(data, self.request.encoding or self._declared_encoding(data))
        self.parts: list[Part] = []
        self._parse(text)

    def _declared_encoding(self, data: bytes) -> str | None:
        return None

    @abstractmethod
    def _parse(self, text: str) -> None:
        """Fill `parts`."""

    def _write(self) -> bytes:
        text = spell(self.parts).replace("\n", self._line_end)
        return text.encode("utf-8-sig" if self._marked and self.keeps_byte_order_mark else "utf-8")


def spell(parts: Iterable[Part]) -> str:
    return "".join([part if isinstance(part, str) else part() for part in parts])


def unescape(text: str) -> str:
    try:
        return html.unescape(text)
    except ValueError:
        raise UserError("a character reference has thousands of digits") from None


def line_at(text: str, offset: int) -> str:
    return "line " + str(text.count("\n", 0, offset) + 1)


def is_right_to_left(language: str) -> bool:
    return Language.get(language).maximize().script in _RIGHT_TO_LEFT


def decode(data: bytes, encoding: str | None) -> tuple[str, str]:
    """The text with LF line ends, and the line end that it had. A byte order mark outranks `encoding`."""
    evident = json.detect_encoding(data)
    encoding = encoding if encoding and evident == "utf-8" else evident
    try:
        text = data.decode(encoding)
        text.encode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        advice = "save it as UTF-8, or name its encoding"
        raise UserError(f"line {line}: not {encoding.upper()} text; {advice}") from None
    except (LookupError, ValueError):
        raise UserError(f"cannot be read in the encoding {encoding[:40]!r}") from None
    if "\0" in text:
        raise UserError(f"{line_at(text, text.index(chr(0)))}: a NUL character, so this is not text")
    line_end = "\r\n" if "\r\n" in text else "\r" if "\r" in text and "\n" not in text else "\n"
    return text.replace(line_end, "\n"), line_end
