"""What the source's attention is good for in a search: penalties on its coverage, and alignments."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from manyway.ops.compiled import compiled
from manyway.ops.decoding.rows import CANDIDATES, CELL, FORBIDDEN, FORCED, POSITION, SLOT, WANTED, Rows
from manyway.search.lane import Finished, Lane
from manyway.search.pickers import Picker
from manyway.search.request import Request
from manyway.search.rules import END, END_PROBE, Rule
from manyway.search.scorers import Reading, Scorer, Wrapper
from manyway.search.tree import Ints

Floats = NDArray[np.float32]

_SETTINGS = np.dtype(
    [("over", "f4"), ("under", "f4"), ("first", "i4"), ("last", "i4"), ("frame", "i4"), ("end", "i4")]
)


class Watcher(Protocol):
    """The first member of a scorer that was built to be watched."""

    coverage: Floats
    """`[cell, source place]`: the attention of the step that read the cell's token, and of all before it."""

    def fertility(self, cells: Ints) -> Floats:
        """The attention that is due to the source tokens in these cells."""
        ...


class CoveragePenalties(Wrapper):
    """A piece pays for attention beyond what is due, and the end mark for all that is lacking.

    Where a request has penalties, the inner scorer must answer probes.
    """

    def __init__(self, inner: Scorer, rows: Rows, watcher: Watcher) -> None:
        super().__init__(inner, rows)
        self._watcher, self._due = watcher, np.ones(len(watcher.coverage), np.float32)
        self._settings, self._may_end = np.zeros(rows.capacity, _SETTINGS), np.zeros(rows.capacity, bool)

    def admit(self, slot: int, request: Request) -> None:
        self._settings[slot] = (*(request.penalties or (0, 0, 0, 0)), len(request.frame) - 1, request.end)
        super().admit(slot, request)

    def encode(self, readings: Sequence[Reading]) -> None:
        super().encode(readings)
        self._due[readings[0].cells] = self._watcher.fertility(readings[0].cells)

    def step(self, count: int) -> None:
        rows = self._rows
        _set_end_aside(count, self._settings, rows.fields, rows.candidates, self._may_end)
        self._inner.step(count)
        _penalise(
            *(count, self._settings, self._watcher.coverage, self._due, self._may_end),
            *(rows.fields, rows.ancestry, rows.sources, rows.candidates, rows.log_probs),
        )


class CoveredLane(Lane):
    """A lane with penalties, whose finished hypotheses have their attention if their request asks for it."""

    def __init__(
        self, rows: Rows, cells: int, scorer: Scorer, rules: Sequence[Rule], picker: Picker, watcher: Watcher
    ) -> None:
        super().__init__(rows, cells, CoveragePenalties(scorer, rows, watcher), rules, picker)
        self._coverage = watcher.coverage

    def _finish(self, slot: int) -> list[Finished]:
        request, finished = self.requests[slot], super()._finish(slot)
        if request.align:  # the cells are free, but nothing has been written to them yet
            for rank, one in enumerate(finished):
                weights = np.empty((len(one.pieces), len(request.source)), np.float32)
                _differences(weights, self._coverage, self.nodes, self._ends[slot, rank])
                finished[rank] = one._replace(attention=weights)
        return finished


@compiled
def _differences(weights: Floats, coverage: Floats, nodes: NDArray, end: int) -> None:
    """The attention of the step that predicted each piece of the hypothesis that ends in that node."""
    cell = nodes[nodes[end]["parent"]]["parent"]
    for piece in range(len(weights) - 1, -1, -1):
        parent = nodes[cell]["parent"]
        for place in range(weights.shape[1]):
            weights[piece, place] = coverage[cell, place] - (coverage[parent, place] if parent >= 0 else 0)
        cell = parent


@compiled
def _set_end_aside(count: int, settings: NDArray, fields: Ints, candidates: Ints, may_end: NDArray) -> None:
    """The end mark pays another price than the pieces, so it is probed in place of being ranked with them."""
    for row in range(count):
        own = settings[fields[SLOT, row]]
        may_end[row] = (
            own["first"] < own["last"] and fields[FORCED, row] < 0 and not fields[FORBIDDEN, row] & END
        )
        if may_end[row]:
            fields[FORBIDDEN, row] |= END
            candidates[row, END_PROBE] = own["end"]


@compiled
def _penalise(
    count: int,
    settings: NDArray,
    coverage: Floats,
    due: Floats,
    may_end: NDArray,
    fields: Ints,
    ancestry: Ints,
    sources: Ints,
    candidates: Ints,
    log_probs: Floats,
) -> None:
    """The attention of steps in the frame does not count, nor that of the step that ends a translation."""
    for row in range(count):
        slot, position = fields[SLOT, row], fields[POSITION, row]
        own, over, under = settings[slot], 0.0, 0.0
        if own["first"] == own["last"] or position < own["frame"]:
            continue
        for place in range(own["first"], own["last"]):
            framed = coverage[ancestry[row, own["frame"] - 1], place] if own["frame"] else 0
            bound = due[sources[slot, place]] + framed
            before = coverage[ancestry[row, position - 1], place] if position else 0
            over += own["over"] * (max(coverage[fields[CELL, row], place], bound) - max(before, bound))
            under += own["under"] * max(bound - before, 0)
        ended = log_probs[row, END_PROBE] - under if may_end[row] else -np.inf
        for choice in range(CANDIDATES):
            log_probs[row, choice] -= under if fields[FORCED, row] == own["end"] else over
        for choice in range(fields[WANTED, row] - 1, -1, -1):
            if ended > log_probs[row, choice]:
                if choice + 1 < fields[WANTED, row]:
                    candidates[row, choice + 1] = candidates[row, choice]
                    log_probs[row, choice + 1] = log_probs[row, choice]
                candidates[row, choice], log_probs[row, choice] = own["end"], ended
