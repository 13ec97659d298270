"""Kernels for the output layer and the choice of candidates; `team` says how they are called.

`logits` is `[panels, rows, PANEL]`. `summaries` is `[rows, 2, stride]`: each panel's greatest logit, then its
sum of exponentials. They are taken while the logits are in registers, and spare the search a pass over them.
"""

import math

import numpy as np

from manyway.ops.compiled import inlined
from manyway.ops.decoding import rows as row_format
from manyway.ops.decoding.rows import (
    CANDIDATES,
    IMPOSSIBLE,
    MAX_BEAM,
    PANEL,
    SAMPLING,
    SEED,
    TEMPERATURE,
    TOP_K,
    TOP_P,
)
from manyway.ops.decoding.tile import TILE_ROWS, tile
from manyway.ops.simd import (
    LANES,
    Pointer,
    Vector,
    exp,
    first_equal,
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

_TILE_SIZE, _SETTINGS = TILE_ROWS * PANEL, len(SAMPLING)
_POSSIBLE = IMPOSSIBLE / 2
_ONE_AS_BITS = int(np.float32(1).view(np.int32))
_random_bits = inlined(row_format.random_bits)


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
    for panel in range(panel_count):
        if panel // run % parts != part:
            continue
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
                out, peaks, row_scale = (
                    offset(logits, (panel * rows + target) * PANEL),
                    splat(IMPOSSIBLE),
                    row_scales[target],
                )
                for lane in range(0, PANEL, LANES):
                    scale = load(scales, column + lane) * row_scale
                    y = fma(load(sums, place * PANEL + lane), scale, load(bias, column + lane))
                    store(out, lane, y)
                    peaks = maximum(peaks, y)
                _summarise(offset(summaries, 2 * target * stride + panel), stride, out, peaks)


@inlined
def _greatest(values: Pointer, size: int) -> float:
    peaks = splat(IMPOSSIBLE)
    for index in range(0, size, LANES):
        peaks = maximum(peaks, load(values, index))
    return greatest(peaks)


@inlined
def _find(values: Pointer, size: int, value: float) -> int:
    for index in range(0, size, LANES):
        lane = first_equal(load(values, index), value)
        if lane < LANES:
            return index + lane
    return 0


@inlined
def _log_sum_exp(summary: Pointer, stride: int) -> float:
    peak, mass = _greatest(summary, stride), splat(0)
    for index in range(0, stride, LANES):
        peaks = load(summary, index)
        mass += where_at_least(peaks, _POSSIBLE, exp(peaks - peak) * load(summary, stride + index))
    return peak + math.log(total(mass))


@inlined
def _logit(logits: Pointer, rows: int, row: int, column: int) -> float:
    return logits[(column // PANEL * rows + row) * PANEL + column % PANEL]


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
    normalisers: Pointer,
) -> None:
    """In place, give the other's probabilities the slot's weight as their share of a mean. Or, with `fuse`,
    add their logs times that weight; the result then lacks the `normalisers` of a distribution."""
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
        normalisers[row] = _log_sum_exp(summary, stride)


def restore(rows: int, part: int, parts: int, log_probs: Pointer, normalisers: Pointer) -> None:
    """Give fused scores back what choosing the candidates took off them."""
    for row in range(rows * part // parts, rows * (part + 1) // parts):
        for index in range(row * CANDIDATES, (row + 1) * CANDIDATES, LANES):
            store(log_probs, index, load(log_probs, index) + normalisers[row])


def probe(
    rows: int,
    part: int,
    parts: int,
    candidates: Pointer,
    log_probs: Pointer,
    logits: Pointer,
    summaries: Pointer,
    stride: int,
) -> None:
    """The log-probabilities of the columns that the search asks about. It must come before `best`."""
    for row in range(rows * part // parts, rows * (part + 1) // parts):
        normaliser = _log_sum_exp(offset(summaries, 2 * row * stride), stride)
        for place in range(row * CANDIDATES + MAX_BEAM, (row + 1) * CANDIDATES):
            log_probs[place] = _logit(logits, rows, row, np.int64(candidates[place])) - normaliser


def best(
    rows: int,
    part: int,
    parts: int,
    candidates: Pointer,
    log_probs: Pointer,
    logits: Pointer,
    summaries: Pointer,
    stride: int,
    kinds: Pointer,
    forbidden: Pointer,
    forced: Pointer,
    wanted: Pointer,
) -> None:
    """Each row's most probable allowed columns. They are struck out of `logits` as they are found."""
    for row in range(rows * part // parts, rows * (part + 1) // parts):
        summary, found = offset(summaries, 2 * row * stride), 0
        normaliser = _log_sum_exp(summary, stride)
        column = np.int64(forced[row])
        if column >= 0:
            candidates[row * CANDIDATES] = column
            log_probs[row * CANDIDATES] = _logit(logits, rows, row, column) - normaliser
            found = 1
        while column < 0 and found < wanted[row]:
            peak = _greatest(summary, stride)
            if not peak > _POSSIBLE:
                break
            panel = _find(summary, stride, peak)
            values = offset(logits, (panel * rows + row) * PANEL)
            place = _find(values, np.int64(PANEL), peak)
            values[place] = IMPOSSIBLE
            summary[panel] = _greatest(values, np.int64(PANEL))
            if not kinds[panel * PANEL + place] & forbidden[row]:
                candidates[row * CANDIDATES + found] = panel * PANEL + place
                log_probs[row * CANDIDATES + found] = peak - normaliser
                found += 1
        for missing in range(found, wanted[row]):
            log_probs[row * CANDIDATES + missing] = -np.inf


@inlined
def _measure(weights: Pointer, size: int, least: float, by_count: bool) -> float:
    """The number, or the sum, of the weights that are at least `least`."""
    sums = splat(0)
    for index in range(0, size, LANES):
        weight = load(weights, index)
        sums += where_at_least(weight, least, splat(1) if by_count else weight)
    return total(sums)


@inlined
def _cut(weights: Pointer, size: int, goal: float, by_count: bool) -> np.float32:
    """The greatest bound that keeps `goal` of that measure, by bisection: floats sort as their bits do."""
    low, high = 0, _ONE_AS_BITS
    while low < high:
        middle = (low + high + 1) // 2
        if _measure(weights, size, np.int32(middle).view(np.float32), by_count) >= goal:
            low = middle
        else:
            high = middle - 1
    return np.int32(low).view(np.float32)


def draw(
    rows: int,
    part: int,
    parts: int,
    candidates: Pointer,
    log_probs: Pointer,
    logits: Pointer,
    summaries: Pointer,
    stride: int,
    kinds: Pointer,
    forbidden: Pointer,
    forced: Pointer,
    size: int,
    slots: Pointer,
    positions: Pointer,
    ranks: Pointer,
    sampling: Pointer,
    scratch: Pointer,
) -> None:
    """One sampled column for each row."""
    weights = offset(scratch, part * size)
    for row in range(rows * part // parts, rows * (part + 1) // parts):
        summary, settings = offset(summaries, 2 * row * stride), offset(sampling, slots[row] * _SETTINGS)
        column = np.int64(forced[row])
        if column < 0:
            for start in range(0, size, PANEL):
                values, banned = offset(logits, start * rows + row * PANEL), forbidden[row]
                listed = summary[start // PANEL] > _POSSIBLE
                for place in range(PANEL):
                    allowed = listed & (kinds[start + place] & banned == 0)
                    weights[start + place] = values[place] if allowed else np.float32(IMPOSSIBLE)
            peak, sharpness = _greatest(weights, size), 1 / settings[TEMPERATURE]
            for index in range(0, size, LANES):
                logit = load(weights, index)
                store(weights, index, where_at_least(logit, _POSSIBLE, exp((logit - peak) * sharpness)))
            least = _cut(weights, size, settings[TOP_K], True) if settings[TOP_K] < size else np.float32(0)
            if settings[TOP_P] < 1:
                goal = settings[TOP_P] * _measure(weights, size, least, False)
                least = max(least, _cut(weights, size, goal, False))
            bits = _random_bits(np.int64(settings[SEED]), np.int64(positions[row]), np.int64(ranks[row]))
            left = bits / 2**24 * _measure(weights, size, least, False)
            for index in range(size):
                if weights[index] >= least and weights[index] > 0:
                    column, left = np.int64(index), left - weights[index]
                    if left < 0:
                        break
        candidates[row * CANDIDATES], log_probs[row * CANDIDATES] = column, -np.inf
        if column >= 0:
            logit = _logit(logits, rows, row, column)
            log_probs[row * CANDIDATES] = logit - _log_sum_exp(summary, stride)
