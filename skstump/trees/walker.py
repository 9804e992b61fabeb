"""Choose how rows find their leaves, and feed them in blocks, on as many threads as pay."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from skstump._kernels.forest.keys import GROUP, Keys, make_keys, scatter_keys
from skstump._kernels.forest.march import Route
from skstump._kernels.forest.nodes import SIGN
from skstump._kernels.forest.state import Trees
from skstump._kernels.forest.walk import (
    PAIRS,
    ROW_CELLS,
    Notes,
    walk,
    walk_batch,
    walk_extracted,
    walk_row,
)
from skstump._kernels.jit import flattened, frozen
from skstump._kernels.selection.lines import BLOCK
from skstump._parallel import run_threads, stop_if_cancelled, threads_for
from skstump.extractors.source import FeatureSource
from skstump.trees._selector import NO_NODES, Derive, Selector, count_rows_to_pay

WORD = 64  # trees to a word of `wanted`
_BLOCK_CELLS, _MARCHING_CELLS = 2**16, 2**18
_NANOSECONDS_A_WALK, _NANOSECONDS_A_SELECTION = 15, 4  # of one row down one tree
_COLUMNS_A_TREE, _NODES_A_ROW = 8, 8
_EVERY_TREE = np.zeros(0, np.int64)


class Walker:
    """Walks rows down a forest. Its results never change, so threads may share it."""

    def __init__(self, trees: Trees, features: np.ndarray | None, is_category: np.ndarray) -> None:
        self.trees = Trees._make([*map(frozen, trees[:-1]), trees.n_outputs])
        self._arrays, self.features = tuple(self.trees), features
        self.is_category = is_category
        self.category_columns = np.flatnonzero(is_category)
        self.width = len(is_category) + 1
        self.block_rows = min(max(_BLOCK_CELLS // (self.width + trees.n_outputs), 32), 8192)
        self.marching_rows = _MARCHING_CELLS // (self.width + trees.n_outputs) // PAIRS * PAIRS
        self.n_trees = len(trees.roots) - 1
        self.largest_tree = int(np.diff(trees.roots).max())
        # A power of two, so that adding leaves up neither overflows nor rounds differently.
        self.scale = 0.5 ** self.n_trees.bit_length()
        # In one batch, and in all. The second counts down as batches are walked.
        self.fewest_to_select, self.rows_to_wait = count_rows_to_pay(trees)

    def mean(self, X: Any, n_jobs: int | None) -> np.ndarray:
        """Return the mean of the trees, as (n_rows,) or (n_rows, n_outputs)."""
        if type(X) is np.ndarray and len(X) == 1 and X.size <= ROW_CELLS:
            cells, n_outputs = X.ravel(), self.trees.n_outputs
            cells.setflags(False)  # type: ignore[call-arg]  # as `frozen` does, but quicker
            means = np.zeros(n_outputs or 1)
            walk_row(self._arrays, cells, self.category_columns, self.scale, means)
            return means[None] if n_outputs else means
        sums = self.make_sums(count_rows(X))
        self.add(X, range(self.n_trees), sums, n_jobs)
        sums /= self.scale * self.n_trees
        return sums

    def selects_whole(self, X: Any) -> bool:
        """Tell whether these rows would reach their leaves without any walking."""
        return self._selects(X) and self._selector.is_whole

    def mean_with_sums(self, X: np.ndarray, derive: Derive, n_jobs: int | None) -> np.ndarray:
        """Do what `mean` does, if `selects_whole`, where the columns after X's are sums."""
        sums = self.make_sums(len(X))
        self._select_whole(X, sums.ravel(), n_jobs, (self.scale, sums[0].size, 0, 0.0), derive)
        return sums / (self.scale * self.n_trees)

    def make_sums(self, n_rows: int) -> np.ndarray:
        return np.zeros((n_rows, self.trees.n_outputs) if self.trees.n_outputs else n_rows)

    def find_leaves(
        self, X: Any, trees: range, n_jobs: int | None, wanted: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the node that each row reaches in each tree, as (trees, rows); -1 if unwanted."""
        shape = len(trees), count_rows(X)
        nodes = np.empty(shape, np.int64) if wanted is None else np.full(shape, -1)
        notes = 0.0, 1, shape[1], 0.0
        self._visit(X, trees, nodes.view(np.float64).ravel(), n_jobs, wanted, notes)
        return nodes

    def add(
        self,
        X: Any,
        trees: range,
        sums: np.ndarray,
        n_jobs: int | None,
        wanted: np.ndarray | None = None,
        magnifier: float = 0.0,
    ) -> None:
        """Add each row's leaves, times `scale`, to its sums, in the order of the trees.

        `wanted`, of shape (words, n_rows), has a bit set for each tree that a row is to walk.
        """
        notes = self.scale, sums.size // len(sums), 0, magnifier
        self._visit(X, trees, sums.ravel(), n_jobs, wanted, notes)

    def _visit(
        self,
        X: Any,
        trees: range,
        sums: np.ndarray,
        n_jobs: int | None,
        wanted: np.ndarray | None,
        notes: Notes,
    ) -> None:
        visit: Any = self._visit_columns if self.features is None else self._visit_extracted
        nanoseconds = (len(trees) + self.width // 16) * _NANOSECONDS_A_WALK
        if wanted is None and len(trees) == self.n_trees and self._suits_selection(X):
            if self.selects_whole(X):
                self._select_whole(X, sums, n_jobs, notes, None)
                return
            if self._selects(X) and self._pays_to_march(X, len(trees), len(X)):
                visit = self._visit_from_tops
            self.rows_to_wait -= len(X)  # a race between threads can only put selection off
        _share_rows(
            lambda start, stop: visit(X, trees, start, stop, sums, wanted, notes),
            count_rows(X),
            nanoseconds if self.features is None or X.native else 0,
            n_jobs,
            may_cut_finer=self.features is None,
        )

    def _select_whole(
        self, X: Any, sums: np.ndarray, n_jobs: int | None, notes: Notes, derive: Derive | None
    ) -> None:
        def select(start: int, stop: int) -> None:
            self._selector.note_leaves(X[start:stop], notes, sums[start * notes[1] :], derive)

        _share_rows(select, len(X), self.n_trees * _NANOSECONDS_A_SELECTION, n_jobs, unit=BLOCK)

    def _visit_columns(
        self,
        X: Any,
        trees: range,
        start: int,
        stop: int,
        sums: np.ndarray,
        wanted: np.ndarray | None,
        notes: Notes,
    ) -> None:
        _, stride, listing, _ = notes
        step = len(trees) if wanted is None else WORD
        if wanted is None and self._pays_to_march(X, len(trees), stop - start):
            route = Route(*np.empty((4, self.largest_tree), np.int64))
            for first, keys in self.blocks(X, start, stop, self.marching_rows, GROUP):
                out = notes, sums[first * stride :]
                walk_batch(self.trees, trees[0], len(trees), keys, NO_NODES, route, *out)
            return
        for first, keys in self.blocks(X, start, stop):
            for tree in range(0, len(trees), step):
                bits = _EVERY_TREE if wanted is None else wanted[tree // WORD, first:]
                out = notes, sums[first * stride + tree * listing :]
                walk(self.trees, trees[tree], min(step, len(trees) - tree), keys, bits, *out)

    def _visit_from_tops(
        self, X: Any, _: range, start: int, stop: int, sums: np.ndarray, __: None, notes: Notes
    ) -> None:
        route = Route(*np.empty((4, self.largest_tree), np.int64))
        size = min(self.marching_rows, self._selector.most_rows)
        for first, keys in self.blocks(X, start, stop, size, GROUP):
            for trees, ends in self._selector.find_ends(X[first : first + keys.n_rows]):
                out = notes, sums[first * notes[1] + trees.start * notes[2] :]
                walk_batch(self.trees, trees.start, len(trees), keys, ends, route, *out)

    @cached_property
    def _selector(self) -> Selector:
        self.rows_to_wait = 0
        return Selector(self.trees, self.is_category, self.scale)

    def _suits_selection(self, X: Any) -> bool:
        """Ranking the columns needs many rows, and trees to share the ranks."""
        is_long = isinstance(X, np.ndarray) and len(X) >= self.fewest_to_select
        return is_long and self.n_trees > 1 and self._is_narrow(X, self.n_trees)

    def _selects(self, X: Any) -> bool:
        """A `Selector` is made once this batch and the earlier ones would have repaid it."""
        return self._suits_selection(X) and len(X) >= self.rows_to_wait and self._selector.pays

    def _pays_to_march(self, X: Any, n_trees: int, n_rows: int) -> bool:
        """Rewriting a tree needs many rows to pay."""
        fewest_rows = max(PAIRS, self.largest_tree / _NODES_A_ROW)
        return min(n_rows, self.marching_rows) >= fewest_rows and self._is_narrow(X, n_trees)

    def _is_narrow(self, X: Any, n_trees: int) -> bool:
        """Rearranging a row's columns needs many trees to pay."""
        return self.width < _COLUMNS_A_TREE * n_trees and not sparse.issparse(X)

    def blocks(
        self, X: Any, start: int, stop: int, size: int = 0, group: int = 1
    ) -> Iterator[tuple[int, Keys]]:
        """Yield each block's first row and its keys. Groups are only for a dense X."""
        step = min(size or self.block_rows, stop - start)
        has_levels = len(self.category_columns) > 0
        if is_sparse := sparse.issparse(X):
            cells = np.tile(np.append(0, np.where(self.is_category, 1, SIGN)), step)
        else:
            values, row_step, column_step = flattened(X)
            cells = np.empty(-(-step // group) * group * self.width, np.int64)
        for first in range(start, stop, step):
            stop_if_cancelled()
            keys = Keys(cells, min(step, stop - first), self.width, group, has_levels)
            if is_sparse:
                starts = X.indptr[first : first + keys.n_rows + 1].astype(np.int64)
                stored = slice(starts[0], starts[-1])
                rows = starts, X.indices[stored].astype(np.int64), frozen(X.data[stored])
                has_missing = scatter_keys(*rows, self.is_category, False, cells)
            else:
                matrix = values[first * row_step :], row_step, column_step
                has_missing = make_keys(*matrix, self.category_columns, keys)
            yield first, keys._replace(careful=True) if has_missing else keys
            if is_sparse:
                scatter_keys(*rows, self.is_category, True, cells)

    def _visit_extracted(
        self,
        X: FeatureSource,
        trees: range,
        start: int,
        stop: int,
        sums: np.ndarray,
        wanted: np.ndarray | None,
        notes: Notes,
    ) -> None:
        assert self.features is not None
        extract = X.for_kernels(self.features.dtype)
        scratch = (
            np.empty(stop - start, np.int64),
            np.zeros(stop - start),
            np.empty(3 * 64, np.int64),
        )
        for number, tree in enumerate(trees):
            stop_if_cancelled()
            rows = np.arange(start, stop)
            if wanted is not None:
                rows = rows[wanted[number // WORD, start:stop] >> number % WORD & 1 == 1]
            if len(rows):
                out = notes, sums[number * notes[2] :]
                walk_extracted(self.trees, tree, *extract, self.features, rows, *scratch, *out)


def _share_rows(
    visit: Callable[[int, int], None],
    n_rows: int,
    nanoseconds_a_row: int,
    n_jobs: int | None,
    may_cut_finer: bool = True,
    unit: int = 1,
) -> None:
    """Call `visit(start, stop)` on as many threads as pay, for a multiple of `unit` rows each."""
    n_threads = threads_for(n_rows * nanoseconds_a_row, n_jobs)
    if n_threads == 1:
        visit(0, n_rows)
        return
    n_parts = 2 * n_threads if may_cut_finer and n_rows >= 8192 else n_threads
    step = -(-n_rows // (n_parts * unit)) * unit
    starts = range(0, n_rows, step)
    run_threads(lambda start: visit(start, min(start + step, n_rows)), starts, n_threads)


def count_rows(X: Any) -> int:
    return X.n_rows if isinstance(X, FeatureSource) else X.shape[0]
