"""From corpora to `RUN/data`: clean, split, learn a vocabulary and tokenise."""

import json
import tempfile
from collections import Counter
from collections.abc import Collection, Iterable, Sequence, Set
from dataclasses import dataclass
from itertools import groupby, permutations, product
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash
from numpy.typing import NDArray
from safetensors.numpy import save_file

from manyway import storage
from manyway.bundle.manifest import Manifest
from manyway.data import cleaning, sampling
from manyway.data.formats.base import text_schema
from manyway.data.holding_out import hold_out
from manyway.data.prepared import PAIR_COUNTS_FILE, Counts, Prepared, PreparedManifest
from manyway.data.rows import EXAMPLES, Dropped, Rows
from manyway.data.sources import Sources
from manyway.data.tokenising import MAX_LENGTH, Tokeniser
from manyway.errors import UserError
from manyway.languages import Direction
from manyway.spec.data import DataSpec, VocabularySpec
from manyway.spec.recipe import Recipe
from manyway.text.codec import Codec, CodecSpec
from manyway.text.detect import Detector
from manyway.text.vocabulary import Vocabulary, default_size

VOCABULARY_SENTENCES_PER_PIECE = 20
FEWEST_VOCABULARY_SENTENCES = 150_000
DETECTOR_SENTENCES = 20_000


@dataclass(frozen=True)
class _Parent:
    """What a model to be fine-tuned fixes."""

    codec: Codec
    directions: set[Direction]
    max_length: int

    @classmethod
    def open(cls, location: str) -> Self:
        manifest = Manifest.read(location)
        codec = Codec.load(storage.fetch(location), manifest.codec, manifest.languages)
        directions = set(permutations(manifest.languages, 2))
        if codec.spec.family == "marian":  # it has tags, and a tokeniser, only for the targets that it knows
            directions &= set(product(manifest.directions, set().union(*manifest.directions.values())))
        return cls(codec, directions, manifest.architecture.max_length)

    def digest(self) -> str:
        models = (side.model for side in (self.codec.source_vocabulary, self.codec.vocabulary))
        return _digest(
            [*map(xxhash.xxh3_64_hexdigest, models), self.codec.vocabulary.pieces, self.max_length]
        )


def prepare_recipe(recipe: Recipe) -> Prepared:
    return _prepare(recipe.prepared, recipe.data, recipe.vocabulary, recipe.model.parent)


def prepare(location: str, data: DataSpec, vocabulary: VocabularySpec, parent: str | None = None) -> Prepared:
    return _prepare(location.removesuffix("/data") + "/data", data, vocabulary, parent)


def _prepare(location: str, data: DataSpec, vocabulary: VocabularySpec, parent: str | None) -> Prepared:
    """Write a prepared corpus, or reuse it if it was made from the same settings and the same text."""
    fixed = _Parent.open(parent) if parent else None
    sources = Sources.find(data, fixed.directions if fixed else None)
    settings = {
        "data.languages": _digest(sources.languages),
        "data.directions": _digest(sources.directions),
        "data.train": _digest([source.digest for source in sources.train]),
        "data.dev": _digest([source.digest for source in sources.dev]),
        "data.test": _digest([source.digest for source in sources.test]),
        "data.term_hints": _digest(data.term_hints),
        "vocabulary.size": _digest(vocabulary.size),
        "model.parent": _digest(fixed and fixed.digest()),
    }
    if storage.is_published(location):
        before = storage.read_manifest(location, PreparedManifest).settings
        if changed := ", ".join(key for key in settings if settings[key] != before.get(key)):
            raise UserError(
                f"{location} was prepared with different {changed}; choose a new run_dir or data_dir"
            )
    else:
        with storage.publish(location) as folder, tempfile.TemporaryDirectory(dir=folder) as scratch:
            splits = _Splits.read(sources, Path(scratch), needs_all=bool(data.languages))
            codec = fixed.codec if fixed else _learn_codec(splits.train, vocabulary)
            codec.spec = codec.spec.model_copy(
                update={"term_hints": data.term_hints or codec.spec.term_hints}
            )
            _write(folder, splits, codec, fixed.max_length if fixed else MAX_LENGTH, settings)
    return Prepared.open(location)


