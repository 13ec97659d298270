"""A prepared corpus: what training reads."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray
from safetensors.numpy import load, load_file

from manyway import languages, storage
from manyway.data.example import Example, Sentence, StoredPair
from manyway.data.identity import Hashes, Mask, is_among
from manyway.data.rows import TAGS, Dropped, annotated_column, read_tokens
from manyway.data.shard import Shard, seen_file
from manyway.errors import UserError
from manyway.languages import Direction
from manyway.spec.base import Spec
from manyway.spec.data import AugmentSpec
from manyway.text import detect
from manyway.text.annotation import Token
from manyway.text.codec import Codec, CodecSpec

PAIR_COUNTS_FILE = "pairs.safetensors"

Split = Literal["dev", "test"]


class Counts(Spec):
    """Sentences of `data.train`. Each one read is stored, held out or dropped."""

    stored: dict[str, int]
    """For each language."""
    held_out: int
    dropped: dict[str, int]
    """For each reason."""
    examples: dict[str, tuple[Dropped, ...]]

    @property
    def read(self) -> int:
        return sum(self.stored.values()) + self.held_out + sum(self.dropped.values())


class PreparedManifest(Spec):
    format: Literal["manyway prepared corpus"] = "manyway prepared corpus"
    version: Literal[1] = 1
    settings: dict[str, str]
    """For each recipe key that shaped it, a digest of its meaning."""
    fingerprint: str
    codec: CodecSpec
    languages: tuple[str, ...]
    """Those that have data."""
    inherited: tuple[str, ...] = ()
    """The parent's other languages."""
    directions: dict[str, tuple[str, ...]]
    shards: tuple[str, ...]
    tokens: int
    long_sentences: dict[str, int] = {}
    """For each language, the characters that one sentence in a thousand exceeds."""
    counts: Counts


@dataclass(frozen=True)
class DevPair:
    source: str
    reference: str
    example: Example
    annotation: tuple[Token, ...] = ()
    """Of the source, as a job takes it."""


