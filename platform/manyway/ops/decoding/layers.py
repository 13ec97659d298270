"""Kernels that work on one row at a time; `team` says how they are called.

Rows are fp32 or bfloat16, and padded with zeros to a multiple of `PANEL`. No row's result depends on another
row, on the number of rows or on the number of threads.
"""

import math

import numpy as np

from manyway.ops.compiled import inlined
from manyway.ops.decoding.rows import PANEL
from manyway.ops.plain import NORM_EPSILON
from manyway.ops.simd import (
    LANES,
    Pointer,
    element,
    fma,
    greatest,
    load,
    magnitude,
    maximum,
    offset,
    splat,
    store,
    total,
)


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


def add_rows(
    rows: int, part: int, parts: int, x: Pointer, size: int, table: Pointer, chosen: Pointer
) -> None:
    for row in range(rows * part // parts, rows * (part + 1) // parts):
        for index in range(0, size, LANES):
            store(
                x, row * size + index, load(x, row * size + index) + load(table, chosen[row] * size + index)
            )


@inlined
def _normalise(out: Pointer, x: Pointer, size: int, width: int, affine: Pointer) -> None:
    a = b = c = d = splat(0)
    for index in range(0, size, PANEL):
        a, b = a + load(x, index), b + load(x, index + LANES)
        c, d = c + load(x, index + 2 * LANES), d + load(x, index + 3 * LANES)
    mean = total((a + b) + (c + d)) / np.float32(width)
    a = b = c = d = splat(0)
    for index in range(0, size, PANEL):
        e, f = load(x, index) - mean, load(x, index + LANES) - mean
        g, h = load(x, index + 2 * LANES) - mean, load(x, index + 3 * LANES) - mean
        a, b, c, d = fma(e, e, a), fma(f, f, b), fma(g, g, c), fma(h, h, d)
    variance = (total((a + b) + (c + d)) - np.float32(size - width) * mean * mean) / np.float32(width)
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


@inlined
def _to_bytes(out: Pointer, x: Pointer, size: int) -> float:
    a = b = c = d = splat(1e-20)
    for index in range(0, size, PANEL):
        a = maximum(a, magnitude(load(x, index)))
        b = maximum(b, magnitude(load(x, index + LANES)))
        c = maximum(c, magnitude(load(x, index + 2 * LANES)))
        d = maximum(d, magnitude(load(x, index + 3 * LANES)))
    peak = greatest(maximum(maximum(d, c), maximum(b, a)))
    factor = np.float32(127) / peak
    for index in range(0, size, PANEL):
        for lane in range(0, PANEL, LANES):
            store(out, index + lane, load(x, index + lane) * factor)
    return peak / np.float32(127)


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
    normed = offset(scratch, part * scratch_size)
    for row in range(rows * part // parts, rows * (part + 1) // parts):
        if width:
            _normalise(normed, offset(x, row * size), size, width, affine)
            scales[row] = _to_bytes(offset(out, row * size), normed, size)
        else:
            scales[row] = _to_bytes(offset(out, row * size), offset(x, row * size), size)
