"""markdown-it, set up to tell how each inline construct was written."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin

from manyway.translate.documents.hypertext import CODE
from manyway.translate.documents.limits import MAX_MARKDOWN_DEPTH, check_depth
from manyway.translate.documents.passage import Kind, Piece, Tag
from manyway.translate.documents.tags import VOID

Environment = dict[str, Any]
"""Holds the document's link definitions."""

_DIRECTIVE = re.compile(r":::.*|\[!\w+\].*|\[TOC\]\s*|\{%.*%\}\s*|\{\{[<%].*\}\}\s*|\{:.*\}\s*")
_POINT = re.compile(r"\[\^[^\[\]\s]++\]|\{[#:][^{}]*+\}|\{%[^{}]*%\}")
_WORD = re.compile(
    rf"""\{{\{{[^{{}}]*+\}}\}} | \[\[[^\[\]]++\]\]
    | <(?: ({"|".join(sorted(CODE))})\b | (\w++)(?=[^<>]*(?:translate=["']?no|notranslate)) )
      [^<>]*+ > .{{0,2000}}? </(?:\1|\2)\s*+>""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_HTML_NAME = re.compile(r"<(/?)([\w-]+)")
_SPECIAL = re.compile(r"[\\`*_\[<&~${]|  \n")
_PAIRS = {"em", "strong", "s", "link"}


class Image(NamedTuple):
    """The key of an image's tag."""

    alt: str
    rest: str


def blocks(text: str, environment: Environment) -> list[Token]:
    tokens: list[Token] = []
    _PARSER.block.parse(text, _PARSER, environment, tokens)
    check_depth(max((token.level for token in tokens), default=0), MAX_MARKDOWN_DEPTH)
    return tokens


def is_plain(content: str) -> bool:
    return not _SPECIAL.search(content)


def pieces(content: str, environment: Environment) -> list[Piece]:
    """Each tag's `raw` is its Markdown, on one line; a break's is what comes before the line end."""
    if is_plain(content):
        return [" ".join([line.strip(" \t") for line in content.split("\n")])]
    found: list[Piece] = []
    for token in _PARSER.inline.parse(content, _PARSER, environment, []):
        name = token.type.rpartition("_")[0]
        raw = token.meta.get("raw", token.markup).replace("\n", " ")
        if token.type in ("text", "text_special", "softbreak"):
            found.append(" " if token.type == "softbreak" else token.content.replace("\n", " "))
        elif token.type == "hardbreak":
            found.append(Tag(Kind.BREAK, (raw.strip() or "  ") + "\n"))
        elif name in _PAIRS:
            found.append(Tag(Kind.OPEN if token.nesting > 0 else Kind.CLOSE, raw, (name,)))
        elif token.type == "html_inline":
            found.append(_html_tag(raw))
        else:
            found.append(
                Tag(Kind.POINT if token.type == "point" else Kind.WORD, raw, token.meta.get("image"))
            )
    return found


def _html_tag(raw: str) -> Tag:
    named = _HTML_NAME.match(raw)
    if not named:
        return Tag(Kind.POINT, raw)
    name = named[2].lower()
    if name in VOID or raw.endswith("/>"):
        return Tag(Kind.BREAK if name == "br" else Kind.WORD, raw)
    return Tag(Kind.CLOSE if named[1] else Kind.OPEN, raw, name)


def _directive(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """A line of its own that a site generator reads, such as `::: tip` or `[!NOTE]`."""
    if not _DIRECTIVE.fullmatch(state.src, state.bMarks[line] + state.tShift[line], state.eMarks[line]):
        return False
    if not silent:
        state.line = line + 1
        state.push("directive", "", 0)
    return True


def _extension(state: StateInline, silent: bool) -> bool:
    """Footnote marks, template code, wiki links and HTML elements that hold code."""
    if state.src[state.pos] not in "[{<" or (silent and state.src[state.pos] == "["):
        return False  # markdown-it looks ahead silently, and takes a token that starts with [ for a link
    for name, pattern in ("point", _POINT), ("word", _WORD):
        if found := pattern.match(state.src, state.pos, state.posMax):
            if not silent:
                state.push(name, "", 0).meta["raw"] = found[0]
            state.pos = found.end()
            return True
    return False


def _recording(rule: Callable[[StateInline, bool], bool], first: str) -> Callable[[StateInline, bool], bool]:
    """`rule`, which matches only at the character `first`, with the source left in its token's `meta`."""

    def recorded(state: StateInline, silent: bool) -> bool:
        start, before = state.pos, len(state.tokens)
        if state.src[start] != first or not rule(state, silent):
            return False
        if silent or len(state.tokens) == before:
            return True
        last, raw = state.tokens[-1], state.src[start : state.pos]
        if first in "[!":
            label = start + (first == "!")
            end = state.md.helpers.parseLinkLabel(state, label)
            text, rest = state.src[label + 1 : end], state.src[end : state.pos]
            rest = f"][{text}]" if rest in ("]", "][]") else rest  # the text was also the reference
            if first == "!":
                last.meta |= {"raw": raw, "image": Image(text, rest)}
            else:
                next(t for t in state.tokens[before:] if t.type == "link_open").meta["raw"] = "["
                last.meta["raw"] = rest
        elif last.type == "link_close":
            del state.tokens[-2:], state.tokens_meta[-2:]
            state.tokens[-1] = Token("word", "", 0, meta={"raw": raw})
        else:
            last.meta["raw"] = raw
        return True

    return recorded


def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": MAX_MARKDOWN_DEPTH + 2}).enable(
        ["table", "strikethrough"]
    )
    parser.use(front_matter_plugin).use(admon_plugin).use(footnote_plugin, inline=False, move_to_end=False)
    parser.use(dollarmath_plugin, allow_space=False, allow_digits=False, allow_blank_lines=False)
    parser.disable("footnote_ref")
    parser.block.ruler.before("table", "directive", _directive, {"alt": ["paragraph"]})
    ruler = parser.inline.ruler
    rules = dict(zip(ruler.get_active_rules(), ruler.getRules(""), strict=True))
    starts = {"backticks": "`", "escape": "\\", "math_inline": "$", "link": "[", "image": "!"}
    for name, first in (starts | {"autolink": "<", "html_inline": "<"}).items():
        ruler.at(name, _recording(rules[name], first))
    ruler.after("link", "extension", _extension)
    return parser


_PARSER = _parser()
