"""Find each row's leaf in one boosted tree, and add up the rows of each leaf.

A forest's walk first turns every cell of a row into a key, which pays only over many trees. Here
one shallow tree reads just the cells that it tests.
"""

import numpy as np

from skstump._kernels.forest.nodes import unsigned_key
from skstump._kernels.forest.state import Trees
from skstump._kernels.forest.walk import child_of, column_of, level_key
from skstump._kernels.jit import kernel
from skstump._kernels.llvm.machine import choose, pointers

_ROWS_AT_ONCE = 256  # these take each step in turn, so that their waits for memory overlap


@kernel
def find_leaves(
    tree: Trees, depth: int, columns: np.ndarray, n_levels: np.ndarray, leaves: np.ndarray
) -> None:
    """Write the node that each row reaches. `columns` is X, flat, one column after another."""
    n_rows = len(leaves)
    trees, columns, n_levels, leaves = (
        pointers(tree),
        pointers(columns),
        pointers(n_levels),
        pointers(leaves),
    )
    for first in range(0, n_rows, _ROWS_AT_ONCE):
        stop = min(first + _ROWS_AT_ONCE, n_rows)
        for row in range(first, stop):
            leaves[row] = 0
        for _ in range(depth):
            for row in range(first, stop):
                node = leaves[row]
                tested = column_of(trees, node)  # from 1; a leaf tests 0, and stays where it is
                column = max(tested - 1, 0)
                value = columns[column * n_rows + row]
                key = choose(n_levels[column] != 0, level_key(value), unsigned_key(value))
                leaves[row] = child_of(trees, node, choose(tested != 0, key, 0))


@kernel
def sum_by_leaf(leaves: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    """Add each row of `values`, (rows, outputs), to its leaf's row of `sums`, (nodes, outputs)."""
    for row in range(len(values)):
        for output in range(values.shape[1]):
            sums[leaves[row], output] += values[row, output]
