"""What the training kernels need beyond `simd`: tensors as pointers, dropout and transposition."""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import overload

from manyway.ops.compiled import intrinsic
from manyway.ops.simd import FLOATS, INTS, LANES, VECTOR, broadcast, offset, read


@intrinsic
def pointer(typing: Any, address: Any, like: Any) -> Any:
    """An address as a pointer to numbers of `like`'s type."""
    kind = types.CPointer(like)
    return kind(address, like), lambda context, builder, _, values: builder.inttoptr(
        values[0], context.get_value_type(kind)
    )


@overload(operator.add, strict=False)
def _add_to_pointer(start: Any, count: Any) -> Any:
    return (lambda start, count: offset(start, count)) if isinstance(start, types.CPointer) else None


@intrinsic
def claim(typing: Any, counter: Any) -> Any:
    """The int64 at an address, which is raised by one before any other thread can read it."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        place = builder.inttoptr(values[0], values[0].type.as_pointer())
        return builder.atomic_rmw("add", place, values[0].type(1), "monotonic")

    return types.int64(types.int64), emit


@intrinsic
def lane_numbers(typing: Any) -> Any:
    return VECTOR(), lambda *_: FLOATS([float(lane) for lane in range(LANES)])


@intrinsic
def dropout_factors(typing: Any, counter: Any, rate: Any) -> Any:
    """0 with probability `rate`, else 1 / (1 - rate): a hash of `counter + lane`, so no mask is stored."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        counter, rate = (broadcast(builder, value) for value in values)
        bits = builder.mul(builder.add(counter, INTS(list(range(LANES)))), INTS(0x2C1B3C6D))
        for shift, factor in ((15, 0x297A2D39), (13, 0x7FEB352D)):
            bits = builder.mul(builder.xor(bits, builder.lshr(bits, INTS(shift))), INTS(factor))
        bound = builder.fptosi(builder.fmul(rate, FLOATS(float(1 << 24))), INTS)
        dropped = builder.icmp_signed("<", builder.lshr(bits, INTS(8)), bound)
        return builder.select(
            dropped, FLOATS(0.0), builder.fdiv(FLOATS(1.0), builder.fsub(FLOATS(1.0), rate))
        )

    return VECTOR(types.uint32, types.float32), emit


@intrinsic
def paired(typing: Any, first: Any, second: Any) -> Any:
    """Sixteen bfloat16s from each of two pointers, in turn: two to a lane."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        low, high = (builder.bitcast(read(builder, start), INTS) for start in values)
        return builder.bitcast(builder.or_(builder.lshr(low, INTS(16)), high), FLOATS)

    return VECTOR(first, second), emit


@intrinsic
def transpose(typing: Any, source: Any, source_stride: Any, target: Any, target_stride: Any) -> Any:
    """Copy a 16 x 16 block of floats, transposed."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        def row(start: ir.Value, stride: ir.Value, number: int) -> ir.Value:
            return builder.gep(start, [builder.mul(stride, stride.type(number))])

        half = LANES // 2
        zips = [INTS([first + lane // 2 + lane % 2 * LANES for lane in range(LANES)]) for first in (0, half)]
        rows = [read(builder, row(values[0], values[1], number)) for number in range(LANES)]
        for _ in range(4):
            rows = [
                builder.shuffle_vector(rows[i], rows[i + half], order) for i in range(half) for order in zips
            ]
        for number, value in enumerate(rows):
            builder.store(
                value, builder.bitcast(row(values[2], values[3], number), FLOATS.as_pointer()), align=4
            )

    return types.void(source, types.int64, target, types.int64), emit
