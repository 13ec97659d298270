"""Translation memories and bilingual files: TMX, and XLIFF 1.x and 2.x."""

from collections.abc import Iterator
from functools import partial

from lxml import etree

from manyway import languages
from manyway.data.formats.base import Corpus, Record, Records
from manyway.errors import UserError
from manyway.text.lines import open_bytes
from manyway.translate.documents.xml_tree import XML_LANG, Element, local_name

_HOLD_TEXT = {"hi", "g", "pc", "mrk"}
_STAND_FOR_WORDS = {"ph", "x"}
_DRAFT_STATES = ("new", "initial", "needs-")


def open_tmx(path: str) -> Corpus:
    return Records.scan(path, partial(_tmx_records, path))


def open_xliff(path: str) -> Corpus:
    return Records.scan(path, partial(_xliff_records, path))


def _tmx_records(path: str) -> Iterator[Record]:
    for unit in _units(path, "tmx", "{*}tu"):
        codes: dict[str, int] = {}
        found = [
            (
                _language(path, variant, variant.get(XML_LANG) or variant.get("lang")),
                "".join(_text(segment, codes) for segment in variant.iterchildren("{*}seg")),
            )
            for variant in unit.iterchildren("{*}tuv")
        ]
        first = dict(reversed(found))
        yield Record(first)
        yield from (Record(first | {tag: text}) for tag, text in found if text != first[tag])  # alternatives


def _xliff_records(path: str) -> Iterator[Record]:
    for unit in _units(path, "xliff", "{*}trans-unit", "{*}unit"):
        is_second = local_name(unit) == "unit"
        holder = next(unit.iterancestors("{*}xliff" if is_second else "{*}file"), unit)
        keys = ("srcLang", "trgLang") if is_second else ("source-language", "target-language")
        for segment in unit.iterchildren("{*}segment") if is_second else [unit]:
            found = {local_name(child): child for child in segment}
            source, target = found.get("source"), found.get("target")
            if source is None or target is None:
                continue
            tags = [
                _language(path, side, holder.get(key) or side.get(XML_LANG))
                for side, key in zip((source, target), keys, strict=True)
            ]
            state = (segment if is_second else target).get("state", "")
            is_draft = state.startswith(_DRAFT_STATES) and unit.get("approved") != "yes"
            for sides in _aligned(found.get("seg-source", source), target):
                codes: dict[str, int] = {}
                yield Record(
                    {tag: _text(side, codes) for tag, side in zip(tags, sides, strict=True)}, is_draft
                )


def _aligned(source: Element, target: Element) -> list[tuple[Element, Element]]:
    """The marked segments of a unit, if both sides have the same ones, or else the whole."""
    first, second = (
        {mark.get("mid"): mark for mark in side.iterdescendants("{*}mrk") if mark.get("mtype") == "seg"}
        for side in (source, target)
    )
    return (
        [(first[id_], second[id_]) for id_ in first]
        if first and first.keys() == second.keys()
        else [(source, target)]
    )


def _text(content: Element, codes: dict[str, int]) -> str:
    """The words alone. A code that stands for one becomes a placeholder, named alike in each language."""
    parts = [content.text or ""]
    for child in content:
        name = local_name(child)
        if name in _HOLD_TEXT:
            parts.append(_text(child, codes))
        elif name in _STAND_FOR_WORDS:
            key = child.get("x") or child.get("id") or child.text or ""
            parts.append(f"{{code{codes.setdefault(key, len(codes))}}}")
        parts.append(child.tail or "")
    return "".join(parts)


def _language(path: str, element: Element, code: str | None) -> str:
    if code and (tag := languages.parse(code)):
        return tag
    problem = f"{code[:40]!r} is not a language tag" if code else f"<{local_name(element)}> has no language"
    raise UserError(f"{path}, line {element.sourceline}: {problem}")


def _units(path: str, root: str, *tags: str) -> Iterator[Element]:
    """Stream the elements with these tags, and forget each. No entity is expanded, and no DTD read."""
    with open_bytes(path) as stream:
        events = etree.iterparse(stream, tag=tags, resolve_entities=False, load_dtd=False, no_network=True)
        try:
            for _, unit in events:
                if (entity := next(unit.iter(etree.Entity), None)) is not None:
                    problem = f"the XML entity {entity} is never expanded; write its text in place"
                    raise UserError(f"{path}, line {unit.sourceline}: {problem}")
                yield unit
                unit.clear()
                while unit.getparent() is not None and unit.getprevious() is not None:
                    del unit.getparent()[0]
        except etree.XMLSyntaxError as error:
            raise UserError(f"{path} is not well-formed XML: {' '.join(error.msg.split())}") from None
        if local_name(events.root) != root:
            raise UserError(f"{path} is not {root.upper()}: its root element is <{local_name(events.root)}>")
