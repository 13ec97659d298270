"""An engine as a profile sets it up: with the profile's search settings, and its rerankers."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from manyway.spec.decoding import SearchSpec
from manyway.spec.profile import Profile
from manyway.translate.backend import Job, LocalBackend, Output
from manyway.translate.rerank import Judge, mean_scores

DEFAULT_CANDIDATES = 8
MAX_CANDIDATES = 32
UNRANKED = "a reranking model could not score this sentence, and was left out"


class ProfiledBackend:
    def __init__(self, engine: LocalBackend, judges: Sequence[Judge], profile: Profile) -> None:
        self._engine, self._judges, self._profile = engine, judges, profile
        self._backends = [engine, *(judge.backend for judge in judges)]
        self._weights = profile.rerank_weights or (1.0,) * len(self._backends)

    @property
    def queued_tokens(self) -> int:
        return sum(backend.queued_tokens for backend in self._backends)

    @property
    def alive(self) -> bool:
        return all(backend.alive for backend in self._backends)

    def close(self) -> None:
        for backend in self._backends:
            backend.close()

    def run(self, jobs: Sequence[Job]) -> list[Output]:
        return self._rerank(jobs, self._engine.run(self._asked(jobs)))

    def submit(self, jobs: Sequence[Job]) -> list[Future[Output]]:
        searches = self._engine.submit(self._asked(jobs))
        if not self._judges:
            return searches
        promises: list[Future[Output]] = [Future() for _ in jobs]
        for promise, search in zip(promises, searches, strict=True):
            promise.add_done_callback(lambda _, search=search: search.cancel())  # type: ignore[misc]
        threading.Thread(target=self._keep, args=(jobs, searches, promises), daemon=True).start()
        return promises

    def score(self, jobs: Sequence[Job], translations: Sequence[str]) -> list[float]:
        table = self._table(jobs, translations, self._engine.score(self._asked(jobs), translations))
        return [float(mean_scores(row[None], self._weights)[0]) for row in table]

    def align(self, jobs: Sequence[Job], translations: Sequence[str]) -> list[Output]:
        return self._engine.align(self._asked(jobs), translations)

    def candidates(self, jobs: Sequence[Job]) -> list[tuple[Output, NDArray[np.float64]]]:
        """For each job, its list before reranking, and the `[candidate, model]` scores."""
        outputs = self._engine.run(self._asked(jobs))
        return list(zip(outputs, self._tables(jobs, outputs), strict=True))

    def _asked(self, jobs: Sequence[Job]) -> list[Job]:
        return [replace(job, search=_search(job.search, self._profile)) for job in jobs]

    def _table(
        self, jobs: Sequence[Job], translations: Sequence[str], own: Sequence[float]
    ) -> NDArray[np.float64]:
        return np.stack([np.array(own), *(judge.scores(jobs, translations) for judge in self._judges)], 1)

    def _tables(self, jobs: Sequence[Job], outputs: Sequence[Output]) -> list[NDArray[np.float64]]:
        listed = [(job, h) for job, output in zip(jobs, outputs, strict=True) for h in output.hypotheses]
        table = self._table(
            [job for job, _ in listed], [h.text for _, h in listed], [h.score for _, h in listed]
        )
        return np.split(table, np.cumsum([len(output.hypotheses) for output in outputs]))[:-1]

    def _rerank(self, jobs: Sequence[Job], outputs: list[Output]) -> list[Output]:
        if not self._judges or not jobs:
            return outputs
        reranked = []
        for job, output, table in zip(jobs, outputs, self._tables(jobs, outputs), strict=True):
            means = mean_scores(table, self._weights)
            order = np.argsort(-means, kind="stable")[: job.search.n_best]
            output = output.reordered([replace(output.hypotheses[i], score=float(means[i])) for i in order])
            unranked = () if np.isfinite(table).all() else (UNRANKED,)
            reranked.append(replace(output, warnings=output.warnings + unranked))
        return reranked

    def _keep(
        self, jobs: Sequence[Job], searches: list[Future[Output]], promises: list[Future[Output]]
    ) -> None:
        """Wait for the searches, and rerank in one batch those that are still wanted."""
        found = {}
        for row, search in enumerate(searches):
            try:
                found[row] = search.result()
            except Exception as error:
                _settle(promises[row], error)
        rows = [row for row in found if not promises[row].cancelled()]
        try:
            outputs = self._rerank([jobs[row] for row in rows], [found[row] for row in rows])
        except Exception as error:
            for row in rows:
                _settle(promises[row], error)
        else:
            for row, output in zip(rows, outputs, strict=True):
                _settle(promises[row], output)


def _settle(promise: Future[Output], result: Output | Exception) -> None:
    with suppress(InvalidStateError):  # it was cancelled
        if isinstance(result, Exception):
            promise.set_exception(result)
        else:
            promise.set_result(result)


@lru_cache(maxsize=256)
def _search(search: SearchSpec, profile: Profile) -> SearchSpec:
    """`search` with what it leaves open filled in, and a longer list for the rerankers to choose from."""
    changes: dict[str, object] = {
        name: value for name, value in profile.search.items() if getattr(search, name) is None
    }
    if changes.get("over_penalty") or changes.get("under_penalty"):
        changes["align"] = True  # so that uncovered words are reported
    if profile.rerank:
        wanted = profile.candidates or max(DEFAULT_CANDIDATES, search.beam)
        wanted = min(max(wanted, 2 * search.n_best), MAX_CANDIDATES)
        changes |= {"n_best": wanted, "beam": search.beam if search.sample else max(search.beam, wanted)}
    return search.model_copy(update=changes)
