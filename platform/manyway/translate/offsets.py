"""Where the characters of a sentence, as the model saw or wrote it, lie in the user's whole text."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from manyway.text.placeholders import STAND_IN
from manyway.text.spans import Span
from manyway.translate.inline import Inline
from manyway.translate.passage import Passage, Sentence

Placed = tuple[int, int, Inline]
"""An offset in a part, how many characters there the inline replaces, and the inline."""
Offsets = list[Span | None]
"""For each character. Those of a stand-in share its placeholder's span. A space or a mark has none."""


class Layout(NamedTuple):
    """A passage's gaps and sentences, in either language, and the inlines of each."""

    parts: Sequence[str]
    placed: Mapping[int, Sequence[Placed]]


def as_read(sentence: Sentence) -> list[Placed]:
    names = STAND_IN.finditer(sentence.text)
    return [(i.at, len(next(names)[0]) if i.kind == "word" else i.width, i) for i in sentence.inlines]


def source_layout(passage: Passage) -> Layout:
    parts, placed = passage.parts.copy(), passage.placed()
    for sentence in passage.sentences:
        parts[sentence.place], placed[sentence.place] = sentence.text, as_read(sentence)
    return Layout(parts, placed)


def locate(passage: Passage, layout_of: Callable[[Passage], Layout], text: str) -> dict[Sentence, Offsets]:
    """`text` is put together from those layouts. Spaces may have been added to it, so none is counted."""
    solid = [offset for offset, character in enumerate(text) if character != " "]
    found: dict[Sentence, Offsets] = {}
    count = 0

    def take(content: str | Passage) -> None:
        nonlocal count
        if isinstance(content, str):
            count += len(content) - content.count(" ")
            return
        parts, placed = layout_of(content)
        offsets = [walk(content, part, placed.get(place, ())) for place, part in enumerate(parts)]
        found.update((sentence, offsets[sentence.place]) for sentence in content.sentences)

    def span_of(*contents: str | Passage) -> Span | None:
        first = count
        for content in contents:
            take(content)
        return (solid[first], solid[count - 1] + 1) if count > first else None

    def walk(owner: Passage, part: str, placed: Sequence[Placed]) -> Offsets:
        offsets: Offsets = []
        for at, width, inline in placed:
            offsets += map(span_of, part[len(offsets) : at])
            own = [inline.content] if isinstance(inline.content, str) else []
            span = span_of(*owner.choices.get(inline, own))
            offsets += [span] * (at + width - len(offsets))
        return offsets + list(map(span_of, part[len(offsets) :]))

    take(passage)
    return found


def widened(offsets: Offsets, span: Span) -> Span | None:
    """A stretch of the sentence, as one of the whole text."""
    known = list(filter(None, offsets[slice(*span)]))
    return (known[0][0], known[-1][1]) if known else None
