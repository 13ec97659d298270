"""One WordprocessingML paragraph, from runs to pieces and back.

Word cuts text into runs at will, even inside a word. Neighbours that look alike are joined, the look of most
of the text is the base, and each other look becomes a pair of tags.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from lxml import etree

from manyway.translate.documents.passage import Kind, Piece, Tag
from manyway.translate.documents.xml_tree import XML_SPACE, Element, local_name

Format: TypeAlias = Element | None
"""A run's `rPr`."""

_CONTAINERS = {"bdo", "customXml", "dir", "hyperlink", "ins", "moveTo", "sdt", "smartTag"}
_PROPERTIES = {"customXmlPr", "pPr", "smartTagPr"}
_DROPPED = {"lastRenderedPageBreak", "proofErr", "rPr", "softHyphen"}
_UNSEEN = {"lang", "noProof", "rPr"}
_BREAKS = {"br", "cr", "ptab", "tab"}
_CODE_STYLES = {"Code", "CodeChar", "HTMLCode", "HTMLPreformatted", "SourceCode", "VerbatimChar"}
_WORDS = {"code", "drawing", "fldSimple", "oMath", "object", "pict", "ruby", "sym"}
_AFTER_BIDI = {
    "adjustRightInd", "snapToGrid", "spacing", "ind", "contextualSpacing", "mirrorIndents", "suppressOverlap",
    "jc", "textDirection", "textAlignment", "textboxTightWrap", "outlineLvl", "divId", "cnfStyle", "rPr",
    "sectPr", "pPrChange",
}  # fmt: skip
_AFTER_RTL = {"cs", "em", "lang", "eastAsianLayout", "specVanish", "oMath", "rPrChange"}


class _Atom(NamedTuple):
    """A child of a run, or something that stands between runs."""

    name: str
    element: Element
    in_run: bool = False
    format: Format = None


@dataclass(frozen=True, slots=True)
class _Scope:
    """What a pair of tags sets: a look and, for a link or the like, the element that holds the runs."""

    format: Format
    container: Element | None = None


def name_like(element: Element, name: str) -> str:
    """`name` in the element's namespace, which differs between transitional and strict files."""
    return element.tag[: element.tag.rfind("}") + 1] + name


def read(parent: Element) -> tuple[list[Piece], Format]:
    """The pieces, and the base look. A tag holds a scope or a list of atoms."""
    atoms = [] if local_name(parent) == "p" and _is_code(parent) else _atoms(parent)
    looks = [_look(atom.format) if atom.name in ("t", "noBreakHyphen") else None for atom in atoms]
    shares: Counter[Hashable] = Counter()
    for atom, look in zip(atoms, looks, strict=True):
        if look is not None:
            shares[look] += len(atom.element.text or "")
    usual = shares.most_common(1)[0][0] if shares else ()
    base = atoms[looks.index(usual)].format if shares else None
    fields = _fields(atoms)
    pieces: list[Piece] = []
    current, index = usual, 0
    while index < len(atoms):
        atom, look, end = atoms[index], looks[index], index + 1
        if look != current and current != usual:
            pieces.append(Tag(Kind.CLOSE, _Scope(None), parent))
            current = usual
        if look is not None:
            if look != current:
                pieces.append(Tag(Kind.OPEN, _Scope(atom.format), parent))
                current = look
            pieces.append((atom.element.text or "").replace("\n", " ") if atom.name == "t" else "\u2011")
        elif index in fields:
            kind, end = fields[index]
            pieces.append(Tag(kind, atoms[index:end], (parent, "field")))
        elif atom.name in _CONTAINERS and (content := _content(atom.element)) is not None:
            inner, inner_base = read(content)
            scope = _Scope(inner_base, atom.element)
            pieces += Tag(Kind.OPEN, scope, atom.element), *inner, Tag(Kind.CLOSE, scope, atom.element)
        else:
            kind = Kind.BREAK if atom.name in _BREAKS else Kind.WORD if atom.name in _WORDS else Kind.POINT
            pieces.append(Tag(kind, [atom]))
        index = end
    if current != usual:
        pieces.append(Tag(Kind.CLOSE, _Scope(None), parent))
    return pieces, base


