"""Pickers say which candidates survive a step."""

from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from manyway.ops.compiled import compiled
from manyway.ops.decoding.rows import CELL, MAX_BEAM
from manyway.search.tree import Ints

if TYPE_CHECKING:
    from manyway.search.lane import Lane


class Picker(Protocol):
    def roots(self, beam: int) -> int:
        """How many hypotheses a sentence starts with."""
        ...

    def pick(self, lane: "Lane") -> None:
        """Give each open place of each beam a row and one of its candidates in `lane.picks`, or row -1."""
        ...


class Best:
    """The most probable continuations of the whole beam."""

    def roots(self, beam: int) -> int:
        return 1

    def pick(self, lane: "Lane") -> None:
        _pick_best(lane.sentences, lane.nodes, lane.rows.fields, lane.rows.log_probs, lane.picks)


class Each:
    """Every hypothesis goes on with its own first candidate, as independent samples do."""

    def roots(self, beam: int) -> int:
        return beam

    def pick(self, lane: "Lane") -> None:
        ranks = np.arange(MAX_BEAM)
        first, live = lane.sentences["first_row"][:, None], lane.sentences["live"][:, None]
        lane.picks[:, :, 0] = np.where(ranks < live, first + ranks, -1)


@compiled
def _pick_best(sentences: NDArray, nodes: NDArray, fields: Ints, log_probs: NDArray, picks: Ints) -> None:
    """A merge of the rows' candidates, which are already in order."""
    for slot in range(len(sentences)):
        sentence = sentences[slot]
        if sentence["live"] == 0:
            continue
        for pick in range(sentence["beam"] - sentence["finished"]):
            best = -np.inf
            picks[slot, pick, 0] = -1
            for row in range(sentence["first_row"], sentence["first_row"] + sentence["live"]):
                choice = 0
                for earlier in range(pick):
                    choice += picks[slot, earlier, 0] == row
                total = nodes[fields[CELL, row]]["total"] + log_probs[row, choice]
                if total > best:
                    best = total
                    picks[slot, pick, 0], picks[slot, pick, 1] = row, choice
