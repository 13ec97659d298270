"""A list of candidates, ranked by the mean of several models' scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from manyway.errors import UserError
from manyway.spec.decoding import SearchSpec
from manyway.translate.backend import Job, LocalBackend
from manyway.translate.routes import Model


@dataclass(frozen=True)
class Judge:
    """A model that scores another's translations."""

    backend: LocalBackend
    model: Model
    fields: tuple[str, ...] = ()
    """Those of the jobs' annotation."""

    def scores(self, jobs: Sequence[Job], translations: Sequence[str]) -> NDArray[np.float64]:
        """NaN where it does not know the languages, or the text is too long for it."""
        scores = np.full(len(jobs), np.nan)
        asked = {
            row: self._own(job) for row, job in enumerate(jobs) if knows(self.model, job.source, job.target)
        }
        try:
            scores[list(asked)] = self.backend.score(list(asked.values()), [translations[r] for r in asked])
        except UserError:
            for row, job in asked.items() if len(asked) > 1 else ():
                (scores[row],) = self.scores([job], [translations[row]])
        return scores

    def _own(self, job: Job) -> Job:
        """The job without the other model's search, and with only what this one can read."""
        return Job(
            job.text,
            job.source,
            job.target,
            _scoring(job.search.length_penalty),
            others=tuple(other for other in job.others if other[1] in self.model.directions),
            tags=tuple(tag for tag in job.tags if tag in self.model.codec.sentence_tags),
            annotation=job.annotation if self.model.codec.annotation.fields == self.fields else (),
        )


def knows(model: Model, source: str, target: str) -> bool:
    """Whether it has read the one language, which a language model need not, and written the other."""
    reads = source in model.directions or model.architecture.is_language_model
    return reads and any(target in targets for targets in model.directions.values())


def check_judge(name: str, judge: Model, model: Model) -> None:
    labels = judge.codec.annotation
    if labels.interleave or labels.tree:
        setting = "data.annotation.interleave" if labels.interleave else "data.annotation.tree"
        raise UserError(f"rerank: {name} has {setting}, so it cannot score text, which lacks its tags")
    if not any(knows(judge, source, to) for source, targets in model.directions.items() for to in targets):
        raise UserError(f"rerank: {name} knows none of the model's directions")


@lru_cache(maxsize=8)
def _scoring(length_penalty: float) -> SearchSpec:
    return SearchSpec(length_penalty=length_penalty)


def mean_scores(scores: NDArray[np.float64], weights: Sequence[float]) -> NDArray[np.float64]:
    """Of `[candidate, model]` scores. Only models that scored every candidate count; the first always has."""
    counted = np.isfinite(scores).all(axis=0) & (np.array(weights) > 0)
    if not counted.any():
        return scores[:, 0]
    return np.average(scores[:, counted], axis=1, weights=np.array(weights)[counted])
