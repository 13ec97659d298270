"""Terms that a translation must contain, by dynamic beam allocation (Post and Vilar, 2018).

The beam is shared among banks of hypotheses that have come equally far with the terms, so a term is tried
at every place and the model chooses among them. Terms are recognised in the text, however it was spelt.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from manyway.ops.decoding.rows import CELL, FORBIDDEN, FORCED, MAX_BEAM
from manyway.search.lane import Lane
from manyway.search.request import Term, Terms
from manyway.search.rules import END, END_PROBE, RUNS_ON


class _Progress(NamedTuple):
    spelt: bytes
    missing: tuple[Term, ...]
    at_edge: bool
    """It ends in a term that another letter would spoil."""
    pending: tuple[int, ...] = ()
    """The rest of the term that it was made to begin."""
    begun: int = 0
    """The pieces of that term so far."""


class _Option(NamedTuple):
    total: float
    row: int
    choice: int
    ends: bool
    progress: _Progress


class Banks:
    """A picker and, as `constrain`, its rule. Its scorer must answer probes."""

    def __init__(self, spellings: Sequence[bytes]) -> None:
        self._spellings = spellings
        self._live: dict[int, list[_Progress]] = {}
        self._probed: dict[int, list[tuple[int, ...]]] = {}

    def roots(self, beam: int) -> int:
        return 1

    def constrain(self, lane: Lane, count: int) -> None:
        """No end while a term is missing; and each missing term's first piece is to be scored."""
        fields, kinds = lane.rows.fields, lane.rows.kinds
        for slot, request in lane.requests.items():
            assert request.terms
            if lane.sentences["position"][slot] == 0:
                self._live[slot] = [_Progress(b"", request.terms.wanted, False)]
            for row, progress in enumerate(self._live[slot], int(lane.sentences["first_row"][slot])):
                if progress.pending and fields[FORCED, row] < 0:
                    fields[FORCED, row] = progress.pending[0]
                forbidden, probed = int(fields[FORBIDDEN, row]), []
                if fields[FORCED, row] < 0:
                    ways_of = Term.ways_before if request.terms.backward else Term.ways_after
                    ways = (way for term in progress.missing for way in ways_of(term, progress.spelt))
                    probed = [way for way in dict.fromkeys(ways) if not kinds[way[0]] & forbidden][
                        : END_PROBE - MAX_BEAM
                    ]
                self._probed[row] = probed
                lane.rows.candidates[row, MAX_BEAM : MAX_BEAM + len(probed)] = [way[0] for way in probed]
                fields[FORBIDDEN, row] = forbidden | END * bool(progress.missing) | RUNS_ON * progress.at_edge

    def pick(self, lane: Lane) -> None:
        for slot in lane.requests:
            sentence = lane.sentences[slot]
            places = int(sentence["beam"] - sentence["finished"])
            options = sorted(self._options(lane, slot, places), key=lambda option: -option.total)
            # Only its cap ends a hypothesis that lacks a term, and it is kept only for want of a better one.
            lacking = (len(option.progress.missing) for option in options)
            fewest = 0 if sentence["finished"] else min(lacking, default=0)
            banks: dict[tuple[int, int], dict[tuple, _Option]] = defaultdict(dict)
            for option in options:
                spelt, missing, _, pending, begun = option.progress
                if not option.ends or len(missing) <= fewest:
                    banks[len(missing), -begun].setdefault((spelt, pending, option.ends), option)
            turns = chain.from_iterable(zip_longest(*(banks[key].values() for key in sorted(banks))))
            picked = [option for option in turns if option][:places]
            lane.picks[slot, :places, 0] = -1
            if picked:
                lane.picks[slot, : len(picked)] = [(option.row, option.choice) for option in picked]
            self._live[slot] = [option.progress for option in picked if not option.ends]

    def _options(self, lane: Lane, slot: int, places: int) -> list[_Option]:
        """The beam's best candidates, each row's own best, and the beginnings of missing terms."""
        request, rows, live = lane.requests[slot], lane.rows, self._live[slot]
        assert request.terms
        first, in_frame = (
            int(lane.sentences["first_row"][slot]),
            lane.sentences["position"][slot] < len(request.frame) - 1,
        )
        mine = slice(first, first + len(live))
        totals = lane.nodes["total"][rows.fields[CELL, mine], None] + rows.log_probs[mine]
        best = np.argsort(-totals[:, :places], axis=None, kind="stable")[:places].tolist()
        free = {divmod(index, places) for index in best} | {(rank, 0) for rank in range(len(live))}
        probes = [
            (rank, MAX_BEAM + probe)
            for rank in range(len(live))
            for probe in range(len(self._probed[first + rank]))
        ]
        options = []
        for rank, choice in [*sorted(free), *probes]:
            if (total := totals.item(rank, choice)) > -np.inf:
                row, before = first + rank, live[rank]
                token = rows.candidates.item(row, choice)
                way = self._probed[row][choice - MAX_BEAM] if choice >= MAX_BEAM else before.pending
                after = _extend(before, self._spellings[token], way, request.terms)
                options.append(_Option(total, row, choice, token == request.end and not in_frame, after))
        return options


def _extend(before: _Progress, piece: bytes, way: tuple[int, ...], terms: Terms) -> _Progress:
    """`way` is what was left of a term, from this piece on."""
    spelt = piece + before.spelt if terms.backward else before.spelt + piece
    if len(way) > 1:
        return _Progress(spelt, before.missing, False, way[1:], before.begun + 1)
    if terms.backward:  # a term that the next piece spoils is just missing again
        return _Progress(spelt, terms.check(spelt)[0], False)
    if not before.at_edge and terms.last_bytes.isdisjoint(piece):
        return _Progress(spelt, before.missing, False)
    return _Progress(spelt, *terms.check(spelt))
