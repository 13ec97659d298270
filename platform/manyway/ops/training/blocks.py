"""Matrix products in bfloat16, on the decoder's inner loop, fused with what follows them.

Each thread takes blocks of the result, and packs what a block needs into scratch that stays in its
second-level cache. A step is two neighbouring bfloat16s along the depth, moved about as one float.
A side is `(address, stride across, stride along the depth)`, and one of its strides is 1.
"""

from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from manyway.ops.compiled import compiled_without_gil, inlined, threaded
from manyway.ops.decoding.rows import PANEL
from manyway.ops.decoding.tile import TILE_ROWS, tile
from manyway.ops.simd import LANES, fma, load, on_stack, prefetch, splat, store
from manyway.ops.training.rows import FLOAT, finished
from manyway.ops.training.vectors import claim, paired, pointer, transpose

DEPTH_UNIT = _LINE = 2 * LANES
_THIRD = 1 << 17
_COUNTERS = 2 * LANES
SCRATCH = _COUNTERS + 3 * _THIRD + LANES
"""Floats for each thread: counts of its blocks that are taken, and thirds for two packed sides and sums."""

_STRIP = 16 * TILE_ROWS
_LONGEST_WHOLE, _BLOCK = 2048, 256
"""A depth up to the longest is done at once if the rows need no packing. Else blocks are cubes."""
_BRAIN = np.uint16(0)
_TILE_SIZE, _SQUARE = TILE_ROWS * PANEL, LANES * LANES


