"""Compilation with numba, cached on disk."""

import types
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba import extending
from numba.core import codegen, config

intrinsic: Any = extending.intrinsic
"""numba's own, without its annotations, which count a first argument that callers leave out."""

_CHOSEN = vars(config)["CPU_FEATURES"]  # from NUMBA_CPU_FEATURES
_FEATURES = codegen.get_host_cpu_features() if _CHOSEN is None else _CHOSEN
_PRODUCT = "decoding/rows", "decoding/tile"
_SHARED = {"decoding": _PRODUCT, "training": (*_PRODUCT, "training/rows", "training/vectors")}
"""Modules whose code or constants are compiled into each side's other kernels."""


@cache
def _edition(side: str) -> int:
    names = ("compiled", "simd", *_SHARED[side])
    return zlib.crc32(b"".join((Path(__file__).parent / f"{name}.py").read_bytes() for name in names))


def has_feature(name: str) -> bool:
    """Whether the processor that numba compiles for has it."""
    return f"+{name}" in _FEATURES.split(",")


def _cached(compiler: Callable[..., Any], function: Any, **options: Any) -> Any:
    # Each variant gets cache files of its own. numba notices a change only in a function's own source file,
    # and processes that add different variants to one index at once can mix them up.
    side = "training" if ".training." in function.__module__ else "decoding"
    variant = zlib.crc32(f"{options} {_FEATURES}".encode(), _edition(side))
    twin = types.FunctionType(function.__code__, function.__globals__, argdefs=function.__defaults__)
    twin.__qualname__ = f"{function.__name__}_{variant:x}"
    try:
        return compiler(cache=True, error_model="numpy", **options)(twin)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return compiler(error_model="numpy", **options)(twin)


def compiled(function: Callable[..., Any]) -> Any:
    """For work of microseconds, which is over before another thread could have taken the GIL."""
    return _cached(numba.njit, function, no_cfunc_wrapper=True)


def compiled_without_gil(function: Callable[..., Any]) -> Any:
    return _cached(numba.njit, function, no_cfunc_wrapper=True, nogil=True)


def threaded(function: Callable[..., Any]) -> Any:
    """Its `prange` loops are shared among numba's threads."""
    return _cached(numba.njit, function, no_cfunc_wrapper=True, nogil=True, parallel=True)


def c_function(function: Callable[..., Any], signature: Any) -> Any:
    return _cached(numba.cfunc, function, sig=signature)


def inlined(function: Callable[..., Any]) -> Any:
    """A part of compiled functions, never called from Python."""
    options: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(error_model="numpy", **options)(function)
