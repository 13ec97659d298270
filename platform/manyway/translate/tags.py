"""Where a sentence's inlines go in its translation.

The sentence is translated whole, without its tags. A pair goes round the run of words that came from those
it held. A model that was trained to align words says which those are. For any other, two more translations
serve as probes, of those words alone and of the sentence without them: the run is like the first and absent
from the second.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import accumulate, islice

from manyway.text.placeholders import POSITIONAL, STAND_IN, stand_in
from manyway.translate.attention import between
from manyway.translate.backend import Attention
from manyway.translate.inline import Inline
from manyway.translate.offsets import Placed, as_read
from manyway.translate.passage import Sentence
from manyway.translate.repair import insert
from manyway.translate.words import share_before, tokens, word_gap, words

MAX_PROBED_PAIRS = 8
MAX_MOVED_INLINES = 60
MAX_RUNS = 100_000
"""A sentence with more inlines, or more runs of words to weigh, keeps its inlines in their order."""
LIKE, ABSENT, COST, DRIFT, STRETCH, COUNT = 0.6, 0.6, 0.9, 2.2, 0.4, 0.6
"""A run's score: for each word, its likeness and absence less a cost; less how far its place, its letters and
its count of words are from the source's. Fitted on dev data with benchmarks/protection.py."""
ATTENDED, DUE = 6.0, 0.5
"""With attention, a word scores for the share of it that went to the tagged words, less what is due."""
CERTAIN = 3.0
FAR = 0.3
"""A move across more of the sentence than this costs no more: some languages turn it round."""

Probes = Mapping[Inline, tuple[str, str]]
"""For an opening tag, the translations of its words alone and of the sentence without them."""


def probes(sentence: Sentence, text: str) -> Iterator[tuple[Inline, str, str]]:
    """Each opening tag that needs them, with its two texts to translate. `text` is what the model reads."""
    here = set(sentence.inlines)
    spans = tokens(text)
    for tag in islice(
        (i for i in sentence.inlines if i.kind == "open" and i.partner in here), MAX_PROBED_PAIRS
    ):
        assert tag.partner
        if held := [span for span in spans if span[1] > tag.at and span[0] < tag.partner.at]:
            start, end = held[0][0], held[-1][1]
            inside, outside = text[start:end], f"{text[:start].rstrip(' ')}{text[end:]}".strip()
            if any(map(str.isalpha, inside)) and any(map(str.isalpha, outside)):
                yield tag, inside, outside


def positional(sentence: Sentence) -> list[Inline]:
    """A program fills `%s` and `{}` in their order, so that must not change."""
    return [i for i in sentence.inlines if isinstance(i.content, str) and POSITIONAL.search(i.content)]


def place(
    sentence: Sentence, translation: str, found: Probes, attention: Attention | None
) -> tuple[str, list[Placed]]:
    """The translation, which holds each stand-in once, and its inlines in order, well nested."""
    inlines = sentence.inlines
    if translation == sentence.text:
        return translation, as_read(sentence)
    counted = positional(sentence)
    free = len(counted) < 2 or all(inline.kind == "word" for inline in counted)
    runs = sum(inline.kind == "open" for inline in inlines) * len(words(translation)) ** 2 // 2
    if free and len(inlines) <= MAX_MOVED_INLINES and runs <= MAX_RUNS:
        placed = _Search(sentence, translation, found, attention).run()
        if placed is not None:
            return translation, placed
    return _in_order(sentence, translation)


@dataclass
class _Node:
    """A pair of tags, or a point."""

    tag: Inline
    children: list["_Node"] = field(default_factory=list)
    stand_ins: set[str] = field(default_factory=set)


