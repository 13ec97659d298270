"""Attention over packed sentences, forward and backward, with no padding and no stored weights.

One head of one sentence at a time is widened to fp32 scratch, which stays in the first-level cache. Scores
are laid out `[key, query]`, so that a softmax runs down the lanes and needs no reduction across them.
"""

from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from manyway.ops.compiled import compiled_without_gil, threaded
from manyway.ops.simd import (
    LANES,
    exp,
    fma,
    load,
    maximum,
    prefetch,
    splat,
    store,
    where_at_least,
)
from manyway.ops.training.rows import FLOAT, HIDDEN
from manyway.ops.training.vectors import dropout_factors, lane_numbers, pointer, transpose

_TILE = 8  # rows of a product at once: enough independent sums to keep two FMA units busy


def scratch_for(parts: int, longest: int, head_width: int) -> tuple[NDArray, int]:
    """Scratch for `attend`, and the length that its buffers are laid out for."""
    length = -(-longest // LANES) * LANES
    return np.zeros((parts, 6 * length * head_width + 2 * length * length + LANES), np.float32), length


@compiled_without_gil
def _copy(source: Any, source_stride: int, target: Any, target_stride: int, rows: int, width: int) -> None:
    """It also fetches as many rows again: they are the next sentence's."""
    for row in range(rows):
        for column in range(0, width, 2 * LANES):
            prefetch(source, (rows + row) * source_stride + column)
            prefetch(target, (rows + row) * target_stride + column)
        for column in range(0, width, LANES):
            store(target, row * target_stride + column, load(source, row * source_stride + column))


@compiled_without_gil
def _multiply(
    a: Any, a_row: int, a_step: int, b: Any, b_step: int, out: Any, rows: int, columns: int, depth: int
) -> None:
    """out[r, c] = sum over d of a[r * a_row + d * a_step] * b[d, c]; `out` has `b`'s stride. Whole tiles are
    computed, so up to 7 rows and 15 columns beyond the result are overwritten."""
    for row in range(0, rows, _TILE):
        for column in range(0, columns, LANES):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0)
            for d in range(depth):
                left, right = a + row * a_row + d * a_step, load(b, d * b_step + column)
                s0, s1 = fma(left[0], right, s0), fma(left[a_row], right, s1)
                s2, s3 = fma(left[2 * a_row], right, s2), fma(left[3 * a_row], right, s3)
                s4, s5 = fma(left[4 * a_row], right, s4), fma(left[5 * a_row], right, s5)
                s6, s7 = fma(left[6 * a_row], right, s6), fma(left[7 * a_row], right, s7)
            for offset, value in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                store(out, (row + offset) * b_step + column, value)


@compiled_without_gil
def _dot_rows(by_key: Any, by_query: Any, turned: Any, out: Any, keys: int, queries: int, width: int) -> None:
    """out[key, query] = the dot product of the two rows."""
    stride = _padded(queries)
    for query in range(0, queries, LANES):
        for column in range(0, width, LANES):
            transpose(by_query + query * width + column, width, turned + column * stride + query, stride)
    _multiply(by_key, width, np.int64(1), turned, stride, out, keys, queries, width)


