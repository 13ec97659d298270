"""Translated sentences, put back together as one result."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from manyway.text.sentences import LAYOUT, gap_between
from manyway.translate.backend import Hypothesis, Output
from manyway.translate.document import Document, Sentence
from manyway.translate.protect import restore
from manyway.translate.result import Translation
from manyway.translate.routes import Route

MAX_WARNINGS = 20
"""On one result."""


@dataclass(slots=True)
class Task:
    """One sentence on its way to one target. `output` stays None where the sentence is kept."""

    sentence: Sentence
    source: str
    target: str
    route: Route
    confidence: float | None = None
    warnings: tuple[str, ...] = ()
    prefix: str = ""
    output: Output | None = None


def assemble(document: Document, tasks: Sequence[Task], source: str | None, target: str) -> Translation:
    done = [(task, task.output) for task in tasks if task.output]
    if not tasks:
        return Translation("".join(document.parts), source, target)
    main = _main_task([task for task, _ in done] or tasks)
    ranks = max((len(output.hypotheses) for _, output in done), default=1)
    best, *others = (_version(document, done, rank) for rank in range(ranks))
    return Translation(
        text=best.text,
        source=main.source,
        target=target,
        score=best.score,
        route=main.route.name,
        via=main.route.via,
        warnings=_warnings(tasks),
        confidence=main.confidence,
        alternatives=tuple(others),
        tokens=sum(output.tokens for _, output in done),
    )


def _main_task(tasks: Sequence[Task]) -> Task:
    """The longest sentence in the language of most of the text."""
    if len(tasks) == 1:
        return tasks[0]
    shares: Counter[str] = Counter()
    for task in tasks:
        shares[task.source] += len(task.sentence.text)
    return max(tasks, key=lambda task: (shares[task.source], len(task.sentence.text)))


def _version(document: Document, done: Sequence[tuple[Task, Output]], rank: int) -> Hypothesis:
    """The whole text, from each sentence's hypothesis of that rank, or its last."""
    parts, total = document.parts.copy(), 0.0
    for task, output in done:
        hypothesis = output.hypotheses[min(rank, len(output.hypotheses) - 1)]
        place = task.sentence.place
        parts[place] = restore(LAYOUT.sub(" ", hypothesis.text).strip(), task.sentence.spans, task.prefix)
        total += hypothesis.score
        for gap in place - 1, place + 1:
            if 0 < gap < len(parts) - 1:
                parts[gap] = gap_between(document.parts[gap], task.target)
    return Hypothesis("".join(parts), total / len(done) if done else 0.0)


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
