"""The hypotheses of every sentence in a lane, as one tree of tokens, and the two halves of a search step.

A node's index is also its cell in the key-value cache, so beams share their common past and nothing is
copied when they are reordered. A finished hypothesis keeps its place in the beam, which narrows by one.
"""

import numpy as np
from numpy.typing import NDArray

from manyway.ops.compiled import compiled
from manyway.ops.decoding.rows import (
    ADAPTER,
    CELL,
    FORBIDDEN,
    FORCED,
    POSITION,
    RANK,
    SLOT,
    SOURCE_LENGTH,
    TOKEN,
    WANTED,
)

NODE = np.dtype(
    [
        ("token", "i4"),
        ("parent", "i4"),
        ("older", "i4"),  # the node that the same sentence made before this one, or -1
        ("total", "f4"),  # log-probability of the hypothesis up to here
        ("common", "i4"),  # the kinds that all its pieces share
    ]
)
SENTENCE = np.dtype(
    [
        ("live", "i4"),  # hypotheses that are still growing; 0 in an empty slot
        ("beam", "i4"),
        ("source_length", "i4"),
        ("adapter", "i4"),
        ("end", "i4"),
        ("frame", "i4"),  # forced tokens that are no part of the translation
        ("scripted", "i4"),  # forced tokens, those included
        ("least", "i4"),  # bounds on the number of pieces
        ("most", "i4"),
        ("forbidden", "i4"),  # kinds of piece
        ("forbidden_first", "i4"),  # more of them, for the first piece that is not forced
        ("position", "i4"),
        ("finished", "i4"),
        ("newest", "i4"),
        ("first_row", "i4"),
    ]
)
Ints = NDArray[np.int32]


@compiled
def _grow(sentence: np.void, nodes: NDArray, free: Ints, parent: int, token: int) -> int:
    """`free` is a stack of cells whose size is kept in `free[0]`."""
    cell = free[free[0]]
    free[0] -= 1
    node = nodes[cell]
    node["token"], node["parent"], node["older"] = token, parent, sentence["newest"]
    node["total"], node["common"] = 0.0, -1
    sentence["newest"] = cell
    return cell


@compiled
def plant(slot: int, token: int, sentences: NDArray, tips: Ints, nodes: NDArray, free: Ints) -> None:
    """Start the sentence's hypotheses from the decoder's first token."""
    sentence = sentences[slot]
    for rank in range(sentence["live"]):
        tips[slot, rank] = _grow(sentence, nodes, free, np.int64(-1), token)


@compiled
def uproot(slot: int, sentences: NDArray, nodes: NDArray, free: Ints) -> None:
    """Empty the slot and give its cells back."""
    cell = sentences[slot]["newest"]
    while cell >= 0:
        free[0] += 1
        free[free[0]] = cell
        cell = nodes[cell]["older"]
    sentences[slot]["live"] = 0


@compiled
def plan(sentences: NDArray, tips: Ints, nodes: NDArray, fields: Ints, ancestry: Ints) -> int:
    """Lay out one row for each live hypothesis, and return how many there are."""
    row = 0
    for slot in range(len(sentences)):
        sentence = sentences[slot]
        sentence["first_row"] = row
        for rank in range(sentence["live"]):
            cell = tips[slot, rank]
            fields[TOKEN, row] = nodes[cell]["token"]
            fields[POSITION, row] = sentence["position"]
            fields[CELL, row] = cell
            fields[SLOT, row] = slot
            fields[RANK, row] = rank
            fields[SOURCE_LENGTH, row] = sentence["source_length"]
            fields[ADAPTER, row] = sentence["adapter"]
            fields[WANTED, row] = sentence["beam"] - sentence["finished"]
            fields[FORCED, row] = -1
            fields[FORBIDDEN, row] = 0
            for position in range(sentence["position"], -1, -1):
                ancestry[row, position] = cell
                cell = nodes[cell]["parent"]
            row += 1
    return row


@compiled
def advance(
    sentences: NDArray,
    tips: Ints,
    ends: Ints,
    nodes: NDArray,
    free: Ints,
    picks: Ints,
    fields: Ints,
    candidates: Ints,
    log_probs: NDArray[np.float32],
    kinds: NDArray[np.uint8],
    done: Ints,
) -> int:
    """Grow the picked candidates. Lists the slots that have ended in `done`, and returns their number."""
    count = 0
    for slot in range(len(sentences)):
        sentence = sentences[slot]
        if sentence["live"] == 0:
            continue
        live = 0
        for pick in range(sentence["beam"] - sentence["finished"]):
            row, choice = picks[slot, pick, 0], picks[slot, pick, 1]
            if row < 0 or not log_probs[row, choice] > -np.inf:
                continue
            parent, token = np.int64(fields[CELL, row]), np.int64(candidates[row, choice])
            cell = _grow(sentence, nodes, free, parent, token)
            is_piece = sentence["position"] >= sentence["frame"]
            if is_piece:
                nodes[cell]["total"] = nodes[parent]["total"] + log_probs[row, choice]
                nodes[cell]["common"] = nodes[parent]["common"] & kinds[token]
            if is_piece and token == sentence["end"]:
                ends[slot, sentence["finished"]] = cell
                sentence["finished"] += 1
            else:
                tips[slot, live] = cell
                live += 1
        sentence["live"] = live
        sentence["position"] += 1
        if live == 0:
            done[count] = slot
            count += 1
    return count


@compiled
def spell(slot: int, sentences: NDArray, ends: Ints, nodes: NDArray, tokens: Ints, totals: NDArray) -> int:
    """Write each finished hypothesis, last token first, after its length. Returns their number."""
    sentence = sentences[slot]
    for rank in range(sentence["finished"]):
        cell, length = ends[slot, rank], 0
        totals[rank] = nodes[cell]["total"]
        while nodes[cell]["parent"] >= 0:
            length += 1
            tokens[rank, length] = nodes[cell]["token"]
            cell = nodes[cell]["parent"]
        tokens[rank, 0] = length - sentence["frame"]
    return sentence["finished"]
