"""Find each row's leaf in one boosted tree, and add up the rows of each leaf.

A forest's walk first turns every cell of a row into a key, which pays only over many trees. Here
each split of one tree partitions its rows in turn, and reads only the column that it tests.
"""

import numpy as np
from numba import int64

from skstump._kernels.forest.keys import level_key
from skstump._kernels.forest.nodes import JUMP_SHIFT, LEVEL_BITS, LEVEL_LIST, unsigned_key
from skstump._kernels.forest.state import Trees
from skstump._kernels.forest.walk import column_of, goes_right
from skstump._kernels.jit import kernel
from skstump._kernels.llvm.machine import pointers

_ON_LEVELS = LEVEL_BITS | LEVEL_LIST


@kernel
def find_leaves(tree: Trees, columns: np.ndarray, scratch: np.ndarray, leaves: np.ndarray) -> None:
    """Write the node that each row reaches. `columns` is X, flat, one column after another.

    `scratch` has room for twice the rows and twice the nodes.
    """
    n_rows, n_nodes = len(leaves), len(tree.nodes) // 2
    rows, spare, spans = pointers(scratch), pointers(scratch[n_rows:]), scratch[2 * n_rows :]
    trees, leaves = pointers(tree), pointers(leaves)
    for row in range(n_rows):
        rows[row] = row
    spans[0], spans[1] = 0, n_rows
    for node in range(n_nodes):  # a parent comes before its children
        start, stop = spans[2 * node], spans[2 * node + 1]
        test, link = trees.nodes[2 * node], trees.nodes[2 * node + 1]
        if not link:
            for i in range(start, stop):
                leaves[rows[i]] = node
            continue
        values, middle = pointers(columns[(column_of(trees, node) - 1) * n_rows :]), start
        for i in range(start, stop):
            row = rows[middle] = spare[i - middle] = rows[i]
            if link & _ON_LEVELS:
                right = goes_right(test, link, trees.levels, level_key(values[row]))
            else:  # the mask lets the compiler drop the tests of levels
                right = goes_right(
                    test, link & ~_ON_LEVELS, trees.levels, unsigned_key(values[row])
                )
            middle += int64(not right)
        for i in range(middle, stop):
            rows[i] = spare[i - middle]
        left = 2 * (node + (link >> JUMP_SHIFT))
        spans[left], spans[left + 1], spans[left + 2], spans[left + 3] = start, middle, middle, stop


@kernel
def sum_by_leaf(leaves: np.ndarray, derivatives: np.ndarray, sums: np.ndarray) -> None:
    """Add `derivatives`, (2, outputs, rows), to their leaves' `sums`, (2, outputs, nodes)."""
    for output in range(derivatives.shape[1]):
        for row in range(derivatives.shape[2]):
            sums[0, output, leaves[row]] += derivatives[0, output, row]
            sums[1, output, leaves[row]] += derivatives[1, output, row]
