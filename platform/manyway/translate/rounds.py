"""Tasks to jobs, in as few rounds as can be: first hops, second hops, and retries under constraints."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar

from manyway.spec.decoding import SearchSpec
from manyway.text.placeholders import STAND_IN
from manyway.text.terms import annotate
from manyway.translate import attention
from manyway.translate.backend import NO_TEXT, Hypothesis, Job, Output
from manyway.translate.cache import Cache
from manyway.translate.options import Options
from manyway.translate.task import Task

_Result = TypeVar("_Result")
Steps = Generator[list[Job], list[Output], _Result]
"""Yields distinct jobs, never none, and is sent their outputs in the same order."""


def carry_out(tasks: Sequence[Task], options: Options, cache: Cache, max_bytes: int) -> Steps[None]:
    """Fill in the output of each task, and of its probes."""
    probes = [probe for task in tasks for pair in task.probes.values() for probe in pair]
    searches = dict.fromkeys(tasks, options.search) | dict.fromkeys(probes, options.plain)

    def job(task: Task, halfway: str = "") -> Job:
        """The task's first hop or, given that one's text, its second."""
        others, annotation = ((), ()) if halfway else (task.others, task.annotation)
        source, via = task.source, task.route.via
        if via and not halfway:
            search = _aligning(options.plain) if task.aligned else options.plain
            return Job(task.text, source, via, search, "", (), others, (), annotation)
        text = _hinted(halfway or task.text, task, max_bytes)
        search = _aligning(searches[task]) if task.aligned else searches[task]
        return Job(
            text, via or source, task.target, search, task.prefix, (), others, options.tags, annotation
        )

    jobs = {task: job(task) for task in searches}
    outputs = yield from _run(jobs, cache)

    first_hops = {task: _halfway(task, outputs.pop(task), max_bytes) for task in searches if task.route.via}
    onward = {task: job(task, text) for task, hop in first_hops.items() if (text := hop.hypotheses[0].text)}
    outputs |= yield from _run(onward, cache)

    # Most free searches hold all that they must, and are both quicker and better than constrained ones.
    retries = {
        task: replace(onward.get(task, jobs[task]), terms=task.required)
        for task in ([] if options.sample else tasks)
        if task in outputs and task.required and task.lacks(task.cleaned(outputs[task].hypotheses[0].text))
    }
    outputs |= yield from _run(retries, cache)

    for task, output in outputs.items():
        task.finish(_both_hops(first_hops[task], output) if task.route.via else output, options)


@lru_cache(maxsize=64)
def _aligning(search: SearchSpec) -> SearchSpec:
    return search.model_copy(update={"align": True})


def _run(jobs: dict[Task, Job], cache: Cache) -> Steps[dict[Task, Output]]:
    if not jobs:
        return {}
    numbers: dict[Job, int] = {}  # hashing a job is dear, so each is looked up as seldom as can be
    number_of = [numbers.setdefault(job, len(numbers)) for job in jobs.values()]
    outputs = cache.find(numbers)
    if wanted := {number: job for job, number in numbers.items() if number not in outputs}:
        fresh = yield list(wanted.values())
        cache.add(zip(wanted.values(), fresh, strict=True))
        outputs.update(zip(wanted, fresh, strict=True))
    return {task: outputs[number] for task, number in zip(jobs, number_of, strict=True)}


def _hinted(text: str, task: Task, max_bytes: int) -> str:
    hinted = annotate(text, task.hints) if task.hints else text
    return hinted if hinted is text or len(hinted.encode()) <= max_bytes else text


def _halfway(task: Task, output: Output, max_bytes: int) -> Output:
    """A first hop, with its text made fit for the second. That is empty if there is none."""
    raw = output.hypotheses[0]
    if not (text := task.cleaned(raw.text)):
        task.warnings += (NO_TEXT,)
    elif lacking := list(filter(STAND_IN.fullmatch, task.lacks(text))):
        text = task.completed(text, lacking)
    fitted = text.encode()[:max_bytes].decode(errors="ignore")
    if fitted != text:
        task.warnings += (f"the translation into {task.route.via} was too long to pass on whole",)
    looked = raw.attention and attention.rewritten(raw.attention, raw.text, fitted)
    return Output((Hypothesis(fitted, raw.score, (), looked),), output.tokens, output.warnings)


def _both_hops(first: Output, second: Output) -> Output:
    start = first.hypotheses[0]
    hypotheses = tuple(
        Hypothesis(
            h.text,
            start.score + h.score,
            tuple(warning for warning in h.warnings if warning not in first.warnings),
            start.attention and h.attention and attention.through(start.attention, h.attention),
        )
        for h in second.hypotheses
    )
    return Output(hypotheses, second.tokens, tuple(dict.fromkeys(first.warnings + second.warnings)))