def write(paragraph: Element, pieces: Iterable[Piece], base: Format, right_to_left: bool) -> None:
    """Elements are moved and not copied, since a drawing may hold paragraphs that are still to be written."""
    _empty(paragraph)
    scopes = [(paragraph, base)]
    for piece in pieces:
        parent, format_ = scopes[-1]
        if isinstance(piece, str):
            run = _run(parent, format_)
            text = etree.SubElement(run, name_like(run, "t"), {XML_SPACE: "preserve"})
            text.text = piece
            _switch(run, "rPr", "rtl", _AFTER_RTL, right_to_left)
        elif isinstance(piece.raw, list):
            for atom in piece.raw:
                (_run(parent, atom.format) if atom.in_run else parent).append(atom.element)
        elif piece.kind is Kind.CLOSE:
            scopes.pop()
        else:
            if (container := piece.raw.container) is not None:
                parent.append(container)
                parent = _content(container)
                _empty(parent)
            scopes.append((parent, piece.raw.format))
    _switch(paragraph, "pPr", "bidi", _AFTER_BIDI, right_to_left)


def _atoms(parent: Element) -> list[_Atom]:
    atoms = []
    for child in parent:
        name = local_name(child)
        if name == "r":
            format_ = child[0] if len(child) and local_name(child[0]) == "rPr" else None
            text = "code" if _is_code(child) else "t"
            for inner in child:
                if (name := local_name(inner)) not in _DROPPED:
                    atoms.append(_Atom(text if name == "t" else name, inner, True, format_))
        elif name not in _DROPPED and name not in _PROPERTIES:
            atoms.append(_Atom(name, child))
    return atoms


def _is_code(element: Element) -> bool:
    """A style comes first among the properties, which come first in a paragraph or run."""
    style = element[0][0] if len(element) and len(element[0]) else None
    return (
        style is not None
        and local_name(style).endswith("Style")
        and not _CODE_STYLES.isdisjoint(style.values())
    )


def _look(format_: Format) -> Hashable:
    if format_ is None:
        return ()
    return tuple(
        (node.tag, *sorted(node.items()))
        for node in format_.iter()
        if (name := local_name(node)) not in _UNSEEN
        if name != "rFonts" or node.keys() != [name_like(node, "hint")]
    )


def _fields(atoms: list[_Atom]) -> dict[int, tuple[Kind, int]]:
    """For each atom that starts a field's code: what it is, and where it ends.

    Word computes a field's result, so the whole field is one word. A link's result is text, and so is that of
    a field that spans paragraphs, such as the table of contents.
    """
    found: dict[int, tuple[Kind, int]] = {}
    begun: list[int] = []
    for index, atom in enumerate(atoms):
        step = atom.element.get(name_like(atom.element, "fldCharType")) if atom.name == "fldChar" else None
        if step == "begin":
            begun.append(index)
            found[index] = Kind.POINT, len(atoms)
        elif step == "separate" and begun:
            found[begun[-1]] = Kind.OPEN, index + 1
        elif step == "end" and begun:
            start = begun.pop()
            kind, end = found[start]
            code = "".join(
                a.element.text or "" for a in atoms[start : min(end, start + 16)] if a.name == "instrText"
            )
            if kind is Kind.OPEN and code.lstrip().upper().startswith("HYPERLINK"):
                found[index] = Kind.CLOSE, index + 1
            else:
                found[start] = Kind.WORD, index + 1
    return found


def _content(container: Element) -> Element | None:
    return container.find(name_like(container, "sdtContent")) if local_name(container) == "sdt" else container


def _empty(parent: Element) -> None:
    parent[:] = [child for child in parent if local_name(child) in _PROPERTIES]


def _run(parent: Element, format_: Format) -> Element:
    run = etree.SubElement(parent, name_like(parent, "r"))
    if format_ is not None:
        run.append(deepcopy(format_))
    return run


def _switch(element: Element, group: str, flag: str, later: set[str], on: bool) -> None:
    """Set or clear a flag in the element's properties, whose order the schema fixes."""
    if not len(element) or local_name(element[0]) != group:
        if not on:
            return
        element.insert(0, etree.Element(name_like(element, group)))
    properties = element[0]
    for old in list(properties.iterchildren(name_like(element, flag))):
        properties.remove(old)
    if on:
        place = next((n for n, child in enumerate(properties) if local_name(child) in later), len(properties))
        properties.insert(place, etree.Element(name_like(element, flag)))
