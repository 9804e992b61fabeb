"""Walk rows down trees.

A walk is a chain of dependent loads with an unpredictable end. So hundreds of (tree, row) pairs
take a few steps in turn, without branches, and those that have arrived are then dropped. Many rows
share one tree; a single row walks many trees.

Rows come as `keys`: unsigned keys, row after row, each led by the zero column (see `nodes.py`).
"""

from typing import Any

import numpy as np
from numba import int64

from skstump._kernels.forest.nodes import (
    COLUMN_MASK,
    JUMP_SHIFT,
    LEVEL_BITS,
    LEVEL_LIST,
    MAX_BIT_KEY,
    MISSING_RIGHT,
    SPAN_MASK,
    SPAN_SHIFT,
    unsigned_key,
)
from skstump._kernels.forest.state import Trees
from skstump._kernels.jit import kernel, step
from skstump._kernels.llvm.machine import call_extract, choose, pointers, prefetch, reinterpret
from skstump._kernels.llvm.vectors import on_stack

PAIRS = 256
WALK_SCRATCH = 4 * PAIRS
ROW_CELLS = 2047
_ROW_KEYS = ROW_CELLS + 1
_CACHED_NODES = 8000

#: What to do with a leaf: (scale, stride, listing, magnifier). Its value, times `scale`, is added
#: to the row's `stride` sums. If `listing` is not 0, the sums are really int64, that many for each
#: tree, and receive the leaf's node. With a `magnifier`, three more columns follow the sum: the
#: row's first value (they start as NaN), and the squares and cubes of magnified deviations from it.
Notes = tuple[float, int, int, float]
PIVOT, SQUARES, CUBES = 1, 2, 3


@step
def level_key(code: float) -> int:
    return int64(code) + 1 if 0 <= code < 2**31 else 0


@kernel
def make_keys(
    cells: np.ndarray,
    row_step: int,
    column_step: int,
    first_row: int,
    n_rows: int,
    width: int,
    category_columns: np.ndarray,
    keys: np.ndarray,
) -> bool:
    """Fill `keys` from a dense matrix. Returns whether it has missing values or levels."""
    cells, keys = pointers(cells[first_row * row_step :]), pointers(keys)
    missing = False
    if column_step == 1:
        for row in range(n_rows):
            for column in range(width - 1):
                value = cells[row * row_step + column]
                keys[row * width + column + 1] = unsigned_key(value)
                missing |= value != value
    else:
        for first in range(0, n_rows, 64):
            for column in range(width - 1):
                for row in range(first, min(first + 64, n_rows)):
                    value = cells[row + column * column_step]
                    keys[row * width + column + 1] = unsigned_key(value)
                    missing |= value != value
    for row in range(n_rows):
        keys[row * width] = 0
        for i in range(len(category_columns)):
            column = category_columns[i]
            keys[row * width + column + 1] = level_key(cells[row * row_step + column * column_step])
    return missing or len(category_columns) > 0


@step
def is_listed(levels: np.ndarray, span: int, key: int) -> bool:
    start, length = span >> SPAN_SHIFT, span & SPAN_MASK
    while length > 1:
        half = length >> 1
        start += choose(levels[start + half] <= key, half, 0)
        length -= half
    return levels[start] == key


@step
def column_of(trees: Trees, node: int) -> int:
    return trees.nodes[2 * node + 1] & COLUMN_MASK


@step
def goes_right(test: int, link: int, levels: np.ndarray, key: int) -> bool:
    """Tell which way a key goes at a node of any kind, given as its two words."""
    missing_right = link & MISSING_RIGHT != 0
    # One less, the missing key wraps round to the largest.
    by_number = np.uint64(key - missing_right) > np.uint64(test - missing_right)
    bit = int64(min(np.uint64(key), np.uint64(MAX_BIT_KEY + 1)))
    right = choose(link & LEVEL_BITS != 0, ((test >> bit) & 1 != 0) != missing_right, by_number)
    if link & LEVEL_LIST:
        right = is_listed(levels, test, key) != missing_right
    return right


@step
def child_of(trees: Trees, node: int, key: int) -> int:
    test, link = trees.nodes[2 * node], trees.nodes[2 * node + 1]
    return node + (link >> JUMP_SHIFT) + goes_right(test, link, trees.levels, key)


