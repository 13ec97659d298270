"""The one search loop: a scorer, rules and a picker over a changing set of sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from manyway.ops.decoding.rows import MAX_BEAM, Rows
from manyway.search import tree
from manyway.search.pickers import Picker
from manyway.search.request import Request, Source
from manyway.search.rules import Rule
from manyway.search.scorers import Reading, Scorer
from manyway.search.tree import Ints


class Finished(NamedTuple):
    pieces: list[int]
    log_prob: float
    attention: NDArray[np.float32] | None = None
    """`[piece, source token]`"""


@dataclass(slots=True)
class _Shared:
    """Sentences in flight with the same encoder input read one copy of its output."""

    cells: Ints
    readers: int = 0


class Lane:
    """Not thread-safe. The arrays are open to rules and pickers; `tree` says what they hold."""

    def __init__(
        self,
        rows: Rows,
        cells: int,
        scorer: Scorer,
        rules: Sequence[Rule],
        picker: Picker,
    ) -> None:
        slots, length = rows.ancestry.shape
        self.rows = rows
        self.sentences = np.zeros(slots, tree.SENTENCE)
        self.scripts = np.zeros((slots, length), np.int32)
        self.nodes = np.zeros(cells, tree.NODE)
        self.picks = np.zeros((slots, MAX_BEAM, 2), np.int32)
        self.requests: dict[int, Request] = {}
        self._scorer, self._rules, self._picker = scorer, rules, picker
        self._tips, self._ends = np.zeros((2, slots, MAX_BEAM), np.int32)
        self._done = np.zeros(slots, np.int32)
        self._spelt, self._totals = np.zeros((MAX_BEAM, length + 1), np.int32), np.zeros(MAX_BEAM)
        self._free_cells = np.arange(cells, -1, -1, dtype=np.int32)
        self._free_slots = list(range(slots))[::-1]
        self._spare_rows, self._spare_cells = slots, cells
        self._sources: dict[tuple[Source, ...], _Shared] = {}
        self._unread: dict[tuple[Source, ...], Ints] = {}

    def has_room(self, request: Request) -> bool:
        return request.beam <= self._spare_rows and request.cells <= self._spare_cells

    def admit(self, request: Request) -> int:
        """Give the sentence a slot; it joins the next step."""
        slot = self._free_slots.pop()
        self.requests[slot] = request
        self._spare_rows -= request.beam
        self._spare_cells -= request.cells
        self.rows.sources[slot, : request.source_cells] = self._share_source(request)
        self._scorer.admit(slot, request)
        if request.panels is not None:
            self.rows.panels[slot] = request.panels
        if request.sampling:
            self.rows.sampling[slot] = request.sampling
        if script := [*request.frame[1:], *request.prefix]:
            self.scripts[slot, : len(script)] = script
        self.sentences[slot] = (
            *(
                self._picker.roots(request.beam),
                request.beam,
                len(request.source),
                request.adapter,
                request.end,
            ),
            *(len(request.frame) - 1, len(script), request.least, request.most),
            *(request.forbidden, request.forbidden_first, 0, 0, -1, 0),
        )
        tree.plant(slot, request.frame[0], self.sentences, self._tips, self.nodes, self._free_cells)
        return slot

    def release(self, slot: int) -> None:
        request = self.requests.pop(slot)
        self._free_slots.append(slot)
        self._spare_rows += request.beam
        self._spare_cells += request.cells
        tree.uproot(slot, self.sentences, self.nodes, self._free_cells)
        key = request.sources
        source = self._sources[key]
        source.readers -= 1
        if not source.readers:
            del self._sources[key]
            self._unread.pop(key, None)
            top = int(self._free_cells[0])
            self._free_cells[top + 1 : top + 1 + len(source.cells)] = source.cells
            self._free_cells[0] = top + len(source.cells)

    def step(self) -> list[tuple[int, list[Finished]]]:
        """Add a token to every sentence. Returns the slots that have ended, which are free again."""
        rows, sentences, nodes = self.rows, self.sentences, self.nodes
        if self._unread:
            self._encode()
        count = tree.plan(sentences, self._tips, nodes, rows.fields, rows.ancestry)
        for rule in self._rules:
            rule(self, count)
        self._scorer.step(count)
        self._picker.pick(self)
        ended = tree.advance(
            *(sentences, self._tips, self._ends, nodes, self._free_cells, self.picks),
            *(rows.fields, rows.candidates, rows.log_probs, rows.kinds, self._done),
        )
        return [(slot, self._finish(slot)) for slot in self._done[:ended].tolist()] if ended else []

    def _share_source(self, request: Request) -> Ints:
        key = request.sources
        source = self._sources.get(key)
        if source is None:
            top = int(self._free_cells[0])
            self._free_cells[0] = below = top - request.source_cells
            source = self._sources[key] = _Shared(self._free_cells[below + 1 : top + 1].copy())
            self._unread[key] = source.cells
        source.readers += 1
        return source.cells

    def _encode(self) -> None:
        cells = list(self._unread.values())
        self._scorer.encode([Reading.of(sources, cells) for sources in zip(*self._unread, strict=True)])
        self._unread.clear()

    def _finish(self, slot: int) -> list[Finished]:
        count = tree.spell(slot, self.sentences, self._ends, self.nodes, self._spelt, self._totals)
        self.release(slot)
        return [
            Finished(self._spelt[rank, self._spelt[rank, 0] : 1 : -1].tolist(), total)
            for rank, total in enumerate(self._totals[:count].tolist())
        ]
