"""Scorers say what comes next. The innermost runs networks on a device, and others wrap it.

Several networks, or one on several sources, are members of one innermost scorer. Each has its own caches in
the lane's cells, and may have its own view of the lane's rows, which a wrapper here keeps up to date.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from manyway.ops.compiled import compiled
from manyway.ops.decoding.rows import CELL, POSITION, SLOT, SOURCE_LENGTH, TOKEN, Rows
from manyway.search.request import Request, Source
from manyway.search.tree import Ints


class Reading(NamedTuple):
    """Sources laid end to end, and the cell that is to keep what each token offers the decoder."""

    tokens: Ints
    lengths: Ints
    adapters: Ints
    cells: Ints
    factors: Sequence[Ints]
    """Each factor's value for every token."""

    @classmethod
    def of(cls, sources: Sequence[Source], cells: Sequence[Ints]) -> Self:
        tokens, adapters, factors = zip(*sources, strict=True)
        lengths = [*map(len, tokens)]
        return cls(
            _end_to_end(tokens),
            np.array(lengths, np.int32),
            np.array(adapters, np.int32),
            np.concatenate([own[:length] for own, length in zip(cells, lengths, strict=True)]),
            [*map(_end_to_end, zip(*factors, strict=True))],
        )


def _end_to_end(runs: Sequence[Sequence[int]]) -> Ints:
    return np.array([*chain(*runs)], np.int32)


class Scorer(Protocol):
    def admit(self, slot: int, request: Request) -> None: ...

    def encode(self, readings: Sequence[Reading]) -> None:
        """Read the new sentences' first sources, their second ones, and so on."""
        ...

    def step(self, count: int) -> None:
        """Give that many rows their candidates."""
        ...


@dataclass(frozen=True)
class Member:
    """One pass of a network in each step. It is combined with all the members before it."""

    network: int
    """Its place among the engine's."""
    rows: Rows
    weights: NDArray[np.float32]
    """For each slot: its share of the mean probability or, if it is `fused`, the factor of its logs."""
    source: int = 0
    fused: bool = False


class Wrapper:
    def __init__(self, inner: Scorer, rows: Rows) -> None:
        self._inner, self._rows = inner, rows

    def admit(self, slot: int, request: Request) -> None:
        self._inner.admit(slot, request)

    def encode(self, readings: Sequence[Reading]) -> None:
        self._inner.encode(readings)


def view_of(rows: Rows, own_ancestry: bool = False) -> Rows:
    ancestry = np.zeros_like(rows.ancestry) if own_ancestry else rows.ancestry
    return replace(rows, fields=np.zeros_like(rows.fields), ancestry=ancestry)


class MixedSources(Wrapper):
    """`views` are the rows of the members that read the second source, the third and so on."""

    def __init__(self, inner: Scorer, rows: Rows, views: Sequence[Rows]) -> None:
        super().__init__(inner, rows)
        self._views, self._lengths = views, np.ones((len(views), rows.capacity), np.int32)

    def admit(self, slot: int, request: Request) -> None:
        self._lengths[:, slot] = [len(source.tokens) for source in request.sources[1:]]
        super().admit(slot, request)

    def step(self, count: int) -> None:
        for view, lengths in zip(self._views, self._lengths, strict=True):
            view.fields[:] = self._rows.fields
            view.fields[SOURCE_LENGTH] = lengths[view.fields[SLOT]]
        self._inner.step(count)


class ShallowFusion(Wrapper):
    """A language model has its own frames. A token that leads them all is read once, into `cell`."""

    def __init__(self, inner: Scorer, rows: Rows, member: Member, lead: int | None, cell: int) -> None:
        super().__init__(inner, rows)
        self._member, self._skipped = member, int(lead is not None)
        self._frames = np.zeros((rows.capacity, 2), np.int32)
        if lead is not None:
            view, rows.fields[SOURCE_LENGTH] = member.rows, 1
            view.fields[TOKEN], view.fields[CELL], view.ancestry[:, 0] = lead, cell, cell
            inner.step(1)

    def admit(self, slot: int, request: Request) -> None:
        self._member.weights[slot] = request.lm_weight
        self._frames[slot] = len(request.frame) - 1, request.lm_start
        super().admit(slot, request)

    def step(self, count: int) -> None:
        rows, view = self._rows, self._member.rows
        _reframe(count, self._frames, self._skipped, rows.fields, rows.ancestry, view.fields, view.ancestry)
        self._inner.step(count)


@compiled
def _reframe(
    count: int, frames: Ints, skipped: int, fields: Ints, ancestry: Ints, own_fields: Ints, own_ancestry: Ints
) -> None:
    """The language model starts at the last token of the lane's frame, and reads its own in place of it."""
    for row in range(count):
        for field in range(len(fields)):
            own_fields[field, row] = fields[field, row]
        position, slot = fields[POSITION, row], fields[SLOT, row]
        first = min(frames[slot, 0], position)
        if position == first:
            own_fields[TOKEN, row] = frames[slot, 1]
        own_fields[POSITION, row] = skipped + position - first
        for place in range(first, position + 1):
            own_ancestry[row, skipped + place - first] = ancestry[row, place]
