"""Vectors of 16 floats for numba, with `+ - * /` and the functions below. Numbers mix with them freely.

They are LLVM's generic vectors: one register with AVX-512, two with AVX2 and four with NEON. The order of
arithmetic is the same everywhere, so the results are too. Pointers to `uint16` hold bfloat16.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from manyway.ops.compiled import inlined, intrinsic

LANES = 16
FLOATS, INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)

Pointer = Any
"""In a kernel, what a numpy array argument becomes: it can be indexed, and has no bounds."""
Vector = Any


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("Vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, FLOATS)


VECTOR = _VectorType()


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *values: ir.Value) -> ir.Value:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def shuffle(builder: ir.IRBuilder, value: ir.Value, lanes: Any) -> ir.Value:
    return builder.shuffle_vector(value, value, ir.VectorType(ir.IntType(32), len(lanes))(list(lanes)))


def broadcast(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(ir.Undefined), value, ir.IntType(32)(0))
    return shuffle(builder, first, [0] * LANES)


def multiply_add(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, c: ir.Value) -> ir.Value:
    return call(builder, "llvm.fmuladd.v16f32", FLOATS, a, b, c)


def read(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    """Sixteen floats, or bfloat16s, as floats."""
    element = address.type.pointee
    value = builder.load(builder.bitcast(address, ir.VectorType(element, LANES).as_pointer()), align=1)
    if element == ir.IntType(16):
        return builder.bitcast(builder.shl(builder.zext(value, INTS), INTS(16)), FLOATS)
    return value


def prefetch_line(builder: ir.IRBuilder, address: ir.Value) -> None:
    reading, into_level_2, data = (ir.IntType(32)(value) for value in (0, 2, 1))
    byte = builder.bitcast(address, cgutils.voidptr_t)
    call(builder, "llvm.prefetch.p0", ir.VoidType(), byte, reading, into_level_2, data)


def _floats(value: float) -> ir.Value:
    return FLOATS([ir.FloatType()(value)] * LANES)


def _on_vectors(function: Any, emit: Callable[..., ir.Value], result: Any = VECTOR) -> Any:
    """Let compiled code call `function` on vectors, or on a mix of vectors and numbers."""

    def infer(a: Any, b: Any = None, c: Any = None) -> Any:
        kinds = [kind for kind in (a, b, c) if kind is not None]
        mixable = all(kind == VECTOR or isinstance(kind, types.Number) for kind in kinds)
        return result if mixable and (VECTOR in kinds or function is splat) else None

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        vectors = [
            value if kind == VECTOR else broadcast(builder, context.cast(builder, value, kind, types.float32))
            for value, kind in zip(values, signature.args, strict=True)
        ]
        return emit(builder, *vectors)

    type_callable(function)(lambda context: infer)
    if function is splat:
        lower_builtin(function, types.Number)(lower)
    for leading in range(3):
        lower_builtin(function, *[types.Number] * leading, _VectorType, types.VarArg(types.Any))(lower)
    return function


def _vector_function(result: Any = VECTOR) -> Callable[[Callable[..., ir.Value]], Any]:
    """The decorated function emits the code; callers leave out its `builder`."""
    return lambda emit: _on_vectors(emit, emit, result)


def splat(number: float) -> Vector:
    """The number in every lane."""


_on_vectors(splat, lambda builder, vector: vector)
for _name, _emit in (
    ("add", ir.IRBuilder.fadd),
    ("sub", ir.IRBuilder.fsub),
    ("mul", ir.IRBuilder.fmul),
    ("truediv", ir.IRBuilder.fdiv),
):
    _on_vectors(getattr(operator, _name), _emit)
    _on_vectors(getattr(operator, f"i{_name}"), _emit)
fma = _vector_function()(multiply_add)


@_vector_function()
def maximum(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """`b` where either is NaN."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_vector_function()
def magnitude(builder: ir.IRBuilder, a: ir.Value) -> ir.Value:
    return call(builder, "llvm.fabs.v16f32", FLOATS, a)


@_vector_function()
def where_at_least(builder: ir.IRBuilder, a: ir.Value, bound: ir.Value, value: ir.Value) -> ir.Value:
    """`value` where `a >= bound`, and 0 elsewhere."""
    return builder.select(builder.fcmp_ordered(">=", a, bound), value, _floats(0))


