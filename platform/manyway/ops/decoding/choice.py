"""Kernels that choose each row's candidates from what `output` leaves; `team` says how they are called.

A log-probability is a logit less its row's normaliser.
"""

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
from manyway.ops.simd import (
    LANES,
    Pointer,
    exp,
    first_equal,
    greatest,
    load,
    maximum,
    offset,
    splat,
    store,
    total,
    where_at_least,
)

_SETTINGS = len(SAMPLING)
_POSSIBLE = IMPOSSIBLE / 2
_ONE_AS_BITS = int(np.float32(1).view(np.int32))
_random_bits = inlined(row_format.random_bits)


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
def _logit(logits: Pointer, rows: int, row: int, column: int) -> float:
    return logits[(column // PANEL * rows + row) * PANEL + column % PANEL]


def probe(
    rows: int,
    part: int,
    parts: int,
    candidates: Pointer,
    log_probs: Pointer,
    logits: Pointer,
    normalisers: Pointer,
) -> None:
    """The log-probabilities of the columns that the search asks about. It must come before `best`."""
    for row in range(rows * part // parts, rows * (part + 1) // parts):
        for place in range(row * CANDIDATES + MAX_BEAM, (row + 1) * CANDIDATES):
            log_probs[place] = _logit(logits, rows, row, np.int64(candidates[place])) - normalisers[row]


def best(
    rows: int,
    part: int,
    parts: int,
    candidates: Pointer,
    log_probs: Pointer,
    logits: Pointer,
    summaries: Pointer,
    stride: int,
    normalisers: Pointer,
    kinds: Pointer,
    forbidden: Pointer,
    forced: Pointer,
    wanted: Pointer,
) -> None:
    """Each row's most probable allowed columns. They are struck out of `logits` as they are found."""
    for row in range(rows * part // parts, rows * (part + 1) // parts):
        summary, normaliser, found = offset(summaries, 2 * row * stride), normalisers[row], 0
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
    normalisers: Pointer,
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
            log_probs[row * CANDIDATES] = _logit(logits, rows, row, column) - normalisers[row]
