"""The decorators that compile hot loops with numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from forreal._utils import progress
from forreal._utils.compile_cache import SourceKeyedCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Fused multiply-add is the only departure from IEEE arithmetic.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
}
# Reference counts are atomic. In a hot loop that passes arrays, they cost more than its work.
_INLINE_OPTIONS = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": True, "_nrt": False}


def jit_cached(function: Function) -> Function:
    """Compile a kernel that Python calls. It releases the GIL, and is cached on disk."""
    return _compile_with_cache(function)


def jit_cached_no_alloc(function: Function) -> Function:
    """As `jit_cached`, without reference counting, for a kernel that allocates no arrays."""
    return _compile_with_cache(function, _nrt=False)


def jit_internal(function: Function) -> Function:
    """Compile a function that only kernels call. Without a Python wrapper it compiles faster."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def jit_inline(function: Function) -> Function:
    """As `jit_internal`, inlined into its caller, for a function that allocates no arrays."""
    return cast(Function, numba.njit(**_INLINE_OPTIONS)(function))


def jit_inline_or_interpret(function: Function) -> Function:
    """As `jit_inline` when a kernel calls it. When Python calls it, it runs uncompiled."""
    return cast(Function, register_jitable(**_INLINE_OPTIONS)(function))


def _compile_with_cache(function: Function, **options: bool) -> Function:
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    dispatcher._cache = SourceKeyedCache(function)
    return cast(Function, dispatcher)


class _CompilationListener(event.Listener):  # type: ignore[misc]
    """Tells the user once why the first run is slow."""

    has_notified = False

    def on_start(self, _: object) -> None:
        if not self.has_notified:
            self.has_notified = True
            progress.emit_notice("Compiling for this computer. Later runs skip this step.")

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _CompilationListener())