@step
def plain_step(nodes: np.ndarray, keys: np.ndarray, node: int, offset: int) -> int:
    link = nodes[2 * node + 1]
    right = np.uint64(keys[offset + (link & COLUMN_MASK)]) > np.uint64(nodes[2 * node])
    return node + (link >> JUMP_SHIFT) + right


@step
def descend(
    trees: Trees, keys: np.ndarray, careful: bool, cold: bool, n_pairs: int, scratch: np.ndarray
) -> None:
    """Walk pairs to their leaves. `cold` trees are too large to be in the cache.

    The four quarters of `scratch` hold each pair's node, its `number << 32 | key offset`, its leaf
    once that is found, and whatever the caller likes.
    """
    nodes, n_steps = trees.nodes, 8
    while n_pairs:
        if careful or cold:
            for _ in range(n_steps):
                for i in range(n_pairs):
                    node, offset = scratch[i], scratch[PAIRS + i] & COLUMN_MASK
                    if careful:
                        node = child_of(trees, node, keys[offset + column_of(trees, node)])
                    else:
                        node = plain_step(nodes, keys, node, offset)
                    scratch[i] = node
                    prefetch(nodes, 2 * node)
        else:
            for _ in range(n_steps // 2):
                for i in range(n_pairs):
                    offset = scratch[PAIRS + i] & COLUMN_MASK
                    node = plain_step(nodes, keys, scratch[i], offset)
                    scratch[i] = plain_step(nodes, keys, node, offset)
        n_steps, n_walking = 4, 0
        for i in range(n_pairs):
            node, pair = scratch[i], scratch[PAIRS + i]
            scratch[2 * PAIRS + (pair >> 32)] = node
            scratch[n_walking], scratch[PAIRS + n_walking] = node, pair
            n_walking += nodes[2 * node + 1] != 0
        n_pairs = n_walking


@step
def note_leaf(trees: Trees, leaf: int, notes: Notes, sums: np.ndarray, start: int) -> None:
    """Add a leaf's outputs to `sums[start:]`, or write its number there."""
    scale, _, listing, magnifier = notes
    word = trees.nodes[2 * leaf]
    if listing:
        sums[start] = reinterpret(leaf)
    elif not trees.n_outputs:
        value = reinterpret(word) * scale
        sums[start] += value
        if magnifier:
            pivot = sums[start + PIVOT]
            pivot = sums[start + PIVOT] = choose(pivot == pivot, pivot, value)
            deviation = (value - pivot) * magnifier
            sums[start + SQUARES] += deviation * deviation
            sums[start + CUBES] += deviation * deviation * deviation
    elif not word & SPAN_MASK:
        sums[start + (word >> SPAN_SHIFT)] += scale
    else:
        for entry in range(word >> SPAN_SHIFT, (word >> SPAN_SHIFT) + (word & SPAN_MASK)):
            sums[start + trees.leaf_outputs[entry]] += trees.leaf_values[entry] * scale


@kernel
def walk(
    forest: Trees,
    first_tree: int,
    n_trees: int,
    keys: np.ndarray,
    n_rows: int,
    width: int,
    careful: bool,
    wanted: np.ndarray,
    scratch: np.ndarray,
    notes: Notes,
    sums: np.ndarray,
) -> None:
    """Note each row's leaves in `sums`, tree after tree.

    If `wanted` is not empty, a row walks only the trees whose bit is set in its word.
    """
    masked, stride, listing = len(wanted) > 0, notes[1], notes[2]
    trees, keys, wanted = pointers(forest), pointers(keys), pointers(wanted)
    scratch, sums = pointers(scratch), pointers(sums)
    tree, next_row = 0, 0
    tree_size = (trees.roots[first_tree + n_trees] - trees.roots[first_tree]) // n_trees
    cold, crowded = tree_size > _CACHED_NODES, tree_size < (n_rows if masked else 3 * n_rows)
    while tree < n_trees:
        n_pairs = int64(0)
        while tree < n_trees and n_pairs < PAIRS - min(n_rows, PAIRS // 4) + 1:
            root, column = trees.roots[first_tree + tree], tree * listing
            stop = min(next_row + PAIRS - n_pairs, n_rows)
            if crowded:  # the rows will read most of the next tree, so stream it in meanwhile
                ahead = trees.roots[first_tree + tree + 1]
                for node in range(tree_size * next_row // n_rows, tree_size * stop // n_rows, 4):
                    prefetch(trees.nodes, 2 * (ahead + node))
            for row in range(next_row, stop):
                scratch[n_pairs], scratch[PAIRS + n_pairs] = root, n_pairs << 32 | row * width
                scratch[3 * PAIRS + n_pairs] = row * stride + column
                n_pairs += (wanted[row] >> tree) & 1 if masked else 1
            tree, next_row = (tree + 1, 0) if stop == n_rows else (tree, stop)
        descend(trees, keys, careful, cold, n_pairs, scratch)
        for pair in range(n_pairs):
            leaf, start = scratch[2 * PAIRS + pair], scratch[3 * PAIRS + pair]
            note_leaf(trees, leaf, notes, sums, start)


@kernel
def walk_row(
    forest: Trees, cells: np.ndarray, category_columns: np.ndarray, scale: float, means: np.ndarray
) -> None:
    """Write the mean of the trees for one row of at most `ROW_CELLS`. `means` starts as zeros.

    For one row each call from Python and each array costs as much as a few dozen trees.
    """
    keys, scratch = on_stack(_ROW_KEYS, np.int64), on_stack(WALK_SCRATCH, np.int64)
    keys[0], careful = 0, len(category_columns) > 0
    for column in range(len(cells)):
        keys[column + 1] = unsigned_key(cells[column])
        careful |= np.isnan(cells[column])
    for i in range(len(category_columns)):
        keys[category_columns[i] + 1] = level_key(cells[category_columns[i]])
    n_trees, trees = len(forest.roots) - 1, pointers(forest)
    cold = trees.roots[n_trees] > _CACHED_NODES * n_trees
    for first in range(0, n_trees, PAIRS):
        n_pairs = min(PAIRS, n_trees - first)
        for pair in range(n_pairs):
            scratch[pair], scratch[PAIRS + pair] = trees.roots[first + pair], pair << 32
        descend(trees, keys, careful, cold, n_pairs, scratch)
        for pair in range(n_pairs):
            note_leaf(
                trees,
                scratch[2 * PAIRS + pair],
                (scale, int64(0), int64(0), 0.0),
                pointers(means),
                int64(0),
            )
    for output in range(len(means)):
        means[output] /= scale * n_trees


@kernel
def scatter_keys(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    is_category: np.ndarray,
    erase: bool,
    keys: np.ndarray,
) -> bool:
    """Write CSR rows into `keys` that hold zeros, or erase them. Returns whether any is missing."""
    width, missing = len(is_category) + 1, False
    for row in range(len(starts) - 1):
        for entry in range(starts[row] - starts[0], starts[row + 1] - starts[0]):
            column, value = columns[entry], 0.0 if erase else values[entry]
            key = level_key(value) if is_category[column] else unsigned_key(value)
            keys[row * width + column + 1] = key
            missing |= value != value
    return missing


@kernel
def walk_extracted(
    trees: Trees,
    tree: int,
    address: int,
    data: Any,
    features: np.ndarray,
    rows: np.ndarray,
    spare_rows: np.ndarray,
    values: np.ndarray,
    pending: np.ndarray,
    notes: Notes,
    sums: np.ndarray,
) -> None:
    """Like `walk`, for one tree whose features are computed for the rows that reach each node."""
    pending[0], pending[1], pending[2], top = trees.roots[tree], 0, len(rows), 3
    while top:
        top -= 3
        node, start, stop = pending[top], pending[top + 1], pending[top + 2]
        link = trees.nodes[2 * node + 1]
        if not link:
            for i in range(start, stop):
                note_leaf(trees, node, notes, sums, rows[i] * notes[1])
            continue
        feature = features[(link & COLUMN_MASK) - 1]
        call_extract(address, data, rows[start:stop], feature, values[start:stop])
        left, middle, n_right = node + (link >> JUMP_SHIFT), start, 0
        for i in range(start, stop):
            right = child_of(trees, node, unsigned_key(values[i])) - left
            rows[middle] = spare_rows[n_right] = rows[i]
            middle, n_right = middle + 1 - right, n_right + right
        for i in range(n_right):
            rows[middle + i] = spare_rows[i]
        # The smaller side goes first, which keeps the stack short however deep the tree.
        sides = (left, start, middle), (left + 1, middle, stop)
        for side in (sides[0], sides[1]) if middle - start > n_right else (sides[1], sides[0]):
            pending[top], pending[top + 1], pending[top + 2] = side
            top += 3 * (side[1] < side[2])
