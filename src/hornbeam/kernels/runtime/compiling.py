"""Compiler policy. Kernels release the GIL, never allocate, and divide as NumPy does."""

from __future__ import annotations

import gc
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import extending, njit
from numba.core import codegen, compiler, types

from hornbeam.kernels.runtime.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


class _LinkOnlyLibrary(codegen.JITCodeLibrary):
    """Code that only ever runs linked into a kernel, where it is optimised and assembled once.

    By default every level of a call chain does both again, which triples the time to compile.
    """

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                manager, builder = self._codegen._function_pass_manager()
                manager.run(function, builder)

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


class _KernelCompiler(compiler.Compiler):
    def compile_extra(self, func: Any) -> Any:
        """Pauses the garbage collector, which would take a tenth of the time and find little."""
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(func)
        finally:
            if was_collecting:
                gc.enable()


_INNER: dict[str, Any] = _OPTIONS | {
    "no_cpython_wrapper": True,
    "pipeline_class": _LinkOnlyCompiler,
    "no_rewrites": True,
}


def kernel(function: Function) -> Function:
    """A compiled function that Python calls."""
    dispatcher: Any = njit(nogil=True, pipeline_class=_KernelCompiler, **_OPTIONS)(function)
    dispatcher._cache = KernelCache(f"{function.__module__.rpartition('.')[2]}.{function.__name__}")
    return cast(Function, dispatcher)


def _inner(function: Function, is_inlined: bool) -> Function:
    dispatcher: Any = njit(function, forceinline=is_inlined, **_INNER)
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


def intrinsic(define: Callable[..., tuple[Any, Any]]) -> Callable[..., Any]:
    """A step written in LLVM's instructions. Its callers leave out the first parameter."""
    return extending.intrinsic(define)


def variants(choose: Callable[[Any], Function]) -> Function:
    """A step whose body `choose` picks from the class of its first argument, so only that one compiles."""

    def dispatch(*arguments: Any) -> Any:
        raise TypeError("A step can only be called from a kernel.")

    options: Any = _INNER | {"forceinline": True}

    @extending.overload(dispatch, strict=False, jit_options=options)
    def select(*arguments: Any) -> Any:
        chosen = choose(getattr(arguments[0], "struct", None))
        return lambda *arguments: chosen(*arguments)

    return cast(Function, dispatch)
