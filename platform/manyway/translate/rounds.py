"""Tasks to jobs, in as few rounds as can be: first hops, second hops, and retries under constraints."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import TypeVar

from manyway.text.placeholders import STAND_IN
from manyway.text.terms import annotate
from manyway.translate.backend import Hypothesis, Job, Output
from manyway.translate.cache import Cache
from manyway.translate.options import Options
from manyway.translate.risk import by_consensus
from manyway.translate.task import NO_TEXT, Task

_Result = TypeVar("_Result")
Steps = Generator[list[Job], list[Output], _Result]
"""Yields distinct jobs, never none, and is sent their outputs in the same order."""


def carry_out(tasks: Sequence[Task], options: Options, cache: Cache, max_bytes: int) -> Steps[None]:
    """Fill in the output of each task, and of its probes."""
    searches = dict.fromkeys(tasks, options.search)
    searches |= {probe: options.plain for task in tasks for pair in task.probes.values() for probe in pair}
    jobs = {
        task: Job(task.text, task.source, task.route.via, options.plain)
        if task.route.via
        else Job(_hinted(task.text, task, max_bytes), task.source, task.target, search, task.prefix)
        for task, search in searches.items()
    }
    outputs = yield from _run(jobs, cache)

    first_hops = {task: outputs.pop(task) for task in searches if task.route.via}
    onward = {
        task: Job(
            _hinted(halfway, task, max_bytes), jobs[task].target, task.target, searches[task], task.prefix
        )
        for task, output in first_hops.items()
        if (halfway := _halfway(task, output, max_bytes))
    }
    outputs |= yield from _run(onward, cache)

    # Most free searches hold all that they must, and are both quicker and better than constrained ones.
    retries = {
        task: replace(onward.get(task, jobs[task]), terms=task.required)
        for task in ([] if options.sample else tasks)
        if task in outputs and task.required and task.lacks(task.cleaned(outputs[task].hypotheses[0].text))
    }
    outputs |= yield from _run(retries, cache)

    for task, output in outputs.items():
        task.finish(_both_hops(first_hops[task], output) if task.route.via else output)
        if options.mbr and task.output:
            task.output = replace(
                task.output, hypotheses=by_consensus(task.output.hypotheses)[: options.n_best]
            )


def _run(jobs: dict[Task, Job], cache: Cache) -> Steps[dict[Task, Output]]:
    if not jobs:
        return {}
    known = cache.find(jobs.values())
    if wanted := list(
        dict.fromkeys([job for job in jobs.values() if job not in known] if known else jobs.values())
    ):
        fresh = dict(zip(wanted, (yield wanted), strict=True))
        cache.add(fresh)
        known |= fresh
    return {task: known[job] for task, job in jobs.items()}


def _hinted(text: str, task: Task, max_bytes: int) -> str:
    hinted = annotate(text, task.hints) if task.hints else text
    return hinted if hinted is text or len(hinted.encode()) <= max_bytes else text


def _halfway(task: Task, output: Output, max_bytes: int) -> str:
    """A first hop's text, fit for the second. Empty if there is none."""
    text = task.cleaned(output.hypotheses[0].text)
    if not text:
        task.warnings += (NO_TEXT,)
        return ""
    if lacking := list(filter(STAND_IN.fullmatch, task.lacks(text))):
        text = task.completed(text, lacking)
    fitted = text.encode()[:max_bytes].decode(errors="ignore")
    if fitted != text:
        task.warnings += (f"the translation into {task.route.via} was too long to pass on whole",)
    return fitted


def _both_hops(first: Output, second: Output) -> Output:
    hypotheses = tuple(Hypothesis(h.text, first.hypotheses[0].score + h.score) for h in second.hypotheses)
    return Output(hypotheses, second.tokens, tuple(dict.fromkeys(first.warnings + second.warnings)))
