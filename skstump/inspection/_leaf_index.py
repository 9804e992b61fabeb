"""Which rows each leaf of a forest holds, and so which rows are near to one another."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from skstump._kernels.proximity.shared_leaves import find_nearest, sort_by_leaf
from skstump._parallel import stream_threads, threads_for
from skstump.trees import Forest
from skstump.trees.walker import count_rows

_WALKS_AT_ONCE, _PAIRS_AT_ONCE, _ROWS_AT_ONCE = 2**22, 2**22, 256
_NANOSECONDS_A_LEAF = 40


def number_leaves(forest: Forest, rows: Any, n_jobs: int | None) -> np.ndarray:
    """Return a small number for each row's leaf, as (rows, trees), with little other memory."""
    walker, n_rows = forest.walker, count_rows(rows)
    roots, step = walker.trees.roots, 1 + _WALKS_AT_ONCE // n_rows
    is_small = walker.largest_tree < 2**17
    leaves = np.empty((n_rows, walker.n_trees), np.uint16 if is_small else np.uint32)
    for first in range(0, walker.n_trees, step):
        last = min(first + step, walker.n_trees)
        nodes = walker.find_leaves(rows, range(first, last), n_jobs)
        numbers = np.empty(nodes.shape, leaves.dtype)
        for k, tree in enumerate(range(first, last)):
            is_leaf = walker.trees.nodes[2 * roots[tree] + 1 : 2 * roots[tree + 1] : 2] == 0
            numbers[k] = (np.cumsum(is_leaf) - 1)[nodes[k] - roots[tree]]
        leaves[:, first:last] = numbers.T
    return leaves


class LeafIndex:
    """The rows whose `leaves` are given, listed by leaf."""

    def __init__(self, forest: Forest, leaves: np.ndarray) -> None:
        self.n_rows, self.n_trees = leaves.shape
        n_leaves = (np.diff(forest.walker.trees.roots) + 1) // 2
        firsts = np.append(0, np.cumsum(n_leaves + 1))
        starts, members = np.zeros(firsts[-1], np.uint32), np.empty(leaves.T.shape, np.uint32)
        for first in range(0, self.n_trees, 32):  # a cache line of each row
            for tree, column in enumerate(leaves[:, first : first + 32].copy().T.copy(), first):
                sort_by_leaf(column, starts[firsts[tree] : firsts[tree + 1]], members[tree])
        self.arrays = firsts, starts, members

    def proximities(
        self, leaves: np.ndarray, top: int | None, n_jobs: int | None
    ) -> Iterator[tuple[np.ndarray, sparse.csr_array]]:
        """Yield some rows of `leaves` at a time, with their proximities to the listed rows."""
        top = min(top or self.n_rows, self.n_rows)

        def measure(rows: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
            nearest, shared = np.empty((2, len(rows), top), np.int32)
            lengths = np.empty(len(rows), np.int32)
            counts, met = np.zeros((2, self.n_rows + 1), np.uint32)
            spans, tally = np.empty((self.n_trees, 2), np.int64), np.empty(self.n_trees + 1, int)
            scratch = counts, met, spans, tally
            find_nearest(leaves[rows], self.arrays, scratch, nearest, shared, lengths)
            is_used = np.arange(lengths.max()) < lengths[:, None]
            nearest, shared = (part[:, : lengths.max()][is_used] for part in (nearest, shared))
            parts = shared / self.n_trees, nearest, np.append(0, lengths).cumsum(dtype=np.int32)
            return rows, sparse.csr_array(parts, shape=(len(rows), self.n_rows))

        order = np.lexsort(leaves[:, :2].T)  # rows that read the same leaves follow one another
        size = min(1 + _PAIRS_AT_ONCE // top, _ROWS_AT_ONCE)
        blocks = (order[first : first + size] for first in range(0, len(order), size))
        n_threads = threads_for(leaves.size * _NANOSECONDS_A_LEAF, n_jobs)
        return stream_threads(measure, blocks, n_threads)
