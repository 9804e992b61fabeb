"""The decorators that every kernel is compiled with.

Kernels allocate nothing: callers pass their scratch space in. That lets them run without Numba's
reference counts, which cost time both in hot loops and in the compiler.
"""

import contextlib
import functools
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "boundscheck": False,  # NUMBA_BOUNDSCHECK=1 overrides this
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


@functools.cache
def _fingerprint(folder: Path) -> str:
    """Hash all that a kernel in this folder may call: its neighbours, and whatever they import."""
    root = Path(__file__).parent
    texts, waiting = {}, [*folder.glob("*.py"), *root.glob("*.py")]
    for path in waiting:
        if path not in texts:
            texts[path] = path.read_text("utf-8")
            for name in set(re.findall(r"skstump\._kernels\.(\w+)", texts[path])):
                waiting.extend((root / name).rglob("*.py"))
    digest = hashlib.sha256(repr([numba.config.BOUNDSCHECK, *sorted(texts.values())]).encode())
    return digest.hexdigest()[:12]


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


def kernel(function: Function) -> Function:
    """Compile, on first use, a function that Python calls, and keep the code on disk."""
    # Numba watches only the file that defines a function, so a callee changed elsewhere would leave
    # stale code. It names cache files after __qualname__.
    function.__qualname__ += f"_{_fingerprint(Path(function.__code__.co_filename).parent)}"
    dispatcher = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable
        dispatcher._cache = _ForgivingCache(function)
    return dispatcher


def step(function: Function) -> Function:
    """Compile a function that only other kernels call, into its callers."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def frozen(array: np.ndarray) -> np.ndarray:
    """Return a read-only view, so that writable and read-only input share one compilation."""
    view = array.view(np.ndarray)
    view.setflags(write=False)
    return view


def flattened(matrix: np.ndarray) -> tuple[np.ndarray, int, int]:
    """Return a matrix as (cells, row step, column step), so that C and F order compile once."""
    n_rows, n_columns = matrix.shape
    by_column = n_rows > 1 and matrix.flags.f_contiguous
    cells = np.asarray(matrix).ravel("F") if by_column else np.asarray(matrix).ravel()
    cells.setflags(write=False)  # as `frozen` does, but single rows cannot afford a second view
    return (cells, 1, n_rows) if by_column else (cells, n_columns, 1)
