"""HTML and loose XML as a tree of offsets into the text, so that tags come back as they were written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from manyway.translate.documents.limits import check_depth

VOID = {
    "area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "param", "source", "track",
    "wbr",
}  # fmt: skip
BLOCKS = {
    "address", "article", "aside", "base", "blockquote", "body", "button", "caption", "center", "col",
    "colgroup", "datalist", "dd", "details", "dialog", "dir", "div", "dl", "dt", "fieldset", "figcaption",
    "figure", "footer", "form", "frame", "frameset", "h1", "h2", "h3", "h4", "h5", "h6", "head", "header",
    "hgroup", "hr", "html", "iframe", "legend", "li", "link", "listing", "main", "menu", "meta", "nav",
    "noembed", "noframes", "noscript", "ol", "optgroup", "option", "p", "pre", "search", "section", "select",
    "summary", "table", "tbody", "td", "template", "textarea", "tfoot", "th", "thead", "title", "tr", "ul",
    "xmp",
}  # fmt: skip

_TOKEN = re.compile(
    r"""<(?:
        (?P<slash>/?) (?P<name>[^\W\d][^\s/>]*+) (?:[^>=]++ | =\s*+(?:"[^"]*+"|'[^']*+')?+)*+ (?:>|\Z)
      | !--(?:-?>|.*?(?:--!?>|\Z))
      | !\[CDATA\[(?P<cdata>.*?)(?:\]\]>|\Z)
      | \?(?:php|=).*?(?:\?>|\Z)
      | !DOCTYPE[^>\[]*+\[.*?(?:\]\s*+>|\Z)
      | [!?/][^>]*+>?
    )""",
    re.VERBOSE | re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""([^\s/>=]++)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s>]*+))?""")
_RAW_TEXT = {
    name: re.compile(rf"</{name}[\s/>]|\Z", re.IGNORECASE)
    for name in ("iframe", "noembed", "noframes", "script", "style", "textarea", "title", "xmp")
}
_SECTIONS = {"tbody", "tfoot", "thead"}
_ENDED_BY = {
    "p": BLOCKS
    - {"button", "datalist", "iframe", "link", "meta", "noscript", "select", "template", "textarea"},
    "li": {"li"},
    "dt": {"dt", "dd"},
    "dd": {"dt", "dd"},
    "option": {"option", "optgroup"},
    "optgroup": {"optgroup"},
    "td": {"td", "th", "tr", *_SECTIONS},
    "th": {"td", "th", "tr", *_SECTIONS},
    "tr": {"tr", *_SECTIONS},
    **dict.fromkeys(_SECTIONS, _SECTIONS),
    "head": {"body"},
}


@dataclass(slots=True)
class Node:
    """An element, or with no name a comment, a declaration, a CDATA section or a stray end tag."""

    name: str
    start: int
    inside: int
    """Where its start tag ends."""
    closing: int
    """Where its end tag starts. Equal to `end` if it has none."""
    end: int
    children: list["Node | str"] = field(default_factory=list)
    cdata: str | None = None


def parse(text: str, is_html: bool) -> Node:
    """Any text parses. Names are in lower case."""
    root = Node("", 0, 0, len(text), len(text))
    path, read, last = [root], 0, text.rfind(">") + 1
    while found := _TOKEN.search(text, read, last):
        start, end = found.span()
        if start > read:
            path[-1].children.append(text[read:start])
        read, name = end, (found["name"] or "").lower()
        if is_html and not name[:1].isascii():
            path[-1].children.append("<")
            read = start + 1
        elif name and not found["slash"]:
            if is_html and name in BLOCKS:
                _end_implied(path, name, start)
            node = Node(name, start, end, end, end)
            path[-1].children.append(node)
            if found[0].endswith("/>") or (is_html and name in VOID):
                continue
            path.append(node)
            check_depth(len(path) - 1)
            if is_html and name in _RAW_TEXT and (stop := _RAW_TEXT[name].search(text, end)):
                read = stop.start()
                node.children.append(text[end:read])
        elif name and (depth := _depth_of(path, name)):
            node = path[depth]
            _end(path, depth, start)
            node.end = end
        else:
            path[-1].children.append(Node("", start, end, end, end, cdata=found["cdata"]))
    path[-1].children.append(text[read:])
    _end(path, 1, len(text))
    return root


def attributes(tag: str, name: str) -> Iterator[tuple[str, str, int, int]]:
    """Of a start tag: each name, its value as written, and the range of the value with its quotes."""
    for found in _ATTRIBUTE.finditer(tag, len(name) + 1):
        if value := found[2]:
            yield found[1].lower(), value[1:-1] if value[0] in "\"'" else value, *found.span(2)


def _depth_of(path: list[Node], name: str) -> int:
    depth = len(path) - 1
    while depth and path[depth].name != name:
        depth -= 1
    return depth


def _end_implied(path: list[Node], name: str, at: int) -> None:
    """HTML lets `<li>` end the `<li>` before it, and so on."""
    for depth in range(len(path) - 1, 0, -1):
        if name in _ENDED_BY.get(path[depth].name, ()):
            _end(path, depth, at)
        elif path[depth].name in BLOCKS:
            return


def _end(path: list[Node], depth: int, at: int) -> None:
    for node in path[depth:]:
        node.closing = node.end = at
    del path[depth:]
