"""Sixteen-lane float vectors and raw pointers for numba kernels.

They are target-independent LLVM, so the same kernels compile to AVX-512, AVX2 or NEON. bf16 lies in memory as
int16; `load` widens it and `store` rounds it.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16

_I16, _I32 = (ir.VectorType(ir.IntType(bits), LANES) for bits in (16, 32))
_F32 = ir.VectorType(ir.FloatType(), LANES)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("Floats16")


_vector = _VectorType()
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _F32))

Emit = Callable[..., Any]


def _operation(result: Any, *parameters: Any) -> Callable[[Emit], Any]:
    """Make `emit(builder, *values)` callable from kernels.

    Arguments are cast to `parameters`; a number given for a vector fills it, and None takes any type.
    """

    def register(emit: Emit) -> Any:
        def typer(_: Any, *given: Any) -> Any:
            def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
                given_values = zip(cgutils.unpack_tuple(builder, values[0]), given, parameters, strict=True)
                return emit(builder, *(_cast(context, builder, *triple) for triple in given_values))

            return result(types.StarArgTuple.from_types(given)), generate

        typer.__name__ = typer.__qualname__ = emit.__name__
        return intrinsic(typer)

    return register


def _cast(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    if wanted is None or given == wanted:
        return value
    if wanted == _vector:
        return _fill(builder, context.cast(builder, value, given, types.float32))
    return context.cast(builder, value, given, wanted)


def _fill(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), None)
    return builder.shuffle_vector(builder.insert_element(empty, scalar, ir.IntType(32)(0)), empty, _I32(None))


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, values, fastmath=("reassoc", "nsz"))


def _load(builder: Any, address: Any) -> Any:
    if address.type.pointee == ir.FloatType():
        return builder.load(builder.bitcast(address, _F32.as_pointer()), align=4)
    halves = builder.load(builder.bitcast(address, _I16.as_pointer()), align=2)
    return builder.bitcast(builder.shl(builder.zext(halves, _I32), _I32(16)), _F32)


def _store(builder: Any, address: Any, value: Any) -> None:
    if address.type.pointee != ir.FloatType():
        bits = builder.bitcast(value, _I32)
        to_even = builder.add(builder.and_(builder.lshr(bits, _I32(16)), _I32(1)), _I32(0x7FFF))
        value = builder.trunc(builder.lshr(builder.add(bits, to_even), _I32(16)), _I16)
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=2)


@intrinsic
def pointer(_: Any, address: Any, like: Any) -> Any:
    """An address as a pointer to numbers of `like`'s type. Pointers take `+` and `[]`."""
    kind = types.CPointer(like)
    return kind(address, like), lambda context, builder, _, values: builder.inttoptr(
        values[0], context.get_value_type(kind)
    )


@intrinsic
def _advance(_: Any, start: Any, count: Any) -> Any:
    return start(start, types.int64), lambda context, builder, _, values: builder.gep(values[0], values[1:])


@overload(operator.add, strict=False)
def _add_to_pointer(start: Any, count: Any) -> Any:
    return (lambda start, count: _advance(start, count)) if isinstance(start, types.CPointer) else None


load = _operation(_vector, None)(_load)
store = _operation(types.none, None, _vector)(_store)


@_operation(_vector, _vector)
def fill(_: Any, value: Any) -> Any:
    return value


@_operation(_vector)
def lane_numbers(_: Any) -> Any:
    return _F32([float(lane) for lane in range(LANES)])


