"""A result's word alignment, in the user's own text and in the whole translation."""

from collections.abc import Iterator, Mapping

from manyway.text.placeholders import STAND_IN
from manyway.text.spans import Span
from manyway.translate import attention
from manyway.translate.backend import Hypothesis
from manyway.translate.inline import text_of
from manyway.translate.offsets import Layout, as_read, locate, source_layout, widened
from manyway.translate.passage import Passage, Sentence
from manyway.translate.result import Link
from manyway.translate.task import Task
from manyway.translate.words import tokens


def link_words(
    passage: Passage, done: Mapping[Sentence, Task], layouts: Mapping[Passage, Layout], translation: str
) -> tuple[Link, ...]:
    """`layouts` are those that `translation` was put together from. A kept sentence has no links."""
    text = text_of(passage.segment)
    sources, targets = locate(passage, source_layout, text), locate(passage, layouts.__getitem__, translation)
    links = []
    for owner, layout in layouts.items():
        for sentence in owner.sentences:
            output = done[sentence].output if sentence in done else None
            for here, there in _pairs(sentence, output.hypotheses[0], layout) if output else ():
                source, target = widened(sources[sentence], here), widened(targets[sentence], there)
                if source and target:
                    links.append(Link(text[slice(*source)], translation[slice(*target)], source, target))
    return tuple(sorted(links, key=lambda link: link[2:]))


def _pairs(sentence: Sentence, hypothesis: Hypothesis, layout: Layout) -> Iterator[tuple[Span, Span]]:
    """Placeholders are linked to themselves, and words to words."""
    written = layout.parts[sentence.place]
    moved = {inline: (at, at + width) for at, width, inline in layout.placed.get(sentence.place, ())}
    for at, width, inline in as_read(sentence):
        if inline.kind == "word":
            yield (at, at + width), moved[inline]
    if hypothesis.attention:
        sources, targets = (
            [span for span in tokens(text) if not STAND_IN.fullmatch(text, *span)]
            for text in (sentence.text, written)
        )
        looked = attention.rewritten(hypothesis.attention, hypothesis.text, written)
        for source, target in attention.links(attention.between(looked, sources, targets).weights):
            yield sources[source], targets[target]
