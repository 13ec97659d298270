"""Dev sentences as an engine takes them, and the chrF that it reaches on them."""

from collections.abc import Sequence
from itertools import islice
from statistics import fmean

from manyway.evaluate.metrics import chrf
from manyway.translate.backend import Backend, Job

Sample = tuple[list[Job], list[str]]
"""One direction's jobs and references."""


def best_texts(backend: Backend, jobs: Sequence[Job]) -> list[str]:
    return [output.hypotheses[0].text for output in backend.run(jobs)]


def mean_chrf(backend: Backend, samples: Sequence[Sample]) -> float:
    outputs = iter(best_texts(backend, [job for jobs, _ in samples for job in jobs]))
    return fmean(chrf(list(islice(outputs, len(jobs))), references) for jobs, references in samples)
