"""HTML pages, and fragments of HTML or XML."""

import html
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import partial
from html.entities import html5

from manyway.translate.documents import tags
from manyway.translate.documents.base import Part, Passages, TextDocument, is_right_to_left, spell, unescape
from manyway.translate.documents.passage import Kind, Passage, Piece, Tag
from manyway.translate.documents.tags import Node
from manyway.translate.segment import Segment
from manyway.translate.words import LETTER

CODE = {
    "code", "iframe", "kbd", "listing", "math", "noembed", "noframes", "pre", "samp", "script", "style",
    "svg", "textarea", "tt", "var", "xmp",
}  # fmt: skip
"""Elements whose content is never translated."""

_TEXT_ATTRIBUTES = {"alt", "aria-description", "aria-label", "label", "placeholder", "title"}
_TEXT_METAS = {"description", "og:description", "og:title", "twitter:description", "twitter:title"}
_SPACES = re.compile(r"[\t\n\r\f][ \t\n\r\f]*+| [ \t\n\r\f]++")
_NOT_TEXT = re.compile(r"(&[A-Za-z_][\w.-]*+;|\{%[^{}]*%\}|\{\{[^{}]*+\}\})")
_CHARSET = re.compile(
    r"""(<meta\s[^<>]{0,200}?charset\s*=\s*["']?|<\?xml\s[^<>]{0,200}?encoding\s*=\s*["'])([\w-]+)""", re.I
)
_READ_AS_WINDOWS_1252 = {"ascii", "iso-8859-1", "latin1", "us-ascii"}


@dataclass(frozen=True, slots=True)
class Rules:
    """Tag names are in lower case."""

    is_html: bool = True
    ignored: Collection[str] = ()
    splitting: Collection[str] = ()
    non_splitting: Collection[str] = ()
    outline_detection: bool = True
    keep_lines: bool = False
    language: str | None = None
    """For the `<html>` tag of a whole page."""


