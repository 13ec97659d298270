"""`plain.recur` and its backward pass, each as one kernel.

Eight sentences of about one length go through all their steps together, in fp32 scratch that stays in the
first-level cache. Tensors arrive as addresses of contiguous memory, and `like` is a number of their type.

The forward pass leaves a row for each transition of each token: the output and memory before it, and their
product with the weights. The backward pass works the gates out again from those.
"""

from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from manyway.ops.compiled import compiled_without_gil, inlined, threaded
from manyway.ops.simd import (
    LANES,
    Pointer,
    Vector,
    fma,
    load,
    sigmoid,
    splat,
    store,
    tanh,
)
from manyway.ops.training.rows import FLOAT
from manyway.ops.training.vectors import pointer

_TOGETHER = 8
_GRU_GATES = 3


def scratch_for(parts: int, size: int, width: int) -> NDArray[np.float32]:
    """`size` is that of all of a token's gates."""
    return np.empty((parts, _TOGETHER * (2 * width + size) + LANES), np.float32)


def panels(matrices: Tensor) -> NDArray[np.float32]:
    """Stacked `[outputs, inputs]` matrices, with each 16 outputs' weights side by side."""
    return matrices.detach().float().unflatten(1, (-1, LANES)).mT.contiguous().numpy()


@compiled_without_gil
def _add_product(out: Pointer, x: Pointer, matrix: Pointer, outputs: int, inputs: int) -> None:
    """out += x @ matrix.T, for eight rows."""
    for column in range(0, outputs, LANES):
        s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0)
        for i in range(inputs):
            left, right = x + i, load(matrix, column * inputs + i * LANES)
            s0, s1 = fma(left[0], right, s0), fma(left[inputs], right, s1)
            s2, s3 = fma(left[2 * inputs], right, s2), fma(left[3 * inputs], right, s3)
            s4, s5 = fma(left[4 * inputs], right, s4), fma(left[5 * inputs], right, s5)
            s6, s7 = fma(left[6 * inputs], right, s6), fma(left[7 * inputs], right, s7)
        for row, value in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
            store(out, row * outputs + column, value + load(out, row * outputs + column))


@inlined
def _copy(source: Pointer, target: Pointer, count: int) -> None:
    for i in range(0, count, LANES):
        store(target, i, load(source, i))


@inlined
def _gate(given: Pointer, share: float, from_state: Pointer, i: int) -> Vector:
    """`share` is 1 in the transition that reads the token, else 0."""
    return fma(load(given, i), share, load(from_state, i))


@inlined
def _gru_gates(given: Pointer, share: float, from_state: Pointer, i: int, width: int) -> tuple[Vector, ...]:
    reset = sigmoid(_gate(given, share, from_state, i))
    keep = sigmoid(_gate(given, share, from_state, width + i))
    new = tanh(fma(load(given, 2 * width + i), share, reset * load(from_state, 2 * width + i)))
    return reset, keep, new


@inlined
def _lstm_gates(given: Pointer, share: float, from_state: Pointer, i: int, width: int) -> tuple[Vector, ...]:
    write = sigmoid(_gate(given, share, from_state, i))
    keep = sigmoid(_gate(given, share, from_state, width + i))
    new = tanh(_gate(given, share, from_state, 2 * width + i))
    return write, keep, new, sigmoid(_gate(given, share, from_state, 3 * width + i))


@compiled_without_gil
def _forward(
    like: Any,
    addresses: NDArray,
    offsets: NDArray,
    group: NDArray,
    reverse: bool,
    weights: NDArray,
    scratch: int,
) -> None:
    depth, size, width = len(weights), weights.shape[1] * LANES, weights.shape[2]
    inputs, outputs_before = pointer(addresses[0], like), pointer(addresses[1], like)
    memories_before, products = pointer(addresses[2], like), pointer(addresses[3], like)
    out, bias = pointer(addresses[4], like), pointer(addresses[5], like)
    outputs = pointer(scratch, FLOAT)
    memories, from_states = outputs + _TOGETHER * width, outputs + 2 * _TOGETHER * width
    for step in range(offsets[group[0] + 1] - offsets[group[0]]):
        for transition in range(depth):
            share = 0.0 if transition else 1.0
            for row in range(_TOGETHER):
                _copy(bias + transition * size, from_states + row * size, size)
            _add_product(from_states, outputs, pointer(weights[transition].ctypes.data, FLOAT), size, width)
            for row, sentence in enumerate(group):
                first, beyond = offsets[sentence], offsets[sentence + 1]
                if first + step >= beyond:
                    break
                token = beyond - 1 - step if reverse else first + step
                given, at = inputs + token * size, transition * offsets[-1] + token
                output, memory = outputs + row * width, memories + row * width
                from_state = from_states + row * size
                _copy(output, outputs_before + at * width, width)
                _copy(from_state, products + at * size, size)
                for i in range(0, width, LANES):
                    if size == _GRU_GATES * width:
                        _, keep, new = _gru_gates(given, share, from_state, i, width)
                        store(output, i, fma(keep, load(output, i) - new, new))
                    else:
                        write, keep, new, show = _lstm_gates(given, share, from_state, i, width)
                        store(memories_before, at * width + i, load(memory, i))
                        store(memory, i, fma(keep, load(memory, i), write * new))
                        store(output, i, show * tanh(load(memory, i)))
                _copy(output, out + token * width, width)


