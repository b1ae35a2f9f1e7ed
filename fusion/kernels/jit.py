"""Compilation, cached on disk where a cache can be written."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba

# numba notices edits to a function's own file only, and kernels inline one another across files.
_SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))
# Fused multiply-adds, but none of the flags that would let NaN checks be optimised away.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}
# No kernel allocates, so none needs to count references.
_OPTIONS["_nrt"] = False

_INTERNAL: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. A kernel that calls it gets a copy, cut to its arguments."""
    function.__qualname__ += f"_{_SOURCES:08x}"
    compiled = _compiled_once(numba.njit(nogil=True, forceinline=True, **_OPTIONS)(function))
    with suppress(RuntimeError):  # no folder is writable
        compiled.enable_caching()
    return compiled


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. Unless told, it inherits its first caller's inlining."""
    return _compiled_once(numba.njit(forceinline=False, **_INTERNAL)(function))


def inline(function: Callable[..., Any]) -> Any:
    """As `helper`, for a function on the per-sample path."""
    return _compiled_once(numba.njit(forceinline=True, **_INTERNAL)(function))


def expanded(function: Callable[..., Any]) -> Any:
    """Paste a function into its callers. Compiling it alone would compile all that it calls once more."""
    return numba.njit(inline="always")(function)


def _compiled_once(dispatcher: Any) -> Any:
    """Left alone, numba compiles anew for each constant argument."""
    template_for = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, kws: template_for(
        tuple(map(numba.types.unliteral, args)), kws
    )
    return dispatcher


def entry_point(compiled: Any, *example: Any) -> Callable[..., Any]:
    """A kernel for arguments of just these types, compiled now. It skips the type check on each call."""
    function: Callable[..., Any] = compiled.compile(tuple(map(numba.typeof, example)))
    return function