@_vector_function(types.int64)
def first_equal(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """The first lane in which they are equal, or `LANES`."""
    bits = builder.bitcast(builder.fcmp_ordered("==", a, b), ir.IntType(LANES))
    return builder.zext(builder.cttz(bits, ir.IntType(1)(0)), ir.IntType(64))


def _fold(
    builder: ir.IRBuilder, combine: Callable[..., ir.Value], value: ir.Value, distance: int
) -> ir.Value:
    return combine(builder, value, shuffle(builder, value, [lane ^ distance for lane in range(LANES)]))


def _reduce(builder: ir.IRBuilder, combine: Callable[..., ir.Value], value: ir.Value) -> ir.Value:
    for distance in (8, 4, 2, 1):
        value = _fold(builder, combine, value, distance)
    return builder.extract_element(value, ir.IntType(32)(0))


@_vector_function(types.float32)
def total(builder: ir.IRBuilder, a: ir.Value) -> ir.Value:
    return _reduce(builder, ir.IRBuilder.fadd, a)


@_vector_function(types.float32)
def greatest(builder: ir.IRBuilder, a: ir.Value) -> ir.Value:
    return _reduce(builder, maximum, a)


@_vector_function()
def exp(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """For `x <= 0`, within 4e-6 of the value. It stops falling at -60, well clear of slow denormals."""
    x, log2_e, rounder = maximum(builder, _floats(-60), x), _floats(math.log2(math.e)), _floats(3 << 22)
    whole = multiply_add(builder, x, log2_e, rounder)  # the nearest integer, in the low bits
    fraction = multiply_add(builder, x, log2_e, builder.fsub(rounder, whole))
    series = _floats(math.log(2) ** 5 / math.factorial(5))
    for power in range(4, -1, -1):
        series = multiply_add(
            builder, series, fraction, _floats(math.log(2) ** power / math.factorial(power))
        )
    exponent = builder.shl(builder.bitcast(whole, INTS), INTS(23))
    return builder.bitcast(builder.add(builder.bitcast(series, INTS), exponent), FLOATS)


@intrinsic
def totals_by_lane(typing: Any, vector: Any, period: Any) -> Any:
    """In each lane, the sum of the lanes that equal it modulo `period`, a power of two."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        result = cgutils.alloca_once_value(builder, values[0])
        for distance in (8, 4, 2, 1):
            with builder.if_then(builder.icmp_signed("<=", values[1], values[1].type(distance))):
                builder.store(_fold(builder, ir.IRBuilder.fadd, builder.load(result), distance), result)
        return builder.load(result)

    return VECTOR(vector, types.int64), emit


@intrinsic
def load(typing: Any, pointer: Any, index: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        return read(builder, builder.gep(values[0], [values[1]]))

    return VECTOR(pointer, types.int64), emit


@intrinsic
def store(typing: Any, pointer: Any, index: Any, vector: Any) -> Any:
    """Rounds to the nearest bfloat16, or to the nearest integer plus 128 for `uint8`."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        address, value = builder.gep(values[0], [values[1]]), values[2]
        stored = ir.VectorType(address.type.pointee, LANES)
        if pointer.dtype == types.uint16:
            value = builder.trunc(
                builder.lshr(builder.add(builder.bitcast(value, INTS), INTS(0x8000)), INTS(16)), stored
            )
        elif pointer.dtype == types.uint8:
            value = builder.trunc(
                builder.bitcast(builder.fadd(value, _floats((3 << 22) + 128)), INTS), stored
            )
        builder.store(value, builder.bitcast(address, stored.as_pointer()), align=1)

    return types.void(pointer, types.int64, vector), emit


@intrinsic
def offset(typing: Any, pointer: Any, index: Any) -> Any:
    return pointer(pointer, types.int64), lambda _, builder, __, values: builder.gep(values[0], [values[1]])


@intrinsic
def prefetch(typing: Any, pointer: Any, index: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        prefetch_line(builder, builder.gep(values[0], [values[1]]))

    return types.void(pointer, types.int64), emit


@intrinsic(prefer_literal=True)
def on_stack(typing: Any, size: Any, kind: Any) -> Any:
    """Scratch memory for a constant number of values of a numpy type."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        with builder.goto_entry_block():
            memory = builder.alloca(context.get_data_type(kind.instance_type), size.literal_value)
        memory.align = LANES * np.dtype(np.float32).itemsize
        return memory

    return types.CPointer(kind.instance_type)(size, kind), emit


@intrinsic
def element(typing: Any, pointer: Any, index: Any) -> Any:
    """One value as a float."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        value = builder.load(builder.gep(values[0], [values[1]]))
        if pointer.dtype == types.uint16:
            return builder.bitcast(
                builder.shl(builder.zext(value, INTS.element), INTS.element(16)), FLOATS.element
            )
        return context.cast(builder, value, pointer.dtype, types.float32)

    return types.float32(pointer, types.int64), emit


@inlined
def sigmoid(x: Vector) -> Vector:
    odds = exp(0 - magnitude(x))
    return (odds + where_at_least(x, 0, 1 - odds)) / (1 + odds)


@inlined
def tanh(x: Vector) -> Vector:
    return 2 * sigmoid(2 * x) - 1
