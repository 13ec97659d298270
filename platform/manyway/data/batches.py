"""Sentence pairs laid end to end, with no padding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from manyway.data.shard import Shard
from manyway.languages import Direction
from manyway.ops.layout import Layout
from manyway.text.codec import Codec

IGNORED = -1
"""The label of a place whose next id is given, not predicted."""

_ALIGNMENT = 32

Pair = tuple[Direction, list[int], list[int]]
"""The pieces of a source and of its translation."""


@dataclass(frozen=True)
class Batch:
    """One filler sentence with no labels rounds each side up to a multiple of 32 tokens: oneDNN spends over a
    millisecond on generating code for each new shape of product. So a batch may also hold no pair at all.
    """

    source_ids: Tensor
    source: Layout
    target_ids: Tensor
    target: Layout
    labels: Tensor
    directions: list[Direction]
    """Of each sentence but the filler."""

    @classmethod
    def of(cls, pairs: Sequence[Pair], codec: Codec, device: torch.device) -> Self:
        sources: list[int] = []
        targets: list[int] = []
        labels: list[int] = []
        lengths = []
        directions = [direction for direction, _, _ in pairs]
        frames = {direction: codec.frame(*direction) for direction in set(directions)}
        for direction, source, target in pairs:
            frame = frames[direction]
            sources += (*frame.source_prefix, *source, frame.end)
            targets += (*frame.target_prefix, *target)
            labels += (*[IGNORED] * (len(frame.target_prefix) - 1), *target, frame.end)
            lengths.append(
                (len(frame.source_prefix) + len(source) + 1, len(frame.target_prefix) + len(target))
            )
        lengths.append((_ALIGNMENT - len(sources) % _ALIGNMENT, _ALIGNMENT - len(targets) % _ALIGNMENT))
        sources += [0] * lengths[-1][0]
        targets += [0] * lengths[-1][1]
        labels += [IGNORED] * lengths[-1][1]
        source_ids, target_ids, label_ids = (
            torch.from_numpy(np.array(ids)).to(device, non_blocking=True)
            for ids in (sources, targets, labels)
        )
        source_layout, target_layout = (Layout.of(side, device) for side in zip(*lengths, strict=True))
        return cls(source_ids, source_layout, target_ids, target_layout, label_ids, directions)


def split(examples: NDArray[np.void], parts: int) -> list[NDArray[np.void]]:
    """Deal examples into parts of about equal work. With too few examples, some parts are empty."""
    by_length = examples[np.argsort(examples["source"][:, 1] + examples["target"][:, 1], kind="stable")]
    turn = np.arange(len(examples)) % (2 * parts)
    part = np.minimum(turn, 2 * parts - 1 - turn)  # there and back, so that no part always gets the longer
    return [by_length[part == number] for number in range(parts)]


def read_pairs(
    examples: NDArray[np.void], shards: Sequence[Shard], directions: Sequence[Direction]
) -> list[Pair]:
    """The ids of the mixture's examples."""
    columns = (examples[name].tolist() for name in ("direction", "shard", "source", "target"))
    return [
        (
            directions[direction],
            shards[shard].ids[source : source + source_length].tolist(),
            shards[shard].ids[target : target + target_length].tolist(),
        )
        for direction, shard, (source, source_length), (target, target_length) in zip(*columns, strict=True)
    ]
