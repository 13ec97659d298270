"""Rules say what a row must or may not choose, before the network is asked."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from numpy.typing import NDArray

from manyway.ops.compiled import compiled
from manyway.ops.decoding.rows import CANDIDATES, CELL, FORBIDDEN, FORCED, SLOT
from manyway.search.tree import Ints

if TYPE_CHECKING:
    from manyway.search.lane import Lane

BANNED, END, BLANK, SPACE, LINE_BREAK, UNSPACED, RUNS_ON = (1 << bit for bit in range(7))
"""Kinds of token. Spaces and marks are blank. The last two start with no space, and with a letter."""
END_PROBE = CANDIDATES - 1
"""The last probe is kept for the end mark."""

Rule = Callable[["Lane", int], None]
"""Sets `FORCED`, or adds to `FORBIDDEN`, in that many of the lane's rows."""


def well_formed(lane: "Lane", count: int) -> None:
    """A translation follows its script, shows something, and keeps to its sentence's bounds."""
    _well_formed(count, lane.sentences, lane.scripts, lane.nodes, lane.rows.fields)


@compiled
def _well_formed(count: int, sentences: NDArray, scripts: Ints, nodes: NDArray, fields: Ints) -> None:
    for row in range(count):
        slot = fields[SLOT, row]
        sentence = sentences[slot]
        position = sentence["position"]
        pieces = position - sentence["frame"]
        if position < sentence["scripted"]:
            fields[FORCED, row] = scripts[slot, position]
        elif pieces >= sentence["most"]:
            fields[FORCED, row] = sentence["end"]
        forbidden = BANNED | sentence["forbidden"]
        if position == sentence["scripted"]:
            forbidden |= sentence["forbidden_first"]
        if pieces < sentence["least"]:
            forbidden |= END
        common = nodes[fields[CELL, row]]["common"]
        if common & BLANK:
            # One space may open a translation: it is how a word without a piece of its own begins.
            may_wait = pieces + 1 < sentence["most"] and not (pieces and common & SPACE)
            forbidden |= END if may_wait else END | BLANK
        fields[FORBIDDEN, row] |= forbidden
