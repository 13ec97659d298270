"""The inner loop of every product: a few rows times one panel of packed weights, summed in registers.

A panel is `[steps, PANEL]` in fp32 or bfloat16. In int8 it is `[steps, PANEL, 4]`, four inputs a step, after
one step of int32 that undoes the 128 added to each activation.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from manyway.ops.compiled import has_feature, intrinsic
from manyway.ops.decoding.rows import PANEL
from manyway.ops.simd import (
    FLOATS,
    INTS,
    LANES,
    broadcast,
    call,
    multiply_add,
    prefetch_line,
    read,
    shuffle,
)

_VNNI = has_feature("avx512vnni")
TILE_ROWS, _ACROSS = (6, 4) if _VNNI else (4, 4) if has_feature("avx512f") else (4, 1)
"""Rows and vectors whose sums fit in the registers."""

_INDEX = ir.IntType(64)


def _dot_bytes(builder: ir.IRBuilder, unsigned: ir.Value, signed: ir.Value, sums: ir.Value) -> ir.Value:
    """Add to each lane the products of its four bytes, exactly."""
    if _VNNI:
        octets = ir.VectorType(ir.IntType(8), 4 * LANES)
        operands = builder.bitcast(unsigned, octets), builder.bitcast(signed, octets)
        return call(builder, "llvm.x86.avx512.vpdpbusd.512", INTS, sums, *operands)
    pairs, wide = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (16, 32))
    unsigned, signed = builder.bitcast(unsigned, pairs), builder.bitcast(signed, pairs)
    for shift in (0, 8):  # in the shape that LLVM turns into 16-bit multiply-adds
        a = builder.lshr(builder.shl(unsigned, pairs(shift)), pairs(8))
        b = builder.ashr(builder.shl(signed, pairs(shift)), pairs(8))
        products = builder.mul(builder.sext(a, wide), builder.sext(b, wide))
        even, odd = (shuffle(builder, products, range(first, 2 * LANES, 2)) for first in (0, 1))
        sums = builder.add(sums, builder.add(even, odd))
    return sums


def _emit_tile(
    builder: ir.IRBuilder,
    out: ir.Value,
    rows: list[ir.Value],
    panel: ir.Value,
    steps: ir.Value,
    ahead: ir.Value,
) -> None:
    exact = panel.type.pointee == INTS.element

    def weights(start: ir.Value, vector: int) -> ir.Value:
        return read(builder, builder.gep(start, [_INDEX(vector * LANES)]))

    with cgutils.for_range(builder, _INDEX(PANEL // LANES // _ACROSS)) as strip:
        column = builder.mul(strip.index, _INDEX(_ACROSS * LANES))
        start = builder.gep(panel, [column])
        first = [weights(start, vector) if exact else FLOATS(None) for vector in range(_ACROSS)]
        sums = [[cgutils.alloca_once_value(builder, value) for value in first] for _ in rows]
        with cgutils.for_range(builder, steps) as step:
            here = builder.gep(
                start, [builder.mul(builder.add(step.index, _INDEX(int(exact))), _INDEX(PANEL))]
            )
            vectors = [weights(here, vector) for vector in range(_ACROSS)]
            prefetch_line(builder, builder.gep(ahead, [builder.mul(step.index, _INDEX(64))]))
            for row, row_sums in zip(rows, sums, strict=True):
                x = broadcast(builder, builder.load(builder.gep(row, [step.index])))
                for vector, sum_ in zip(vectors, row_sums, strict=True):
                    builder.store(
                        (_dot_bytes if exact else multiply_add)(builder, x, vector, builder.load(sum_)), sum_
                    )
        for place, row_sums in enumerate(sums):
            for vector, sum_ in enumerate(row_sums):
                value = builder.sitofp(builder.load(sum_), FLOATS) if exact else builder.load(sum_)
                address = builder.gep(out, [builder.add(column, _INDEX(place * PANEL + vector * LANES))])
                builder.store(value, builder.bitcast(address, FLOATS.as_pointer()))


@intrinsic
def tile(typing: Any, out: Any, x: Any, rows: Any, count: Any, panel: Any, steps: Any, ahead: Any) -> Any:
    """`out[i] = x[rows[i]] @ panel` for `i < count <= TILE_ROWS`. A row of `x` is four bytes a step.

    Meanwhile it fetches one cache line a step, from `ahead` on.
    """

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        out, x, rows, count, panel, steps, ahead = values
        if signature.args[1].dtype == types.uint8:
            x = builder.bitcast(x, INTS.element.as_pointer())
        ahead = builder.bitcast(ahead, cgutils.voidptr_t)
        for size in range(1, TILE_ROWS + 1):
            with builder.if_then(builder.icmp_signed("==", count, _INDEX(size))):
                indices = [builder.load(builder.gep(rows, [_INDEX(place)])) for place in range(size)]
                starts = [builder.gep(x, [builder.mul(index, steps)]) for index in indices]
                _emit_tile(builder, out, starts, panel, steps, ahead)

    return types.void(out, x, rows, types.int64, panel, types.int64, ahead), emit
