"""Kernels that write and read the key-value cache. A cell holds a key and then a value."""

import math

import numpy as np

from manyway.ops.decoding.rows import PANEL
from manyway.ops.simd import (
    LANES,
    Pointer,
    exp,
    fma,
    load,
    maximum,
    offset,
    prefetch,
    splat,
    store,
    totals_by_lane,
)


def remember(
    rows: int, part: int, parts: int, cache: Pointer, cells: Pointer, size: int, x: Pointer, x_size: int
) -> None:
    """Copy the last `size` values of each row, its key and value, to its cell."""
    for row in range(rows * part // parts, rows * (part + 1) // parts):
        later = offset(cache, cells[min(row + 2, rows - 1)] * size)
        for index in range(0, size, LANES):
            prefetch(later, index)
            store(cache, cells[row] * size + index, load(x, (row + 1) * x_size - size + index))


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
    """Each row attends to the first `lengths[row] + more` cells of `table[entries[row]]`.

    Columns are in the order of `interleaved_heads`, so a key's scores for a group of heads are one vector,
    and the softmax over keys is lane by lane. Cells lie anywhere, so each row fetches the next row's.
    """
    scores, group_size = offset(scratch, part * scratch_size), size // groups
    scale = np.float32(1 / math.sqrt(head_size))
    for row in range(rows * part // parts, rows * (part + 1) // parts):
        cells, length = offset(table, entries[row] * table_size), lengths[row] + more
        following = min(row + 1, rows - 1)
        later_cells, last = offset(table, entries[following] * table_size), lengths[following] + more - 1
        for place in range(length, last + 1):
            for index in range(0, 2 * size, 2 * LANES):
                prefetch(cache, later_cells[place] * 2 * size + index)
        for start in range(0, size, group_size):
            q, peak = offset(query, row * query_size), splat(-np.inf)
            for place in range(length):
                key = offset(cache, cells[place] * 2 * size)
                later = offset(cache, later_cells[min(place, last)] * 2 * size)
                a = b = c = d = splat(0)
                for index in range(start, start + group_size, PANEL):
                    a = fma(load(q, index), load(key, index), a)
                    b = fma(load(q, index + LANES), load(key, index + LANES), b)
                    c = fma(load(q, index + 2 * LANES), load(key, index + 2 * LANES), c)
                    d = fma(load(q, index + 3 * LANES), load(key, index + 3 * LANES), d)
                    prefetch(later, index)
                    prefetch(later, index + 2 * LANES)
                score = totals_by_lane((a + b) + (c + d), side_by_side) * scale
                store(scores, place * LANES, score)
                peak = maximum(peak, score)
            mass = splat(0)
            for place in range(length):
                weight = exp(load(scores, place * LANES) - peak)
                store(scores, place * LANES, weight)
                mass += weight
            share = 1 / mass
            for index in range(start, start + group_size, PANEL):
                a = b = c = d = splat(0)
                for place in range(length):
                    weight, value = (
                        load(scores, place * LANES),
                        offset(cache, (cells[place] * 2 + 1) * size + index),
                    )
                    later = offset(cache, (later_cells[min(place, last)] * 2 + 1) * size + index)
                    prefetch(later, 0)
                    prefetch(later, 2 * LANES)
                    a = fma(weight, load(value, 0), a)
                    b = fma(weight, load(value, LANES), b)
                    c = fma(weight, load(value, 2 * LANES), c)
                    d = fma(weight, load(value, 3 * LANES), d)
                mixed = offset(out, row * size + index)
                store(mixed, 0, a * share)
                store(mixed, LANES, b * share)
                store(mixed, 2 * LANES, c * share)
                store(mixed, 3 * LANES, d * share)
