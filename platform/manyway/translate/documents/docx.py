"""Word documents: the package. Only the parts that hold text are rewritten."""

import io
import zlib
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from manyway.errors import UserError
from manyway.translate.documents import docx_paragraphs as paragraphs
from manyway.translate.documents.base import Document, is_right_to_left
from manyway.translate.documents.limits import MAX_BYTES, MAX_UNPACKED_BYTES, MAX_ZIP_MEMBERS
from manyway.translate.documents.passage import Passage
from manyway.translate.documents.xml_tree import Element, parse_xml, write_xml

_TYPES = "[Content_Types].xml"
_WORD = "application/vnd.openxmlformats-officedocument.wordprocessingml."
_MAIN = f"{_WORD}document.main+xml"
_PARTS = {
    _MAIN,
    *(f"{_WORD}{n}+xml" for n in ("header", "footer", "footnotes", "endnotes", "comments", "styles")),
}
_ENCRYPTED_OR_DOC = b"\xd0\xcf\x11\xe0"


class Docx(Document):
    media_type = f"{_WORD}document"

    def _read(self, data: bytes) -> None:
        self._members = _unpack(data)
        files = {member.filename.lower(): content for member, content in self._members}
        if _TYPES.lower() not in files:
            raise UserError(f"not a Word document: it has no {_TYPES}")
        _check_xml_size(len(files[_TYPES.lower()]))
        types = {}
        for entry in parse_xml(files[_TYPES.lower()]).iterchildren("{*}Default", "{*}Override"):
            name = entry.get("PartName", "word/document.xml").lstrip("/").lower()
            if entry.get("ContentType") in _PARTS and name in files:
                types[name] = entry.get("ContentType")
        if _MAIN not in types.values():
            raise UserError("not a Word document: it has no main part")
        _check_xml_size(sum(len(files[name]) for name in types))
        self._roots = {name: parse_xml(files[name]) for name in types}
        self._paragraphs: list[tuple[Element, Passage, paragraphs.Format]] = []
        for root in self._roots.values():
            for paragraph in root.iter("{*}p"):
                if paragraph.tag == paragraphs.name_like(root, "p"):
                    pieces, base = paragraphs.read(paragraph)
                    self._paragraphs.append((paragraph, self.add(pieces), base))

    def _write(self) -> bytes:
        target = self.request.target
        right_to_left = is_right_to_left(target)
        for paragraph, passage, base in self._paragraphs:
            if passage.changed:
                paragraphs.write(paragraph, passage.pieces, base, right_to_left)
        for root in self._roots.values():
            for language in root.iter(paragraphs.name_like(root, "lang")):
                language.set(paragraphs.name_like(root, "bidi" if right_to_left else "val"), target)
        packed = io.BytesIO()
        with ZipFile(packed, "w") as archive:
            for member, content in self._members:
                root = self._roots.get(member.filename.lower())
                info = ZipInfo(member.filename, member.date_time)
                archive.writestr(info, content if root is None else write_xml(root), member.compress_type)
        return packed.getvalue()


def _check_xml_size(size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(f"unpacks to over {MAX_BYTES >> 20} MiB of XML, which is the limit")


def _unpack(data: bytes) -> list[tuple[ZipInfo, bytes]]:
    if data.startswith(_ENCRYPTED_OR_DOC):
        raise UserError("has a password or is an old .doc file; save it as .docx with no password")
    try:
        with ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
            if len(members) > MAX_ZIP_MEMBERS:
                raise UserError(f"holds {len(members):,} files; the limit is {MAX_ZIP_MEMBERS:,}")
            if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
                raise UserError(f"unpacks to over {MAX_UNPACKED_BYTES >> 20} MiB, which is the limit")
            if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in members):
                raise BadZipFile("a kind of compression that Word does not use")
            # Asking for the declared size bounds memory even where that size is false.
            return [(member, archive.open(member).read(member.file_size)) for member in members]
    except UserError:
        raise
    except (BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError) as error:
        raise UserError(f"not a readable Word document: {error}") from None