class _Search:
    def __init__(
        self, sentence: Sentence, translation: str, found: Probes, attention: Attention | None
    ) -> None:
        self._sentence, self._text, self._found = sentence, translation, found
        self._spans, self._words = tokens(translation), words(translation)
        self._source_spans = tokens(sentence.text)
        self._weights = between(attention, self._source_spans, self._spans).weights if attention else None
        own = (inline for inline in sentence.inlines if inline.kind == "word")
        self._inlines = {stand_in(number): inline for number, inline in enumerate(own)}

    def run(self) -> list[Placed] | None:
        """None where no placing by meaning keeps the nesting."""
        inlines, size = list(self._sentence.inlines), len(self._sentence.text)
        here = set(inlines)
        lone = [index for index, i in enumerate(inlines) if i.partner and i.partner not in here]
        first = max((index + 1 for index in lone if inlines[index].at == 0), default=0)
        last = min((index for index in lone if inlines[index].at == size), default=len(inlines))
        if any(first <= index < last for index in lone):
            return None
        names = {inline: name for name, inline in self._inlines.items()}
        stack = [root := _Node(inlines[0])]
        for inline in inlines[first:last]:
            if inline.kind == "word":
                for node in stack:
                    node.stand_ins.add(names[inline])
            elif inline.kind == "close":
                stack.pop()
            else:
                stack[-1].children.append(node := _Node(inline))
                stack += [node] * (inline.kind == "open")
        inner = self._fill(root, 0, len(self._words), (0, size), (0, len(self._text)))
        if inner is None:
            return None
        return [
            *((0, 0, i) for i in inlines[:first]),
            *inner,
            *((len(self._text), 0, i) for i in inlines[last:]),
        ]

    def _fill(
        self, parent: _Node, low: int, high: int, source: tuple[int, int], target: tuple[int, int]
    ) -> list[Placed] | None:
        """What lies in `parent`, which has the words from `low` to `high`, and these offsets on each side."""
        blocks: list[tuple[int, int, list[Placed]]] = []  # from one offset to another
        taken: set[int] = set()
        shared: set[int] = set()
        points = []
        for node in sorted(parent.children, key=lambda node: not node.stand_ins):
            start, end = node.tag.at, (node.tag.partner or node.tag).at
            if (index := self._same_word(start, end, low, high)) is not None and index not in taken - shared:
                shift = self._spans[index][0] - next(a for a, b in self._source_spans if b > start)
                blocks.append((start + shift, end + shift, [(i.at + shift, 0, i) for i in _flat(node)]))
                taken.add(index)
                shared.add(index)
                continue
            if not self._sentence.text[start:end].strip():
                points.append(node)
                continue
            if not (run := self._best_run(node, low, high, taken, source)):
                return None
            taken.update(range(*run))
            ends = self._spans[run[0]][0], self._spans[run[1] - 1][1]
            inner = self._fill(node, *run, (start, end), ends)
            if inner is None or not node.tag.partner:
                return None
            blocks.append((*ends, [(ends[0], 0, node.tag), *inner, (ends[1], 0, node.tag.partner)]))
        for index in set(range(low, high)) - taken:
            if inline := self._inlines.get(self._words[index]):
                start, end = self._spans[index]
                blocks.append((start, end, [(start, end - start, inline)]))
        solid = blocks.copy()
        for node in points:
            at = target[0] + _like(self._sentence.text, source, node.tag.at, self._text[slice(*target)])
            at = next((end for start, end, _ in solid if start < at < end), at)
            blocks.append((at, at, [(at, 0, inline) for inline in _flat(node)]))
        return [placed for *_, block in sorted(blocks, key=lambda block: block[:2]) for placed in block]

    def _same_word(self, start: int, end: int, low: int, high: int) -> int | None:
        """For tags round part of a word, as in H<sub>2</sub>O: that word, if the translation has it too."""
        for first, last in self._source_spans:
            if first <= start < end <= last and end - start < last - first:
                word = self._sentence.text[first:last]
                same = [index for index in range(low, high) if self._words[index] == word]
                earlier = words(self._sentence.text[:first]).count(word)
                return same[earlier] if earlier < len(same) else None
        return None

    def _best_run(
        self, node: _Node, low: int, high: int, taken: set[int], source: tuple[int, int]
    ) -> tuple[int, int] | None:
        """The free run of words that holds the pair's stand-ins and no others, and scores best."""
        assert node.tag.partner
        text = self._sentence.text
        around = [span for span in self._source_spans if span[1] > source[0] and span[0] < source[1]]
        held = [
            i for i, (start, end) in enumerate(around) if end > node.tag.at and start < node.tag.partner.at
        ]
        own = [text[slice(*around[index])] for index in held]
        scale = (high - low) / len(around)
        middle = low + (held[0] + held[-1] + 1) / 2 * scale
        letters = [0, *accumulate(map(len, self._words))]
        size = sum(map(len, own)) * (letters[high] - letters[low]) / sum(end - start for start, end in around)
        outside = text[source[0] : around[held[0]][0]] + text[around[held[-1]][1] : source[1]]
        gains = [0.0, *accumulate(self._gains(node, own, not any(map(str.isalpha, outside))))]
        longest = high - low if node.stand_ins else int(2 * len(held) * scale) + 4
        best, best_score = None, -float("inf")
        for start in range(low, high):
            lacking = len(node.stand_ins)
            for end in range(start + 1, min(start + longest, high) + 1):
                word = self._words[end - 1]
                if end - 1 in taken or (word in self._inlines and word not in node.stand_ins):
                    break
                lacking -= word in node.stand_ins
                score = (
                    gains[end]
                    - gains[start]
                    - DRIFT * min(abs((start + end) / 2 - middle) / (high - low), FAR)
                )
                score -= STRETCH * abs(math.log((letters[end] - letters[start]) / size))
                score -= COUNT * abs(end - start - len(held) * scale) / len(held) ** 0.5
                # A run starts and ends with a sign only where the source's did.
                score -= _is_sign(self._words[start]) != _is_sign(own[0])
                score -= _is_sign(word) != _is_sign(own[-1])
                if not lacking and score > best_score:
                    best, best_score = (start, end), score
        return best

    def _gains(self, node: _Node, own: list[str], has_every_word: bool) -> list[float]:
        """For each word of the translation, what it adds to the score of a run."""
        found = [word.lower() for word in self._words]
        if not any(map(str.isalpha, "".join(own))):
            return [CERTAIN if word in own else -CERTAIN for word in self._words]
        if has_every_word:
            return [CERTAIN if word in own or not _is_sign(word) else -COST for word in self._words]
        if self._weights is not None and (partner := node.tag.partner):
            held = [end > node.tag.at and start < partner.at for start, end in self._source_spans]
            shares = self._weights[:, held].sum(axis=1) / self._weights.sum(axis=1).clip(1e-6)
            return list(ATTENDED * (shares - DUE))
        if node.tag not in self._found:
            return [float(word in own) for word in self._words]
        alone, without = ([word.lower() for word in words(probe)] for probe in self._found[node.tag])
        stayed = {
            index
            for block in SequenceMatcher(None, found, without, autojunk=False).get_matching_blocks()
            for index in range(block.a, block.a + block.size)
        }
        likes = {*alone, *(word.lower() for word in own)}
        rest, gains = set(without), []
        for index, word in enumerate(found):
            like, absent = _likeness(word, likes), (index not in stayed) * (1 - _likeness(word, rest) / 2)
            gains.append(LIKE * like + ABSENT * absent - COST)
        return gains


