"""Kernels that go row by row: norms, what follows a matrix product, and cross-entropy.

Tensors arrive as addresses of contiguous memory (0 for an absent one), and `like` is a number of their
type. Widths are multiples of 16. Each of `parts` threads takes a block of rows.
"""

from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from manyway.ops.compiled import inlined, threaded
from manyway.ops.simd import (
    LANES,
    exp,
    fma,
    greatest,
    load,
    maximum,
    splat,
    store,
    total,
    where_at_least,
)
from manyway.ops.training.vectors import dropout_factors, lane_numbers, pointer

FLOAT = np.float32(0)
HIDDEN = -1e30
"""Added to a score that a softmax must not see."""


@inlined
def _block(rows: int, part: int, parts: int) -> range:
    return range(rows * np.int64(part) // parts, rows * (np.int64(part) + 1) // parts)


@inlined
def _add_up(partial: NDArray, out: Any) -> None:
    parts, width = partial.shape
    for column in range(0, width, LANES):
        value = splat(0)
        for part in range(parts):
            value += load(pointer(partial.ctypes.data, FLOAT), part * width + column)
        store(out, column, value)


@inlined
def _moments(x: Any, width: int, epsilon: float) -> tuple[Any, Any]:
    """A row's mean and the inverse of its deviation."""
    sums = splat(0)
    for column in range(0, width, LANES):
        sums += load(x, column)
    mean, squares = splat(total(sums) / np.float32(width)), splat(0)
    for column in range(0, width, LANES):
        centred = load(x, column) - mean
        squares = fma(centred, centred, squares)
    return mean, splat(np.float32(1) / np.sqrt(total(squares) / np.float32(width) + np.float32(epsilon)))


@threaded
def norm(
    parts: int, like: Any, rows: int, width: int, x: int, weight: int, bias: int, out: int, epsilon: float
) -> None:
    for part in numba.prange(parts):
        gains, shifts = pointer(weight, like), pointer(bias, like)
        for row in _block(rows, part, parts):
            x_row, out_row = pointer(x, like) + row * width, pointer(out, like) + row * width
            mean, scale = _moments(x_row, width, epsilon)
            for i in range(0, width, LANES):
                store(out_row, i, fma((load(x_row, i) - mean) * scale, load(gains, i), load(shifts, i)))


@threaded
def norm_backward(
    parts: int,
    like: Any,
    rows: int,
    width: int,
    x: int,
    weight: int,
    grad: int,
    x_grad: int,
    weight_grad: int,
    bias_grad: int,
    epsilon: float,
    partial: NDArray,
) -> None:
    """`partial` is zeroed fp32 scratch of `[2, parts, width]`."""
    scratch = partial.ctypes.data
    for part in numba.prange(parts):
        gains = pointer(weight, like)
        weight_sum = pointer(scratch, FLOAT) + np.int64(part) * width
        bias_sum = weight_sum + parts * width
        for row in _block(rows, part, parts):
            x_row, grad_row = pointer(x, like) + row * width, pointer(grad, like) + row * width
            mean, scale = _moments(x_row, width, epsilon)
            along_ones, along_x = splat(0), splat(0)
            for i in range(0, width, LANES):
                normed, given = (load(x_row, i) - mean) * scale, load(grad_row, i)
                store(weight_sum, i, fma(given, normed, load(weight_sum, i)))
                store(bias_sum, i, given + load(bias_sum, i))
                scaled = given * load(gains, i)
                along_ones, along_x = along_ones + scaled, fma(scaled, normed, along_x)
            along_ones, along_x = splat(total(along_ones) / width), splat(total(along_x) / width)
            for i in range(0, width, LANES):
                normed = (load(x_row, i) - mean) * scale
                inner = load(grad_row, i) * load(gains, i) - fma(normed, along_x, along_ones)
                store(pointer(x_grad, like), row * width + i, inner * scale)
    _add_up(partial[0], pointer(weight_grad, like))
    _add_up(partial[1], pointer(bias_grad, like))


@inlined
def finished(value: Any, like: Any, bias: int, column: int, relu: bool, rate: float, counter: int) -> Any:
    """dropout(relu(value + bias))"""
    if bias:
        value = value + load(pointer(bias, like), column)
    if relu:
        value = maximum(0, value)
    return value * dropout_factors(counter, rate) if rate else value


@threaded
def finish(
    parts: int,
    like: Any,
    rows: int,
    width: int,
    y: int,
    bias: int,
    relu: bool,
    residual: int,
    rate: float,
    seed: int,
) -> None:
    """y = residual + dropout(relu(y + bias)), in place."""
    for part in numba.prange(parts):
        for row in _block(rows, part, parts):
            for column in range(0, width, LANES):
                i = row * width + column
                value = finished(load(pointer(y, like), i), like, bias, column, relu, rate, seed + i)
                if residual:
                    value = value + load(pointer(residual, like), i)
                store(pointer(y, like), i, value)


@threaded
def finish_backward(
    parts: int,
    like: Any,
    rows: int,
    width: int,
    grad: int,
    activated: int,
    y_grad: int,
    bias_grad: int,
    rate: float,
    seed: int,
    partial: NDArray,
) -> None:
    """`activated` is the output of a `finish` with a ReLU, whose zeros also show what was dropped.

    `partial` is zeroed fp32 scratch of `[parts, width]`.
    """
    scratch = partial.ctypes.data
    for part in numba.prange(parts):
        sums, kept = pointer(scratch, FLOAT) + np.int64(part) * width, splat(1 / (1 - rate))
        for row in _block(rows, part, parts):
            for column in range(0, width, LANES):
                i = row * width + column
                value = load(pointer(grad, like), i)
                if activated:
                    value = where_at_least(load(pointer(activated, like), i), 1e-30, value * kept)
                elif rate:
                    value = value * dropout_factors(seed + i, rate)
                if y_grad:
                    store(pointer(y_grad, like), i, value)
                store(sums, column, value + load(sums, column))
    if bias_grad:
        _add_up(partial, pointer(bias_grad, like))


@threaded
def cross_entropy(
    parts: int,
    like: Any,
    width: int,
    vocabulary: int,
    logits: int,
    labels: NDArray,
    smoothing: float,
    losses: NDArray,
    scratch: NDArray,
) -> None:
    """Write each row's loss, and replace its logits by their gradient. Columns from `vocabulary` on are
    padding, and rows with a negative label count for nothing. `scratch` is fp32 `[parts, width]`."""
    address, whole = scratch.ctypes.data, vocabulary // LANES * LANES
    for part in numba.prange(parts):
        values = pointer(address, FLOAT) + np.int64(part) * width
        for row in _block(len(labels), part, parts):
            out, label = pointer(logits, like) + row * width, labels[row]
            counts = 1.0 if label >= 0 else 0.0
            sums, top = splat(0), splat(HIDDEN)
            for i in range(whole, width, LANES):
                value = where_at_least(vocabulary - i - 1, lane_numbers(), load(out, i))
                sums, value = sums + value, value + where_at_least(lane_numbers(), vocabulary - i, HIDDEN)
                store(values, i, value)
                top = maximum(value, top)
            for i in range(0, whole, LANES):
                value = load(out, i)
                store(values, i, value)
                sums, top = sums + value, maximum(value, top)
            peak, mass = greatest(top), splat(0)
            expected = (1 - smoothing) * values[max(label, 0)] + smoothing * total(sums) / vocabulary
            for i in range(0, width, LANES):
                value = exp(load(values, i) - peak)
                store(values, i, value)
                mass = mass + value
            normaliser = total(mass)
            losses[row] = counts * (peak + np.log(normaliser) - expected)
            values[max(label, 0)] -= (1 - smoothing) * normaliser
            factor, spread = splat(counts / normaliser), splat(-counts * smoothing / vocabulary)
            for i in range(0, width, LANES):
                store(out, i, fma(load(values, i), factor, spread))
