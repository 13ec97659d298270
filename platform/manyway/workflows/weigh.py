"""A profile's weights, fitted for the best mean chrF over the directions of a dev set."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from manyway import storage
from manyway.errors import UserError
from manyway.evaluate.metrics import Scorer, score_counts
from manyway.spec.decoding import EngineSpec, SearchSpec
from manyway.spec.profile import Profile
from manyway.translate.backend import Job
from manyway.translate.profiled import ProfiledBackend
from manyway.translate.rerank import mean_scores
from manyway.workflows.evaluation.dev import read_dev
from manyway.workflows.load import locate, open_backend
from manyway.workflows.samples import mean_chrf

LM_WEIGHTS = (0.0, 0.05, 0.1, 0.2, 0.3, 0.5)
PENALTIES = (0.0, 0.1, 0.3, 1.0, 3.0)
SHARES = np.linspace(0, 1, 11)
MAX_PASSES = 5

Lists = Sequence[tuple[NDArray[np.float64], NDArray[np.int32]]]
"""For each sentence, its candidates' `[candidate, model]` scores and their counts of n-grams."""


def fit_rerank_weights(directions: Sequence[Lists]) -> tuple[tuple[float, ...], float]:
    """Weights that add up to 1, and their chrF. From equal ones, each model's share is varied in turn."""
    weights = np.full(directions[0][0][0].shape[1], 1 / directions[0][0][0].shape[1])
    best = reranked_chrf(directions, weights)
    for _ in range(MAX_PASSES):
        before = best
        for model, alone in enumerate(np.eye(len(weights))):
            rest = weights * (1 - alone) if weights[model] < 1 else 1 - alone
            for tried in (share * alone + (1 - share) * rest / rest.sum() for share in SHARES):
                if (score := reranked_chrf(directions, tried)) > best:
                    weights, best = tried, score
        if best == before:
            break
    return tuple(weights.round(6).tolist()), best


def reranked_chrf(directions: Sequence[Lists], weights: NDArray[np.float64]) -> float:
    totals = [
        np.sum([counts[mean_scores(table, weights.tolist()).argmax()] for table, counts in lists], axis=0)
        for lists in directions
    ]
    return float(score_counts("chrf", np.array(totals)).mean())


def weigh(
    profile: Profile,
    data: storage.Location,
    directions: Sequence[str] = ("*:*",),
    *,
    coverage: bool = False,
    sentences: int = 2000,
    search: SearchSpec = SearchSpec(),  # noqa: B008
    engine: EngineSpec = EngineSpec(),  # noqa: B008
    on_trial: Callable[[str, object, float], None] = lambda setting, value, chrf: None,
) -> Profile:
    """Fit the language model's weight, then the coverage penalties if asked, then the rerankers' weights.

    `sentences` are shared among the directions, each of which is translated in one hop.
    """
    grids: dict[str, Sequence[float]] = {"lm_weight": LM_WEIGHTS} if profile.lm else {}
    grids |= {"under_penalty": PENALTIES, "over_penalty": PENALTIES} if coverage else {}
    if not grids and not profile.rerank:
        raise UserError("there is nothing to weigh: give rerank, lm or coverage")
    profile = locate(profile)
    if not (dev := read_dev(profile, data, directions, ("direct", "zero-shot"), sentences)):
        raise UserError(
            f"{data} has no sentences for {', '.join(directions)} that the model takes in one hop"
        )
    fitted: dict[str, Any] = {}
    alone = profile.model_copy(update={"rerank": (), "rerank_weights": (), "candidates": None})
    with closing(open_backend(alone, engine)) as backend:
        for name, values in grids.items():
            scores = {}
            for value in values:
                tried = search.model_copy(update=fitted | {name: value})
                scores[value] = mean_chrf(backend, [(_with(jobs, tried), right) for jobs, right in dev])
                on_trial(name, value, scores[value])
            fitted[name] = max(scores, key=scores.__getitem__)
    if profile.rerank:
        with closing(open_backend(profile, engine)) as backend:
            assert isinstance(backend, ProfiledBackend)
            tried = search.model_copy(update=fitted)
            lists = [_lists(backend, _with(jobs, tried), references) for jobs, references in dev]
        for weights in np.eye(len(profile.rerank) + 1)[0], np.ones(len(profile.rerank) + 1):
            on_trial("rerank_weights", tuple(weights.tolist()), reranked_chrf(lists, weights))
        fitted["rerank_weights"], score = fit_rerank_weights(lists)
        on_trial("rerank_weights", fitted["rerank_weights"], score)
    return Profile.of(profile, **fitted)


def _with(jobs: Sequence[Job], search: SearchSpec) -> list[Job]:
    return [replace(job, search=search) for job in jobs]


def _lists(backend: ProfiledBackend, jobs: Sequence[Job], references: Sequence[str]) -> Lists:
    scorer = Scorer(jobs[0].target, "none")
    return [
        (table, scorer.statistics([h.text for h in output.hypotheses], [reference] * len(table)).counts)
        for (output, table), reference in zip(backend.candidates(jobs), references, strict=True)
    ]
