"""Compilation with numba, cached on disk."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

_SHARED = ("compiled.py", "rows.py", "simd.py", "tile.py")
# numba notices a change only in a function's own file, so the cache's name carries the shared ones.
_EDITION = zlib.crc32(b"".join(Path(__file__).with_name(name).read_bytes() for name in _SHARED))


def _cached(compiler: Callable[..., Any], function: Any, **options: Any) -> Any:
    function.__qualname__ = f"{function.__name__}_{_EDITION:x}"
    try:
        return compiler(cache=True, error_model="numpy", **options)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return compiler(error_model="numpy", **options)(function)


def compiled(function: Callable[..., Any]) -> Any:
    """For work of microseconds, which is over before another thread could have taken the GIL."""
    return _cached(numba.njit, function, no_cfunc_wrapper=True)


def compiled_without_gil(function: Callable[..., Any]) -> Any:
    return _cached(numba.njit, function, no_cfunc_wrapper=True, nogil=True)


def c_function(function: Callable[..., Any], signature: Any) -> Any:
    return _cached(numba.cfunc, function, sig=signature)


def inlined(function: Callable[..., Any]) -> Any:
    """A part of compiled functions, never called from Python."""
    return numba.njit(
        error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False
    )(function)
