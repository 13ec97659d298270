"""Runs a flat list of kernel calls without Python, shared among threads.

A kernel is `kernel(rows, part, parts, *arguments)`, and does that part of its work on that many rows. The
thread that runs a tape offers the parts of each call to its helpers and takes whatever they leave, so a
helper that is asleep or has no core delays nobody.
"""

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from manyway.ops import simd
from manyway.ops.compiled import c_function, compiled_without_gil, has_feature, inlined, intrinsic

MAX_ARGUMENTS = 20
PARTS_FOR_A_THREAD = 4
GRAIN = 3000
"""The fewest processor cycles that are worth handing to another thread."""
SPINS, YIELDS = 50, 300
"""A waiting thread looks `SPINS` times and then offers its core to others. After `YIELDS` offers, some
hundreds of microseconds, it sleeps."""

_ADDRESS, _FIXED_COST, _ROW_COST, _ARGUMENTS = range(4)
_LEFT, _DONE, _OFFERED, _END, _CALL, _ROWS, _PARTS = range(7)  # one thread's share of the current call
_CORE = 16  # where the leader last ran
_SHARE_SIZE = 32  # so that no two share a cache line

_sched_yield: Any = types.ExternalFunction("sched_yield", types.int32())
_LINUX = sys.platform == "linux"
_core: Any = types.ExternalFunction("sched_getcpu", types.int32()) if _LINUX else inlined(lambda: -1)
_usleep: Any = types.ExternalFunction("usleep", types.int32(types.int32))


@dataclass(frozen=True)
class Call:
    kernel: Callable[..., None]
    arguments: Sequence[Any]
    """Integers, and arrays that the kernel gets as pointers."""
    row_cost: int
    fixed_cost: int = 0
    """Rough processor cycles, which decide how many threads share the call."""


class Tape:
    def __init__(self, calls: Sequence[Call]) -> None:
        self._calls = calls  # they own the memory that the table points to
        self.table = np.zeros((len(calls), _ARGUMENTS + MAX_ARGUMENTS), np.int64)
        for row, call in zip(self.table, calls, strict=True):
            dtypes = tuple(getattr(argument, "dtype", None) for argument in call.arguments)
            values = [value if isinstance(value, int) else value.ctypes.data for value in call.arguments]
            entry = [_compile(call.kernel, dtypes).address, call.fixed_cost, call.row_cost, *values]
            row[: len(entry)] = entry


@cache
def _compile(kernel: Callable[..., None], dtypes: tuple[np.dtype | None, ...]) -> Any:
    arguments = [
        types.int64 if dtype is None else types.CPointer(numba.from_dtype(dtype)) for dtype in dtypes
    ]
    return c_function(kernel, types.void(types.int64, types.int64, types.int64, *arguments))


class Team:
    """`run` belongs to one thread at a time. Helpers start with the first run."""

    def __init__(self, threads: int) -> None:
        self.parts = PARTS_FOR_A_THREAD * threads
        self._shares = np.zeros((threads, _SHARE_SIZE), np.int64)
        self._asleep: list[threading.Lock] = []
        self._helpers = [
            threading.Thread(target=self._help, args=(member,), name="manyway-helper", daemon=True)
            for member in range(1, threads)
        ]
        self._started = self._running = self._closed = False

    def run(self, tape: Tape, rows: int) -> None:
        if not self._started:
            self._started = True
            for helper in self._helpers:
                helper.start()
        self._running = True
        self._wake()
        _lead(tape.table, rows, self._shares)
        self._running = False

    def close(self) -> None:
        self._closed = True
        self._wake()
        for helper in self._helpers if self._started else ():
            helper.join()

    def _wake(self) -> None:
        while self._asleep:
            try:
                bell = self._asleep.pop()
            except IndexError:  # another thread took the last
                return
            bell.release()

    def _help(self, member: int) -> None:
        bell = threading.Lock()
        bell.acquire()
        while True:
            if _follow(member, self._shares):
                _leave_core(int(self._shares[0, _CORE]))
                _follow(member, self._shares)
            self._asleep.append(bell)
            if self._closed:
                return
            if self._running:  # a run began while this thread waited for the GIL, and found nobody to wake
                self._wake()
            bell.acquire()


def _leave_core(core: int) -> None:
    """Move this thread, without pinning it. Linux can leave two on one core for seconds, and one idle."""
    allowed = os.sched_getaffinity(0)
    with contextlib.suppress(OSError):  # there is no other
        os.sched_setaffinity(0, allowed - {core})
        os.sched_setaffinity(0, allowed)


