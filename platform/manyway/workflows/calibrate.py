"""The last step of training: build the shortlist, and see which speed-ups the model can afford."""

import random
from pathlib import Path
from statistics import fmean

import numpy as np

from manyway.bundle.manifest import Defaults, Manifest
from manyway.bundle.weights import load_network
from manyway.data.prepared import Prepared
from manyway.engine.engine import Engine
from manyway.engine.shortlist import Shortlist
from manyway.evaluate.metrics import chrf
from manyway.spec.decoding import EngineSpec, Precision, SearchSpec
from manyway.translate.backend import Job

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

Sample = list[tuple[list[Job], list[str]]]
"""Jobs and references, for each direction."""


def calibrate(folder: Path, manifest: Manifest, prepared: Prepared) -> Defaults:
    """Add the shortlist to the bundle in `folder`. With no dev data, neither speed-up is the default."""
    shortlist = build_shortlist(prepared, manifest.architecture.vocabulary_size)
    shortlist.save(folder)
    network = load_network(folder, manifest.architecture)
    parameters = sum(weight.numel() for weight in network.parameters())
    sentences = int(np.clip(WORK / parameters, LEAST_SENTENCES, MOST_SENTENCES))
    sample = _dev_sample(prepared, sentences, manifest.architecture.max_length)
    if not sample or parameters > MOST_PARAMETERS:
        return Defaults()

    def measure(precision: Precision, listed: Shortlist | None = None) -> float:
        with Engine(network, prepared.codec, EngineSpec(precision=precision, device="cpu"), listed) as engine:
            outputs = iter(engine.run([job for jobs, _ in sample for job in jobs]))
        return fmean(
            chrf([next(outputs).hypotheses[0].text for _ in jobs], references) for jobs, references in sample
        )

    scores = {"fp32": measure("fp32"), "int8": measure("int8")}
    precision: Precision = "int8" if scores["fp32"] - scores["int8"] < TOLERANCE else "fp32"
    with_shortlist = scores[f"{precision} with shortlist"] = measure(precision, shortlist)
    return Defaults(
        precision=precision,
        shortlist=scores[precision] - with_shortlist < TOLERANCE,
        chrf={setting: round(score, 2) for setting, score in scores.items()},
    )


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


def _dev_sample(prepared: Prepared, sentences: int, max_length: int) -> Sample:
    directions = random.Random(0).sample(prepared.directions, len(prepared.directions))
    limit, search = -(-sentences // min(len(directions), MOST_DIRECTIONS)), SearchSpec()
    sample: Sample = []
    for direction in directions:
        pairs = [
            (Job(text, *direction, search), reference)
            for text, reference in zip(*prepared.pairs("dev", direction, limit), strict=True)
            if len(prepared.codec.source_ids(text, *direction)) <= max_length
        ]
        if pairs:
            sample.append(([job for job, _ in pairs], [reference for _, reference in pairs]))
        if len(sample) == MOST_DIRECTIONS:
            break
    return sample
