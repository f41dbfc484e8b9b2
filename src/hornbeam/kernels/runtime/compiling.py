"""Compiler policy. Kernels release the GIL, never allocate, and divide as NumPy does."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import codegen, compiler, types
from numba.extending import overload

from hornbeam.kernels.runtime.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


class _LinkOnlyLibrary(codegen.JITCodeLibrary):
    """Code that only ever runs linked into a kernel, where it is optimised and assembled once.

    By default every level of a call chain does both again, which triples the time to compile.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _LinkOnlyCompiler(compiler.Compiler):
    def compile_extra(self, func: Any) -> Any:
        self.state.flags.no_compile = True
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), func.__qualname__)
        result = super().compile_extra(func)
        # Numba files a function under its entry point, so each needs some distinct built-in in that role.
        token = object().__sizeof__
        result.target_context.insert_user_function(token, result.fndesc, [result.library])
        return result._replace(entry_point=token)


_INNER = _OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": _LinkOnlyCompiler, "no_rewrites": True}


def kernel(function: Function) -> Function:
    """A compiled function that Python calls."""
    dispatcher: Any = njit(nogil=True, **_OPTIONS)(function)
    dispatcher._cache = KernelCache(f"{function.__module__.rpartition('.')[2]}.{function.__name__}")
    return cast(Function, dispatcher)


def _inner(function: Function, is_inlined: bool) -> Function:
    dispatcher: Any = njit(forceinline=is_inlined, **_INNER)(function)
    resolve = dispatcher.get_call_template
    # Otherwise each constant argument would compile the function, and all that it calls, once more.
    dispatcher.get_call_template = lambda given, named: resolve(tuple(map(types.unliteral, given)), named)
    return cast(Function, dispatcher)


def step(function: Function) -> Function:
    """A compiled function that only other compiled functions call."""
    return _inner(function, is_inlined=False)


def inline(function: Function) -> Function:
    """A step that is always expanded in its caller."""
    return _inner(function, is_inlined=True)


def variants(choose: Callable[[Any], Function]) -> Function:
    """A step whose body `choose` picks from the class of its first argument, so only that one compiles."""

    def dispatch(*arguments: Any) -> Any:
        raise TypeError("A step can only be called from a kernel.")

    @overload(dispatch, strict=False, jit_options=_INNER | {"forceinline": True})
    def select(*arguments: Any) -> Any:
        chosen = choose(getattr(arguments[0], "struct", None))
        return lambda *arguments: chosen(*arguments)

    return cast(Function, dispatch)
