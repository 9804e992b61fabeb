"""The decorators that every kernel is compiled with, and the forms of array that kernels take."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skstump._kernels.llvm.compiler import compile_kernel, compile_step
from skstump._kernels.llvm.first_use import watched


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile, on first use, a function that Python calls, and keep the code on disk."""
    return watched(compile_kernel(function))


def step[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only other kernels call, into its callers."""
    return compile_step(function)


def frozen(array: np.ndarray) -> np.ndarray:
    """Return a read-only view, so that writable and read-only input share one compilation."""
    view = array.view(np.ndarray)
    view.setflags(write=False)
    return view


def flattened(matrix: np.ndarray) -> tuple[np.ndarray, int, int]:
    """Return a matrix as (cells, row step, column step), so that C and F order compile once."""
    n_rows, n_columns = matrix.shape
    by_column = n_rows > 1 and matrix.flags.f_contiguous
    cells = frozen(np.asarray(matrix).ravel("F" if by_column else "C"))
    return (cells, 1, n_rows) if by_column else (cells, n_columns, 1)


def aligned_zeros(size: int) -> np.ndarray:
    """Return float64 zeros that start on a cache line, so that no vector straddles two."""
    space = np.zeros(size + 8)
    start = -space.__array_interface__["data"][0] % 64 // 8
    return space[start : start + size]
