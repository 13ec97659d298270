"""From corpora to a prepared corpus: clean, split, learn a vocabulary, tokenise and align."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash
from safetensors.numpy import save_file

from manyway import storage
from manyway.bundle.codecs import CodecPlan, Opened
from manyway.data import aligning, sampling
from manyway.data.formats.base import text_schema
from manyway.data.prepared import PAIR_COUNTS_FILE, Counts, Prepared, PreparedManifest
from manyway.data.rows import Block
from manyway.data.shard import seen_file
from manyway.data.sources import Sources
from manyway.data.splits import Splits, dropped, first_dropped, require_text
from manyway.data.spreading import Spread, in_turn, scratch_beside
from manyway.data.tokenising import Packed, Tokeniser, into_shards, pack
from manyway.errors import UserError
from manyway.spec.data import DataSpec
from manyway.spec.recipe import Recipe
from manyway.spec.vocabulary import VocabularySpec
from manyway.text import detect
from manyway.text.codec import Codec

DETECTOR_SENTENCES = 20_000
SPREAD_FROM_BYTES = 1 << 27
"""Training files that are smaller than this in all are done before a cluster would have started."""

_ORDER = "order of data.train, which mixture.weights follows"


def prepare_recipe(recipe: Recipe, spread: Spread = in_turn) -> Prepared:
    location, parent, weighted = recipe.prepared, recipe.model.parent, bool(recipe.mixture.weights)
    prepared = prepare(location, recipe.data, recipe.vocabulary, parent, spread=spread, in_order=weighted)
    prepared.check(recipe.augment)
    return prepared


def prepare(
    location: str,
    data: DataSpec,
    vocabulary: VocabularySpec,
    parent: str | None = None,
    *,
    spread: Spread = in_turn,
    in_order: bool = False,
) -> Prepared:
    """Write a prepared corpus, or reuse it if it was made from the same settings and the same text.

    With `in_order`, its corpora must also have been listed in the same order. `spread` is not used for a
    small corpus, and does not change the result.
    """
    plan = CodecPlan.open(vocabulary, data.annotation, parent)
    sources = Sources.find(data, plan.base.codec.languages if plan.base else (), plan.allows)
    spread = spread if sources.size() >= SPREAD_FROM_BYTES else in_turn
    ordered = sources.by_content(spread)
    meanings = {
        "data.languages": sources.languages,
        "data.directions": sources.directions,
        **{f"data.{split}": [digest for digest, _ in each] for split, each in ordered.items()},
        "data.term_hints": data.term_hints,
        **plan.digest,
        "data.annotation": data.annotation.model_dump() if data.annotation.fields else None,
        _ORDER: [source.role.place for _, source in ordered["train"]],
    }
    settings = {key: _digest(meaning) for key, meaning in meanings.items() if meaning is not None}
    if storage.is_published(location):
        before = storage.read_manifest(location, PreparedManifest).settings
        keys, unset = [key for key in meanings if in_order or key != _ORDER], _digest(None)
        if changed := ", ".join(key for key in keys if settings.get(key, unset) != before.get(key, unset)):
            raise UserError(
                f"{location} was prepared with different {changed}; choose a new run_dir or data_dir"
            )
        return Prepared.open(location)

    if any(source.role.aligned for source in sources.splits["train"]):
        aligning.eflomal()
    with storage.publish(location) as folder, scratch_beside(location, folder) as scratch:
        splits = Splits.read(spread, scratch, {name: [s for _, s in each] for name, each in ordered.items()})
        require_text(splits.train, sources.languages if data.languages else ())
        codec = _make_codec(spread, plan, splits.train, data.term_hints)
        tokeniser = Tokeniser(codec, set(sources.directions), plan.max_length)
        _Writer(spread, folder, codec, tokeniser, plan.base if parent else None).write(splits, settings)
    return Prepared.open(location)


def _make_codec(spread: Spread, plan: CodecPlan, train: Sequence[Block], term_hints: float) -> Codec:
    counts = sampling.count_sentences(train)

    def sample(languages: Sequence[str], total: int) -> sampling.Samples:
        return sampling.sample(
            spread, train, sampling.balanced({tag: counts[tag] for tag in languages}, total)
        )

    tags = [tag for block in train for tag in block.role.tags]
    return plan.make(counts, sum(block.text_bytes for block in train), sample, tags, term_hints)


@dataclass(frozen=True)
class _Writer:
    spread: Spread
    folder: Path
    codec: Codec
    tokeniser: Tokeniser
    parent: Opened | None

    def write(self, splits: Splits, settings: dict[str, str]) -> None:
        tokenised = self.spread(self.tokeniser.tokenise, splits.train)
        splits = replace(splits, train=[block for block, _ in tokenised])
        require_text(splits.train)
        stored = dict(sorted(sampling.count_sentences(splits.train).items()))
        self._write_held_out(splits, list(stored))
        shards = self._write_shards(list(into_shards(tokenised)))
        self.codec.save(self.folder)
        sizes = {tag: min(count, DETECTOR_SENTENCES) for tag, count in stored.items()}
        samples = sampling.sample(self.spread, splits.train, sizes)
        texts = {tag: [text for text, _ in sample] for tag, sample in samples.items()}
        self._write_detector(texts)

        trained = {
            (shard.languages[source], shard.languages[target])
            for shard in shards
            for source, target in np.argwhere(shard.pair_counts)
        }
        by_source = groupby(sorted(trained), key=lambda direction: direction[0])
        fingerprint = xxhash.xxh3_128(
            _digest({key: settings[key] for key in settings if key != _ORDER}).encode()
        )
        fingerprint.update(b"".join(shard.digest for shard in shards))
        manifest = PreparedManifest(
            settings=settings,
            fingerprint=fingerprint.hexdigest(),
            codec=self.codec.spec,
            languages=tuple(stored),
            inherited=tuple(tag for tag in self.codec.languages if self.parent and tag not in stored),
            directions={source: tuple(target for _, target in group) for source, group in by_source},
            shards=tuple(shard.name for shard in shards),
            tokens=sum(shard.tokens for shard in shards),
            long_sentences={
                tag: int(np.quantile([*map(len, own)], 0.999, method="higher")) for tag, own in texts.items()
            },
            counts=Counts(
                stored=stored,
                held_out=splits.held_out,
                dropped=dropped(splits.train),
                examples=first_dropped(splits.train),
            ),
        )
        storage.write_manifest(self.folder, manifest)

    def _write_shards(self, runs: list[list[Block]]) -> list[Packed]:
        links = aligning.align(self.spread, [block for run in runs for block in run], self.codec)
        items = [
            (f"train-{number:05}.arrow", [(block, links.get(block.name, {})) for block in run])
            for number, run in enumerate(runs)
        ]
        shards = self.spread(pack, items)
        for shard in shards:
            for name in (shard.name, seen_file(shard.name)):
                runs[0][0].scratch.move(name, self.folder)
        save_file({shard.name: shard.pair_counts for shard in shards}, self.folder / PAIR_COUNTS_FILE)
        return shards

    def _write_held_out(self, splits: Splits, languages: list[str]) -> None:
        for block in splits.dev:
            if unknown := set(block.role.tags) - set(self.codec.spec.sentence_tags):
                raise UserError(f"data.dev: no corpus of data.train has the tag {min(unknown)}")
        dev, test = self.spread(self.tokeniser.dev_table, splits.dev), [b.open().table() for b in splits.test]
        for name, tables in (("dev", dev), ("test", test)):
            whole = pa.concat_tables(
                [text_schema(languages).empty_table(), *tables], promote_options="default"
            )
            pq.write_table(whole.combine_chunks(), self.folder / f"{name}.parquet")

    def _write_detector(self, texts: dict[str, list[str]]) -> None:
        """A parent's own knowledge of a language stays: it mostly comes from more text."""
        has_own = self.parent and (self.parent.folder / detect.FILE).exists()
        known = detect.Detector.load(self.parent.folder).columns if self.parent and has_own else {}
        new = detect.Detector.train({tag: own for tag, own in texts.items() if tag not in known})
        detect.Detector(known | new.columns).save(self.folder)


def _digest(value: object) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(value).encode())
