"""Sort each column once, so that the searches work on small integers."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skstump._kernels.jit import flattened, frozen
from skstump._kernels.ranks import number_sorted, pack_columns
from skstump._parallel import run_threads

#: A run of columns this large is worth one call and still fits in the cache.
_CELLS_AT_ONCE = 2**15


def sort_columns(
    X: np.ndarray,
    rows: np.ndarray,
    use: Callable[[slice, np.ndarray, np.ndarray], None],
    by_row: bool,
    n_threads: int,
) -> None:
    """Call `use(columns, order, ranks)` for each run of the columns of X[rows].

    `order` holds the positions that sort each column, and `ranks` is in that order unless `by_row`.
    Both are (columns, rows), and are overwritten afterwards. Missing values sort first with rank 0;
    distinct values count from 1.
    """
    cells, row_step, column_step = flattened(X if X.flags.forc else np.ascontiguousarray(X))
    n_rows, n_columns = len(rows), X.shape[1]
    width = max(min(_CELLS_AT_ONCE // n_rows, n_columns), 1)
    mine = threading.local()  # each thread keeps its space, as fresh memory is slow to touch

    def sort(first: int) -> None:
        if not hasattr(mine, "space"):
            mine.space = [np.empty((width, n_rows), kind) for kind in ("i8", "i8", "i4")]
        keys, order, ranks = (array[: n_columns - first] for array in mine.space)
        from_first = cells[first * column_step :]
        pack_columns(from_first, row_step, column_step, frozen(rows), keys.ravel(), order.ravel())
        order.sort()
        while not number_sorted(keys.ravel(), order.ravel(), n_rows, ranks.ravel(), by_row):
            order = keys.argsort(kind="stable")
        use(slice(first, first + len(keys)), order, ranks)

    run_threads(sort, range(0, n_columns, width), n_threads)


def rank_columns(X: np.ndarray, order: np.ndarray, n_threads: int = 1) -> np.ndarray:
    """Return the int32 ranks of X's values, as (columns, rows), with the rows in this order."""
    every = np.empty((X.shape[1], len(order)), np.int32)

    def keep(columns: slice, _: np.ndarray, ranks: np.ndarray) -> None:
        ranks.take(order, axis=1, out=every[columns], mode="clip")  # which needs no buffer

    # A column's ranks fit in the cache, so reordering them is quicker than reading X out of order.
    sort_columns(X, np.arange(len(X), dtype=order.dtype), keep, by_row=True, n_threads=n_threads)
    return every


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
