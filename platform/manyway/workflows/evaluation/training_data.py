"""Which sentences of a test set are in the training data.

A prepared corpus keeps a hash of each sentence. A bundle keeps none, since anyone who had it could confirm a
guess at its training text.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from manyway import storage
from manyway.bundle.manifest import Manifest
from manyway.data.corpus import open_corpus
from manyway.data.identity import Hashes, Mask, identify, is_among
from manyway.data.prepared import PreparedManifest, were_trained_on
from manyway.errors import UserError
from manyway.evaluate.report import some_of
from manyway.evaluate.scoring import Exposure
from manyway.evaluate.suite import Suite
from manyway.languages import matching

_WITHIN_TRAINING = 0.999


def seen_by(bundles: Mapping[str, Manifest], suite: Suite) -> dict[str, Mask]:
    """From the prepared corpora that the bundles were trained on, where those are still to be found."""
    seen: dict[str, Mask] = {}
    for bundle, manifest in bundles.items():
        if not (location := manifest.prepared_corpus(bundle)):
            continue
        with suppress(UserError, OSError):
            prepared = storage.read_manifest(location, PreparedManifest)
            if prepared.fingerprint == manifest.origin.get("data"):
                for tag, rows in _in_prepared(location, prepared, suite).seen.items():
                    seen[tag] = seen.get(tag, False) | rows
    return seen


def exposure_to(train: storage.Location, suite: Suite) -> Exposure:
    """`train` is a corpus, a prepared corpus, or a run_dir that holds one."""
    for location in train, storage.join(train, "data"):
        try:
            prepared = storage.read_manifest(location, PreparedManifest)
        except UserError:
            continue
        return _in_prepared(location, prepared, suite)
    return _in_corpus(train, suite)


def _in_prepared(location: storage.Location, prepared: PreparedManifest, suite: Suite) -> Exposure:
    own, hashes = _matched(location, prepared.languages, suite)
    seen = were_trained_on(location, hashes)
    return Exposure(
        {own[language]: rows for language, rows in seen.items()},
        {own[language]: size for language, size in prepared.long_sentences.items() if language in own},
    )


def _in_corpus(path: storage.Location, suite: Suite) -> Exposure:
    corpus = open_corpus(path)
    own, hashes = _matched(path, corpus.languages, suite)
    seen = {language: np.zeros(suite.size, bool) for language in own}
    lengths = {language: Counter[int]() for language in own}
    for batch in corpus.batches(list(own)):
        for language in own:
            texts = [text for text in batch[language].to_pylist() if text and not text.isspace()]
            seen[language] |= is_among(hashes[language], np.sort(identify(texts)))
            lengths[language].update(map(len, texts))
    longest = {
        own[language]: int(
            np.quantile([*counts], _WITHIN_TRAINING, method="inverted_cdf", weights=[*counts.values()])
        )
        for language, counts in lengths.items()
        if counts
    }
    return Exposure({own[language]: rows for language, rows in seen.items()}, longest)


def _matched(
    path: storage.Location, found: Sequence[str], suite: Suite
) -> tuple[dict[str, str], dict[str, Hashes]]:
    """For the training data's languages: the test set's tag, and a hash for each of its rows, or else 0."""
    own = {language: tag for tag in suite.texts if (language := matching(tag, found))}
    if not own:
        raise UserError(f"{path} has none of the test set's languages: it has {some_of(found, 30)}")
    hashes = {}
    for language, tag in own.items():
        texts = [text or "" for text in suite.texts[tag]]
        hashes[language] = identify(texts) * np.array([bool(text.strip()) for text in texts])
    return own, hashes
