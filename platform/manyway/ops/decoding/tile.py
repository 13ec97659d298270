"""The inner loop of every product: a few rows times one panel of packed weights, summed in registers.

A step is four bytes of a row: one fp32, two bfloat16 or four int8. A panel is `[steps, PANEL]` of the same.
In int8 it starts with one step of int32 that undoes the 128 added to each activation.
"""

from collections.abc import Callable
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

CACHE_LINE = 64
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


class _Brain(ir.Type):
    """LLVM's bfloat, which llvmlite lacks."""

    def _to_string(self) -> str:
        return "bfloat"


_PAIRS = ir.VectorType(_Brain(), 2 * LANES)


def _dot_pairs(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, sums: ir.Value) -> ir.Value:
    """Add to each lane the products of its two bfloat16s, the second first."""
    if has_feature("avx512bf16"):
        operands = builder.bitcast(a, _PAIRS), builder.bitcast(b, _PAIRS)
        return call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", FLOATS, sums, *operands)
    for widen, operand in ((builder.and_, -1 << 16), (builder.shl, 16)):
        x, y = (builder.bitcast(widen(pairs, INTS(operand)), FLOATS) for pairs in (a, b))
        sums = multiply_add(builder, x, y, sums)
    return sums


_DOTS = {types.float32: multiply_add, types.uint16: _dot_pairs, types.uint8: _dot_bytes}


def _emit_tile(
    builder: ir.IRBuilder,
    dot: Callable[..., ir.Value],
    out: ir.Value,
    rows: list[ir.Value],
    panel: ir.Value,
    steps: ir.Value,
    ahead: ir.Value,
    pace: ir.Value,
) -> None:
    exact = dot is _dot_bytes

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
            prefetch_line(builder, builder.gep(ahead, [builder.mul(step.index, pace)]))
            for row, row_sums in zip(rows, sums, strict=True):
                x = broadcast(builder, builder.load(builder.gep(row, [step.index])))
                for vector, sum_ in zip(vectors, row_sums, strict=True):
                    builder.store(dot(builder, x, vector, builder.load(sum_)), sum_)
        for place, row_sums in enumerate(sums):
            for vector, sum_ in enumerate(row_sums):
                value = builder.sitofp(builder.load(sum_), FLOATS) if exact else builder.load(sum_)
                address = builder.gep(out, [builder.add(column, _INDEX(place * PANEL + vector * LANES))])
                builder.store(value, builder.bitcast(address, FLOATS.as_pointer()))


@intrinsic
def tile(
    typing: Any, out: Any, x: Any, rows: Any, count: Any, panel: Any, steps: Any, turn: Any, turns: Any
) -> Any:
    """`out[i] = x[rows[i]] @ panel` for `i < count <= TILE_ROWS`.

    The panel's tiles, of which this is number `turn` of about `turns`, fetch the next panel between them.
    """

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        out, x, rows, count, panel, steps, turn, turns = values
        dot, x = _DOTS[signature.args[1].dtype], builder.bitcast(x, panel.type)
        step_bytes = _INDEX(4 * PANEL)
        share = call(builder, "llvm.smax.i64", _INDEX, turns, _INDEX(4 * PANEL // CACHE_LINE))
        pace = builder.udiv(builder.add(step_bytes, builder.sub(share, _INDEX(1))), share)
        skipped = builder.mul(steps, builder.add(step_bytes, builder.mul(turn, pace)))
        ahead = builder.gep(builder.bitcast(panel, cgutils.voidptr_t), [skipped])
        for size in range(1, TILE_ROWS + 1):
            with builder.if_then(builder.icmp_signed("==", count, _INDEX(size))):
                indices = [builder.load(builder.gep(rows, [_INDEX(place)])) for place in range(size)]
                starts = [builder.gep(x, [builder.mul(index, steps)]) for index in indices]
                _emit_tile(builder, dot, out, starts, panel, steps, ahead, pace)

    return types.void(out, x, rows, types.int64, panel, types.int64, types.int64, types.int64), emit
