"""Which lane a request takes, and how each is put together. The plain lane has none of the optional parts."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple, Protocol

import numpy as np

from manyway.engine.columns import Columns
from manyway.engine.models import Models
from manyway.ops.decoding.rows import MAX_BEAM, Head, Rows
from manyway.search import pickers, rules
from manyway.search.coverage import CoveredLane, Watcher
from manyway.search.lane import Lane
from manyway.search.request import Request
from manyway.search.scorers import Member, MixedSources, Scorer, ShallowFusion, view_of
from manyway.search.terms import Banks

CELLS_FOR_A_ROW = 128


class DeviceScorer(Scorer, Protocol):
    @property
    def watcher(self) -> Watcher: ...


class Device(Protocol):
    """The weights of `Models.all`, made ready to run."""

    capacity: int
    """The most rows in a step."""

    def scorer(self, members: Sequence[Member], cells: int, head: Head, watched: bool) -> DeviceScorer:
        """Candidates go to the first member's rows."""
        ...

    def close(self) -> None: ...


class Variant(NamedTuple):
    head: Head
    writers: tuple[int, ...]
    sources: int
    terms: bool
    fused: bool
    watched: bool

    @classmethod
    def of(cls, request: Request, writers: tuple[int, ...]) -> "Variant":
        head: Head = "draw" if request.sampling else "probe" if request.terms or request.penalties else "best"
        watched = request.align or bool(request.penalties)
        return cls(head, writers, len(request.sources), bool(request.terms), request.lm_weight > 0, watched)


class Lanes:
    """It holds none of the models' own tensors."""

    def __init__(self, device: Device, columns: Columns, models: Models) -> None:
        self._device, self._columns, self._length = device, columns, models.max_length
        self._weights = [model.weight or 1.0 for model in models.ensemble]
        lm = models.lm and models.lm.codec
        self._lm_lead = columns.of([lm.start])[0] if lm and lm.tags_decoder else None

    def build(self, variant: Variant) -> Lane:
        capacity = self._device.capacity
        rows = Rows.allocate(capacity, self._length, self._columns.kinds)
        cells = max(CELLS_FOR_A_ROW * capacity, (MAX_BEAM + 1) * self._length)
        views = [rows, *(view_of(rows) for _ in range(1, variant.sources))]
        members, total = [], 0.0
        for network, source in product(variant.writers, range(variant.sources)):
            total += self._weights[network]
            share = np.full(capacity, self._weights[network] / total, np.float32)
            members.append(Member(network, views[source], share, source))
        if variant.fused:
            weights = np.ones(capacity, np.float32)
            members.append(Member(len(self._weights), view_of(rows, own_ancestry=True), weights, fused=True))

        innermost = self._device.scorer(members, cells + 1, variant.head, variant.watched)
        scorer: Scorer = innermost
        if variant.sources > 1:
            scorer = MixedSources(scorer, rows, views[1:])
        if variant.fused:
            scorer = ShallowFusion(scorer, rows, members[-1], self._lm_lead, cells)
        ruled: list[rules.Rule] = [rules.well_formed]
        picker: pickers.Picker = pickers.Each() if variant.head == "draw" else pickers.Best()
        if variant.terms:
            picker = banks = Banks(self._columns.spellings)
            ruled.append(banks.constrain)
        if variant.watched:
            return CoveredLane(rows, cells, scorer, ruled, picker, innermost.watcher)
        return Lane(rows, cells, scorer, ruled, picker)