def _atomic(emit: Callable[..., ir.Value]) -> Any:
    """An operation on `shares[member, field]`."""

    def define(typing: Any, shares: Any, member: Any, field: Any, value: Any) -> Any:
        def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
            array, member, field, value = values
            index = builder.add(builder.mul(member, member.type(_SHARE_SIZE)), field)
            data = context.make_array(shares)(context, builder, array).data
            return emit(builder, builder.gep(data, [index]), value) or value

        return types.int64(shares, types.int64, types.int64, types.int64), lower

    return intrinsic(define)


def _emit_publish(builder: ir.IRBuilder, place: ir.Value, value: ir.Value) -> None:
    builder.store_atomic(value, place, "release", 8)


_publish = _atomic(_emit_publish)
_fetch_add = _atomic(lambda builder, place, value: builder.atomic_rmw("add", place, value, "acq_rel"))
_excess = _atomic(lambda builder, place, value: builder.sub(builder.load_atomic(place, "acquire", 8), value))


@intrinsic
def _pause(typing: Any) -> Any:
    """Tell an x86 core that this is a wait, so that its other hardware thread runs at full speed."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        if has_feature("sse2"):
            simd.call(builder, "llvm.x86.sse2.pause", ir.VoidType())

    return types.void(), emit


@intrinsic
def _invoke(typing: Any, call: Any, rows: Any, part: Any, parts: Any) -> Any:
    """Run the tape's row at the address `call`. C's conventions let a kernel ignore the spare arguments."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        word = ir.IntType(64)
        row = builder.inttoptr(values[0], word.as_pointer())
        entry = [builder.load(builder.gep(row, [word(index)])) for index in range(_ARGUMENTS + MAX_ARGUMENTS)]
        kernel = ir.FunctionType(ir.VoidType(), [word] * (3 + MAX_ARGUMENTS))
        builder.call(
            builder.inttoptr(entry[_ADDRESS], kernel.as_pointer()), [*values[1:], *entry[_ARGUMENTS:]]
        )

    return types.void(types.int64, types.int64, types.int64, types.int64), emit


@inlined
def _take_parts(member: int, shares: NDArray[np.int64]) -> None:
    """Do this thread's own share, then what is left of the others'."""
    for turn in range(len(shares)):
        owner = (member + turn) % len(shares)
        while _excess(shares, owner, _LEFT, 0) > 0:
            # The call cannot change while a claimed part is not done, so it is read after the claim.
            left = _fetch_add(shares, owner, _LEFT, -1)
            if left > 0:
                _invoke(
                    shares[owner, _CALL],
                    shares[owner, _ROWS],
                    shares[owner, _END] - left,
                    shares[owner, _PARTS],
                )
                _fetch_add(shares, owner, _DONE, 1)


@compiled_without_gil
def _lead(table: NDArray[np.int64], rows: int, shares: NDArray[np.int64]) -> None:
    threads = len(shares)
    shares[0, _CORE] = _core()
    for index in range(len(table)):
        call = np.int64(table.ctypes.data) + index * table.strides[0]
        parts = (table[index, _FIXED_COST] + rows * table[index, _ROW_COST]) // GRAIN
        if parts < 2 or threads == 1:
            _invoke(call, rows, 0, 1)
            continue
        if parts > threads:
            parts = threads * min(1 + parts // (8 * threads), PARTS_FOR_A_THREAD)
        members = min(parts, threads)
        each = parts // members
        for member in range(members - 1, -1, -1):
            shares[member, _CALL], shares[member, _ROWS], shares[member, _PARTS] = call, rows, parts
            shares[member, _END] = (member + 1) * each
            shares[member, _OFFERED] += each
            _publish(shares, member, _LEFT, each)
        _take_parts(np.int64(0), shares)
        looks = 0
        for member in range(members):
            while _excess(shares, member, _DONE, shares[member, _OFFERED]) < 0:
                looks += 1
                _pause()
                if looks > SPINS * YIELDS:
                    _usleep(np.int32(20))
                elif looks % SPINS == 0:
                    _sched_yield()


@compiled_without_gil
def _follow(member: int, shares: NDArray[np.int64]) -> bool:
    """Help until no work has come for a while, or until this thread is on the leader's core. Says which."""
    looks = 0
    while looks < SPINS * YIELDS:
        if _LINUX and looks % SPINS == 0 and _excess(shares, 0, _CORE, _core()) == 0:
            return True
        looks += 1
        _pause()
        if _excess(shares, member, _LEFT, 0) > 0:
            _take_parts(member, shares)
            looks = 0
        elif looks % SPINS == 0:
            _sched_yield()
    return False
