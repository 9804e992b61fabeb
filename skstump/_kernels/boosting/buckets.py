"""Cut sorted columns into buckets, once a fit."""

import math

import numpy as np

from skstump._kernels.boosting.state import CATEGORY, SortedColumns
from skstump._kernels.jit import kernel
from skstump._kernels.llvm.machine import pointers

#: A column with this share of its rows in one bucket is summed from its other entries.
_COMMON_SHARE = 0.3
#: Codes let a scan read the rows in order. That does not pay when they all fit in the cache and
#: would keep adding to the same few buckets.
_MOST_CODES, _FEW_BUCKETS, _ROWS_IN_CACHE = 2**15, 32, 2**16
#: Zeros and common values get buckets of their own, whatever came before.
SPARE_BUCKETS = 6


@kernel
def fill_buckets(
    columns: SortedColumns,
    first_column: int,
    starts: np.ndarray,
    order: np.ndarray,
    ranks: np.ndarray,
    fineness: float,
    is_dense: bool,
) -> None:
    """Fill in a run of columns, whose entries lie between consecutive `starts`.

    `order` and `ranks` begin at the first of those entries, and are both in sorted order. A
    column with fewer entries than rows has its zeros as its last (unsorted) entry.

    A bucket's bound is loose by its size over the square root of the rows beyond it. So a bucket
    may hold `fineness` times that root.
    """
    n_columns = len(starts) - 1
    columns, starts = pointers(columns), pointers(starts)
    order, ranks = pointers(order), pointers(ranks)
    n_rows = columns.n_rows
    for i in range(n_columns):
        column, start, size = first_column + i, starts[i], starts[i + 1] - starts[i]
        local = start - starts[0]
        first = columns.first_bucket[column]
        room = columns.first_bucket[column + 1] - first - 2
        is_category = columns.kind[column] == CATEGORY
        n_values = ranks[local + size - 1]
        is_few = is_category or n_values <= room >> 1

        columns.first_entry[first] = start
        bucket, filled, width, below, entry = 0, 0, 0.0, 0, 0
        common, common_size = -1, int(_COMMON_SHARE * n_rows)
        while entry < size:
            # One run of equal values.
            run_start, rank = entry, ranks[local + entry]
            count = 0
            while entry < size and ranks[local + entry] == rank:
                columns.rows[start + entry] = order[local + entry]
                entry += 1
                count += 1
            holds_zeros = size < n_rows and order[local + entry - 1] == size - 1
            count += (n_rows - size) * holds_zeros

            is_full = holds_zeros or (filled + count > width and bucket < room - SPARE_BUCKETS)
            is_full = is_full or bucket == common
            if rank > 0 and (is_full or is_few or bucket == 0):
                bucket += 1
                filled = 0
                columns.first_entry[first + bucket] = start + run_start
                columns.rows_below[first + bucket] = below
                nearer_end = min(below - columns.rows_below[first + 1], n_rows - below)
                width = fineness * math.sqrt(nearer_end)
            elif rank > 0:
                columns.has_cuts[first + bucket] = 1
            cut = start + run_start
            columns.cut_bits[(cut >> 3) + column] |= (rank > 0) << (cut & 7)
            if holds_zeros:
                common, common_size = bucket, n_rows
            elif count > common_size and filled == 0:
                common, common_size = bucket, count
            filled += count
            below += count

        n_buckets = bucket + 1
        columns.n_buckets[column] = n_buckets
        columns.first_entry[first + n_buckets] = start + size
        columns.rows_below[first + n_buckets] = n_rows
        columns.common[column] = common
        columns.first_code[column] = -1
        is_light = n_buckets <= _FEW_BUCKETS and n_rows <= _ROWS_IN_CACHE
        if is_dense and common < 0 and n_buckets < _MOST_CODES and not is_light:
            first_code = columns.first_code[column] = column * n_rows
            for bucket in range(n_buckets):
                end = columns.first_entry[first + bucket + 1]
                for entry in range(columns.first_entry[first + bucket], end):
                    columns.codes[first_code + columns.rows[entry]] = bucket


@kernel
def weigh_buckets(columns: SortedColumns, weights: np.ndarray, total: float) -> None:
    """Fill `weight_below`. The common bucket has what the others leave of the `total` weight."""
    columns, weights = pointers(columns), pointers(weights)
    for column in range(columns.n_columns):
        first, n_buckets = columns.first_bucket[column], columns.n_buckets[column]
        common, below = first + columns.common[column], 0.0
        for bucket in range(first, first + n_buckets):
            if bucket != common:
                for entry in range(columns.first_entry[bucket], columns.first_entry[bucket + 1]):
                    below += weights[columns.rows[entry]]
            columns.weight_below[bucket + 1] = below
        if common >= first:
            for bucket in range(common, first + n_buckets):
                columns.weight_below[bucket + 1] += total - below
