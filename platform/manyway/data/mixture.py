"""Which sentence pairs a step trains on.

A stream is one direction in one shard. Each walks its own shuffle of the shard's rows, a new one for each
pass, and skips rows that lack either language. The shuffles are computed, not stored, so the whole position
of a run is one cursor for each stream.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from manyway.data.shard import Shard
from manyway.languages import Direction
from manyway.ops.compiled import compiled, inlined
from manyway.spec.training import MixtureSpec

EXAMPLE = np.dtype(
    [("direction", "i4"), ("shard", "i4"), ("row", "i4"), ("source", "i4", 2), ("target", "i4", 2)]
)
"""A sentence pair: where the ids of each side start in its shard, and how many they are.

A language model's has one language on both sides, and a source of no ids.
"""

_LONG_SENTENCE = 128  # tokens; the guess at which a step's first draw cannot overshoot by much


def count_labels(examples: NDArray[np.void]) -> int:
    """Target tokens, end marks included."""
    return int(examples["target"][:, 1].sum()) + len(examples)


@dataclass(frozen=True)
class _Streams:
    shard: NDArray[np.int64]
    direction: NDArray[np.int64]
    columns: NDArray[np.int64]
    pairs: NDArray[np.int64]


def _find_streams(
    shards: Sequence[Shard], pair_counts: Sequence[NDArray], directions: Sequence[Direction]
) -> _Streams:
    index = {direction: place for place, direction in enumerate(directions)}
    rows = np.array(
        [
            (number, index[direction], source, target, counts[source, target])
            for number, (shard, counts) in enumerate(zip(shards, pair_counts, strict=True))
            for source, target in zip(*np.nonzero(counts), strict=True)
            if (direction := (shard.languages[source], shard.languages[target])) in index
        ],
        dtype=np.int64,
    )
    return _Streams(rows[:, 0], rows[:, 1], rows[:, 2:4].copy(), rows[:, 4])


class Mixture:
    def __init__(
        self,
        shards: Sequence[Shard],
        pair_counts: Sequence[NDArray],
        directions: Sequence[Direction],
        spec: MixtureSpec,
        seed: int,
    ) -> None:
        self._shards = shards
        self._seed = seed
        self._streams = streams = _find_streams(shards, pair_counts, directions)
        group = streams.direction
        if spec.over == "targets":
            group = np.unique([target for _, target in directions], return_inverse=True)[1][group]
        self._sizes = np.bincount(group, streams.pairs)[group]
        self._rows = np.array([shard.rows for shard in shards])[streams.shard]
        self._factors = np.array([spec.weights[each.corpus] if spec.weights else 1 for each in shards])[
            streams.shard
        ]
        self._spec = spec
        self.cursors = np.zeros(len(group), np.int64)
        # Compile now, so that no budget in minutes pays for it.
        _walk(shards[0].offsets, 1, streams.columns, self.cursors[:0], self.cursors, seed)

    @property
    def share_spent(self) -> float:
        """Of the repeats that the least used stream is allowed."""
        return float(self._allowance_spent().min())

    def _allowance_spent(self) -> NDArray[np.float64]:
        return self.cursors / self._rows / (self._spec.max_repeats or np.inf)

    def _weights(self, share: float) -> NDArray[np.float64]:
        first = self._spec.temperature
        temperature = first + share * ((self._spec.final_temperature or first) - first)
        if stages := self._spec.temperatures:
            temperature = stages[min(int(share * len(stages)), len(stages) - 1)]
        # A stream that is ahead of its allowance waits, so that small corpora last to the end of the run.
        spent = self._allowance_spent()
        sizes = self._sizes * (spent <= max(share, spent.min()))
        return (sizes / sizes.max()) ** (1 / temperature) * self._streams.pairs / self._sizes * self._factors

    def draw(self, step: int, target_tokens: int, share: float = 0.0) -> NDArray[np.void]:
        """The next `EXAMPLE`s, at `share` of the budget: just over `target_tokens`, end marks included."""
        random = np.random.default_rng([self._seed, step])
        thresholds = np.cumsum(self._weights(share))
        drawn, count, tokens = [], 0, 0
        while tokens < target_tokens:
            length = 1.25 * tokens / count if count > 8 else _LONG_SENTENCE
            uniform = np.sort(random.random(max(1, int((target_tokens - tokens) / length))))
            examples = self._take(np.searchsorted(thresholds[:-1], uniform * thresholds[-1], "right"))
            drawn.append(examples)
            count += len(examples)
            tokens += count_labels(examples)
        return np.concatenate(drawn)

    def _take(self, chosen: NDArray[np.int64]) -> NDArray[np.void]:
        streams = self._streams
        examples = np.empty(len(chosen), EXAMPLE)
        examples["direction"], examples["shard"] = streams.direction[chosen], streams.shard[chosen]
        numbers, starts = np.unique(examples["shard"], return_index=True)
        for number, start, stop in zip(numbers, starts, [*starts[1:], len(chosen)], strict=True):
            shard = self._shards[number]
            examples["row"][start:stop], spans = _walk(
                shard.offsets,
                len(shard.languages),
                streams.columns,
                chosen[start:stop],
                self.cursors,
                self._seed,
            )
            examples["source"][start:stop], examples["target"][start:stop] = spans[:, 0], spans[:, 1]
        return examples


@compiled
def _walk(
    offsets: NDArray, languages: int, columns: NDArray, streams: NDArray, cursors: NDArray, seed: int
) -> tuple[NDArray, NDArray]:
    """Advance each of `streams` to its next pair; gives the rows, and [pair, side, (start, length)]."""
    rows = (len(offsets) - 1) // languages
    found, spans = np.zeros(len(streams), np.int32), np.zeros((len(streams), 2, 2), np.int32)
    for place, stream in enumerate(streams):
        while spans[place, 0, 1] == 0 or spans[place, 1, 1] == 0:
            epoch, index = divmod(cursors[stream], rows)
            cursors[stream] += 1
            row = _shuffled(index, rows, _mix(_mix(_mix(seed) + stream) + epoch))
            found[place] = row
            for side in range(2):
                cell = row * languages + columns[stream, side]
                spans[place, side, 0] = offsets[cell]
                spans[place, side, 1] = offsets[cell + 1] - offsets[cell]
        if columns[stream, 0] == columns[stream, 1]:
            spans[place, 0, 1] = 0
    return found, spans


@compiled
def other_row(offsets: NDArray, languages: int, first: int, second: int, row: int) -> int:
    """Where a fixed shuffle of the rows that have both columns sends `row`."""
    rows = (len(offsets) - 1) // languages
    while True:
        row = _shuffled(row, rows, _mix(first * languages + second))
        cells = row * languages + first, row * languages + second
        if offsets[cells[0] + 1] > offsets[cells[0]] and offsets[cells[1] + 1] > offsets[cells[1]]:
            return row


@inlined
def _mix(value: int) -> int:
    """A well-spread non-negative hash."""
    value = (value ^ (value >> 31)) * 0x2545F4914F6CDD1D + 1
    value = (value ^ (value >> 29)) * 0x5851F42D4C957F2D
    return (value ^ (value >> 32)) & 0x3FFFFFFFFFFFFFFF


@inlined
def _shuffled(index: int, size: int, key: int) -> int:
    """Where the permutation of range(size) named by `key` sends `index`: a Feistel network, walked until it
    lands inside the range."""
    bits = 1
    while 1 << (2 * bits) < size:
        bits += 1
    mask = (1 << bits) - 1
    while True:
        left, right = index >> bits, index & mask
        for turn in range(4):
            left, right = right, left ^ (_mix(key + 4 * right + turn) & mask)
        index = (left << bits) | right
        if index < size:
            return index
