"""Markdown. Each paragraph, heading and table cell is replaced where it stands."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Literal

from markdown_it.token import Token

from manyway.translate.documents import markdown_syntax as syntax
from manyway.translate.documents.base import Part, TextDocument, spell
from manyway.translate.documents.hypertext import Reader, Rules
from manyway.translate.documents.passage import Kind, Passage, Piece, Tag, joined

_TOML_FRONT_MATTER = re.compile(r"\+\+\+\n.*?\n\+\+\+\n", re.DOTALL)
_SPECIAL = re.compile(r"[\\`*\[\]<~$]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|\{(?=[{%#:])|[!#]\Z")
_BLOCK_START = re.compile(r"^( *\d*)((?<=\d)[.)]|(?<!\d)[-+=>#:!?|])")
_AS_HTML = {"*": "em", "_": "em", "**": "strong", "__": "strong", "~~": "del"}

_CHECK_BOX = re.compile(r"\A\[[ xX]\] +(?=\S)")

_Kind = Literal["paragraph", "heading", "cell", "html"]
"""An underlined heading is read like a paragraph."""


@dataclass(frozen=True, slots=True)
class _Place:
    line: int
    kind: _Kind
    indent: str
    """What starts each further line. For a cell, a bar unless the cell starts its row."""
    original: str


class Markdown(TextDocument):
    media_type = "text/markdown; charset=utf-8"

    def _parse(self, text: str) -> None:
        text = text.replace("\r", "\n")
        front = _TOML_FRONT_MATTER.match(text)
        self._environment: syntax.Environment = {}
        tokens = syntax.blocks(
            "\n" * front[0].count("\n") + text[front.end() :] if front else text, self._environment
        )
        lines = text.split("\n")
        offsets = [0, *accumulate(len(line) + 1 for line in lines)]
        read = 0
        for index, token in enumerate(tokens):
            if token.type not in ("inline", "html_block") or not token.map or not token.content.strip():
                continue
            kind = _kind(token, tokens[index - 1])
            if index > 1 and tokens[index - 2].type == "list_item_open":
                token.content = _CHECK_BOX.sub("", token.content)
            if not (found := _locate(token, kind, text, offsets, read)):
                continue
            start, end, indent = found
            place = _Place(token.map[0] + 1, kind, indent, text[start:end])
            self.parts += text[read:start], self._part(token.content.strip(), place)
            read = end
        self.parts.append(text[read:])

    def _part(self, content: str, place: _Place) -> Part:
        if place.kind == "html":
            parts = Reader(content, self, Rules()).parts
            return lambda: place.original if (new := spell(parts)) == content else _indented(new, place)
        pieces = syntax.pieces(content, self._environment)
        images = {}
        for tag in pieces:
            if isinstance(tag, Tag) and isinstance(tag.key, syntax.Image):
                alt = syntax.pieces(tag.key.alt, {})
                if all(isinstance(piece, str) for piece in alt):
                    images[tag.raw] = self.add(alt), tag.key.rest
        return partial(self._spell, self.add(pieces), images, place)

    def _spell(self, passage: Passage, images: dict[str, tuple[Passage, str]], place: _Place) -> str:
        """The plainest spelling that reads back as the same text and tags."""
        new = {raw: f"![{_escaped(alt.text)}{rest}" for raw, (alt, rest) in images.items() if alt.changed}
        if not passage.changed and not new:
            return place.original
        pieces = [
            Tag(Kind.WORD, new[p.raw]) if isinstance(p, Tag) and p.raw in new else p for p in passage.pieces
        ]
        for meant, text in _spellings(_tightened(pieces) if len(pieces) > 1 else pieces):
            if self._reads_as(text, meant, place):
                return _as_cell(text) if place.kind == "cell" else _indented(text, place)
        self.notes.append(f"line {place.line}: kept, since Markdown cannot express its translation")
        return place.original

    def _reads_as(self, text: str, meant: Sequence[Piece], place: _Place) -> bool:
        if (
            not text
            or (place.kind == "heading" and text.rstrip("#")[-1:] in ("", " "))
            or _CHECK_BOX.match(text)
        ):
            return False
        starts_line = place.kind == "paragraph" or (place.kind == "cell" and not place.indent)
        if starts_line and not all(line[:1].isalpha() for line in text.split("\n")):
            read = [(token.type, token.content) for token in syntax.blocks(text, {})]
            if read != [("paragraph_open", ""), ("inline", text), ("paragraph_close", "")]:
                return False
        if len(meant) == 1 and meant[0] == text and syntax.is_plain(text):
            return True
        return _outline(syntax.pieces(text, self._environment)) == _outline(meant)


def _kind(token: Token, before: Token) -> _Kind:
    if token.type == "html_block":
        return "html"
    if before.type in ("td_open", "th_open"):
        return "cell"
    return "heading" if before.markup.startswith("#") else "paragraph"


def _locate(
    token: Token, kind: _Kind, text: str, offsets: list[int], read: int
) -> tuple[int, int, str] | None:
    """Where a token's content starts and ends, and the indent of its further lines.

    markdown-it gives line numbers, and the content without what its containers put before each line.
    """
    assert token.map
    line, lines = token.map[0], token.content.strip().split("\n")
    line += token.content[: -len(token.content.lstrip())].count("\n")
    if kind == "cell":
        cell = lines[0].replace("|", r"\|")
        start = text.find(cell, max(read, offsets[line]), offsets[line + 1])
        has_bar = read > offsets[line] or "|" in text[offsets[line] : start]
        return (start, start + len(cell), "|" * has_bar) if start >= 0 else None
    start, second, last = (
        text.rfind(lines[n].strip(), offsets[line + n], offsets[line + n + 1])
        for n in (0, min(1, len(lines) - 1), len(lines) - 1)
    )
    if min(start - read, second, last) < 0:
        return None
    indent = text[offsets[line] : start]
    if len(lines) > 1:
        own = len(lines[1]) - len(lines[1].lstrip()) if kind == "html" else 0
        indent = text[offsets[line + 1] : max(second - own, offsets[line + 1])]
    return start, last + len(lines[-1].strip()), indent


def _as_cell(text: str) -> str:
    return text.replace("|", r"\|") + " " * text.endswith("\\")


def _indented(text: str, place: _Place) -> str:
    return text.replace("\n", f"\n{place.indent}")


def _is_emphasis(piece: Piece | None, kind: Kind) -> bool:
    return isinstance(piece, Tag) and piece.kind is kind and piece.raw in _AS_HTML


def _tightened(pieces: Sequence[Piece]) -> list[Piece]:
    """With spaces moved out of the edges of emphasis, which may not start or end with one."""
    for kind, strip, step in (Kind.OPEN, str.lstrip, 1), (Kind.CLOSE, str.rstrip, -1):
        moved: list[Piece] = []
        for piece in pieces[::step]:
            place = len(moved)
            if isinstance(piece, str) and strip(piece, " ") != piece:
                while place and _is_emphasis(moved[place - 1], kind):
                    place -= 1
                if place < len(moved):
                    moved.insert(place, " ")
                    piece = strip(piece, " ")
            moved.append(piece)
        pieces = joined(moved[::step])
    return list(pieces)


def _spellings(pieces: Sequence[Piece]) -> Iterator[tuple[Sequence[Piece], str]]:
    """As it is; with escapes; and with emphasis as HTML, which needs no space around it."""

    def written(meant: Iterable[Piece], escape: bool) -> str:
        parts = (p.raw if isinstance(p, Tag) else _escaped(p) if escape else p for p in meant)
        lines = [line.lstrip() for line in "".join(parts).strip().split("\n")]
        return "\n".join([_BLOCK_START.sub(_escape_start, line) for line in lines] if escape else lines)

    yield pieces, written(pieces, False)
    yield pieces, written(pieces, True)
    pieces = [
        Tag(p.kind, f"<{'/' * (p.kind is Kind.CLOSE)}{_AS_HTML[p.raw]}>")
        if isinstance(p, Tag) and p.raw in _AS_HTML
        else p
        for p in pieces
    ]
    yield pieces, written(pieces, True)


def _escape_start(found: re.Match[str]) -> str:
    return found[0] if found.string.startswith("![") else f"{found[1]}\\{found[2]}"


def _escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text.replace("\n", " "))


def _outline(pieces: Sequence[Piece]) -> list[object]:
    found = (piece.split() if isinstance(piece, str) else piece.raw for piece in joined(pieces))
    return [item for item in found if item]