@dataclass(frozen=True)
class Prepared:
    folder: Path
    manifest: PreparedManifest

    @classmethod
    def open(cls, location: storage.Location) -> Self:
        """A remote one is downloaded first."""
        manifest = storage.read_manifest(location, PreparedManifest)
        return cls(storage.fetch(location), manifest)

    @property
    def languages(self) -> tuple[str, ...]:
        return self.manifest.languages

    @cached_property
    def directions(self) -> list[Direction]:
        """Those asked for that have training data."""
        return [
            (source, target) for source, targets in self.manifest.directions.items() for target in targets
        ]

    @property
    def tokens(self) -> int:
        return self.manifest.tokens

    @property
    def fingerprint(self) -> str:
        """Equal only where the settings, the sources and the stored ids are."""
        return self.manifest.fingerprint

    @cached_property
    def codec(self) -> Codec:
        return Codec.load(
            self.folder, self.manifest.codec, sorted((*self.languages, *self.manifest.inherited))
        )

    @cached_property
    def shards(self) -> list[Shard]:
        return [Shard.open(self.folder / name) for name in self.manifest.shards]

    @cached_property
    def pair_counts(self) -> list[NDArray[np.int64]]:
        """For each shard, `[sources, targets]` over its own languages: the pairs that it trains."""
        counts = load_file(self.folder / PAIR_COUNTS_FILE)
        return [counts[name] for name in self.manifest.shards]

    @cached_property
    def sizes(self) -> dict[Direction, int]:
        """The training pairs of each direction."""
        sizes = dict.fromkeys(self.directions, 0)
        for shard, counts in zip(self.shards, self.pair_counts, strict=True):
            for source, target in np.argwhere(counts).tolist():
                if (direction := (shard.languages[source], shard.languages[target])) in sizes:
                    sizes[direction] += int(counts[source, target])
        return sizes

    def scrambled(self, augment: AugmentSpec) -> set[str]:
        try:
            return {languages.resolve(tag, self.languages) for tag in augment.scramble}
        except UserError as error:
            raise UserError(f"augment.scramble: {error}") from None

    def check(self, augment: AugmentSpec) -> None:
        """Refuse an augmentation that would do nothing to this corpus."""
        self.scrambled(augment)
        if augment.joined_sources and not any(
            (np.count_nonzero(each, axis=0) > 1).any() for each in self.pair_counts
        ):
            raise UserError(
                "augment.joined_sources needs a corpus in data.train with two sources for one target"
            )
        if augment.code_switch and not any(shard.links for shard in self.shards):
            raise UserError("augment.code_switch needs data.alignments for the languages that are trained")

    @cached_property
    def held_out(self) -> dict[Split, pa.Table]:
        splits: tuple[Split, ...] = ("dev", "test")
        return {split: pq.ParquetFile(self.folder / f"{split}.parquet").read() for split in splits}

    def pairs(
        self, split: Split, direction: Direction, limit: int | None = None
    ) -> tuple[list[str], list[str]]:
        """Sources and references, possibly none. With a limit, they are taken at even steps."""
        table = self._rows(split, direction, limit)
        return (
            (table[direction[0]].to_pylist(), table[direction[1]].to_pylist()) if table.num_rows else ([], [])
        )

    def dev_pairs(self, direction: Direction, limit: int | None = None) -> list[DevPair]:
        """`pairs` with their tags and annotation. A language model's have no source."""
        codec, table, (source, target) = self.codec, self._rows("dev", direction, limit), direction
        if not table.num_rows:
            return []
        sides = [list(zip(table[tag].to_pylist(), read_tokens(table, tag), strict=True)) for tag in direction]
        found = []
        for tags, (text, tokens), (reference, its_tokens) in zip(tags_of(table), *sides, strict=True):
            text, tokens = ("", ()) if source == target else (text, tokens)
            first = Sentence(*codec.encode(text, source, tokens, "source"))
            second = Sentence(*codec.encode(reference, target, its_tokens))
            example = StoredPair(direction, first, second, tags).example(codec)
            found.append(DevPair(text, reference, example, tokens))
        return found

    def as_input(self, split: Split, language: str) -> pa.ChunkedArray:
        """A held-out column as a user would give it, so with any annotation in its text."""
        table, annotated = self.held_out[split], annotated_column(language)
        return table[annotated if annotated in table.column_names else language]

    def rows_with(self, split: Split, direction: Direction, limit: int | None = None) -> NDArray[np.int64]:
        """The held-out rows that have both languages. With a limit, they are taken at even steps."""
        table = self.held_out[split]
        if not set(direction) <= set(table.column_names):
            return np.zeros(0, np.int64)
        both = np.flatnonzero(pc.and_(*(table[tag].is_valid() for tag in direction)))
        return both if limit is None or limit >= len(both) else both[np.arange(limit) * len(both) // limit]

    def _rows(self, split: Split, direction: Direction, limit: int | None) -> pa.Table:
        table = self.held_out[split]
        columns = [name for name in table.column_names if name.partition("/")[0] in ("", *direction)]
        return table.select(columns).take(self.rows_with(split, direction, limit))

    def copy_text_files(self, folder: Path) -> None:
        """Put the vocabulary and the language detector into a bundle."""
        self.codec.save(folder)
        shutil.copyfile(self.folder / detect.FILE, folder / detect.FILE)

    def summary(self, examples: bool = False) -> str:
        """The counts, for a person to read."""
        counts = self.manifest.counts
        stored = [f"{tag} {count:,}" for tag, count in counts.stored.items()]
        dev, test = (table.num_rows for table in self.held_out.values())
        lines = ["Training sentences", _count("read", counts.read)]
        for reason, count in counts.dropped.items():
            lines.append(_count(f"dropped: {reason.replace('_', ' ')}", count))
            for corpus, row, language, text in counts.examples[reason] if examples else ():
                lines.append(f"    {Path(corpus).name}, row {row}, {language}: {text[:60]!r}")
        lines += [
            _count("held out for dev", counts.held_out),
            _count("stored", sum(counts.stored.values())),
            *("    " + ", ".join(stored[start : start + 8]) for start in range(0, len(stored), 8)),
            f"{len(self.directions):,} directions, {self.tokens:,} tokens, {len(self.codec):,} pieces",
            f"{dev:,} dev rows, {test:,} test rows",
        ]
        return "\n".join(lines)


def tags_of(held_out: pa.Table) -> list[tuple[str, ...]]:
    """Each row's sentence tags."""
    if TAGS not in held_out.column_names:
        return [()] * held_out.num_rows
    return [tuple(tags.split()) for tags in held_out[TAGS].fill_null("").to_pylist()]


def were_trained_on(location: storage.Location, hashes: Mapping[str, Hashes]) -> dict[str, Mask]:
    """Which sentences of each language, as `identify` hashes them, a prepared corpus trains on.

    Its shards are not read, or downloaded.
    """
    found = {language: np.zeros(len(own), bool) for language, own in hashes.items()}
    for name in storage.read_manifest(location, PreparedManifest).shards:
        seen = load(storage.read(storage.join(location, seen_file(name))))
        for language in seen.keys() & found.keys():
            found[language] |= is_among(hashes[language], seen[language])
    return found


def _count(name: str, count: int) -> str:
    return f"  {name:<20}{count:>13,}"
