"""From cleaned blocks to shards."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray
from safetensors.numpy import save

from manyway import storage
from manyway.data.cleaning import count_pairs, with_partner
from manyway.data.identity import Hashes, Mask
from manyway.data.links import links_column, piece_links
from manyway.data.rows import Block, Rows, read_tokens, tokens_column
from manyway.data.shard import Shard, seen_file
from manyway.errors import UserError
from manyway.languages import Direction
from manyway.text.codec import Codec

MAX_LENGTH = 256
"""The most ids on either side of a training pair."""
FRAME_IDS = 4
"""Room for a sentence's language tags and end mark."""
SHARD_VALUES = 1 << 24


class Tokeniser:
    """Encodes blocks, and drops from them the sentences that turn out too long."""

    def __init__(self, codec: Codec, directions: Set[Direction], max_length: int | None) -> None:
        self._codec, self._targets = codec, {target for _, target in directions}
        self._most_pieces = min(max_length or MAX_LENGTH, MAX_LENGTH) - FRAME_IDS
        if codec.splits_sides and (both := self._targets & {source for source, _ in directions}):
            raise UserError(
                f"data.directions: model.parent splits sources and targets differently, so {min(both)} "
                "cannot be both in one run"
            )

    def tokenise(self, block: Block) -> tuple[Block, int]:
        """Write the block's ids. Gives it with the number of values that they add to a shard."""
        rows, role = block.open(), block.role
        kept = rows.kept
        sentences, notes = self._encode(rows)
        lengths = self._drop_too_long(rows, sentences)
        stored, used = rows.kept, rows.kept.any(axis=1)
        if not used.any():
            return rows.save(), 0
        numbers = np.zeros(kept.shape, np.int64)
        numbers.T[kept.T] = np.arange(len(sentences))
        ids = sentences.take(numbers[stored]).flatten().to_numpy()
        if notes is not None:
            pieces = pa.ListArray.from_arrays(sentences.offsets, np.arange(len(notes)))
            notes = notes[pieces.take(numbers[stored]).flatten().to_numpy()]
        offsets = np.append(0, np.cumsum((lengths * stored)[used])).astype(np.int32)
        shard = Shard(tuple(role.languages), offsets, ids, role.place, role.tags, notes)
        batch = shard.batch()
        for pair in role.pharaoh:
            name = links_column(pair)
            batch = batch.append_column(name, self._piece_links(shard, pair, rows.text[name].filter(used)))
        block.scratch.write(f"{block.name}-ids", batch)
        return rows.save(), len(offsets) - 1 + len(ids)

    def dev_table(self, block: Block) -> pa.Table:
        """Without the sentences that are too long to train on."""
        rows = block.open()
        self._drop_too_long(rows, self._encode(rows)[0])
        return rows.table()

    def _encode(self, rows: Rows) -> tuple[pa.ListArray, NDArray[np.int32] | None]:
        """The kept sentences' ids, one language after another, and the notes of all their pieces."""
        encoded, notes = [], []
        for tag, kept in zip(rows.role.languages, rows.kept.T, strict=True):
            own = rows.text.select([tag, tokens_column(tag)] if rows.role.fields else [tag]).filter(kept)
            ids, own_notes = self._codec.encode_stored(
                own[tag].to_pylist(),
                tag,
                read_tokens(own, tag) if rows.role.fields else None,
                side="target" if tag in self._targets else "source",
            )
            encoded += ids
            notes += [] if own_notes is None else [own_notes]
        return pa.array(encoded, pa.list_(pa.int32())), np.concatenate(notes) if notes else None

    def _drop_too_long(self, rows: Rows, sentences: pa.ListArray) -> NDArray[np.int32]:
        lengths = np.zeros(rows.kept.shape, np.int32)
        lengths.T[rows.kept.T] = sentences.value_lengths().to_numpy()
        rows.drop(lengths > self._most_pieces - len(rows.role.tags), "too_long")
        rows.drop(~with_partner(rows.kept & (lengths > 0), rows.role.pairs), "unpaired")
        return lengths

    def _piece_links(self, shard: Shard, pair: Direction, word_links: pa.Array) -> pa.Array:
        found: list = [[]] * shard.rows
        links = word_links.to_pylist()
        for row in shard.rows_with(pair).tolist():
            words = (self._codec.word_of(shard.ids[shard.span(row, tag)].tolist()) for tag in pair)
            found[row] = piece_links(links[row], *words)
        return pa.array(found, Shard.LINKS)


@dataclass(frozen=True)
class Packed:
    """A shard that lies in the scratch folder."""

    name: str
    languages: tuple[str, ...]
    pair_counts: NDArray[np.int64]
    """`[sources, targets]`: the pairs that it trains."""
    tokens: int
    digest: bytes


def into_shards(tokenised: Sequence[tuple[Block, int]]) -> Iterator[list[Block]]:
    """Runs of one corpus's blocks that fill a shard."""
    for _, group in groupby(tokenised, key=lambda item: item[0].corpus):
        waiting, total = [], 0
        for block, values in group:
            waiting += [block] if values else []
            total += values
            if total >= SHARD_VALUES:
                yield waiting
                waiting, total = [], 0
        if waiting:
            yield waiting


def pack(item: tuple[str, Sequence[tuple[Block, Mapping[Direction, tuple[str, int]]]]]) -> Packed:
    """Join blocks into the shard of this name. Each comes with the places of eflomal's links."""
    name, blocks = item
    scratch, role = blocks[0][0].scratch, blocks[0][0].role
    batches = []
    seen: dict[str, list[Hashes]] = {tag: [] for tag in role.languages}
    for block, made in blocks:
        batch, rows = scratch.read(f"{block.name}-ids"), block.open()
        for pair, place in sorted(made.items()):
            batch = batch.append_column(links_column(pair), scratch.read(*place)[0])
        batches.append(batch)
        for tag, kept, folded in zip(role.languages, rows.kept.T, rows.folded.T, strict=True):
            seen[tag].append(folded[kept])
    whole = pa.concat_batches(batches)
    scratch.write(name, whole)
    fs, inner = storage.filesystem(scratch.path(seen_file(name)))
    fs.pipe_file(inner, save({tag: np.unique(np.concatenate(parts)) for tag, parts in seen.items()}))

    shard, digest = Shard.of(whole), xxhash.xxh3_128()
    digest.update(shard.offsets.data)
    digest.update(shard.ids.data)
    present: Mask = np.diff(shard.offsets).reshape(shard.rows, -1) > 0
    return Packed(name, shard.languages, count_pairs(present) * role.trains, len(shard.ids), digest.digest())
