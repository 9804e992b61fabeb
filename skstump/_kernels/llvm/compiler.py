"""Compiling kernels on first use, and keeping their code on disk.

Kernels allocate nothing: callers pass their scratch space in. That lets them run without Numba's
reference counts, which cost time both in hot loops and in the compiler.
"""

import contextlib
import functools
import hashlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache

from skstump._kernels.llvm import NEWEST_TESTED

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "boundscheck": False,  # NUMBA_BOUNDSCHECK=1 overrides this
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


def compile_step(function: Callable[..., Any]) -> Any:
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def compile_kernel(function: Callable[..., Any]) -> Any:
    dispatcher = numba.njit(**_OPTIONS)(function)
    # Numba names cache files after __qualname__. By itself it would miss a callee that changed in
    # another file, and two machines that save at once could swap their code.
    machine = dispatcher.targetctx.codegen().magic_tuple()
    function.__qualname__ += "_" + _fingerprint(Path(function.__code__.co_filename).parent, machine)
    with contextlib.suppress(RuntimeError):  # no folder is writable
        dispatcher._cache = _ForgivingCache(function)
    _KERNELS.add(dispatcher)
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


class _CompilationListener(event.Listener):
    """Numba calls this before it compiles anything that was not in the cache."""

    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"] in _KERNELS:
            _prepare_to_compile()

    def on_end(self, compilation: Any) -> None:
        pass


@functools.cache
def _prepare_to_compile() -> None:
    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if is_watched:
        print("skstump is compiling for this machine. Later runs will not wait.", file=sys.stderr)
    if numba.version_info.short > NEWEST_TESTED:
        from skstump._kernels.llvm.probe import check_intrinsics

        check_intrinsics()


_KERNELS: set[Any] = set()
event.register("numba:compile", _CompilationListener())
