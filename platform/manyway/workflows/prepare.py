"""From corpora to `RUN/data`: clean, split, learn a vocabulary and tokenise."""

import json
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash
from safetensors.numpy import save_file

from manyway import storage
from manyway.data import cleaning, sampling, tokenising
from manyway.data.corpus import text_schema
from manyway.data.holding_out import choose_dev
from manyway.data.prepared import PAIR_COUNTS_FILE, Counts, Prepared, PreparedManifest
from manyway.data.rows import Rows
from manyway.data.sources import Sources
from manyway.errors import UserError
from manyway.languages import Direction
from manyway.spec.data import DataSpec, VocabularySpec
from manyway.text.codec import Codec, CodecSpec
from manyway.text.detect import Detector
from manyway.text.vocabulary import Vocabulary, default_size

VOCABULARY_SENTENCES_PER_PIECE = 10
FEWEST_VOCABULARY_SENTENCES = 120_000
DETECTOR_SENTENCES = 20_000


def prepare(run_dir: str, data: DataSpec, vocabulary: VocabularySpec) -> Prepared:
    """Write `RUN/data`, or reuse it if it was made from the same settings and the same text."""
    location = storage.join(run_dir, "data")
    sources = Sources.find(data)
    settings = {
        "data.languages": _digest(sources.languages),
        "data.directions": _digest(sources.directions),
        "data.train": _digest([source.digest for source in sources.train]),
        "data.dev": _digest([source.digest for source in sources.dev]),
        "data.test": _digest([source.digest for source in sources.test]),
        "vocabulary.size": _digest(vocabulary.size),
    }
    if storage.is_published(location):
        before = storage.read_manifest(location, PreparedManifest).settings
        if changed := [key for key in settings if settings[key] != before.get(key)]:
            raise UserError(
                f"{location} was prepared with different {', '.join(changed)}; choose a new run_dir"
            )
    else:
        with storage.publish(location) as folder, tempfile.TemporaryDirectory(dir=folder) as scratch:
            _write(folder, Path(scratch), sources, vocabulary, settings)
    return Prepared.open(location)


def _write(
    folder: Path, scratch: Path, sources: Sources, spec: VocabularySpec, settings: dict[str, str]
) -> None:
    train, dev, test = (
        [
            Rows.read(source, scratch / f"{split}-{index}")
            for index, source in enumerate(getattr(sources, split))
        ]
        for split in ("train", "dev", "test")
    )
    _clean(train, [*dev, *test], sources.directions)
    held_out = 0
    if not dev:
        dev = _hold_out(train, sources)
        held_out = sum(int(rows.kept.sum()) for rows in dev)

    counts = _require_text(train)
    codec = _learn_codec(train, counts, spec)
    codec.save(folder)
    samples = sampling.sample(train, {tag: min(count, DETECTOR_SENTENCES) for tag, count in counts.items()})
    Detector.train(samples).save(folder)

    encoders = dict.fromkeys(sources.languages, codec.vocabulary.encode_all)
    fingerprint = xxhash.xxh3_128(_digest(settings).encode())
    pair_counts, found, tokens = {}, set(), 0
    for rows in train:
        for shard in tokenising.make_shards(rows, encoders, sources.directions):
            name = f"train-{len(pair_counts):05}.arrow"
            shard.write(folder / name)
            fingerprint.update(shard.offsets.data)
            fingerprint.update(shard.ids.data)
            pair_counts[name] = cleaning.count_pairs(np.diff(shard.offsets).reshape(shard.rows, -1) > 0)
            found |= {(shard.languages[s], shard.languages[t]) for s, t in np.argwhere(pair_counts[name])}
            tokens += len(shard.ids)
    save_file(pair_counts, folder / PAIR_COUNTS_FILE)

    stored = _require_text(train)
    for rows in dev:
        for _ in tokenising.tokenise(
            rows, encoders, [(s, t) for s in rows.languages for t in rows.languages if s != t]
        ):
            pass
    for name, split in (("dev", dev), ("test", test)):
        tables = [text_schema(sources.languages).empty_table(), *(rows.table(rows.kept) for rows in split)]
        pq.write_table(pa.concat_tables(tables, promote_options="default"), folder / f"{name}.parquet")

    directions: dict[str, tuple[str, ...]] = {}
    for source, target in sorted(found & set(sources.directions)):
        directions[source] = (*directions.get(source, ()), target)
    manifest = PreparedManifest(
        settings=settings,
        fingerprint=fingerprint.hexdigest(),
        codec=codec.spec,
        languages=codec.languages,
        directions=directions,
        shards=tuple(pair_counts),
        tokens=tokens,
        counts=Counts(stored=dict(sorted(stored.items())), held_out=held_out, dropped=_dropped(train)),
    )
    storage.write_manifest(folder, manifest)


def _clean(train: Sequence[Rows], held_out: Sequence[Rows], directions: Sequence[Direction]) -> None:
    for index, rows in enumerate(train):
        cleaning.drop_copies(rows)
        cleaning.drop_unpaired(rows, directions)
        cleaning.drop_duplicates(rows, train[:index])
    _keep_out(train, held_out)


def _keep_out(train: Sequence[Rows], held_out: Sequence[Rows]) -> None:
    if held_out:
        hashes = np.concatenate([rows.folded[rows.kept] for rows in held_out])
        for rows in train:
            cleaning.drop_leaks(rows, hashes)


def _hold_out(train: Sequence[Rows], sources: Sources) -> list[Rows]:
    dev = []
    for rows, chosen in zip(train, choose_dev(train, sources.languages, sources.directions), strict=True):
        dev.append(
            Rows(rows.languages, rows.file, rows.kept & chosen[:, None], rows.exact, rows.folded, Counter())
        )
        rows.kept[chosen] = False
    _keep_out(train, dev)
    return dev


def _learn_codec(train: Sequence[Rows], counts: Counter[str], spec: VocabularySpec) -> Codec:
    languages = sorted(counts)
    size = spec.size or default_size(sampling.count_bytes(train), len(languages))
    total = min(counts.total(), max(size * VOCABULARY_SENTENCES_PER_PIECE, FEWEST_VOCABULARY_SENTENCES))
    samples = sampling.sample(train, sampling.balanced(counts, total))
    sentences = [sentence for language in languages for sentence in samples[language]]
    return Codec(CodecSpec(), Vocabulary.train(sentences, languages, size), languages)


def _require_text(train: Sequence[Rows]) -> Counter[str]:
    """The sentences left in each language, if there are any."""
    if counts := sampling.count_sentences(train):
        return counts
    reasons = ", ".join(f"{count} {reason}" for reason, count in _dropped(train).items())
    raise UserError(
        "data.train has no sentence pairs" + (f" left after dropping {reasons}" if reasons else "")
    )


def _dropped(train: Sequence[Rows]) -> dict[str, int]:
    return dict(sum((rows.dropped for rows in train), Counter[str]()))


def _digest(value: object) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(value).encode())
