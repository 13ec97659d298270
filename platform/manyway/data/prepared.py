"""A prepared corpus: what training reads."""

import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from safetensors.numpy import load_file

from manyway import storage
from manyway.data.corpus import pairs
from manyway.data.example import Example
from manyway.data.rows import Dropped
from manyway.data.shard import Shard
from manyway.languages import Direction
from manyway.spec.base import Spec
from manyway.text import detect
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
    directions: dict[str, tuple[str, ...]]
    shards: tuple[str, ...]
    tokens: int
    counts: Counts


@dataclass(frozen=True)
class DevPair:
    source: str
    reference: str
    example: Example
    annotation: tuple = ()
    """Of the source, as a job takes it."""


@dataclass(frozen=True)
class Prepared:
    folder: Path
    manifest: PreparedManifest

    @classmethod
    def open(cls, location: storage.Location) -> Self:
        """Open `RUN/data`. A remote one is downloaded first."""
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
        return Codec.load(self.folder, self.manifest.codec, self.languages)

    @cached_property
    def shards(self) -> list[Shard]:
        return [Shard.open(self.folder / name) for name in self.manifest.shards]

    @cached_property
    def pair_counts(self) -> list[NDArray[np.int64]]:
        """For each shard, `[L, L]` over its own languages: the rows that hold both."""
        counts = load_file(self.folder / PAIR_COUNTS_FILE)
        return [counts[name] for name in self.manifest.shards]

    @cached_property
    def held_out(self) -> dict[Split, pa.Table]:
        splits: tuple[Split, ...] = ("dev", "test")
        return {split: pq.ParquetFile(self.folder / f"{split}.parquet").read() for split in splits}

    def pairs(
        self, split: Split, direction: Direction, limit: int | None = None
    ) -> tuple[list[str], list[str]]:
        """Sources and references, possibly none. With a limit, they are taken at even steps."""
        sources, targets = pairs(self.held_out[split], direction)
        if limit is None or limit >= len(sources):
            return sources, targets
        picks = [index * len(sources) // limit for index in range(limit)]
        return [sources[index] for index in picks], [targets[index] for index in picks]

    def dev_pairs(self, direction: Direction, limit: int | None = None) -> list[DevPair]:
        codec = self.codec
        return [
            DevPair(
                source,
                reference,
                Example(direction, codec.source_vocabulary.encode(source), codec.target_ids(reference)),
            )
            for source, reference in zip(*self.pairs("dev", direction, limit), strict=True)
        ]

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


def _count(name: str, count: int) -> str:
    return f"  {name:<20}{count:>13,}"