@compiled_without_gil
def _padded(count: int) -> int:
    return -(-count // LANES) * LANES


@compiled_without_gil
def _softmax(scores: Any, keys: int, queries: int, scale: float, causal: bool) -> None:
    stride = _padded(queries)
    for query in range(0, queries, LANES):
        column, top, mass = scores + query, splat(HIDDEN), splat(0)
        first_hidden = lane_numbers() + (query + 1 if causal else keys)
        for key in range(keys):
            value = fma(load(column, key * stride), scale, where_at_least(key, first_hidden, HIDDEN))
            store(column, key * stride, value)
            top = maximum(value, top)
        for key in range(keys):
            value = exp(load(column, key * stride) - top)
            store(column, key * stride, value)
            mass += value
        inverse = 1 / mass
        for key in range(keys):
            store(column, key * stride, load(column, key * stride) * inverse)


@compiled_without_gil
def _drop(weights: Any, out: Any, count: int, rate: float, seed: int) -> None:
    for i in range(0, count, LANES):
        store(out, i, load(weights, i) * dropout_factors(seed + i, rate))


@compiled_without_gil
def _softmax_backward(weights: Any, grads: Any, keys: int, queries: int, scale: float) -> None:
    stride = _padded(queries)
    for query in range(0, queries, LANES):
        mean = splat(0)
        for i in range(query, keys * stride, stride):
            mean = fma(load(weights, i), load(grads, i), mean)
        for i in range(query, keys * stride, stride):
            store(grads, i, (load(grads, i) - mean) * load(weights, i) * scale)


@compiled_without_gil
def _sentences(
    part: int,
    like: Any,
    addresses: NDArray,
    strides: NDArray,
    query_offsets: NDArray,
    key_offsets: NDArray,
    heads: int,
    width: int,
    causal: bool,
    rate: float,
    seed: int,
    scratch: NDArray,
    length: int,
) -> None:
    size, scale, one = length * width, 1 / np.sqrt(width), np.int64(1)
    q = pointer((scratch[part].ctypes.data + 63) // 64 * 64, FLOAT)
    k, v, given, turned, result, weights = (
        q + size, q + 2 * size, q + 3 * size, q + 4 * size, q + 5 * size, q + 6 * size
    )  # fmt: skip
    grads = weights + length * length
    q_stride, k_stride, out_stride = strides[0], strides[1], heads * width
    # Each thread takes the sentences that start in its block of rows, which its cache may still hold.
    for sentence in range(len(query_offsets) - 1):
        if np.int64(query_offsets[sentence]) * len(scratch) // max(query_offsets[-1], 1) != part:
            continue
        first_query, first_key = np.int64(query_offsets[sentence]), np.int64(key_offsets[sentence])
        queries, keys = query_offsets[sentence + 1] - first_query, key_offsets[sentence + 1] - first_key
        stride = _padded(queries)
        for head in range(heads):
            at_query, at_key = first_query * q_stride + head * width, first_key * k_stride + head * width
            out = pointer(addresses[3], like) + first_query * out_stride + head * width
            counter = seed + (sentence * heads + head) * length * length
            _copy(pointer(addresses[0], like) + at_query, q_stride, q, width, queries, width)
            _copy(pointer(addresses[1], like) + at_key, k_stride, k, width, keys, width)
            _copy(pointer(addresses[2], like) + at_key, k_stride, v, width, keys, width)
            _dot_rows(k, q, turned, weights, keys, queries, width)
            _softmax(weights, keys, queries, scale, causal)
            if len(addresses) == 4:
                if rate:
                    _drop(weights, weights, keys * stride, rate, counter)
                _multiply(weights, one, stride, v, width, result, queries, width, keys)
                _copy(result, width, out, out_stride, queries, width)
                continue
            _copy(out, out_stride, given, width, queries, width)
            _dot_rows(v, given, turned, grads, keys, queries, width)
            if rate:
                _drop(grads, grads, keys * stride, rate, counter)
            _softmax_backward(weights, grads, keys, queries, scale)
            if rate:
                _drop(weights, weights, keys * stride, rate, counter)
            _multiply(grads, one, stride, k, width, result, queries, width, keys)
            _copy(result, width, pointer(addresses[4], like) + at_query, q_stride, queries, width)
            _multiply(grads, stride, one, q, width, result, keys, width, queries)
            _copy(result, width, pointer(addresses[5], like) + at_key, k_stride, keys, width)
            _multiply(weights, stride, one, given, width, result, keys, width, queries)
            _copy(result, width, pointer(addresses[6], like) + at_key, k_stride, keys, width)


@threaded
def attend(
    like: Any,
    addresses: NDArray,
    strides: NDArray,
    query_offsets: NDArray,
    key_offsets: NDArray,
    heads: int,
    width: int,
    causal: bool,
    rate: float,
    seed: int,
    scratch: NDArray,
    length: int,
) -> None:
    """Forward, when `addresses` are those of queries, keys, values and the output.

    Backward, when the fourth is the output's gradient, and the gradients of the first three follow.
    `strides` are the row strides of the queries, and of keys and values; `width` is one head's.
    """
    for part in numba.prange(len(scratch)):
        _sentences(
            np.int64(part), like, addresses, strides, query_offsets, key_offsets,
            heads, width, causal, rate, seed, scratch, length,
        )  # fmt: skip
