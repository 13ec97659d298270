"""Kernels that write and read the key-value cache. A cell holds a key and then a value.

Columns are in the order of `interleaved_heads`, so a key's scores for a group of heads are one vector, and
the softmax over keys is lane by lane. Cells lie anywhere, so each row fetches the next row's. The last
fetches its own values while it reads its keys.
"""

import math

import numpy as np

from manyway.ops.compiled import inlined
from manyway.ops.decoding.rows import PANEL
from manyway.ops.simd import (
    LANES,
    Pointer,
    Vector,
    exp,
    fma,
    load,
    maximum,
    offset,
    prefetch,
    splat,
    store,
    total,
    totals_by_lane,
)

_Cells = tuple[Pointer, int]
"""A list of cells, and its length."""


def remember(
    rows: int, part: int, parts: int, cache: Pointer, cells: Pointer, size: int, x: Pointer, x_size: int
) -> None:
    """Copy the last `size` values of each row, its key and value, to its cell."""
    for row in range(rows * part // parts, rows * (part + 1) // parts):
        later = offset(cache, cells[min(row + 2, rows - 1)] * size)
        for index in range(0, size, LANES):
            prefetch(later, index)
            store(cache, cells[row] * size + index, load(x, (row + 1) * x_size - size + index))


def rotate(
    rows: int, part: int, parts: int, x: Pointer, size: int, apart: int, turns: Pointer, positions: Pointer
) -> None:
    """Rotary positions, in place. A row of `turns` has a cosine and a sine where a query has a pair."""
    for row in range(rows * part // parts, rows * (part + 1) // parts):
        turn = offset(turns, positions[row] * size)
        for piece in range(2):
            values = offset(x, (3 * row + piece) * size)
            for pair in range(size // 2):
                first = pair + (pair & -apart)
                a, b, cosine, sine = values[first], values[first + apart], turn[first], turn[first + apart]
                values[first], values[first + apart] = a * cosine - b * sine, a * sine + b * cosine


@inlined
def _score(
    scores: Pointer,
    query: Pointer,
    keys: Pointer,
    fetched: Pointer,
    size: int,
    own: _Cells,
    later: _Cells,
    group_size: int,
    side_by_side: int,
    scale: float,
) -> Vector:
    """One group's scores, and their greatest."""
    peak = splat(-np.inf)
    for place in range(own[1]):
        key = offset(keys, own[0][place] * 2 * size)
        ahead = offset(fetched, later[0][min(place, later[1] - 1)] * 2 * size)
        a = b = c = d = splat(0)
        for index in range(0, group_size, PANEL):
            a = fma(load(query, index), load(key, index), a)
            b = fma(load(query, index + LANES), load(key, index + LANES), b)
            c = fma(load(query, index + 2 * LANES), load(key, index + 2 * LANES), c)
            d = fma(load(query, index + 3 * LANES), load(key, index + 3 * LANES), d)
            prefetch(ahead, index)
            prefetch(ahead, index + 2 * LANES)
        score = totals_by_lane((a + b) + (c + d), side_by_side) * scale
        store(scores, place * LANES, score)
        peak = maximum(peak, score)
    return peak


@inlined
def _mix(
    out: Pointer,
    scores: Pointer,
    peak: Vector,
    values: Pointer,
    size: int,
    own: _Cells,
    later: _Cells,
    group_size: int,
) -> Vector:
    """One group's output. The scores become weights; returns the factor that makes them add up to 1."""
    mass = splat(0)
    for place in range(own[1]):
        weight = exp(load(scores, place * LANES) - peak)
        store(scores, place * LANES, weight)
        mass += weight
    share = 1 / mass
    for index in range(0, group_size, PANEL):
        a = b = c = d = splat(0)
        for place in range(own[1]):
            weight, value = load(scores, place * LANES), offset(values, own[0][place] * 2 * size + index)
            ahead = offset(values, later[0][min(place, later[1] - 1)] * 2 * size + index)
            prefetch(ahead, 0)
            prefetch(ahead, 2 * LANES)
            a = fma(weight, load(value, 0), a)
            b = fma(weight, load(value, LANES), b)
            c = fma(weight, load(value, 2 * LANES), c)
            d = fma(weight, load(value, 3 * LANES), d)
        store(out, index, a * share)
        store(out, index + LANES, b * share)
        store(out, index + 2 * LANES, c * share)
        store(out, index + 3 * LANES, d * share)
    return share


def attend(
    rows: int,
    part: int,
    parts: int,
    out: Pointer,
    size: int,
    query: Pointer,
    query_size: int,
    cache: Pointer,
    table: Pointer,
    table_size: int,
    entries: Pointer,
    lengths: Pointer,
    more: int,
    side_by_side: int,
    groups: int,
    head_size: int,
    scratch: Pointer,
    scratch_size: int,
) -> None:
    """Each row attends to the first `lengths[row] + more` cells of `table[entries[row]]`."""
    scores, group_size = offset(scratch, part * scratch_size), size // groups
    scale = np.float32(1 / math.sqrt(head_size))
    for row in range(rows * part // parts, rows * (part + 1) // parts):
        following = min(row + 1, rows - 1)
        own = offset(table, entries[row] * table_size), lengths[row] + more
        later = offset(table, entries[following] * table_size), lengths[following] + more
        for place in range(own[1], later[1]):
            for index in range(0, 2 * size, 2 * LANES):
                prefetch(cache, later[0][place] * 2 * size + index)
        for start in range(0, size, group_size):
            q, keys = offset(query, row * query_size + start), offset(cache, start)
            values, mixed = offset(keys, size), offset(out, row * size + start)
            fetched = values if following == row else keys
            peak = _score(scores, q, keys, fetched, size, own, later, group_size, side_by_side, scale)
            _mix(mixed, scores, peak, values, size, own, later, group_size)


def attend_covered(
    rows: int,
    part: int,
    parts: int,
    out: Pointer,
    size: int,
    query: Pointer,
    cache: Pointer,
    sources: Pointer,
    longest: int,
    slots: Pointer,
    lengths: Pointer,
    side_by_side: int,
    groups: int,
    head_size: int,
    scratch: Pointer,
    scratch_size: int,
    sensitivity: Pointer,
    sensitivity_size: int,
    counted: Pointer,
    coverage: Pointer,
    ancestry: Pointer,
    positions: Pointer,
) -> None:
    """`attend` to the source, keeping in `coverage[cell]` all the attention that each of its places has had.

    `sensitivity` and `counted` hold a vector for each group: how much of the coverage is added to a head's
    scores, and how much of its weights to the coverage.
    """
    scores, group_size = offset(scratch, part * scratch_size), size // groups
    scale = np.float32(1 / math.sqrt(head_size))
    for row in range(rows * part // parts, rows * (part + 1) // parts):
        own = offset(sources, slots[row] * longest), np.int64(lengths[row])
        position, path = positions[row], offset(ancestry, row * longest)
        before = offset(coverage, path[max(position - 1, 0)] * longest)
        now = offset(coverage, path[position] * longest)
        for place in range(own[1]):
            now[place] = before[place] if position else 0
        for group in range(groups):
            start = group * group_size
            q, keys = offset(query, row * size + start), offset(cache, start)
            values = offset(keys, size)
            peak = _score(scores, q, keys, values, size, own, own, group_size, side_by_side, scale)
            if position:
                peak, gain = splat(-np.inf), load(sensitivity, row * sensitivity_size + group * LANES)
                for place in range(own[1]):
                    score = fma(gain, before[place], load(scores, place * LANES))
                    store(scores, place * LANES, score)
                    peak = maximum(peak, score)
            mixed = offset(out, row * size + start)
            share = _mix(mixed, scores, peak, values, size, own, own, group_size)
            share *= load(counted, group * LANES)
            for place in range(own[1]):
                now[place] += total(load(scores, place * LANES) * share)