class Reader:
    """Cuts markup into `parts`, and adds its text to `passages`."""

    def __init__(self, text: str, passages: Passages, rules: Rules) -> None:
        self.parts: list[Part] = []
        self._text, self._passages, self._rules = text, passages, rules
        self._pieces: list[Piece] = []
        self._written: list[Part] = []
        self._has_words = False
        self._walk(tags.parse(text, rules.is_html), frozen=False, in_sentence=False)
        self._flush()

    def _walk(self, parent: Node, frozen: bool, in_sentence: bool) -> None:
        rules, text = self._rules, self._text
        mixed = in_sentence or any(
            LETTER.search(unescape(child)) for child in parent.children if isinstance(child, str)
        )
        for node in parent.children:
            if isinstance(node, str):
                self._add_text(node, frozen)
                continue
            if not node.name:
                self._add_other(node, frozen)
                continue
            opening, closing = text[node.start : node.inside], text[node.closing : node.end]
            given = {a[0]: a[1] for a in tags.attributes(opening, node.name)} if "=" in opening else {}
            asked = given.get("translate", "").lower()
            refused = asked == "no" or "notranslate" in given.get("class", "").split()
            refused |= node.name in rules.ignored or (frozen and asked != "yes")
            is_code = rules.is_html and node.name in CODE
            start = opening if refused or not rules.is_html else self._start_tag(node, opening, given)
            if self._is_block(node, mixed or refused, frozen):
                self._flush()
                self.parts.append(start)
                if is_code or node.name in rules.ignored:
                    self.parts.append(text[node.inside : node.closing])
                else:
                    self._walk(node, refused, in_sentence=False)
                    self._flush()
                self.parts.append(closing)
            elif refused or is_code:
                unclosed = node.inside < node.closing == node.end
                unseen = unclosed or (node.name in ("script", "style") and rules.is_html)
                self._add_tag(Kind.POINT if unseen else Kind.WORD, text[node.start : node.end])
            elif node.inside == node.end:
                self._add_tag({"br": Kind.BREAK, "wbr": Kind.POINT}.get(node.name, Kind.WORD), start)
            else:
                self._add_tag(Kind.OPEN, start, node.start)
                self._walk(node, frozen, mixed or not rules.is_html)
                self._add_tag(Kind.CLOSE, closing, node.start)

    def _is_block(self, node: Node, among_words: bool, frozen: bool) -> bool:
        rules = self._rules
        if frozen or node.name in rules.splitting:
            return True
        if node.name in rules.non_splitting:
            return False
        if not rules.is_html:
            return rules.outline_detection and not among_words
        stands_alone = (
            not among_words and not self._has_words and (node.name in ("a", "label") or "-" in node.name)
        )
        return node.name in tags.BLOCKS or stands_alone

    def _add_other(self, node: Node, frozen: bool) -> None:
        raw = self._text[node.start : node.end]
        if node.cdata and not frozen and not self._rules.is_html:
            self._add_words(node.cdata)
            self._written.append(raw)
        else:
            self._add_tag(Kind.POINT, raw)

    def _add_text(self, raw: str, frozen: bool) -> None:
        self._written.append(raw)
        if frozen:
            return
        text = ""
        for place, part in enumerate(_NOT_TEXT.split(raw)):
            if place % 2 and part[1:] not in html5:  # an entity of the user's own, or a template's code
                self._add_words(unescape(text))
                self._pieces.append(Tag(Kind.POINT if part.startswith("{%") else Kind.WORD, part))
                text = ""
            else:
                text += part
        self._add_words(unescape(text))

    def _add_words(self, text: str) -> None:
        self._has_words = self._has_words or bool(LETTER.search(text))
        if self._rules.keep_lines:
            first, *lines = text.split("\n")
            self._pieces.append(first)
            for line in lines:
                self._pieces += Tag(Kind.BREAK, "\n"), line
        else:
            self._pieces.append(_SPACES.sub(" ", text))

    def _add_tag(self, kind: Kind, raw: Part, key: int | None = None) -> None:
        self._pieces.append(Tag(kind, raw, key))
        self._written.append(raw)

    def _flush(self) -> None:
        pieces, written = self._pieces, self._written
        if not written:
            return
        self._pieces, self._written, self._has_words = [], [], False
        passage = self._passages.add(pieces)
        if passage.segment is None:
            self.parts += written
        else:
            self.parts.append(partial(self._spell, passage, written))

    def _spell(self, passage: Passage, written: list[Part]) -> str:
        if not passage.changed:
            return spell(written)
        text = spell([html.escape(p, quote=False) if isinstance(p, str) else p.raw for p in passage.pieces])
        if self._rules.keep_lines:
            return text
        source, space = spell(written), " \t\n\r\f"
        return source[: -len(source.lstrip(space))] + text.strip(space) + source[len(source.rstrip(space)) :]

    def _start_tag(self, node: Node, tag: str, given: dict[str, str]) -> Part:
        if node.name == "html" and self._rules.language:
            return _with_language(tag, self._rules.language)
        wanted = _TEXT_ATTRIBUTES if node.name not in ("link", "style") else set()
        if node.name == "meta" and given.get("name", given.get("property", "")).lower() in _TEXT_METAS:
            wanted = {"content"}
        elif node.name == "input" and given.get("type", "").lower() in ("button", "reset", "submit"):
            wanted = wanted if "name" in given else {*wanted, "value"}  # a named button's value is sent
        if wanted.isdisjoint(given):
            return tag
        parts: list[Part] = []
        read = 0
        for name, value, start, end in tags.attributes(tag, node.name):
            if name in wanted and not any(code in value for code in ("{%", "{{", "<?")):
                passage = self._passages.add([_SPACES.sub(" ", unescape(value))])
                parts += tag[read:start], partial(_quoted, passage, tag[start:end])
                read = end
        return partial(spell, [*parts, tag[read:]])


class Fragment(Passages):
    """Markup with any number of roots, well-formed or not."""

    def __init__(self, text: str, rules: Rules) -> None:
        super().__init__()
        self._parts = Reader(text, self, rules).parts

    def render(self, translations: Iterable[Segment]) -> str:
        self.accept(translations)
        return spell(self._parts)


class Html(TextDocument):
    media_type = "text/html; charset=utf-8"

    def _declared_encoding(self, data: bytes) -> str | None:
        found = _CHARSET.search(data[:4096].decode("latin-1"))
        name = found[2].lower() if found else "utf-8"
        return "cp1252" if name in _READ_AS_WINDOWS_1252 else "utf-8" if name.startswith("utf") else name

    def _parse(self, text: str) -> None:
        start = _CHARSET.sub(
            lambda old: old[0] if old[2].lower() == "utf-8" else f"{old[1]}utf-8", text[:4096]
        )
        self.parts = Reader(start + text[4096:], self, Rules(language=self.request.target)).parts


def _quoted(passage: Passage, original: str) -> str:
    return f'"{html.escape(passage.text)}"' if passage.changed else original


def _with_language(tag: str, language: str) -> str:
    right_to_left = is_right_to_left(language)
    values = {"lang": language, "xml:lang": language, "dir": "rtl" if right_to_left else "ltr"}
    missing = ["lang", "dir"] if right_to_left else ["lang"]
    for name, _, start, end in reversed(list(tags.attributes(tag, "html"))):
        if name in values:
            tag = f'{tag[:start]}"{values[name]}"{tag[end:]}'
            missing = [other for other in missing if other != name]
    return tag[:5] + "".join(f' {name}="{values[name]}"' for name in missing) + tag[5:]
