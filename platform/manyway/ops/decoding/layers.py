"""Kernels for the network's layers; `team` says how they are called.

Rows are fp32, and padded with zeros to a multiple of `PANEL`. No row's result depends on another row, on
the number of rows or on the number of threads.
"""

import math

import numpy as np

from manyway.ops.decoding.compiled import inlined
from manyway.ops.decoding.rows import PANEL
from manyway.ops.decoding.simd import (
    LANES,
    Pointer,
    Vector,
    element,
    exp,
    fma,
    greatest,
    load,
    magnitude,
    maximum,
    offset,
    on_stack,
    prefetch,
    splat,
    store,
    total,
    totals_by_lane,
)
from manyway.ops.decoding.tile import TILE_ROWS, tile
from manyway.ops.plain import NORM_EPSILON

ACTIVATIONS = (None, "relu", "gelu", "silu")
_GELU, _SILU = ACTIVATIONS.index("gelu"), ACTIVATIONS.index("silu")
BLOCK_ROWS = 16 * TILE_ROWS
"""Rows that meet a panel while it is in the nearest cache."""
TILE_SIZE = TILE_ROWS * PANEL


def embed(
    rows: int,
    part: int,
    parts: int,
    out: Pointer,
    size: int,
    tokens: Pointer,
    positions: Pointer,
    sinusoids: Pointer,
    panels: Pointer,
    panel_size: int,
    first: int,
    together: int,
    scales: Pointer,
    scale: Pointer,
) -> None:
    """Reads the output layer's packed matrix, whose panels keep `together` inputs side by side."""
    for row in range(rows * part // parts, rows * (part + 1) // parts):
        token = tokens[row]
        column = token // PANEL * panel_size + first + token % PANEL * together
        for index in range(size):
            out[row * size + index] = element(
                panels, column + (index & -together) * PANEL + (index & (together - 1))
            )
        factor = scales[token] * scale[0]
        for index in range(0, size, LANES):
            position = load(sinusoids, positions[row] * size + index)
            store(out, row * size + index, fma(load(out, row * size + index), factor, position))


@inlined
def _normalise(out: Pointer, x: Pointer, size: int, width: int, affine: Pointer) -> None:
    even = odd = splat(0)
    for index in range(0, size, 2 * LANES):
        even += load(x, index)
        odd += load(x, index + LANES)
    mean = total(even + odd) / np.float32(width)
    even = odd = splat(0)
    for index in range(0, size, 2 * LANES):
        a, b = load(x, index) - mean, load(x, index + LANES) - mean
        even, odd = fma(a, a, even), fma(b, b, odd)
    variance = (total(even + odd) - np.float32(size - width) * mean * mean) / np.float32(width)
    factor = np.float32(1) / math.sqrt(abs(variance) + np.float32(NORM_EPSILON))
    for index in range(0, size, LANES):
        store(
            out, index, fma((load(x, index) - mean) * factor, load(affine, index), load(affine, size + index))
        )


def norm(
    rows: int, part: int, parts: int, out: Pointer, x: Pointer, size: int, width: int, affine: Pointer
) -> None:
    """`width` is `size` without its padding. `affine` is the weights, then the biases."""
    for row in range(rows * part // parts, rows * (part + 1) // parts):
        _normalise(offset(out, row * size), offset(x, row * size), size, width, affine)


def quantise(
    rows: int,
    part: int,
    parts: int,
    out: Pointer,
    scales: Pointer,
    x: Pointer,
    size: int,
    width: int,
    affine: Pointer,
    scratch: Pointer,
    scratch_size: int,
) -> None:
    """To bytes with a scale for each row; after a norm, unless `width` is 0."""
    for row in range(rows * part // parts, rows * (part + 1) // parts):
        values = offset(x, row * size)
        if width:
            normed = offset(scratch, part * scratch_size)
            _normalise(normed, values, size, width, affine)
            values = normed
        even = odd = splat(1e-20)
        for index in range(0, size, 2 * LANES):
            even = maximum(even, magnitude(load(values, index)))
            odd = maximum(odd, magnitude(load(values, index + LANES)))
        peak = greatest(maximum(odd, even))
        scales[row] = peak / np.float32(127)
        factor = np.float32(127) / peak
        for index in range(0, size, LANES):
            store(out, row * size + index, load(values, index) * factor)


@inlined
def _smooth(y: Vector, activation: int) -> Vector:
    """GELU and SiLU both fall short of ReLU by |y| times their distribution's tail."""
    size = magnitude(y)
    if activation == _SILU:
        odds = exp(0 - size)
        tail = odds / (odds + 1)
    else:  # Abramowitz and Stegun 26.2.17, within 1e-7
        t = 1 / fma(size, 0.2316419, 1)
        series = fma(
            fma(fma(fma(t, 1.330274429, -1.821255978), t, 1.781477937), t, -0.356563782), t, 0.31938153
        )
        tail = series * t * exp(size * size * -0.5) * (1 / math.sqrt(2 * math.pi))
    return maximum(0, y) - size * tail


def product(
    rows: int,
    part: int,
    parts: int,
    out: Pointer,
    x: Pointer,
    row_scales: Pointer,
    panels: Pointer,
    panel_count: int,
    panel_size: int,
    steps: int,
    scales: Pointer,
    bias: Pointer,
    activation: int,
    residual: Pointer,
    has_residual: int,
) -> None:
    """residual + activation(x @ weights + bias)"""
    sums, chosen = on_stack(TILE_SIZE, np.float32), on_stack(TILE_ROWS, np.int64)
    tiles, blocks = -(-rows // TILE_ROWS), -(-rows // BLOCK_ROWS)
    for unit in range(blocks * panel_count * part // parts, blocks * panel_count * (part + 1) // parts):
        block, panel = unit // panel_count, unit % panel_count
        weights, column = offset(panels, panel * panel_size), panel * PANEL
        start, end = tiles * block // blocks * TILE_ROWS, min(tiles * (block + 1) // blocks * TILE_ROWS, rows)
        for first in range(start, end, TILE_ROWS):
            count = min(TILE_ROWS, end - first)
            for place in range(TILE_ROWS):
                chosen[place] = first + place
            ahead = offset(weights, panel_size + (first - start) // TILE_ROWS % 4 * (panel_size // 4))
            tile(sums, x, chosen, count, weights, steps, ahead)
            for place in range(count):
                at, row_scale = (first + place) * panel_count * PANEL + column, row_scales[first + place]
                for lane in range(0, PANEL, LANES):
                    scale = load(scales, column + lane) * row_scale
                    y = fma(load(sums, place * PANEL + lane), scale, load(bias, column + lane))
                    if activation >= _GELU:
                        y = _smooth(y, activation)
                    elif activation:
                        y = maximum(0, y)
                    store(out, at + lane, y + load(residual, at + lane) if has_residual else y)


def remember(
    rows: int, part: int, parts: int, cache: Pointer, cells: Pointer, size: int, x: Pointer, x_size: int
) -> None:
    """Copy the last `size` values of each row, its key and value, to its cell."""
    for row in range(rows * part // parts, rows * (part + 1) // parts):
        for index in range(0, size, LANES):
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
    and the softmax over keys is lane by lane.
    """
    scores, group_size = offset(scratch, part * scratch_size), size // groups
    scale = np.float32(1 / math.sqrt(head_size))
    for row in range(rows * part // parts, rows * (part + 1) // parts):
        cells, length = offset(table, entries[row] * table_size), lengths[row] + more
        for start in range(0, size, group_size):
            q, peak = offset(query, row * query_size), splat(-np.inf)
            for place in range(length):
                key = offset(cache, cells[place] * 2 * size)
                a = b = c = d = splat(0)
                for index in range(start, start + group_size, PANEL):
                    a = fma(load(q, index), load(key, index), a)
                    b = fma(load(q, index + LANES), load(key, index + LANES), b)
                    c = fma(load(q, index + 2 * LANES), load(key, index + 2 * LANES), c)
                    d = fma(load(q, index + 3 * LANES), load(key, index + 3 * LANES), d)
                    prefetch(key, size + index)
                    prefetch(key, size + index + 2 * LANES)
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
                    a = fma(weight, load(value, 0), a)
                    b = fma(weight, load(value, LANES), b)
                    c = fma(weight, load(value, 2 * LANES), c)
                    d = fma(weight, load(value, 3 * LANES), d)
                mixed = offset(out, row * size + index)
                store(mixed, 0, a * share)
                store(mixed, LANES, b * share)
                store(mixed, 2 * LANES, c * share)
                store(mixed, 3 * LANES, d * share)
