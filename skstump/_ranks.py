"""Sort each column once, so that the searches work on small integers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skstump._kernels.jit import flattened, frozen
from skstump._kernels.ranks import number_sorted, pack_columns
from skstump._parallel import run_threads

_CELLS_AT_ONCE = 2**15


def column_chunks(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Yield runs of columns that are worth one call and still fit in the cache."""
    width = max(_CELLS_AT_ONCE // n_rows, 1)
    return (slice(start, min(start + width, n_columns)) for start in range(0, n_columns, width))


def sort_columns(X: np.ndarray, rows: np.ndarray, columns: slice, ranks: np.ndarray) -> np.ndarray:
    """Rank X[rows, columns] into `ranks`, and return the positions that sort each column.

    Both are (columns, rows). Missing values sort first with rank 0; distinct values count from 1.
    """
    cells, row_step, column_step = flattened(X)
    keys, order = np.empty(ranks.size, np.int64), np.empty(ranks.shape, np.int64)
    first_cell = columns.start * column_step
    pack_columns(cells[first_cell:], row_step, column_step, frozen(rows), keys, order.ravel())
    order.sort()
    while not number_sorted(keys, order.ravel(), len(rows), ranks.ravel()):
        order = keys.reshape(ranks.shape).argsort(kind="stable")
    return order


def rank_columns(X: np.ndarray, rows: np.ndarray, n_threads: int = 1) -> np.ndarray:
    """Return the int32 ranks of X[rows], as (columns, rows)."""
    X = X if X.flags.forc else np.ascontiguousarray(X)
    ranks = np.empty((X.shape[1], len(rows)), np.int32)

    def rank(columns: slice) -> None:
        sort_columns(X, rows, columns, ranks[columns])

    run_threads(rank, column_chunks(len(rows), X.shape[1]), n_threads)
    return ranks


class SparseRanks(NamedTuple):
    """The ranks of a CSC matrix's stored values within their columns, and each column's zero's."""

    stored: np.ndarray
    zero: np.ndarray


def rank_sparse(X: sparse.csc_array) -> SparseRanks:
    """Rank every column of a CSC matrix, in memory that follows its stored entries."""
    n_columns = X.shape[1]
    values = np.concatenate([X.data, np.zeros(n_columns)])
    every = np.arange(len(values))
    overall = rank_columns(values[:, None], every)[0]
    column = np.concatenate([np.repeat(every[:n_columns], np.diff(X.indptr)), every[:n_columns]])
    ranks = rank_columns((column * (overall.max() + 1.0) + overall)[:, None], every)[0]
    missing = overall == 0
    first = np.full(n_columns, len(values), np.int32)
    np.minimum.at(first, column[~missing], ranks[~missing])
    ranks -= first[column] - 1
    ranks[missing] = 0
    return SparseRanks(ranks[: X.nnz], ranks[X.nnz :])
