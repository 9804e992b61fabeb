"""Choose how rows find their leaves, and feed them in blocks, on as many threads as pay."""

from collections.abc import Iterator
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
from skstump._parallel import run_threads, stop_if_cancelled, threads_for
from skstump.extractors.source import FeatureSource
from skstump.trees._selector import NO_NODES, Selector, count_rows_to_pay

WORD = 64  # trees to a word of `wanted`
_BLOCK_CELLS, _MARCHING_CELLS = 2**16, 2**18
_NANOSECONDS_A_WALK = 15  # of one row down one tree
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
        n_rows = count_rows(X)
        visit: Any = self._visit_columns if self.features is None else self._visit_extracted
        if wanted is None and self._pays_to_select(X, len(trees)):
            visit = self._visit_selecting
        work = n_rows * (len(trees) + self.width // 16) * _NANOSECONDS_A_WALK
        n_threads = threads_for(work, n_jobs) if self.features is None or X.native else 1
        if n_threads == 1:
            visit(X, trees, 0, n_rows, sums, wanted, notes)
            return
        step = -(
            -n_rows // (n_threads if self.features is not None or n_rows < 8192 else 2 * n_threads)
        )
        run_threads(
            lambda start: visit(X, trees, start, min(start + step, n_rows), sums, wanted, notes),
            range(0, n_rows, step),
            n_threads,
        )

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

    def _visit_selecting(
        self, X: Any, _: range, start: int, stop: int, sums: np.ndarray, __: None, notes: Notes
    ) -> None:
        selector, stride, listing = self._selector, notes[1], notes[2]
        space = selector.make_slate()
        if selector.is_whole:
            for first in range(start, stop, selector.most_rows):
                rows = X[first : min(first + selector.most_rows, stop)]
                for stage in selector.stages:
                    own = sums[first * stride + stage.trees.start * listing :]
                    selector.note_leaves(stage, rows, space, notes, own)
            return
        route = Route(*np.empty((4, self.largest_tree), np.int64))
        size = min(self.marching_rows, selector.most_rows)
        for first, keys in self.blocks(X, start, stop, size, GROUP):
            for stage in selector.stages:
                ends = selector.find_ends(stage, X[first : first + keys.n_rows], space)
                out = notes, sums[first * stride + stage.trees.start * listing :]
                walk_batch(self.trees, stage.trees.start, len(stage.trees), keys, ends, route, *out)

    @cached_property
    def _selector(self) -> Selector:
        return Selector(self.trees, self.is_category, self.scale)

    def _pays_to_select(self, X: Any, n_trees: int) -> bool:
        """Count a batch towards the cost of a `Selector`, and tell whether to use one for it."""
        if self.features is not None or n_trees < self.n_trees or not self._is_narrow(X, n_trees):
            return False
        if len(X) < self.fewest_to_select:
            return False
        self.rows_to_wait -= len(X)  # a race between threads can only put the change off
        if self.rows_to_wait >= 0 or not self._selector.pays:
            return False
        return self._selector.is_whole or self._pays_to_march(X, n_trees, len(X))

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


def count_rows(X: Any) -> int:
    return X.n_rows if isinstance(X, FeatureSource) else X.shape[0]
