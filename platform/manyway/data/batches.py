"""Sentence pairs laid end to end, with no padding."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from manyway.data.example import Example
from manyway.languages import Direction
from manyway.ops.layout import Layout
from manyway.text.codec import Codec

IGNORED = -1
"""The label of a place whose next id is given, not predicted."""

_ALIGNMENT = 32

_Placed = Sequence[tuple[Example, int, int]]
"""Each with the places of its first source piece and of its first label."""


@dataclass(frozen=True)
class Batch:
    """One filler sentence with no labels rounds each side up to a multiple of 32 tokens: oneDNN spends over a
    millisecond on generating code for each new shape of product. So a batch may also hold no pair at all.

    A place is an index into `source_ids`, or into `target_ids` and `labels`.
    """

    source_ids: Tensor
    source: Layout
    target_ids: Tensor
    target: Layout
    labels: Tensor
    directions: list[Direction]
    """Of each sentence but the filler."""
    source_factors: Tensor | None = None
    """`[source places, factors]`; 0 where there is none."""
    target_factors: Tensor | None = None
    """`[target places, factors]`: those of the label, or `IGNORED`."""
    links: Tensor | None = None
    """`[2, links]`: the target place that predicts a piece, and a source place aligned with that piece."""
    heads: Tensor | None = None
    """`[2, links]`: a source place, and the place of its dependency head."""

    @classmethod
    def of(cls, examples: Sequence[Example], codec: Codec, device: torch.device) -> Self:
        sources: list[int] = []
        targets: list[int] = []
        labels: list[int] = []
        lengths, starts = [], []
        kinds = {(example.direction, example.tags) for example in examples}
        frames = {(direction, tags): codec.frame(*direction, tags) for direction, tags in kinds}
        for example in examples:
            frame, source, target = frames[example.direction, example.tags], example.source, example.target
            source_lead, target_lead = len(frame.source_prefix), len(frame.target_prefix)
            starts.append((len(sources) + source_lead, len(targets) + target_lead - 1))
            sources += (*frame.source_prefix, *source, frame.end)
            targets += (*frame.target_prefix, *target)
            labels += (*[IGNORED] * (target_lead - 1), *target, frame.end)
            lengths.append((source_lead + len(source) + 1, target_lead + len(target)))
        lengths.append((_ALIGNMENT - len(sources) % _ALIGNMENT, _ALIGNMENT - len(targets) % _ALIGNMENT))
        sources += [0] * lengths[-1][0]
        targets += [0] * lengths[-1][1]
        labels += [IGNORED] * lengths[-1][1]

        def tensor(values: ArrayLike) -> Tensor:
            return torch.from_numpy(np.asarray(values, np.int64)).to(device, non_blocking=True)

        placed = [(example, *start) for example, start in zip(examples, starts, strict=True)]
        source_factors = np.zeros((len(sources), len(codec.source_factor_sizes)), np.int64)
        target_factors = np.full((len(targets), len(codec.target_factor_sizes)), IGNORED)
        optional = {
            "source_factors": _filled(source_factors, ((at, e.source_factors) for e, at, _ in placed)),
            "target_factors": _filled(target_factors, ((at, e.target_factors) for e, _, at in placed)),
            "links": _links(placed),
            "heads": _heads(placed),
        }
        source_layout, target_layout = (Layout.of(side, device) for side in zip(*lengths, strict=True))
        return cls(
            tensor(sources),
            source_layout,
            tensor(targets),
            target_layout,
            tensor(labels),
            [example.direction for example in examples],
            **{name: tensor(values) for name, values in optional.items() if values is not None},
        )


def _filled(table: NDArray, parts: Iterable[tuple[int, NDArray | None]]) -> NDArray | None:
    if not table.size:
        return None
    for start, part in parts:
        if part is not None:
            table[start : start + len(part)] = part
    return table


def _links(placed: _Placed) -> NDArray | None:
    found = [
        np.add(example.links.nonzero(), ((target,), (source,)))
        for example, source, target in placed
        if example.links is not None
    ]
    return np.concatenate(found, axis=1) if found else None


def _heads(placed: _Placed) -> NDArray | None:
    found = [
        np.add((own := np.flatnonzero(example.heads >= 0), example.heads[own]), source)
        for example, source, _ in placed
        if example.heads is not None
    ]
    return np.concatenate(found, axis=1) if found else None


def split(examples: NDArray[np.void], parts: int) -> list[NDArray[np.void]]:
    """Deal examples into parts of about equal work. With too few examples, some parts are empty."""
    by_length = examples[np.argsort(examples["source"][:, 1] + examples["target"][:, 1], kind="stable")]
    turn = np.arange(len(examples)) % (2 * parts)
    part = np.minimum(turn, 2 * parts - 1 - turn)  # there and back, so that no part always gets the longer
    return [by_length[part == number] for number in range(parts)]
