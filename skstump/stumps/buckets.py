"""Columns sorted and cut into buckets for the stump search, and the way back to their values."""

import functools
import math
from typing import Any

import numpy as np
from scipy import sparse

from skstump._input.ranks import rank_sparse, sort_columns
from skstump._kernels.boosting.buckets import SPARE_BUCKETS, fill_buckets, weigh_buckets
from skstump._kernels.boosting.state import CATEGORY, SortedColumns, Teams
from skstump._kernels.llvm.lanes import WIDTH
from skstump._kernels.ranks import thresholds_between
from skstump._parallel import threads_for
from skstump.stumps.teams import form_teams

#: A bucket holds up to this many times the square root of the rows beyond it.
FINENESS = 1.0
#: Past this many rows, buckets grow in size instead of number, so that their sums stay in cache.
_ROWS_FOR_MOST_BUCKETS = 100_000


class Buckets:
    """A matrix, as the kernels read it.

    `n_levels` marks unordered categories, and `constraints` holds -1, 0 or 1 for each column.
    `min_leaf` is the fewest rows on a side of a cut: one number, or one for each column.
    `is_lasting` tells that many rounds will search it, so that forming teams may pay.
    """

    columns: SortedColumns

    def __init__(
        self,
        X: Any,
        n_levels: np.ndarray | None = None,
        constraints: np.ndarray | None = None,
        min_leaf: Any = 1,
        n_jobs: int | None = 1,
        weights: np.ndarray | None = None,
        is_lasting: bool = False,
    ) -> None:
        n_rows, n_columns = X.shape
        if n_rows >= 2**31:
            raise ValueError(f"X must have fewer than 2**31 rows; got {n_rows}.")
        self.X, self.is_lasting = X, is_lasting
        self.n_levels = np.zeros(n_columns, np.int64) if n_levels is None else n_levels
        self._levels: dict[int, np.ndarray] = {}
        self._min_leaf = np.full(n_columns, min_leaf, np.float64)
        self._fineness = FINENESS * math.sqrt(max(n_rows / _ROWS_FOR_MOST_BUCKETS, 1))
        if sparse.issparse(X):
            self._sort_sparse(constraints)
        else:
            self._sort_dense(constraints, threads_for(6 * X.size, n_jobs))
        if weights is not None:
            self.columns = self.columns._replace(
                weight_below=np.zeros_like(self.columns.rows_below)
            )
            weigh_buckets(self.columns, np.array(weights), weights.sum())
        columns = self.columns
        self.has_missing = columns.rows_below[columns.first_bucket[:-1] + 1] > 0
        first = columns.first_bucket[:-1]
        n_parts = columns.n_buckets - 1 + self.has_missing + columns.has_cuts[first + 1]
        common = first + columns.common
        n_common = np.where(common < first, 0, np.diff(columns.rows_below)[common])
        is_whole = columns.has_cuts[common] == 0
        #: The columns that are neither constant, nor too nearly so to fill a leaf.
        self.candidates = np.flatnonzero(
            (n_parts > 1) & (n_rows - n_common * is_whole >= columns.min_leaf)
        )

    @functools.cached_property
    def teams(self) -> Teams:
        """The teams for rounds that search every column."""
        return form_teams(self.columns, self.candidates)

    def neighbours(self, columns: np.ndarray, cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the values on either side of each cut."""
        return self._values(columns, cuts - 1), self._values(columns, cuts)

    def thresholds(self, columns: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        """Return the threshold before each cut's entry; -inf if only missing rows come before."""
        below, above = self.neighbours(columns, cuts)
        threshold = np.empty(len(cuts))
        thresholds_between(below.astype(np.float64), above.astype(np.float64), threshold)
        return np.where(np.isnan(below), -np.inf, threshold)

    def cuts_off_missing(self, column: int, cut: int) -> bool:
        """Tell whether only missing rows come before a cut."""
        return bool(cut == self.columns.first_entry[self.columns.first_bucket[column] + 1])

    def levels(self, column: int) -> np.ndarray:
        """Return the level in each of a category's buckets, after the one for missing rows."""
        if column not in self._levels:
            first, count = self.columns.first_bucket[column], self.columns.n_buckets[column]
            entries = self.columns.first_entry[first + 1 : first + count]
            self._levels[column] = self._values(np.full(count - 1, column), entries).astype(
                np.int64
            )
        return self._levels[column]

    def _values(self, columns: np.ndarray, entries: np.ndarray) -> np.ndarray:
        return self.X[self.columns.rows[entries], columns] if len(entries) else np.empty(0)

    def _allocate(self, sizes: np.ndarray, constraints: np.ndarray | None, n_codes: int) -> None:
        n_rows, n_columns = self.X.shape
        # The sum of 1 / width over the rows; buckets are on average at least half full.
        expected = 4 * math.sqrt(n_rows / 2) / self._fineness
        room = np.where(self.n_levels, self.n_levels, math.ceil(2 * expected))
        first_bucket = np.zeros(n_columns + 1, np.int64)
        np.cumsum(np.minimum(room, sizes) + SPARE_BUCKETS + 2, out=first_bucket[1:])
        n_entries, n_buckets = sizes.sum(), first_bucket[-1] + WIDTH
        kind = np.where(self.n_levels, CATEGORY, 0 if constraints is None else constraints)
        rows_below = np.zeros(n_buckets)
        self.columns = SortedColumns(
            n_rows=n_rows,
            n_columns=n_columns,
            rows=np.empty(n_entries, np.int32),
            cut_bits=np.zeros(n_entries // 8 + n_columns + 1, np.uint8),
            codes=np.empty(n_codes + WIDTH, np.uint16),
            kind=kind.astype(np.int64),
            min_leaf=self._min_leaf,
            first_bucket=first_bucket,
            n_buckets=np.empty(n_columns, np.int64),
            common=np.empty(n_columns, np.int64),
            first_code=np.empty(n_columns, np.int64),
            first_entry=np.zeros(n_buckets, np.int64),
            rows_below=rows_below,
            weight_below=rows_below,
            has_cuts=np.zeros(n_buckets, np.int8),
        )

    def _sort_dense(self, constraints: np.ndarray | None, n_threads: int) -> None:
        n_rows, n_columns = self.X.shape
        self._allocate(np.full(n_columns, n_rows), constraints, self.X.size)

        def fill(chunk: slice, order: np.ndarray, ranks: np.ndarray) -> None:
            starts = np.arange(chunk.start, chunk.stop + 1) * n_rows
            entries = starts, order.ravel(), ranks.ravel()
            fill_buckets(self.columns, chunk.start, *entries, self._fineness, True)

        sort_columns(self.X, np.arange(n_rows), fill, by_row=False, n_threads=n_threads)

    def _sort_sparse(self, constraints: np.ndarray | None) -> None:
        X = self.X.tocsc()
        n_rows, n_columns = X.shape
        stored, zero = rank_sparse(X)
        counts = np.diff(X.indptr).astype(np.int64)
        owner = np.repeat(np.arange(n_columns), counts)
        # Rows increase within a column, so those that equal their position come before any zero.
        is_leading = X.indices == np.arange(X.nnz) - X.indptr[owner]
        first_zero = np.bincount(owner[is_leading], minlength=n_columns)

        has_zeros = counts < n_rows
        ends = X.indptr[1:][has_zeros]
        rows = np.insert(X.indices, ends, first_zero[has_zeros])
        ranks = np.insert(stored, ends, zero[has_zeros]).astype(np.int32, copy=False)
        sizes = counts + has_zeros
        starts = np.concatenate([[0], np.cumsum(sizes)])
        offsets = np.repeat(starts[:-1], sizes)
        order = np.argsort(offsets * 2 + ranks, kind="stable")

        self._allocate(sizes, constraints, 0)
        fill_buckets(
            self.columns,
            0,
            starts,
            order - offsets,
            ranks[order],
            self._fineness,
            False,
        )
        self.columns.rows[:] = rows[order]