@compiled_without_gil
def _backward(
    like: Any,
    addresses: NDArray,
    offsets: NDArray,
    group: NDArray,
    reverse: bool,
    weights: NDArray,
    scratch: int,
) -> None:
    depth, width, size = len(weights), weights.shape[1] * LANES, weights.shape[2]
    inputs, outputs_before = pointer(addresses[0], like), pointer(addresses[1], like)
    memories_before, products = pointer(addresses[2], like), pointer(addresses[3], like)
    out_grads, input_grads = pointer(addresses[4], like), pointer(addresses[5], like)
    product_grads = pointer(addresses[6], like)
    output_grads = pointer(scratch, FLOAT)
    memory_grads, gate_grads = output_grads + _TOGETHER * width, output_grads + 2 * _TOGETHER * width
    for step in range(offsets[group[0] + 1] - offsets[group[0]] - 1, -1, -1):
        for transition in range(depth - 1, -1, -1):
            share = 0.0 if transition else 1.0
            for row, sentence in enumerate(group):
                first, beyond = offsets[sentence], offsets[sentence + 1]
                if first + step >= beyond:
                    break
                token = beyond - 1 - step if reverse else first + step
                given, at = inputs + token * size, transition * offsets[-1] + token
                output_grad, memory_grad = output_grads + row * width, memory_grads + row * width
                from_state, gate_grad = products + at * size, gate_grads + row * size
                input_grad = input_grads + token * size  # the first transition's is written last, and stays
                for i in range(0, width, LANES):
                    grad = load(output_grad, i)
                    if transition == depth - 1:
                        grad += load(out_grads, token * width + i)
                    if size == _GRU_GATES * width:
                        reset, keep, new = _gru_gates(given, share, from_state, i, width)
                        new_grad = grad * (1 - keep) * (1 - new * new)
                        before = load(outputs_before, at * width + i)
                        store(gate_grad, i, new_grad * load(from_state, 2 * width + i) * reset * (1 - reset))
                        store(gate_grad, width + i, grad * (before - new) * keep * (1 - keep))
                        store(gate_grad, 2 * width + i, new_grad * reset)
                        store(input_grad, 2 * width + i, new_grad)
                        store(output_grad, i, grad * keep)
                    else:
                        write, keep, new, show = _lstm_gates(given, share, from_state, i, width)
                        before = load(memories_before, at * width + i)
                        shown = tanh(fma(keep, before, write * new))
                        kept_grad = fma(grad * show, 1 - shown * shown, load(memory_grad, i))
                        store(gate_grad, i, kept_grad * new * write * (1 - write))
                        store(gate_grad, width + i, kept_grad * before * keep * (1 - keep))
                        store(gate_grad, 2 * width + i, kept_grad * write * (1 - new * new))
                        store(gate_grad, 3 * width + i, grad * shown * show * (1 - show))
                        store(memory_grad, i, kept_grad * keep)
                        store(output_grad, i, splat(0))
                _copy(gate_grad, product_grads + at * size, size)
                _copy(gate_grad, input_grad, 2 * width if size == _GRU_GATES * width else size)
            matrix = pointer(weights[transition].ctypes.data, FLOAT)
            _add_product(output_grads, gate_grads, matrix, width, size)


@threaded
def recur(
    like: Any,
    addresses: NDArray,
    offsets: NDArray,
    longest_first: NDArray,
    reverse: bool,
    weights: NDArray,
    scratch: NDArray,
) -> None:
    """`addresses` start with the inputs, and the outputs, memories and products that the forward pass leaves.

    Forward, when the result and the biases follow; `weights` are then the `panels` of the matrices.
    Backward, when the gradients of the result, the inputs and the products follow; `weights` are then those
    of the transposed matrices.
    """
    parts = len(scratch)
    for part in numba.prange(parts):
        aligned = np.int64(scratch[part].ctypes.data + 63) // 64 * 64
        for first in range(np.int64(part) * _TOGETHER, len(longest_first), parts * _TOGETHER):
            group = longest_first[first : first + _TOGETHER]
            scratch[part].fill(0)
            if len(addresses) == 6:
                _forward(like, addresses, offsets, group, reverse, weights, aligned)
            else:
                _backward(like, addresses, offsets, group, reverse, weights, aligned)
