"""Word alignments of given pairs: Pharaoh's notation, the error rate against gold links, and heat maps."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from manyway.errors import UserError
from manyway.evaluate.pages import html
from manyway.text.lines import read_lines
from manyway.translate.pairs import Alignment

Links = set[tuple[int, int]]
_LINK = re.compile(r"([0-9]{1,6})([-p?])([0-9]{1,6})", re.IGNORECASE)


@dataclass(frozen=True)
class Gold:
    """One pair's links, as people drew them. Words count from 0."""

    sure: Links
    possible: Links
    """The sure ones too."""


@dataclass(frozen=True)
class Accuracy:
    """Och and Ney's measures, from 0 to 1."""

    error_rate: float
    precision: float
    recall: float


def pharaoh(alignment: Alignment | None) -> str:
    return " ".join(f"{source}-{target}" for source, target in alignment.links) if alignment else ""


def read_gold(path: str, pairs: Sequence[tuple[str, str]], first: int | None = None) -> list[Gold]:
    """`2-3` is a sure link, and `2p3` or `2?3` a possible one. Words count from `first`, or as links show."""
    lines = [_links(line, f"{path}, line {number}") for number, line in enumerate(read_lines(path), 1)]
    while len(lines) > len(pairs) and not lines[-1]:
        lines.pop()
    if len(lines) != len(pairs):
        raise UserError(f"{path} has {len(lines)} lines but there are {len(pairs)} pairs")
    if not any(is_sure for links in lines for *_, is_sure in links):
        raise UserError(f"{path} has no sure link")
    misfits = {start: _first_misfit(lines, pairs, start) for start in ((0, 1) if first is None else (first,))}
    fitting = [start for start, number in misfits.items() if number is None]
    if not fitting:
        number = max(filter(None, misfits.values()))
        raise UserError(f"{path}, line {number}: a link names a word that the pair lacks")
    if len(fitting) > 1:
        raise UserError(f"{path} may count words from 0 or from 1; say which with --gold-from")
    (start,) = fitting
    return [
        Gold(
            {(source - start, target - start) for source, target, is_sure in links if is_sure},
            {(source - start, target - start) for source, target, _ in links},
        )
        for links in lines
    ]


def accuracy(found: Iterable[Iterable[tuple[int, int]]], gold: Sequence[Gold]) -> Accuracy:
    """`found` has each pair's links, from any aligner."""
    rows = list(zip(map(set, found), gold, strict=True))
    given, due = sum(len(links) for links, _ in rows), sum(len(right.sure) for right in gold)
    sure = sum(len(links & right.sure) for links, right in rows)
    possible = sum(len(links & right.possible) for links, right in rows)
    return Accuracy(1 - (sure + possible) / (given + due), possible / max(given, 1), sure / due)


def heat_maps(alignments: Sequence[Alignment | None], total: int, model: str) -> str:
    """A page for the first of `total` pairs."""
    sections = [
        html.section(
            f"Line {number}",
            html.tag("p", " ".join(each.source), dir="auto"),
            html.tag("p", " ".join(each.target), dir="auto"),
            html.heat_map(each.weights.tolist(), each.target, each.source),
            html.note(f"Links: {pharaoh(each)}"),
        )
        for number, each in enumerate(alignments, 1)
        if each
    ]
    guide = (
        "A row is a word of the translation. The darker a cell, the more of the model's attention went to "
        "that column's source word. What a row lacks went to the language tag and the end mark."
    )
    subtitle = f"{model}: {len(sections):,} of {total:,} pairs"
    return html.page("Word alignment", html.note(guide), *sections, subtitle=subtitle)


def _links(line: str, where: str) -> list[tuple[int, int, bool]]:
    links = []
    for item in line.split():
        if not (link := _LINK.fullmatch(item)):
            raise UserError(f"{where}: {item[:20]!r} is not a link such as 2-3 or 2p3")
        links.append((int(link[1]), int(link[3]), link[2] == "-"))
    return links


def _first_misfit(
    lines: Sequence[Sequence[tuple[int, int, bool]]], pairs: Sequence[tuple[str, str]], start: int
) -> int | None:
    """The number of the first line with a link outside its pair, if words count from `start`."""
    for number, (links, pair) in enumerate(zip(lines, pairs, strict=True), 1):
        sources, targets = (range(start, start + len(side.split())) for side in pair)
        if any(source not in sources or target not in targets for source, target, _ in links):
            return number
    return None