@_operation(_vector, _vector, _vector, _vector)
def fma(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    return _call(builder, "fmuladd", _F32, left, right, addend)


@_operation(_vector, _vector, _vector, _vector, _vector)
def if_above(builder: Any, value: Any, bound: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", value, bound), then, otherwise)


@_operation(_vector, _vector, _vector)
def at_least(builder: Any, value: Any, floor: Any) -> Any:
    """The larger of the two; a NaN in `value` stays."""
    return builder.select(builder.fcmp_ordered(">", floor, value), floor, value)


@_operation(types.float32, _vector)
def total(builder: Any, value: Any) -> Any:
    return _call(builder, "vector.reduce.fadd", ir.FloatType(), ir.FloatType()(0), value)


@_operation(types.float32, _vector)
def largest(builder: Any, value: Any) -> Any:
    return _call(builder, "vector.reduce.fmax", ir.FloatType(), value)


@_operation(_vector, _vector)
def exp(builder: Any, value: Any) -> Any:
    """e ** value for value <= 0, to six digits, and 0 below -60 so that no later product is subnormal."""
    tiny = builder.fcmp_ordered("<", value, _F32(-60.0))
    value = builder.fmul(builder.select(tiny, _F32(0.0), value), _F32(1.4426950408889634))
    rounder = _F32(12582912.0 + 127)  # adding it leaves the nearest integer's biased exponent in the low bits
    shifted = builder.fadd(value, rounder)
    rest = builder.fsub(value, builder.fsub(shifted, rounder))
    series = _F32(1.5403530e-4)  # 2 ** rest by its Taylor series
    for coefficient in (1.3333558e-3, 9.6181291e-3, 5.5504109e-2, 2.4022651e-1, 6.9314718e-1, 1.0):
        series = builder.call(
            cgutils.get_or_insert_function(
                builder.module, ir.FunctionType(_F32, [_F32] * 3), "llvm.fmuladd.v16f32"
            ),
            [series, rest, _F32(coefficient)],
        )
    power = builder.bitcast(builder.shl(builder.bitcast(shifted, _I32), _I32(23)), _F32)
    return builder.select(tiny, _F32(0.0), builder.fmul(series, power))


@_operation(_vector, types.uint32, types.float32)
def dropout_factors(builder: Any, counter: Any, rate: Any) -> Any:
    """0 with probability `rate`, else 1 / (1 - rate): a hash of `counter + lane`, so no mask is stored."""
    bits = builder.mul(builder.add(_fill(builder, counter), _I32(list(range(LANES)))), _I32(0x2C1B3C6D))
    for shift, factor in ((15, 0x297A2D39), (13, 0x7FEB352D)):
        bits = builder.mul(builder.xor(bits, builder.lshr(bits, _I32(shift))), _I32(factor))
    one = ir.FloatType()(1)
    bound = builder.fptosi(builder.fmul(rate, ir.FloatType()(1 << 24)), ir.IntType(32))
    dropped = builder.icmp_signed("<", builder.lshr(bits, _I32(8)), _fill(builder, bound))
    return builder.select(dropped, _F32(0.0), _fill(builder, builder.fdiv(one, builder.fsub(one, rate))))


@_operation(types.none, None, types.int64, None, types.int64)
def transpose(builder: Any, source: Any, source_stride: Any, target: Any, target_stride: Any) -> None:
    """Copy a 16 x 16 block, transposed."""

    def row(start: Any, stride: Any, number: int) -> Any:
        return builder.gep(start, [builder.mul(stride, stride.type(number))])

    half = LANES // 2
    zips = [_I32([first + lane // 2 + lane % 2 * LANES for lane in range(LANES)]) for first in (0, half)]
    rows = [_load(builder, row(source, source_stride, number)) for number in range(LANES)]
    for _ in range(4):
        rows = [builder.shuffle_vector(rows[i], rows[i + half], order) for i in range(half) for order in zips]
    for number, value in enumerate(rows):
        _store(builder, row(target, target_stride, number), value)


def _arithmetic(instruction: str, *symbols: Any) -> None:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right)

    emit.__name__ = instruction
    apply = _operation(_vector, _vector, _vector)(emit)
    for symbol in symbols:
        overload(symbol)(
            lambda left, right: (lambda left, right: apply(left, right)) if _vector in (left, right) else None
        )


_arithmetic("fadd", operator.add, operator.iadd)
_arithmetic("fsub", operator.sub)
_arithmetic("fmul", operator.mul, operator.imul)
_arithmetic("fdiv", operator.truediv)
