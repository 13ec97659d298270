"""The last step of training: the shortlist, the speed-ups that the model can afford, and its best routes."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np

from manyway import storage
from manyway.bundle.manifest import Defaults, Manifest, RouteEvidence
from manyway.bundle.weights import load_network
from manyway.data.prepared import Prepared
from manyway.engine.engine import Engine
from manyway.engine.shortlist import Shortlist
from manyway.evaluate.metrics import chrf
from manyway.languages import Direction
from manyway.ops.decoding.rows import PANEL
from manyway.spec.decoding import EngineSpec, Precision, SearchSpec
from manyway.train import cost
from manyway.train.validation import job_of
from manyway.translate.backend import Job
from manyway.translate.routes import Router
from manyway.workflows.samples import Sample, best_texts, mean_chrf

TOLERANCE = 0.2
"""The chrF that int8, and then the shortlist, may each cost."""
MOST_TOKENS = 1 << 28
"""About so many training tokens are counted, from shards at even steps."""
MOST_DIRECTIONS = 50
LEAST_SENTENCES, MOST_SENTENCES = 300, 2400
WORK = 2e10
"""Sentences times parameters, within those bounds."""
MOST_PARAMETERS = 2e9
"""A larger model is no use on a CPU, so it is not measured on one."""
ROUTE_SENTENCES = 20, 200
"""The fewest that count as evidence for a direction's route, and the most that are used."""
TOKENS_FOR_A_ROUTE_SENTENCE = 5000
"""Of training. So measuring routes costs about a fiftieth of a long run."""

_SEARCH = SearchSpec()


def calibrate(folder: Path, manifest: Manifest, prepared: Prepared, unchanged: str | None = None) -> Manifest:
    """Add the shortlist to the bundle in `folder`, and give its manifest with defaults and routes.

    `unchanged` is a parent whose languages must be translated just as it does, so its choices hold.
    With no dev data, neither speed-up is the default, and unseen directions pivot.
    """
    if manifest.architecture.is_language_model:
        return manifest
    shortlist = build_shortlist(prepared, manifest.architecture.vocabulary_size)
    if unchanged:
        parent = Manifest.read(unchanged)
        if parent.defaults.shortlist:
            old = Shortlist.load(storage.fetch(unchanged), parent.architecture.vocabulary_size)
            shortlist = _extended(old, shortlist)
        shortlist.save(folder)
        return manifest.model_copy(update={"defaults": parent.defaults, "routes": parent.routes})
    shortlist.save(folder)
    if cost.parameters(manifest.architecture) > MOST_PARAMETERS:
        return manifest
    trial = _Trial(folder, manifest, prepared)
    defaults = trial.defaults(shortlist)
    return manifest.model_copy(update={"defaults": defaults, "routes": trial.routes(defaults.precision)})


def choose_defaults(
    measure: Callable[[Precision, bool], float],
    faster: Sequence[Precision],
    has_shortlist: bool = True,
    on_score: Callable[[str, float], None] = lambda setting, score: None,
) -> Defaults:
    """The first of `faster` that costs under `TOLERANCE`, and whether the shortlist then does.

    `measure` gives the chrF in a precision, with the shortlist or without.
    """
    scores: dict[str, float] = {}

    def score(precision: Precision, listed: bool = False) -> float:
        setting = f"{precision} with shortlist" if listed else precision
        scores[setting] = measure(precision, listed)
        on_score(setting, scores[setting])
        return scores[setting]

    exact = score("fp32")
    precision: Precision = next((each for each in faster if exact - score(each) < TOLERANCE), "fp32")
    listed = has_shortlist and scores[precision] - score(precision, True) < TOLERANCE
    rounded = {setting: round(value, 2) for setting, value in scores.items()}
    return Defaults.parse({"precision": precision, "shortlist": listed, "chrf": rounded})


