"""Kernels for recurrent cells, and for the gate of deep fusion. A state is an output and then a memory."""

import numpy as np

from manyway.ops.compiled import inlined
from manyway.ops.decoding.rows import PANEL
from manyway.ops.decoding.tile import TILE_ROWS, tile
from manyway.ops.plain import GATES
from manyway.ops.simd import (
    LANES,
    Pointer,
    fma,
    load,
    offset,
    on_stack,
    sigmoid,
    splat,
    store,
    tanh,
)

_GRU, _TILE_SIZE = GATES["gru"], TILE_ROWS * PANEL


def gate(rows: int, part: int, parts: int, out: Pointer, gates: Pointer, x: Pointer, size: int) -> None:
    for index in range(rows * part // parts * size, rows * (part + 1) // parts * size, LANES):
        store(out, index, sigmoid(load(gates, index)) * load(x, index))


def recall(
    rows: int,
    part: int,
    parts: int,
    states: Pointer,
    size: int,
    cache: Pointer,
    ancestry: Pointer,
    longest: int,
    positions: Pointer,
) -> None:
    """Each row's state after its last token, or zeros."""
    for row in range(rows * part // parts, rows * (part + 1) // parts):
        before = offset(cache, ancestry[row * longest + max(positions[row] - 1, 0)] * size)
        for index in range(0, size, LANES):
            store(states, row * size + index, load(before, index) if positions[row] else splat(0))


@inlined
def _transition(state: Pointer, size: int, gates: int, summed: Pointer, inputs: Pointer, read: int) -> None:
    """`summed` is what the state gives the gates. The token's `inputs` count `read` times."""
    for index in range(0, size, LANES):
        first = sigmoid(fma(load(inputs, index), read, load(summed, index)))
        keep = sigmoid(fma(load(inputs, size + index), read, load(summed, size + index)))
        given, own = load(inputs, 2 * size + index) * read, load(summed, 2 * size + index)
        if gates == _GRU:
            new = tanh(fma(first, own, given))
            store(state, index, fma(keep, load(state, index) - new, new))
        else:
            memory = fma(keep, load(state, size + index), first * tanh(given + own))
            show = sigmoid(fma(load(inputs, 3 * size + index), read, load(summed, 3 * size + index)))
            store(state, size + index, memory)
            store(state, index, show * tanh(memory))


def recur(
    rows: int,
    part: int,
    parts: int,
    out: Pointer,
    inputs: Pointer,
    states: Pointer,
    operands: Pointer,
    summed: Pointer,
    size: int,
    gates: int,
    depth: int,
    starts: Pointer,
    lengths: Pointer,
    whole: int,
    backward: int,
    factor: int,
    panels: Pointer,
    panel_size: int,
    steps: int,
    scales: Pointer,
    bias: Pointer,
) -> None:
    """Along `whole` sentences from a state of zeros, or else one token on from each row's state.

    A few sentences go in step. Each works in its first row of `states`, `operands` and `summed`. An output
    lies between -1 and 1, so one `factor` turns any into an operand of the product.
    """
    sums, firsts = on_stack(_TILE_SIZE, np.float32), on_stack(TILE_ROWS, np.int64)
    row, end, columns = rows * part // parts, rows * (part + 1) // parts, gates * size
    while row < end:
        count = longest = 0
        while row < end and count < TILE_ROWS:
            if starts[row] == row:
                firsts[count] = row
                count, longest = count + 1, max(longest, lengths[row] if whole else 1)
                for index in range(0, 2 * size * whole, LANES):
                    store(states, 2 * row * size + index, splat(0))
            row += 1
        for time in range(longest * depth):
            done, transition = divmod(time, depth)
            for place in range(count):
                for index in range(0, size, LANES):
                    output = load(states, 2 * firsts[place] * size + index)
                    store(operands, firsts[place] * size + index, output * factor)
            for column in range(0, columns, PANEL):
                at = transition * columns + column
                tile(sums, operands, firsts, count, offset(panels, at // PANEL * panel_size), steps, 0, 1)
                for place in range(count):
                    for lane in range(0, PANEL, LANES):
                        y = fma(
                            load(sums, place * PANEL + lane), load(scales, at + lane), load(bias, at + lane)
                        )
                        store(summed, firsts[place] * columns + column + lane, y)
            for place in range(count):
                first = firsts[place]
                length = lengths[first] if whole else 1
                if done < length:
                    token = first + (length - 1 - done if backward else done)
                    state, given = offset(states, 2 * first * size), offset(inputs, token * columns)
                    _transition(
                        state, size, gates, offset(summed, first * columns), given, int(not transition)
                    )
                    for index in range(0, size, LANES):
                        store(out, token * size + index, load(state, index))
