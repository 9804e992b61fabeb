"""Compiling kernels on first use, and keeping their code on disk.

Kernels allocate nothing: callers pass their scratch space in. That lets them run without Numba's
reference counts, which cost time both in hot loops and in the compiler.
"""

import contextlib
import functools
import hashlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock

from skstump._kernels.llvm.lowering import LeanCompiler, signature_of

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "boundscheck": False,  # NUMBA_BOUNDSCHECK=1 overrides this
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


@contextlib.contextmanager
def jit_enabled() -> Iterator[None]:
    """Set NUMBA_DISABLE_JIT aside. It is for the user's code: ours cannot run as Python."""
    with global_compiler_lock:  # so that no other thread restores it too early
        before, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, 0
        try:
            yield
        finally:
            numba.config.DISABLE_JIT = before


@jit_enabled()
def compile_step(function: Callable[..., Any]) -> Any:
    options = {"forceinline": True, "no_cpython_wrapper": True, "pipeline_class": _StepCompiler}
    return numba.njit(**options, **_OPTIONS)(function)


class _StepCompiler(LeanCompiler):
    """Takes a step as far as LLVM's IR. The kernel that it ends up in does the rest.

    Left to itself, Numba optimises each step together with all that it calls, and makes machine
    code that nothing runs. A deep step would be compiled again for every caller above it.
    """

    def compile_extra(self, function: Any) -> Any:
        context = self.state.targetctx
        self.state.library = _StepLibrary(context.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        result = super().compile_extra(function)
        result.fndesc.typemap = result.fndesc.calltypes = None  # they keep all its IR alive
        # Callers find their callee by its entry point, which must be a built-in but is only a key.
        result = result._replace(entry_point={}.update)
        context.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result


class _KernelCompiler(LeanCompiler):
    def compile_extra(self, function: Any) -> Any:
        signature_of.cache_clear()  # Numba may since have chosen other code, for a user's options
        self.state.library = _KernelLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _KernelLibrary(JITCodeLibrary):
    """Optimises once, when all the steps are in. Numba would do so three times."""

    def add_linking_library(self, library: Any) -> None:
        """Take over a step's own steps, so that each is linked once, and only into the kernel."""
        super().add_linking_library(library)
        if isinstance(library, _StepLibrary):
            self._linking_libraries.extend(dict.fromkeys(library._linking_libraries))

    def _optimize_functions(self, module: Any) -> None:
        """Only take variables out of memory, which leaves less to link."""
        module.data_layout = self._codegen._data_layout
        builder, passes = self._codegen._pass_builder(), binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, builder)

    def _optimize_final_module(self) -> None:
        steps = {
            function.name
            for library in set(self._linking_libraries)
            if isinstance(library, _StepLibrary)
            for function in library._final_module.functions
            if not function.is_declaration
        }
        for function in self._final_module.functions:
            if function.name in steps:
                function.linkage = "linkonce_odr"  # it is dropped once it has been inlined
            # The wrapper only unpacks Python's arguments, so optimising it would gain nothing.
            if function.name.startswith("_ZN7cpython"):
                function.add_function_attribute("noinline")
                function.add_function_attribute("optnone")
        builder = self._codegen._pass_builder()
        builder.getModulePassManager().run(self._final_module, builder)


class _StepLibrary(_KernelLibrary):
    def finalize(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        return self._final_module


@jit_enabled()
def compile_kernel(function: Callable[..., Any]) -> Any:
    dispatcher = numba.njit(pipeline_class=_KernelCompiler, **_OPTIONS)(function)
    dispatcher.compile = jit_enabled()(dispatcher.compile)  # Numba's own helpers are jitted too
    # Numba names cache files after __qualname__. By itself it would miss a callee that changed in
    # another file, and two machines that save at once could swap their code.
    machine = dispatcher.targetctx.codegen().magic_tuple()
    function.__qualname__ += "_" + _fingerprint(Path(function.__code__.co_filename).parent, machine)
    with contextlib.suppress(RuntimeError):  # no folder is writable
        dispatcher._cache = _ForgivingCache(function)
    return dispatcher


@functools.cache
def _fingerprint(folder: Path, machine: tuple) -> str:
    """Hash the compiler, the CPU, and all that a kernel in this folder may call."""
    root = Path(__file__).parents[1]
    texts, waiting = {}, [*folder.glob("*.py"), *root.glob("*.py")]
    for path in waiting:
        if path not in texts:
            texts[path] = path.read_text("utf-8")
            for name in set(re.findall(r"skstump\._kernels\.(\w+)", texts[path])):
                waiting.extend((root / name).rglob("*.py"))
    key = [numba.__version__, numba.config.BOUNDSCHECK, machine, *sorted(texts.values())]
    return hashlib.sha256(repr(key).encode()).hexdigest()[:12]


class _ForgivingCache(FunctionCache):
    """A disk cache whose failures cost a compilation instead of the user's fit."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            code = super().load_overload(sig, target_context)
            # Processes that save at the same moment can leave the index naming the wrong file.
            return code if code and code.signature.args == tuple(sig) else None
        except Exception:  # a damaged pickle can raise anything
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(sig, data)
