"""XLIFF 1.x and 2.x: targets are filled in, and everything else stays."""

import re
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass

from lxml import etree

from manyway import languages
from manyway.errors import UserError
from manyway.translate.documents.base import Document
from manyway.translate.documents.passage import Kind, Passage, Piece, Tag
from manyway.translate.documents.xml_tree import (
    XML_LANG,
    XML_SPACE,
    Element,
    local_name,
    parse_xml,
    write_xml,
)

_CONTAINERS = {"g", "pc", "mrk"}
_STARTS = {"bpt", "bx", "sc", "sm"}
_ENDS = {"ept", "ex", "ec", "em"}
_POINTS = {"it", "cp", ""}
_UNTRANSLATED = {"new", "needs-translation", "initial"}
_SOFT_BREAK = re.compile(r"(?<![ \t])[ \t]*+\n[ \t]\s*+")


@dataclass(slots=True)
class _Gap:
    """A target to fill. `marker` is set where it is one marked segment of that target."""

    source: Element
    target: Element | None
    passage: Passage
    marker: Element | None = None


class Xliff(Document):
    media_type = "application/xliff+xml"

    def _read(self, data: bytes) -> None:
        self._root = root = parse_xml(data, self.request.encoding)
        if local_name(root) != "xliff":
            raise UserError(f"not XLIFF: the root element is <{local_name(root)}>")
        self._ns = ns = root.tag.removesuffix("xliff")
        self._second = root.get("version", "").startswith("2") or "document:2." in ns
        self._crlf = b"\r\n" in data
        self._gaps: list[_Gap] = []
        stated = set()
        holders = [root] if self._second else root.findall(f"{ns}file")
        source, target = ("srcLang", "trgLang") if self._second else ("source-language", "target-language")
        for holder in holders:
            stated.add(languages.parse(holder.get(source, "")))
            old = holder.get(target)
            self._foreign = self._is_for_another_language(old)
            if self._foreign:
                for suggestion in holder.iterfind(f".//{ns}alt-trans/{ns}target"):
                    suggestion.set(XML_LANG, suggestion.get(XML_LANG, old))
            self._language = (
                old if old and languages.parse(old) and not self._foreign else self.request.target
            )
            holder.set(target, self._language)
            self._walk(holder, True, root.get(XML_SPACE) == "preserve" or holder.get(XML_SPACE) == "preserve")
        self.source = stated.pop() if len(stated) == 1 else None

    def _walk(self, parent: Element, wanted: bool, preserve: bool) -> None:
        names = ("file", "body", "group", "trans-unit", "unit", "segment", "ignorable")
        for child in parent.iterchildren(*(self._ns + name for name in names)):
            name = local_name(child)
            inner = child.get("translate", "yes" if wanted else "no") != "no" and name != "ignorable"
            spaced = child.get(XML_SPACE, "preserve" if preserve else "") == "preserve"
            if name in ("trans-unit", "segment", "ignorable"):
                self._unit(child, inner, spaced)
            else:
                self._walk(child, inner, spaced)

    def _unit(self, unit: Element, wanted: bool, preserve: bool) -> None:
        found = {child.tag: child for child in unit}
        source = found.get(f"{self._ns}seg-source", found.get(f"{self._ns}source"))
        target = found.get(f"{self._ns}target")
        if source is None:
            raise UserError(f"line {unit.sourceline}: <{local_name(unit)}> has no <source>")
        preserve = source.get(XML_SPACE, "preserve" if preserve else "") == "preserve"
        if target is not None and self._foreign and XML_LANG in target.attrib:
            target.set(XML_LANG, self._language)
        exists = target is not None and _is_translated(target, source, unit if self._second else target)
        if not wanted:
            if exists and self._foreign:
                self.replaced += 1
                self._gaps.append(_Gap(source, target, Passage(list(_pieces(source, True)))))
        elif not exists or self._foreign or self.request.overwrite:
            self.replaced += exists
            self._gaps.append(_Gap(source, target, self._passage(source, preserve)))
        elif target is not None:
            self.kept += 1
            sources = {marker.get("mid"): marker for marker in _segments(source)}
            for marker in _segments(target) if sources else ():
                if (origin := sources.get(marker.get("mid"))) is not None and _is_empty(marker):
                    self._gaps.append(_Gap(origin, target, self._passage(origin, preserve), marker))

    def _passage(self, source: Element, preserve: bool) -> Passage:
        """Each marked segment is translated by itself, so that no word leaves its segment."""
        markers = _segments(source) if len(source) else []
        if not markers:
            return self.add(list(_pieces(source, preserve)))
        inner = {marker: self.add(list(_pieces(marker, preserve))) for marker in markers}
        return Passage(list(_pieces(source, True, inner)))

    def _write(self) -> bytes:
        for gap in self._gaps:
            target = _new_target(gap.source, f"{self._ns}target") if gap.target is None else gap.target
            place = target if gap.marker is None else gap.marker
            del place[:]
            place.text = None
            _fill(place, gap.passage.pieces)
            unit = target.getparent()
            if not self._second:
                target.attrib.update(
                    {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
                )
                unit.attrib.pop("approved", None)
            elif local_name(unit) == "segment":
                unit.set("state", "translated")
                unit.attrib.pop("subState", None)
        data = write_xml(self._root)
        return data.replace(b"\n", b"\r\n") if self._crlf else data


def _segments(content: Element) -> list[Element]:
    return [marker for marker in content.iterdescendants("{*}mrk") if marker.get("mtype") == "seg"]


def _words(content: Element) -> list[str]:
    return "".join(content.itertext()).split()


def _is_empty(content: Element) -> bool:
    return not len(content) and not (content.text or "").strip()


def _is_translated(target: Element, source: Element, state_holder: Element) -> bool:
    """A copy of the source counts as a translation unless its state says otherwise."""
    if _is_empty(target) or ((markers := _segments(target)) and all(map(_is_empty, markers))):
        return False
    return state_holder.get("state") not in _UNTRANSLATED or _words(target) not in ([], _words(source))


def _pieces(content: Element, preserve: bool, inner: dict[Element, Passage] | None = None) -> Iterator[Piece]:
    def text(value: str | None) -> str:
        return _SOFT_BREAK.sub(" ", value) if value and not preserve and "\n" in value else value or ""

    yield text(content.text)
    frozen: list[str | Element] = []
    for child in content:
        name = local_name(child)
        key = content, name[1:] == "m", child.get("rid") or child.get("startRef") or child.get("id")
        if frozen or (name == "sm" and child.get("translate") == "no"):
            frozen += child, child.tail or ""
            if name == "em" and child.get("startRef") == frozen[0].get("id"):  # type: ignore[union-attr]
                yield from (Tag(Kind.WORD, frozen[:-1]), text(child.tail))
                frozen = []
            continue
        if inner and child in inner:
            yield from (Tag(Kind.OPEN, child), Tag(Kind.WORD, inner[child]), Tag(Kind.CLOSE, child))
        elif name in _CONTAINERS and child.get("mtype") != "protected" and child.get("translate") != "no":
            yield Tag(Kind.OPEN, child, child)
            yield from _pieces(child, preserve, inner)
            yield Tag(Kind.CLOSE, child, child)
        elif name in _STARTS or name in _ENDS:
            yield Tag(Kind.OPEN if name in _STARTS else Kind.CLOSE, [child], key)
        else:
            yield Tag(Kind.POINT if name in _POINTS else Kind.WORD, [child])
        yield text(child.tail)
    if frozen:
        yield Tag(Kind.POINT, frozen)


def _fill(target: Element, pieces: Iterable[Piece]) -> None:
    """A tag holds a container to open or close, a list of things to copy, or a marked segment's passage."""
    parent, last = target, None
    for piece in pieces:
        raw = [piece] if isinstance(piece, str) else piece.raw
        if isinstance(raw, Passage):
            _fill(parent, raw.pieces)
        elif isinstance(raw, list):
            for item in raw:
                if not isinstance(item, str):
                    parent.append(last := deepcopy(item))
                    last.tail = None
                elif last is None:
                    parent.text = (parent.text or "") + item
                else:
                    last.tail = (last.tail or "") + item
        elif isinstance(piece, Tag) and piece.kind is Kind.OPEN:
            parent, last = etree.SubElement(parent, raw.tag, raw.attrib), None
        else:
            parent, last = parent.getparent(), parent


def _new_target(source: Element, tag: str) -> Element:
    """Right after the source, and indented like it."""
    unit, before = source.getparent(), source.getprevious()
    target = etree.SubElement(unit, tag)
    if XML_SPACE in source.attrib:
        target.set(XML_SPACE, source.get(XML_SPACE))
    target.tail, source.tail = source.tail, unit.text if before is None else before.tail
    unit.insert(unit.index(source) + 1, target)
    return target
