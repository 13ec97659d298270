"""Translated sentences, put back together as one result."""

from collections import Counter
from collections.abc import Mapping, Sequence

from manyway.text.placeholders import scan
from manyway.text.sentences import gap_between
from manyway.translate import tags
from manyway.translate.backend import Hypothesis
from manyway.translate.inline import WORD, Inline, as_segment, put_together, text_of
from manyway.translate.linking import link_words
from manyway.translate.offsets import Layout, Placed
from manyway.translate.passage import Passage, Sentence
from manyway.translate.result import Translation
from manyway.translate.segment import Mark
from manyway.translate.task import Task

MAX_WARNINGS = 20
"""On one result."""
REORDERED = "the model changed the order of unnumbered placeholders, and it was changed back"


def assemble(
    passage: Passage, tasks: Sequence[Task], source: str | None, target: str, align: bool
) -> Translation:
    if not tasks:
        marked, links = _marked(passage, passage.segment), () if align else None
        return Translation(text_of(passage.segment), source, target, marked=marked, alignment=links)
    done: dict[Sentence, Task] = {}
    ranks, tokens = 1, 0
    for task in tasks:
        if task.output:
            done[task.sentence] = task
            ranks, tokens = max(ranks, len(task.output.hypotheses)), tokens + task.output.tokens
    layouts: dict[Passage, Layout] | None = {} if align else None
    best = _render(passage, done, 0, layouts)
    main = tasks[0] if len(tasks) == 1 else _main_task(list(done.values()) or tasks)
    alternatives: tuple[Hypothesis, ...] = ()
    for rank in range(1, ranks):
        alternatives += (Hypothesis(text_of(_render(passage, done, rank)), _score(done, rank)),)
    return Translation(
        text=text_of(best),
        source=main.source,
        target=target,
        score=_score(done, 0),
        route=main.route.name,
        via=main.route.via,
        warnings=_warnings(tasks),
        confidence=main.confidence,
        alternatives=alternatives,
        tokens=tokens,
        marked=_marked(passage, best),
        alignment=link_words(passage, done, layouts, text_of(best)) if layouts else None,
    )


def _score(done: Mapping[Sentence, Task], rank: int) -> float:
    return sum([_ranked(task, rank).score for task in done.values()]) / max(len(done), 1)


def _marked(passage: Passage, pieces: Sequence[str | Mark]) -> tuple[str | Mark, ...] | None:
    return None if isinstance(passage.segment, str) else as_segment(pieces)


def _main_task(tasks: Sequence[Task]) -> Task:
    """The longest sentence in the language of most of the text."""
    shares: Counter[str] = Counter()
    for task in tasks:
        shares[task.source] += len(task.sentence.text)
    return max(tasks, key=lambda task: (shares[task.source], len(task.sentence.text)))


def _ranked(task: Task, rank: int) -> Hypothesis:
    assert task.output
    return task.output.hypotheses[min(rank, len(task.output.hypotheses) - 1)]


def _render(
    passage: Passage, done: Mapping[Sentence, Task], rank: int, layouts: dict[Passage, Layout] | None = None
) -> Sequence[str | Mark]:
    """The whole text, from each sentence's hypothesis of that rank, or its last. `layouts` is filled in."""
    parts, placed = passage.parts.copy(), passage.placed() if passage.inlines else {}
    for sentence in passage.sentences:
        if task := done.get(sentence):
            place = sentence.place
            parts[place] = (hypothesis := _ranked(task, rank)).text
            if sentence.inlines:
                parts[place], placed[place] = _place(task, hypothesis, warn=rank == 0)
            for gap in place - 1, place + 1:
                if 0 < gap < len(parts) - 1 and not _is_glued(passage.parts, gap):
                    parts[gap] = gap_between(passage.parts[gap], task.target)
    if layouts is not None:
        layouts[passage] = Layout(parts, placed)
    if not placed:
        return ["".join(parts)]

    def content(inline: Inline) -> str | Mark:
        if inline not in passage.choices:
            return inline.content
        choice = passage.choices[inline]
        return "".join(
            part if isinstance(part, str) else text_of(_render(part, done, rank, layouts)) for part in choice
        )

    contents = {inline: content(inline) for found in placed.values() for *_, inline in found}
    pieces: list[str | Mark] = []
    for place, part in enumerate(parts):
        pieces += put_together(part, [(at, width, contents[i]) for at, width, i in placed.get(place, ())])
    return _keep_apart(pieces, {contents[i] for i in contents if i.kind == "word"}, passage)


def _is_glued(parts: Sequence[str], gap: int) -> bool:
    """Whether a placeholder follows a full stop with no space, in a script that would have had one."""
    return not parts[gap] and parts[gap - 1][-1].isascii() and parts[gap + 1][0] == WORD


def _place(task: Task, hypothesis: Hypothesis, warn: bool) -> tuple[str, list[Placed]]:
    found = {
        tag: (_ranked(alone, 0).text, _ranked(without, 0).text)
        for tag, (alone, without) in task.probes.items()
        if alone.output and without.output
    }
    text, placed = tags.place(
        task.sentence, hypothesis.text, found, hypothesis.attention if task.aligned else None
    )
    counted = tags.positional(task.sentence)
    slots = [index for index, (*_, inline) in enumerate(placed) if inline in counted]
    for index, inline in zip(slots, counted, strict=True):
        at, width, there = placed[index]
        placed[index] = at, width, inline
        if warn and there.content != inline.content and REORDERED not in task.warnings:
            task.warnings += (REORDERED,)
    return text, placed


def _keep_apart(pieces: list[str | Mark], words: set[str | Mark], passage: Passage) -> list[str | Mark]:
    """Put a space where the model's text would run into a placeholder, as `2` into `%1`."""
    pieces = [piece for piece in pieces if piece]
    original = text_of(passage.segment)
    for index, word in enumerate(pieces):
        if not isinstance(word, str) or word not in words:
            continue
        before = text_of(pieces[max(index - 1, 0) : index])[-20:]
        after = text_of(pieces[index + 1 : index + 3])[:20]
        if (
            word[0] in "{#"
            and before.endswith("'")
            and before[-2:-1].isalpha()
            and f"'{word}" not in original
        ):
            pieces[index - 1] = f"{str(pieces[index - 1])[:-1]}’"  # in ICU, an apostrophe would quote it
        if _stands_alone(before, word, after) or before + word + after in original:
            continue
        if _stands_alone("", word, ""):  # the caller's own patterns cannot be checked
            left, right = not _stands_alone(before, word, ""), not _stands_alone("", word, after)
            pieces[index] = " " * (left or not right) + word + " " * (right or not left)
    return pieces


def _stands_alone(before: str, word: str, after: str) -> bool:
    bounds = len(before), len(before) + len(word)
    return any(span[:2] == bounds for span in scan(before + word + after))


def _warnings(tasks: Sequence[Task]) -> tuple[str, ...]:
    if len(tasks) == 1:
        return tasks[0].warnings
    numbers: dict[str, list[str]] = {}
    for number, task in enumerate(tasks, 1):
        for warning in task.warnings:
            numbers.setdefault(warning, []).append(str(number))
    return tuple(f"{_name(found)}: {warning}" for warning, found in list(numbers.items())[:MAX_WARNINGS])


def _name(numbers: Sequence[str]) -> str:
    if len(numbers) == 1:
        return f"sentence {numbers[0]}"
    return f"sentences {', '.join(numbers[:10])}" + (f" and {len(numbers) - 10} more" if numbers[10:] else "")