@dataclass(frozen=True)
class _Splits:
    """Cleaned training rows, and the rows that they share no sentence with."""

    train: list[Rows]
    dev: list[Rows]
    test: list[Rows]
    directions: Set[Direction]
    held_out: int
    """Sentences that went from train to dev."""

    @classmethod
    def read(cls, sources: Sources, scratch: Path, needs_all: bool) -> Self:
        train, dev, test = (
            [Rows.read(source, scratch / f"{name}-{index}") for index, source in enumerate(split)]
            for name, split in (("train", sources.train), ("dev", sources.dev), ("test", sources.test))
        )
        directions, held_out = set(sources.directions), 0
        in_dev = (_directions_in(rows.languages, cleaning.count_pairs(rows.kept)) for rows in dev)
        if dev and all(map(directions.isdisjoint, in_dev)):
            raise UserError("data.dev has no sentence pair in any of the directions to train")
        cleaning.clean(train, directions)
        cleaning.keep_out(train, [*dev, *test])
        if not dev:
            dev = hold_out(train, directions)
            held_out = sum(int(rows.kept.sum()) for rows in dev)
        _require_text(train, sources.languages if needs_all else ())
        return cls(train, dev, test, directions, held_out)


def _learn_codec(train: Sequence[Rows], spec: VocabularySpec) -> Codec:
    counts = sampling.count_sentences(train)
    languages = sorted(counts)
    size = spec.size or default_size(sampling.count_bytes(train), len(languages))
    total = min(counts.total(), max(size * VOCABULARY_SENTENCES_PER_PIECE, FEWEST_VOCABULARY_SENTENCES))
    samples = sampling.sample(train, sampling.balanced(counts, total))
    sentences = [sentence for language in languages for sentence in samples[language]]
    return Codec(CodecSpec(), Vocabulary.train(sentences, languages, size), languages)


def _write(folder: Path, splits: _Splits, codec: Codec, max_length: int, settings: dict[str, str]) -> None:
    train, tokeniser = splits.train, Tokeniser(codec, splits.directions, max_length)
    fingerprint = xxhash.xxh3_128(_digest(settings).encode())
    pair_counts, found, tokens = {}, set(), 0
    for index, shard in enumerate(shard for rows in train for shard in tokeniser.shards(rows)):
        name = f"train-{index:05}.arrow"
        shard.write(folder / name)
        fingerprint.update(shard.offsets.data)
        fingerprint.update(shard.ids.data)
        pair_counts[name] = cleaning.count_pairs(np.diff(shard.offsets).reshape(shard.rows, -1) > 0)
        found |= _directions_in(shard.languages, pair_counts[name])
        tokens += len(shard.ids)
    _require_text(train, ())
    save_file(pair_counts, folder / PAIR_COUNTS_FILE)
    codec.save(folder)

    stored = dict(sorted(sampling.count_sentences(train).items()))
    samples = sampling.sample(train, {tag: min(count, DETECTOR_SENTENCES) for tag, count in stored.items()})
    Detector.train(samples).save(folder)
    for rows in splits.dev:
        tokeniser.drop_too_long(rows)
    for name, split in (("dev", splits.dev), ("test", splits.test)):
        tables = [text_schema(stored).empty_table(), *(rows.table() for rows in split)]
        pq.write_table(pa.concat_tables(tables, promote_options="default"), folder / f"{name}.parquet")

    by_source = groupby(sorted(found & splits.directions), key=lambda direction: direction[0])
    manifest = PreparedManifest(
        settings=settings,
        fingerprint=fingerprint.hexdigest(),
        codec=codec.spec,
        languages=tuple(stored),
        directions={source: tuple(target for _, target in group) for source, group in by_source},
        shards=tuple(pair_counts),
        tokens=tokens,
        counts=Counts(
            stored=stored, held_out=splits.held_out, dropped=_dropped(train), examples=_examples(train)
        ),
    )
    storage.write_manifest(folder, manifest)


def _directions_in(languages: Sequence[str], pair_counts: NDArray[np.int64]) -> set[Direction]:
    return {(languages[source], languages[target]) for source, target in np.argwhere(pair_counts)}


def _require_text(train: Sequence[Rows], languages: Collection[str]) -> None:
    """Refuse if nothing is left, or nothing in one of `languages`."""
    counts = sampling.count_sentences(train)
    missing = ", ".join(tag for tag in languages if tag not in counts)
    if missing or not counts:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in _dropped(train).items())
        where = f" with {missing}" if missing else ""
        raise UserError(f"data.train has no usable sentence pair{where} (dropped: {reasons or 'nothing'})")


def _dropped(train: Iterable[Rows]) -> dict[str, int]:
    return dict(sum((rows.dropped for rows in train), Counter[str]()))


def _examples(train: Iterable[Rows]) -> dict[str, tuple[Dropped, ...]]:
    found: dict[str, tuple[Dropped, ...]] = {}
    for reason, example in (item for rows in train for item in rows.examples()):
        found[reason] = (*found.get(reason, ()), example)[:EXAMPLES]
    return found


def _digest(value: object) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(value).encode())