class _Trial:
    """A bundle's weights, tried on dev data."""

    def __init__(self, folder: Path, manifest: Manifest, prepared: Prepared) -> None:
        self._manifest, self._prepared = manifest, prepared
        self._network = load_network(folder, manifest.architecture)

    def defaults(self, shortlist: Shortlist) -> Defaults:
        shape, directions = self._manifest.architecture, _shuffled(self._prepared.directions)
        sentences = int(np.clip(WORK / cost.parameters(shape), LEAST_SENTENCES, MOST_SENTENCES))
        limit = -(-sentences // min(len(directions), MOST_DIRECTIONS))
        samples: list[Sample] = []
        for direction in directions:
            if len(samples) < MOST_DIRECTIONS and (sample := self._sample(direction, limit))[0]:
                samples.append(sample)
        if not samples:
            return Defaults()

        def measure(precision: Precision, listed: bool) -> float:
            with self._engine(precision, shortlist if listed else None) as engine:
                return mean_chrf(engine, samples)

        return choose_defaults(measure, ["int8"])

    def routes(self, precision: Precision) -> dict[str, RouteEvidence]:
        """For directions that can go either way, as many as the run's length pays for."""
        router, (fewest, most) = Router.of(self._manifest), ROUTE_SENTENCES
        pivots = {
            direction: route.via
            for direction in permutations(self._manifest.languages, 2)
            if (route := router.find(*direction)) and route.via and router.find(*direction, "direct")
        }
        if not pivots:
            return {}
        left = max(MOST_SENTENCES, self._manifest.origin["target_tokens"] // TOKENS_FOR_A_ROUTE_SENTENCE)
        limit, evidence = int(np.clip(left // len(pivots), 2 * fewest, most)), {}
        with self._engine(precision) as engine:
            for direction in _shuffled(list(pivots)):
                if left > 0 and len((sample := self._sample(direction, limit))[0]) >= fewest:
                    evidence[":".join(direction)] = self._both_ways(engine, sample, pivots[direction])
                    left -= len(sample[0])
        return dict(sorted(evidence.items()))

    def _both_ways(self, engine: Engine, sample: Sample, via: str) -> RouteEvidence:
        jobs, references = sample
        room = self._manifest.architecture.max_length // 2
        short = _SEARCH.model_copy(update={"max_length": room})
        halfway = best_texts(engine, [replace(job, target=via, search=short) for job in jobs])
        onward = [
            Job(text, via, job.target, _SEARCH, tags=job.tags)
            for job, text in zip(jobs, halfway, strict=True)
        ]
        direct, pivot = (round(chrf(best_texts(engine, each), references), 2) for each in (jobs, onward))
        return RouteEvidence(via=via, direct=direct, pivot=pivot)

    def _engine(self, precision: Precision, listed: Shortlist | None = None) -> Engine:
        return Engine(
            self._network, self._prepared.codec, EngineSpec(precision=precision, device="cpu"), listed
        )

    def _sample(self, direction: Direction, limit: int) -> Sample:
        pairs = [
            pair
            for pair in self._prepared.dev_pairs(direction, limit)
            if len(pair.example.source) <= self._manifest.architecture.max_length // 2
        ]
        return [job_of(pair, _SEARCH) for pair in pairs], [pair.reference for pair in pairs]


def _shuffled(directions: Sequence[Direction]) -> list[Direction]:
    return random.Random(0).sample(directions, len(directions))


def _extended(old: Shortlist, new: Shortlist) -> Shortlist:
    """`old`'s columns and lists, followed by the ids and languages that only `new` has."""
    order = np.concatenate([old.order, np.arange(len(old.order), len(new.order), dtype=np.int32)])
    starts, panels = np.arange(0, len(order), PANEL), {}
    for language, listed in new.panels.items():
        wanted = np.empty(len(order), np.uint8)
        wanted[new.order] = np.repeat(listed, PANEL)[: len(order)]
        panels[language] = np.maximum.reduceat(wanted[order], starts)
    kept = {
        language: np.pad(listed, (0, len(starts) - len(listed))) for language, listed in old.panels.items()
    }
    return Shortlist(order, panels | kept)


def build_shortlist(prepared: Prepared, size: int) -> Shortlist:
    targets = {target for _, target in prepared.directions}
    counts = {language: np.zeros(size, np.int64) for language in prepared.languages if language in targets}
    stride = 1 + prepared.tokens // MOST_TOKENS
    seen = dict.fromkeys(prepared.languages, 0)
    for shard in prepared.shards:
        # Counted for each language, so that one with few shards is not passed over.
        due = {language for language in shard.languages if seen[language] % stride == 0} & targets
        seen.update({language: seen[language] + 1 for language in shard.languages})
        if not due:
            continue
        width = len(shard.languages)
        columns = np.repeat(np.arange(len(shard.offsets) - 1) % width, np.diff(shard.offsets))
        table = np.bincount(columns * size + shard.ids, minlength=width * size).reshape(width, size)
        for language in due:
            counts[language] += table[shard.languages.index(language)]
    return Shortlist.build(counts, prepared.codec.vocabulary.pieces, prepared.codec.end)
