"""Sum the derivatives of each bucket's rows: for one column, or for a team of them at once."""

import numpy as np

from skstump._kernels.boosting.gain import Parent
from skstump._kernels.boosting.state import Histogram, SortedColumns, Teams
from skstump._kernels.jit import step
from skstump._kernels.llvm.machine import skip
from skstump._kernels.llvm.vectors import (
    SUMS_SIZE,
    empty_sums,
    load_sums,
    merge,
    store_sums,
    sums_of_row,
)


@step
def sum_by_code(
    codes: np.ndarray, n_rows: int, derivatives: np.ndarray, sums: np.ndarray, n_sums: int
) -> None:
    for code in range(n_sums):
        store_sums(sums, code, empty_sums())
    for row in range(n_rows):
        code = codes[row]
        store_sums(sums, code, merge(load_sums(sums, code), sums_of_row(derivatives, row)))


@step
def sum_rows(
    columns: SortedColumns, column: int, derivatives: np.ndarray, parent: Parent, sums: np.ndarray
) -> None:
    """Sum each bucket's rows. `derivatives` begins at the output's first row."""
    first, n_buckets = columns.first_bucket[column], columns.n_buckets[column]
    first_code, common = columns.first_code[column], columns.common[column]
    if first_code >= 0:
        sum_by_code(skip(columns.codes, first_code), columns.n_rows, derivatives, sums, n_buckets)
        return
    others = empty_sums()
    for bucket in range(n_buckets):
        if bucket == common:
            continue
        entry, end = columns.first_entry[first + bucket], columns.first_entry[first + bucket + 1]
        even = odd = empty_sums()  # two sums, so that one addition need not wait for the last
        while entry + 1 < end:
            even = merge(even, sums_of_row(derivatives, columns.rows[entry]))
            odd = merge(odd, sums_of_row(derivatives, columns.rows[entry + 1]))
            entry += 2
        if entry < end:
            even = merge(even, sums_of_row(derivatives, columns.rows[entry]))
        store_sums(sums, bucket, merge(even, odd))
        others = merge(others, merge(even, odd))
    if common >= 0:
        store_sums(sums, common, others)
        cell = common * SUMS_SIZE
        sums[cell] = parent.gradient - sums[cell]
        sums[cell + 1] = max(parent.hessian - sums[cell + 1], 0.0)


@step
def sum_cells(columns: SortedColumns, column: int, teams: Teams, histogram: Histogram) -> None:
    """Sum each bucket's cells, from the sums of the column's team."""
    first_cell = skip(teams.first_cell, columns.first_bucket[column])
    for bucket in range(columns.n_buckets[column]):
        total = empty_sums()
        for at in range(first_cell[bucket], first_cell[bucket + 1]):
            total = merge(total, load_sums(histogram.team_sums, teams.cells[at]))
        store_sums(histogram.sums, bucket, total)


@step
def accumulate(n_buckets: int, histogram: Histogram) -> None:
    """Sum the buckets below each."""
    gradient = hessian = histogram.gradient_below[0] = histogram.hessian_below[0] = 0.0
    for bucket in range(n_buckets):
        gradient += histogram.sums[bucket * SUMS_SIZE]
        hessian += histogram.sums[bucket * SUMS_SIZE + 1]
        histogram.gradient_below[bucket + 1] = gradient
        histogram.hessian_below[bucket + 1] = hessian
        histogram.spread[bucket] = histogram.sums[bucket * SUMS_SIZE + 2]
