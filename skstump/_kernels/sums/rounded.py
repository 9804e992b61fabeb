"""Add up sums of columns, each in the order of its terms, so that no batch changes a row's bits."""

from typing import NamedTuple

import numpy as np
from numba import int64

from skstump._kernels.jit import kernel, step
from skstump._kernels.llvm.lanes import ROUNDER, WIDTH, load, repeat, store
from skstump._kernels.llvm.machine import pointers, skip


class Addends(NamedTuple):
    """A CSR matrix of coefficients, with a line for each sum, and the values that it multiplies."""

    starts: np.ndarray
    columns: np.ndarray
    coefficients: np.ndarray
    largest: float
    values: np.ndarray  # (columns, column_step), flat: the rows, and room past them
    column_step: int


@step
def add_one(addends: Addends, number: int, first: int, count: int, sums: np.ndarray) -> None:
    """Write one sum for some rows, rounded and clipped to `largest`. Leave room past their end."""
    start, stop, largest = addends.starts[number], addends.starts[number + 1], addends.largest
    for row in range(0, count, WIDTH):
        total, values = repeat(0.0), skip(addends.values, first + row)
        for term in range(start, stop):
            column = load(values, addends.columns[term] * addends.column_step)
            total += column * addends.coefficients[term]
        store(sums, row, min(max(total, -largest), largest) + ROUNDER - ROUNDER)


@kernel
def add_all(fields: tuple, sums: np.ndarray) -> None:
    """Fill `sums`, flat (sums, rows), from the fields of `Addends` whose columns have no gaps.

    Numba recognises a plain tuple sooner than a named one, and one row notices that.
    """
    given = Addends(*fields)
    n_rows = given.column_step
    for number in range(len(given.starts) - 1):
        add_one(pointers(given), number, int64(0), n_rows, skip(pointers(sums), number * n_rows))