def _likeness(word: str, others: set[str]) -> float:
    """The best share of letter triples that `word` has in common with another: inflection matters little."""
    if word in others:
        return 1.0
    own = _triples(word)
    return max(
        (2 * len(own & (theirs := _triples(other))) / (len(own) + len(theirs)) for other in others), default=0
    )


@lru_cache(maxsize=4096)
def _triples(word: str) -> frozenset[str]:
    return frozenset(f" {word} "[index : index + 3] for index in range(len(word)))


def _is_sign(word: str) -> bool:
    return len(word) == 1 and not word.isalnum()


def _flat(node: _Node) -> list[Inline]:
    inner = [inline for child in node.children for inline in _flat(child)]
    return [node.tag, *inner, node.tag.partner] if node.tag.partner else [node.tag]


def _like(text: str, bounds: tuple[int, int], at: int, translation: str) -> int:
    """The place in `translation` that is like `at` in that stretch of `text`."""
    if at <= bounds[0] or at >= bounds[1]:
        return 0 if at <= bounds[0] else len(translation)
    return word_gap(translation, share_before(text[slice(*bounds)], at - bounds[0]))


def _in_order(sentence: Sentence, translation: str) -> tuple[str, list[Placed]]:
    """Every inline in the source's order, about as far through the words. This is always possible."""
    text = sentence.text
    names = [found[0] for found in STAND_IN.finditer(text)]
    if [found[0] for found in STAND_IN.finditer(translation)] != names:
        bare = " ".join(STAND_IN.sub("", translation).split())
        translation = insert(
            bare, [(found[0], share_before(text, found.start())) for found in STAND_IN.finditer(text)]
        )
    anchors = [found.span() for found in STAND_IN.finditer(translation)][::-1]
    offsets: dict[int, int] = {}
    placed, reached = [], 0
    for inline in sentence.inlines:
        if inline.kind == "word":
            start, reached = anchors.pop()
            placed.append((start, reached - start, inline))
            continue
        if inline.at not in offsets:
            offsets[inline.at] = _like(text, (0, len(text)), inline.at, translation)
        at = offsets[inline.at]
        at += inline.kind == "open" and translation[at : at + 1] == " "
        reached = min(max(at, reached), anchors[-1][0] if anchors else len(translation))
        placed.append((reached, 0, inline))
    return translation, placed
