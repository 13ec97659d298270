"""Kernels for the output layer, and for combining those of several networks; `team` says how they are called.

`logits` is `[panels, rows, PANEL]`. `summaries` is `[rows, 2, stride]`: each panel's greatest logit, then its
sum of exponentials. They are taken while the logits are in registers, and spare the search a pass over them.
"""

import math

import numpy as np

from manyway.ops.compiled import inlined
from manyway.ops.decoding.rows import IMPOSSIBLE, PANEL
from manyway.ops.decoding.tile import TILE_ROWS, tile
from manyway.ops.simd import (
    LANES,
    Pointer,
    Vector,
    exp,
    fma,
    greatest,
    load,
    magnitude,
    maximum,
    offset,
    on_stack,
    splat,
    store,
    total,
    where_at_least,
)

_TILE_SIZE = TILE_ROWS * PANEL
_POSSIBLE = IMPOSSIBLE / 2


@inlined
def _summarise(summary: Pointer, stride: int, logits: Pointer, peaks: Vector) -> None:
    peak, mass = greatest(peaks), splat(0)
    for lane in range(0, PANEL, LANES):
        mass += exp(load(logits, lane) - peak)
    summary[0], summary[stride] = peak, total(mass)


def score_panels(
    rows: int,
    part: int,
    parts: int,
    logits: Pointer,
    summaries: Pointer,
    stride: int,
    x: Pointer,
    row_scales: Pointer,
    panels: Pointer,
    panel_count: int,
    panel_size: int,
    steps: int,
    scales: Pointer,
    bias: Pointer,
    slots: Pointer,
    listed: Pointer,
) -> None:
    """Each panel meets only the rows whose shortlists hold it.

    A list is a few long runs of panels, so the parts take short runs in turn.
    """
    sums, chosen = on_stack(_TILE_SIZE, np.float32), on_stack(TILE_ROWS, np.int64)
    run = min(LANES, -(-panel_count // parts))
    for first in range(part * run, panel_count, parts * run):
        for panel in range(first, min(first + run, panel_count)):
            weights, column = offset(panels, panel * panel_size), panel * PANEL
            row = tiles = 0
            while row < rows:
                count = 0
                while row < rows and count < TILE_ROWS:
                    if listed[slots[row] * panel_count + panel]:
                        chosen[count] = row
                        count += 1
                    else:
                        summaries[2 * row * stride + panel] = IMPOSSIBLE
                    row += 1
                tile(sums, x, chosen, count, weights, steps, tiles, rows // TILE_ROWS)
                tiles += 1
                for place in range(count):
                    target = chosen[place]
                    out = offset(logits, (panel * rows + target) * PANEL)
                    peaks, row_scale = splat(IMPOSSIBLE), row_scales[target]
                    for lane in range(0, PANEL, LANES):
                        scale = load(scales, column + lane) * row_scale
                        y = fma(load(sums, place * PANEL + lane), scale, load(bias, column + lane))
                        store(out, lane, y)
                        peaks = maximum(peaks, y)
                    _summarise(offset(summaries, 2 * target * stride + panel), stride, out, peaks)


@inlined
def _log_sum_exp(summary: Pointer, stride: int) -> float:
    highest = splat(IMPOSSIBLE)
    for index in range(0, stride, LANES):
        highest = maximum(highest, load(summary, index))
    peak, mass = greatest(highest), splat(0)
    for index in range(0, stride, LANES):
        peaks = load(summary, index)
        mass += where_at_least(peaks, _POSSIBLE, exp(peaks - peak) * load(summary, stride + index))
    return peak + math.log(total(mass))


@inlined
def _log_add_exp(a: Vector, b: Vector) -> Vector:
    odds = exp(0 - magnitude(a - b))
    z = odds / (odds + 2)  # log(1 + odds) is 2 atanh(z), and z is at most a third
    square = z * z
    series = fma(
        fma(fma(fma(fma(square, 2 / 11, 2 / 9), square, 2 / 7), square, 2 / 5), square, 2 / 3), square, 2
    )
    return fma(series, z, maximum(a, b))


def combine(
    rows: int,
    part: int,
    parts: int,
    logits: Pointer,
    summaries: Pointer,
    stride: int,
    other_logits: Pointer,
    other_summaries: Pointer,
    slots: Pointer,
    weights: Pointer,
    fuse: int,
) -> None:
    """In place, give the other's probabilities the slot's weight as their share of a mean. Or, with `fuse`,
    add their logs times that weight."""
    for row in range(rows * part // parts, rows * (part + 1) // parts):
        summary, weight = offset(summaries, 2 * row * stride), weights[slots[row]]
        own = _log_sum_exp(summary, stride) - (0 if fuse else math.log(1 - weight))
        other = _log_sum_exp(offset(other_summaries, 2 * row * stride), stride) - (
            0 if fuse else math.log(weight)
        )
        for panel in range(stride):
            if summary[panel] > _POSSIBLE:
                at, peaks = (panel * rows + row) * PANEL, splat(IMPOSSIBLE)
                for index in range(at, at + PANEL, LANES):
                    a, b = load(logits, index) - own, load(other_logits, index) - other
                    y = fma(b, weight, a) if fuse else _log_add_exp(a, b)
                    store(logits, index, y)
                    peaks = maximum(peaks, y)
                _summarise(offset(summary, panel), stride, offset(logits, at), peaks)


def normalise(
    rows: int, part: int, parts: int, normalisers: Pointer, summaries: Pointer, stride: int
) -> None:
    for row in range(rows * part // parts, rows * (part + 1) // parts):
        normalisers[row] = _log_sum_exp(offset(summaries, 2 * row * stride), stride)
