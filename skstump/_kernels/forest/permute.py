"""Breiman's importance: how much a tree's out-of-bag error grows when one column is shuffled.

Only the columns on a row's path can change its leaf, and only from the first node that tests them.
"""

import numpy as np

from skstump._kernels.forest.nodes import SPAN_MASK, SPAN_SHIFT
from skstump._kernels.forest.sampling import GOLDEN, random_below
from skstump._kernels.forest.state import Trees
from skstump._kernels.forest.walk import child_of, column_of
from skstump._kernels.jit import kernel, step
from skstump._kernels.llvm.machine import choose, pointers, reinterpret


@step
def leaf_error(
    trees: Trees, leaf: int, targets: np.ndarray, row: int, classify: bool, scale: float
) -> float:
    """Return the squared error of `scale` times the leaf. For classes that is the Brier score."""
    word = trees.nodes[2 * leaf]
    if not trees.n_outputs:
        return (reinterpret(word) * scale - targets[row]) ** 2
    first, length = word >> SPAN_SHIFT, word & SPAN_MASK
    if not length:
        return np.float64(first != targets[row])
    squares = np.float64(classify)
    for entry in range(first, first + length):
        output, value = trees.leaf_outputs[entry], trees.leaf_values[entry]
        if classify:
            squares += value * (value - 2 * (output == targets[row]))
        else:
            squares += (value * scale - targets[row * trees.n_outputs + output]) ** 2
    return squares / (2 if classify else trees.n_outputs)


@kernel
def add_importances(
    forest: Trees,
    first_tree: int,
    n_trees: int,
    keys: np.ndarray,
    sources: np.ndarray,
    wanted: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    classify: bool,
    scale: float,
    state: int,
    scratch: np.ndarray,
    by_repeat: np.ndarray,
    by_row: np.ndarray,
    walked: np.ndarray,
) -> None:
    """Add the weighted rises in error to `by_repeat` (width, repeats) and `by_row` (rows, width).

    Both are flat. `walked` receives each row's weight once for every tree that it walks.

    Columns of `keys` that have the same number in `sources` are shuffled together, as that column.
    The rows must be in random order: a shuffle gives each the value of the row some places on.
    `scratch` has room for a number a row and a column, and three a repeat.
    """
    n_rows, width = len(weights), len(sources)
    n_repeats, sources = len(by_repeat) // width, pointers(sources)
    rows, visited = pointers(scratch), pointers(scratch[n_rows:])
    shifts = pointers(scratch[n_rows + width :])
    donors = pointers(scratch[n_rows + width + n_repeats :])
    places = pointers(scratch[n_rows + width + 2 * n_repeats :])
    trees, keys, targets = pointers(forest), pointers(keys), pointers(targets)
    by_repeat, by_row, visit = pointers(by_repeat), pointers(by_row), 0
    for column in range(width):
        visited[column] = 0
    for tree in range(n_trees):
        n_out = 0
        for row in range(n_rows):
            rows[n_out] = row
            n_out += (wanted[row] >> tree) & 1
        if n_out < 2:
            continue
        for repeat in range(n_repeats):
            state += GOLDEN
            shifts[repeat] = 1 + random_below(state, n_out - 1)
        for i in range(n_out):
            row, visit = rows[i], visit + 1
            for repeat in range(n_repeats):
                other = i + shifts[repeat]
                donors[repeat] = rows[choose(other < n_out, other, other - n_out)] * width
            node = leaf = trees.roots[first_tree + tree]
            while column_of(trees, leaf):
                leaf = child_of(trees, leaf, keys[row * width + column_of(trees, leaf)])
            error = leaf_error(trees, leaf, targets, row, classify, scale)
            walked[row] += weights[row]
            while column_of(trees, node):
                tested = column_of(trees, node)
                shuffled = sources[tested]
                if visited[shuffled] != visit:
                    visited[shuffled], walking = visit, 1
                    for repeat in range(n_repeats):
                        places[repeat] = node
                    while walking:  # the repeats take their steps in turn, which hides the waits
                        walking = 0
                        for repeat in range(n_repeats):
                            column = column_of(trees, places[repeat])
                            is_shuffled = sources[column] == shuffled
                            offset = choose(is_shuffled, donors[repeat], row * width)
                            places[repeat] = child_of(trees, places[repeat], keys[offset + column])
                            walking |= column
                    for repeat in range(n_repeats):
                        after = leaf_error(trees, places[repeat], targets, row, classify, scale)
                        rise = weights[row] * (after - error)
                        by_repeat[shuffled * n_repeats + repeat] += rise
                        by_row[row * width + shuffled] += rise
                node = child_of(trees, node, keys[row * width + tested])