@inlined
def _share(size: int, unit: int, most: int, multiple: int) -> int:
    """The size of the fewest even blocks, of whole units and at most `most`, that come to a multiple."""
    blocks = -(-size // (most * multiple)) * multiple
    return -(-size // (blocks * unit)) * unit


@inlined
def _triple(values: NDArray) -> Any:
    return values[0], values[1], values[2]


@inlined
def _moved(side: Any, across: int, along: int) -> Any:
    return side[0] + 2 * (across * side[1] + along * side[2]), side[1], side[2]


@inlined
def _fetch(side: Any, size: int, depth: int, turn: int, turns: int) -> None:
    """Start to bring in one turn's share of a side."""
    runs, length, stride = (size, depth, side[1]) if side[2] == 1 else (depth, size, side[2])
    for run in range(turn, runs, turns):
        for place in range(0, length, _LINE):
            prefetch(pointer(side[0], _BRAIN), run * stride + place)


@compiled_without_gil
def _pack_panels(side: Any, panels: Any, columns: int, steps: int) -> None:
    if side[2] == 1:
        for column in range(0, columns, LANES):
            source = pointer(_moved(side, column, 0)[0], FLOAT)
            target = panels + (column // PANEL * PANEL * steps + column % PANEL)
            for step in range(0, steps, LANES):
                transpose(source + step, side[1] // 2, target + step * PANEL, PANEL)
        return
    for step in range(steps):
        first = pointer(side[0], _BRAIN) + 2 * step * side[2]
        for column in range(0, columns, LANES):
            at = (column // PANEL * steps + step) * PANEL + column % PANEL
            store(panels, at, paired(first + column, first + (side[2] + column)))


@compiled_without_gil
def _pack_rows(side: Any, out: Any, rows: int, steps: int) -> None:
    if side[2] == 1:
        for row in range(rows):
            for step in range(0, steps, LANES):
                store(out, row * steps + step, load(pointer(_moved(side, row, 0)[0], FLOAT), step))
        return
    square = on_stack(_SQUARE, np.float32)
    for step in range(0, steps, LANES):
        for row in range(0, rows, LANES):
            for place in range(LANES):
                first = pointer(side[0], _BRAIN) + (2 * (step + place) * side[2] + row)
                store(square, place * LANES, paired(first, first + side[2]))
            transpose(square, LANES, out + (row * steps + step), steps)


@inlined
def _write(sums: Any, out: Any, after: Any, at: int, column: int, count: int) -> None:
    """One row of a tile."""
    (y, is_float, added, scale, added_scale), (bias, relu, rate, seed) = out, after
    for lane in range(0, count, LANES):
        i = at + lane
        value = finished(load(sums, lane) * scale, _BRAIN, bias, column + lane, relu, rate, seed + i)
        if added:
            before = load(pointer(added, FLOAT), i) if is_float else load(pointer(added, _BRAIN), i)
            value = fma(before, added_scale, value)
        if is_float:
            store(pointer(y, FLOAT), i, value)
        else:
            store(pointer(y, _BRAIN), i, value)


@compiled_without_gil
def _block(scratch: int, job: Any, after: Any, place: Any, whole: bool, is_packed: bool) -> None:
    ((_, columns, depth), a, b, out), (top, left, tall, wide) = job, place
    y, size, added = out[0], 4 if out[1] else 2, out[2]
    panels, packed = pointer(scratch, FLOAT), scratch + 4 * _THIRD
    fresh, chosen = on_stack(_TILE_SIZE, np.float32), on_stack(TILE_ROWS, np.int64)
    most, across = depth if whole else _BLOCK, -(-wide // PANEL)
    for start in range(0, depth, most):
        steps, is_last = min(most, depth - start) // 2, start + most >= depth
        if not is_packed:
            _pack_panels(_moved(b, left, start), panels, wide, steps)
        if not whole:
            _pack_rows(_moved(a, top, start), pointer(packed, FLOAT), tall, steps)
        x, turns = pointer(_moved(a, top, 0)[0] if whole else packed, _BRAIN), -(-tall // TILE_ROWS) * across
        for first in range(0, tall, TILE_ROWS):
            count = min(TILE_ROWS, tall - first)
            for row in range(TILE_ROWS):
                chosen[row] = first + row
            for panel in range(across):
                column, turn = left + panel * PANEL, first // TILE_ROWS * across + panel
                corner, held = (top + first) * columns + column, panels + (2 * _THIRD + turn * _TILE_SIZE)
                if whole:
                    _fetch(_moved(a, top + first + TILE_ROWS, 0), TILE_ROWS, depth, panel, across)
                elif not is_last:
                    _fetch(_moved(a, top, start + most), tall, most, turn, turns)
                    _fetch(_moved(b, left, start + most), wide, most, turn, turns)
                for row in range(count if is_last else 0):
                    for byte in range(0, PANEL * size, 2 * _LINE):
                        at = (corner + row * columns) * size + byte
                        prefetch(pointer(y + at, _BRAIN), 0)
                        prefetch(pointer((added or y) + at, _BRAIN), 0)
                sums = fresh if start or is_last else held
                tile(sums, x, chosen, count, panels + panel * PANEL * steps, steps, 0, 1)
                for i in range(0, count * PANEL if start else 0, LANES):
                    store(fresh if is_last else held, i, load(fresh, i) + load(held, i))
                for row in range(count if is_last else 0):
                    lanes = min(PANEL, left + wide - column)
                    _write(fresh + row * PANEL, out, after, corner + row * columns, column, lanes)


@compiled_without_gil
def _blocks(part: int, scratch: NDArray, given: NDArray, scales: NDArray, number: int, after: Any) -> None:
    """A thread does its own share of the blocks, and then helps the others, which may have been held up."""
    job = _triple(given[0]), _triple(given[1]), _triple(given[2]), (*_triple(given[3]), scales[0], scales[1])
    (rows, columns, depth), parts = job[0], len(scratch)
    whole = job[1][2] == 1 and depth <= _LONGEST_WHOLE
    width = _share(columns, PANEL, 2 * _THIRD // depth // PANEL * PANEL if whole else _BLOCK, 1)
    across = -(-columns // width)
    tall = parts if across < parts else 1
    height = _share(rows, TILE_ROWS, _STRIP, parts) if whole else _share(rows, LANES, _BLOCK, tall)
    down, packed = -(-rows // height), -1
    own = (scratch[part].ctypes.data + 4 * _COUNTERS + 63) // 64 * 64
    for turn in range(parts):
        owner = (part + turn) % parts
        first, count = down * owner // parts, down * (owner + 1) // parts - down * owner // parts
        counter = scratch[owner].ctypes.data + 8 * number
        for _ in range(count * across):
            unit = claim(counter)
            if unit >= count * across:
                break
            top, left = (first + unit % count) * height, unit // count * width
            place = top, left, min(height, rows - top), min(width, columns - left)
            _block(own, job, after, place, whole, whole and left == packed)
            packed = left


@threaded
def multiply(scratch: NDArray, jobs: NDArray, scales: NDArray, after: Any) -> None:
    """y = dropout(relu(scale * a @ b + bias)) + added_scale * added, with a thread for each row of `scratch`.

    A job is four triples: rows, columns and depth; a; b; and y, whether it is fp32, and added. It has two
    `scales`. `after` is `(bias, relu, rate, seed)`.
    """
    for part in range(len(scratch)):
        store(pointer(scratch[part].ctypes.data, FLOAT), 0, splat(0))
    for part in numba.prange(len(scratch)):
        for number in range(len(jobs)):
            _blocks(np.int64(part), scratch, jobs[number], scales[number], number, after)
