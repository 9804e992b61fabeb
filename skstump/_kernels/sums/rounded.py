"""Add up sums of columns, each in the order of its terms, so that no batch changes a row's bits."""

import numpy as np

from skstump._kernels.jit import kernel
from skstump._kernels.llvm.lanes import WIDTH, load, repeat, store
from skstump._kernels.llvm.machine import pointers

_ROUNDER = 1.5 * 2.0**52  # floats this large step by 1


@kernel
def add_rounded(
    starts: np.ndarray,
    columns: np.ndarray,
    coefficients: np.ndarray,
    values: np.ndarray,
    largest: float,
    sums: np.ndarray,
) -> None:
    """Multiply a CSR matrix by `values`, and round to whole numbers of a size up to `largest`.

    `values` is flat (columns, rows) and `sums` flat (sums, rows). Both have room past their ends.
    """
    n_sums = len(starts) - 1
    n_rows = (len(sums) - WIDTH) // n_sums
    starts, columns, coefficients = pointers(starts), pointers(columns), pointers(coefficients)
    values, sums = pointers(values), pointers(sums)
    for i in range(n_sums):
        for row in range(0, n_rows, WIDTH):
            total = repeat(0.0)
            for term in range(starts[i], starts[i + 1]):
                total += load(values, columns[term] * n_rows + row) * coefficients[term]
            store(sums, i * n_rows + row, min(max(total, -largest), largest) + _ROUNDER - _ROUNDER)
