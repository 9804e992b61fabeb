"""A forest's exact Shapley values: plan its splits once, then sweep blocks of rows on threads.

The method is in `_kernels/shapley/sweep.py`.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import roots_legendre

from skstump._kernels.forest.nodes import COLUMN_MASK
from skstump._kernels.jit import aligned_zeros, frozen
from skstump._kernels.llvm.lanes import WIDTH
from skstump._kernels.shapley.finished import Finished
from skstump._kernels.shapley.keys import extract_values, make_keys
from skstump._kernels.shapley.plan import Plan, Subtrees, plan_tree
from skstump._kernels.shapley.sweep import Credits, Path, Quadrature, sweep
from skstump._parallel import progress, stop_if_cancelled, stream_threads, threads_for
from skstump.extractors.source import FeatureSource
from skstump.trees.walker import Walker, count_rows

_BLOCK_ROWS = 4 * WIDTH
_SCRATCH_CELLS = 2**25  # a thread's, unless a single row needs more
_CELLS_BETWEEN_PAUSES = 2**23  # of (split, output, point, row): some milliseconds
_NANOSECONDS_A_SPLIT = 2.5  # for each row


class Explainer:
    """Shares a forest's prediction among columns. It never changes, so threads may share it.

    Parameters
    ----------
    walker : Walker
    leaf_weights : ndarray of shape (n_leaves,)
    inputs : ndarray of int, shape (n_features, n_inputs)
        For each feature that a split may test, the columns that share its credit equally.
    n_columns : int
    """

    def __init__(
        self, walker: Walker, leaf_weights: np.ndarray, inputs: np.ndarray, n_columns: int
    ) -> None:
        self.walker, self.n_columns, trees = walker, n_columns, walker.trees
        self.output_shape = (trees.n_outputs,) if trees.n_outputs else ()
        self.n_outputs = max(trees.n_outputs, 1)
        self.divisor = walker.scale * walker.n_trees
        self.plan, total = _plan_forest(walker, leaf_weights, len(inputs))
        means = frozen(total / self.divisor)
        self.intercept = means if trees.n_outputs else float(means[0])
        self.quadrature = _make_rules(self.plan.n_points)
        self.n_points = int(self.plan.n_points.max(initial=1))
        self.depth = (int(self.plan.edge.max()) + 1) // 2 + 1
        self.n_finished = int(np.diff(trees.roots).max()).bit_length() + 1

        # Wide data costs only what the trees use of it.
        tested = (trees.nodes[1::2][self.plan.node] & COLUMN_MASK) - 1
        self.tested, self.slots = _renumber(tested, len(inputs))
        self.credited = np.unique(inputs[self.tested])
        self.inputs = np.searchsorted(self.credited, inputs).astype(np.int32)

    def contributions(self, X: Any, n_jobs: int | None, verbose: int = 0) -> np.ndarray:
        """Return Shapley values, as (n_rows, n_columns) or (n_rows, n_columns, n_outputs)."""
        n_rows = count_rows(X)
        work = n_rows * len(self.slots) * _NANOSECONDS_A_SPLIT
        is_python = isinstance(X, FeatureSource) and not X.native
        n_threads = 1 if n_rows == 1 or is_python else threads_for(work, n_jobs)
        size = self._choose_block_size(-(-n_rows // n_threads))
        values = np.zeros((n_rows, self.n_columns, self.n_outputs))

        def explain_block(start: int) -> int:
            rows = slice(start, min(start + size, n_rows))
            values[rows, self.credited] = self._explain(X, rows)
            return rows.stop - rows.start

        with progress(n_rows, verbose, "row") as report:
            for n_done in stream_threads(explain_block, range(0, n_rows, size), n_threads):
                report(n_done)
        return values.reshape(n_rows, self.n_columns, *self.output_shape)

    def _choose_block_size(self, rows_a_thread: int) -> int:
        cells_a_row = (self.depth + self.n_finished * self.n_outputs) * self.n_points
        affordable = _SCRATCH_CELLS // cells_a_row // WIDTH * WIDTH
        return max(min(_BLOCK_ROWS, affordable, -(-rows_a_thread // WIDTH) * WIDTH), 1)

    def _explain(self, X: Any, rows: slice) -> np.ndarray:
        """Return one block's values for the credited columns."""
        n_rows, n_inputs = rows.stop - rows.start, self.inputs.shape[1]
        n_groups = -(-n_rows // WIDTH) if n_rows > 1 else None
        width = n_groups * WIDTH if n_groups else 1
        path, finished = self._make_path(width), self._make_stack(width)
        sums = aligned_zeros(len(self.credited) * self.n_outputs * width)
        credits = Credits(self.inputs.ravel(), n_inputs, self.walker.scale / n_inputs, sums)
        read_keys = self._open_keys(X, rows, width)
        step = max(_CELLS_BETWEEN_PAUSES // (self.n_outputs * self.n_points * width), 1)
        trees, plan, rules, top = self.walker.trees, self.plan, self.quadrature, 0
        for start in range(0, len(self.slots), step):
            stop_if_cancelled()
            keys, slots = read_keys(self.slots[start : start + step])
            splits = start, start + len(slots), keys.ravel(), slots
            top = sweep(trees, plan, rules, *splits, path, finished, top, credits, n_groups)
        sums = sums.reshape(len(self.credited), self.n_outputs, width)
        return sums[:, :, :n_rows].transpose(2, 0, 1) / self.divisor

    def _open_keys(self, X: Any, rows: slice, width: int) -> Callable[[np.ndarray], tuple]:
        """Return a function from some splits' slots to the keys they test, and their new slots."""
        features = self.walker.features
        if features is None:
            block = X[rows][:, self.tested]
            block = block.toarray() if sparse.issparse(block) else block
            keys = _as_keys(block.T, self.walker.is_category[self.tested], width)
            return lambda slots: (keys, slots)

        def extract(slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """Compute only the features that are needed next: there may be millions in all."""
            needed, slots = np.unique(slots, return_inverse=True)
            values = np.full((len(needed), rows.stop - rows.start), np.nan)
            wanted = features[self.tested[needed]], np.arange(rows.start, rows.stop)
            address, data = X.for_kernels(features.dtype)
            extract_values(address, data, *wanted, values)
            return _as_keys(values, np.zeros(len(needed), bool), width), slots.astype(np.int32)

        return extract

    def _make_path(self, width: int) -> Path:
        n_edges, n_terms = 2 * self.depth + 1, self.depth * self.n_points
        agrees = aligned_zeros(n_edges * width)
        agrees[:width] = 1.0
        return Path(
            splits=np.empty(self.depth, np.int64),
            covers=np.ones(n_edges),
            agrees=agrees,
            pulls=aligned_zeros(self.depth * width),
            known=np.empty(n_terms + WIDTH),
            slopes=np.empty(n_terms + WIDTH),
            reach=aligned_zeros(n_terms * width),
        )

    def _make_stack(self, width: int) -> Finished:
        n_cells, size = self.n_finished * self.n_outputs, min(width, WIDTH) + self.n_points * width
        return Finished(
            counts=np.zeros(self.n_finished, np.int64),
            outputs=np.empty(n_cells, np.int64),
            kinds=np.zeros(n_cells, np.int64),
            means=aligned_zeros(WIDTH + n_cells * size),
            n_outputs=self.n_outputs,
            size=size,
        )


def _plan_forest(
    walker: Walker, leaf_weights: np.ndarray, n_features: int
) -> tuple[Plan, np.ndarray]:
    """Return the plan, and the sum of the trees' mean leaves, times the walker's scale."""
    trees = walker.trees
    first_splits = (trees.roots - np.arange(len(trees.roots))) // 2
    n_splits, n_nodes = first_splits[-1], np.diff(trees.roots).max()
    plan = Plan(
        node=np.empty(n_splits, np.int64),
        right_first=np.empty(n_splits, np.uint8),
        share=np.empty(n_splits),
        edge=np.zeros(n_splits + 1, np.int32),
        earlier_edge=np.empty(n_splits, np.int32),
        n_points=np.empty(n_splits, np.int32),
    )
    subtrees = Subtrees(
        weights=np.empty(n_nodes),
        sizes=np.empty(n_nodes, np.int64),
        pending=np.empty(n_nodes + 3, np.int64),
        path=np.empty(n_nodes, np.int64),
        n_columns=np.empty(n_nodes, np.int64),
        last_edge=np.zeros(n_features + 1, np.int64),
    )
    total, leaf_weights = np.zeros(max(trees.n_outputs, 1)), frozen(leaf_weights)
    for tree in range(walker.n_trees):
        n_columns = plan_tree(trees, tree, leaf_weights, walker.scale, subtrees, plan, total)
        plan.n_points[first_splits[tree] : first_splits[tree + 1]] = _count_points(n_columns)
    return plan, total


def _count_points(n_columns: int) -> int:
    """Return how many points integrate a tree with at most `n_columns` distinct on a path.

    Half as many are exact. The integrand has bounded Bernstein coefficients, so the error of n
    points is also below about exp(-2 n**2 / n_columns), and very deep trees can stop at exp(-40).
    """
    return min((n_columns + 1) // 2, math.ceil(math.sqrt(20 * n_columns)))


def _make_rules(n_points: np.ndarray) -> Quadrature:
    sizes = np.flatnonzero(np.bincount(n_points))
    starts = np.zeros(sizes.max(initial=0) + 1, np.int64)
    starts[sizes] = np.cumsum(sizes) - sizes
    points, weights = np.hstack([*map(roots_legendre, sizes), np.zeros((2, WIDTH))])
    return Quadrature(starts, (points + 1) / 2, weights / 2)


def _renumber(numbers: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct numbers and each one's place among them, without sorting."""
    is_used = np.bincount(numbers, minlength=limit) > 0
    return np.flatnonzero(is_used), (np.cumsum(is_used, dtype=np.int32) - 1)[numbers]


def _as_keys(values: np.ndarray, is_category: np.ndarray, width: int) -> np.ndarray:
    keys = np.zeros((len(values), width), np.int64)
    make_keys(np.array(values, np.float64, order="C"), is_category, keys)
    return keys
