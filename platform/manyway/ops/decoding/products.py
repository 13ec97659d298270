"""Kernels for products with packed weights, fused with what follows them."""

import math

import numpy as np

from manyway.ops.compiled import inlined
from manyway.ops.decoding.rows import PANEL
from manyway.ops.decoding.tile import TILE_ROWS, tile
from manyway.ops.simd import (
    LANES,
    Pointer,
    Vector,
    exp,
    fma,
    load,
    magnitude,
    maximum,
    offset,
    on_stack,
    store,
)

ACTIVATIONS = (None, "relu", "gelu", "silu")
_GELU, _SILU = ACTIVATIONS.index("gelu"), ACTIVATIONS.index("silu")
BLOCK_ROWS = 16 * TILE_ROWS
"""Rows that meet a panel while it is in the nearest cache."""
_TILE_SIZE = TILE_ROWS * PANEL


@inlined
def _activate(y: Vector, activation: int) -> Vector:
    if activation < _GELU:
        return maximum(0, y) if activation else y
    size = magnitude(y)  # GELU and SiLU both fall short of ReLU by this times their distribution's tail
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
    sums, chosen = on_stack(_TILE_SIZE, np.float32), on_stack(TILE_ROWS, np.int64)
    tiles, blocks = -(-rows // TILE_ROWS), -(-rows // BLOCK_ROWS)
    for unit in range(blocks * panel_count * part // parts, blocks * panel_count * (part + 1) // parts):
        block, panel = unit // panel_count, unit % panel_count
        weights, column = offset(panels, panel * panel_size), panel * PANEL
        start, end = tiles * block // blocks * TILE_ROWS, min(tiles * (block + 1) // blocks * TILE_ROWS, rows)
        for first in range(start, end, TILE_ROWS):
            count = min(TILE_ROWS, end - first)
            for place in range(TILE_ROWS):
                chosen[place] = first + place
            turn, turns = (first - start) // TILE_ROWS, (end - start) // TILE_ROWS
            tile(sums, x, chosen, count, weights, steps, turn, turns)
            for place in range(count):
                at, row_scale = (first + place) * panel_count * PANEL + column, row_scales[first + place]
                for lane in range(0, PANEL, LANES):
                    scale = load(scales, column + lane) * row_scale
                    y = fma(load(sums, place * PANEL + lane), scale, load(bias, column + lane))
                    y = _activate(y, activation)
                    store(out, at + lane, y + load(residual, at + lane) if has_residual else y)


def route(
    rows: int,
    part: int,
    parts: int,
    branches: Pointer,
    gates: Pointer,
    logits: Pointer,
    size: int,
    experts: int,
    rank: int,
) -> None:
    """Each row's expert of that rank, counted from the likeliest, and its probability."""
    for row in range(rows * part // parts, rows * (part + 1) // parts):
        values, taken = offset(logits, row * size), -1
        for _ in range(rank + 1):
            best = -1
            for expert in range(experts):
                left = (
                    taken < 0
                    or values[expert] < values[taken]
                    or (values[expert] == values[taken] and expert > taken)
                )
                if left and (best < 0 or values[expert] > values[best]):
                    best = expert
            taken = max(best, 0)
        mass = 0.0
        for expert in range(experts):
            mass += math.exp(values[expert] - values[taken])
        branches[row], gates[row] = taken, 1 / mass


def branch_product(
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
    branches: Pointer,
    gates: Pointer,
    out_size: int,
) -> None:
    """`product` where each row takes its own branch of stacked weights; with a residual, times its gate."""
    sums, chosen = on_stack(_TILE_SIZE, np.float32), on_stack(TILE_ROWS, np.int64)
    for panel in range(panel_count * part // parts, panel_count * (part + 1) // parts):
        weights, column, row = offset(panels, panel * panel_size), panel * PANEL, 0
        branch, out_column = divmod(column, out_size)
        while row < rows:
            count = 0
            while row < rows and count < TILE_ROWS:
                chosen[count] = row
                count += branches[row] == branch
                row += 1
            tile(sums, x, chosen, count, weights, steps, 0, 1)
            for place in range(count):
                target = chosen[place]
                for lane in range(0, PANEL, LANES):
                    at, scale = (
                        target * out_size + out_column + lane,
                        load(scales, column + lane) * row_scales[target],
                    )
                    y = _activate(
                        fma(load(sums, place * PANEL + lane), scale, load(bias, column + lane)), activation
                    )
                    store(out, at, fma(y, gates[target], load(residual, at)) if has_residual else y)
