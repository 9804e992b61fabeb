"""Walk rows down trees.

A walk is a chain of dependent loads with an unpredictable end. So hundreds of (tree, row) pairs
take a few steps in turn, without branches, and those that have arrived are then dropped. Many rows
share one tree; a single row walks many trees. In a large batch, most rows get all the way by the
quicker means of `march.py`.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import int64

from skstump._kernels.forest.keys import GROUP, Keys, first_key, level_key
from skstump._kernels.forest.march import Route, march, plan_route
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
from skstump._kernels.llvm.machine import (
    call_extract,
    choose,
    pointers,
    prefetch,
    reinterpret,
    skip,
)
from skstump._kernels.llvm.vectors import on_stack

PAIRS = 256
ROW_CELLS = 2047
_ROW_KEYS = ROW_CELLS + 1
_FIRST_STEPS, _FEW_STEPS, _MOST_STEPS = 8, 3, 32

#: What to do with a leaf: (scale, stride, listing, magnifier). Its value, times `scale`, is added
#: to the row's `stride` sums. If `listing` is not 0, the sums are really int64, that many for each
#: tree, and receive the leaf's node. With a `magnifier`, three more columns follow the sum: the
#: row's first value (they start as NaN), and the squares and cubes of magnified deviations from it.
Notes = tuple[float, int, int, float]
PIVOT, SQUARES, CUBES = 1, 2, 3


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


class Pairs(NamedTuple):
    """Walks of a row down a tree. A pair's name is `its number << 32 | its row's first key`."""

    nodes: np.ndarray  # of those that are still walking
    names: np.ndarray  # likewise
    leaves: np.ndarray  # by number


@step
def make_pairs() -> Pairs:
    return Pairs(on_stack(PAIRS, np.int64), on_stack(PAIRS, np.int64), on_stack(PAIRS, np.int64))


@step
def descend(trees: Trees, keys: Keys, pairs: Pairs, n_walking: int, n_steps: int) -> None:
    """Walk pairs to their leaves. They take `n_steps`, and then a few at a time."""
    while n_walking:
        for _ in range(n_steps):
            for i in range(n_walking):
                node = pairs.nodes[i]
                test, link = trees.nodes[2 * node], trees.nodes[2 * node + 1]
                key = keys.cells[(pairs.names[i] & COLUMN_MASK) + (link & COLUMN_MASK) * keys.group]
                if keys.careful:
                    node += (link >> JUMP_SHIFT) + goes_right(test, link, trees.levels, key)
                else:
                    node += (link >> JUMP_SHIFT) + (np.uint64(key) > np.uint64(test))
                pairs.nodes[i] = node
                prefetch(trees.nodes, 2 * node)
        n_pairs, n_walking, n_steps = n_walking, 0, _FEW_STEPS
        for i in range(n_pairs):
            node, name = pairs.nodes[i], pairs.names[i]
            pairs.nodes[n_walking] = pairs.leaves[name >> 32] = node
            pairs.names[n_walking] = name
            n_walking += trees.nodes[2 * node + 1] != 0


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
def walk_batch(
    forest: Trees,
    first_tree: int,
    n_trees: int,
    block: Keys,
    starts: np.ndarray,
    scratch: Route,
    notes: Notes,
    sums: np.ndarray,
) -> None:
    """Note each row's leaves in `sums`, tree after tree. The keys must be in groups.

    Unless `starts` is empty, it has a line for each tree, with the node that each row of each group
    sets out from.
    """
    line, starts = len(starts) // n_trees, pointers(starts)
    trees, keys, route, sums = pointers(forest), pointers(block), pointers(scratch), pointers(sums)
    pairs, reached, depth = make_pairs(), on_stack(GROUP, np.int64), _FIRST_STEPS / 2
    scale, stride, listing, _ = notes
    for tree in range(n_trees):
        root, end = trees.roots[first_tree + tree], trees.roots[first_tree + tree + 1]
        plan_route(skip(trees.nodes, 2 * root), end - root, keys.careful, route)
        for first in range(0, keys.n_rows, PAIRS):
            n_pairs, n_walking = min(keys.n_rows - first, PAIRS), int64(0)
            for group in range(0, n_pairs, GROUP):
                for lane in range(GROUP):
                    reached[lane] = starts[tree * line + first + group + lane] if line else 0
                start = (first + group) * keys.width
                march(route, skip(keys.cells, start), keys.careful, int64(depth), reached)
                for lane in range(GROUP):
                    pairs.leaves[group + lane] = root + reached[lane]
            for pair in range(n_pairs):
                pairs.names[n_walking] = pair
                n_walking += trees.nodes[2 * pairs.leaves[pair] + 1] != 0
            for i in range(n_walking):
                pair = pairs.names[i]
                pairs.nodes[i] = pairs.leaves[pair]
                pairs.names[i] = pair << 32 | first_key(keys, first + pair)
            # Marching pays until two rows in three have arrived. A step too few costs more than a
            # step too many, so the depth rises at once and falls slowly.
            is_short = 3 * n_walking > n_pairs
            depth = min(int64(depth) + 1.9, _MOST_STEPS) if is_short else max(depth - 0.1, 1.0)
            descend(trees, keys, pairs, n_walking, _FEW_STEPS)

            own = skip(sums, first * stride + tree * listing)
            if listing or stride != 1 or trees.n_outputs:
                for pair in range(n_pairs):
                    note_leaf(trees, pairs.leaves[pair], notes, own, pair * stride)
            else:  # the usual case, without the tests
                for pair in range(n_pairs):
                    own[pair] += reinterpret(trees.nodes[2 * pairs.leaves[pair]]) * scale


@kernel
def walk(
    forest: Trees,
    first_tree: int,
    n_trees: int,
    block: Keys,
    wanted: np.ndarray,
    notes: Notes,
    sums: np.ndarray,
) -> None:
    """Note each row's leaves in `sums`, tree after tree.

    If `wanted` is not empty, a row walks only the trees whose bit is set in its word.
    """
    masked, n_rows, stride, listing = len(wanted) > 0, block.n_rows, notes[1], notes[2]
    trees, keys, wanted, sums = pointers(forest), pointers(block), pointers(wanted), pointers(sums)
    pairs, starts, tree, first = make_pairs(), on_stack(PAIRS, np.int64), 0, 0
    tree_size = (trees.roots[first_tree + n_trees] - trees.roots[first_tree]) // n_trees
    crowded = tree_size < (n_rows if masked else 3 * n_rows)
    while tree < n_trees:
        n_pairs = int64(0)
        while tree < n_trees and n_pairs < PAIRS - min(n_rows, PAIRS // 4) + 1:
            root, stop = trees.roots[first_tree + tree], min(first + PAIRS - n_pairs, n_rows)
            if crowded:  # the rows will read most of the next tree, so stream it in meanwhile
                ahead = trees.roots[first_tree + tree + 1]
                for node in range(tree_size * first // n_rows, tree_size * stop // n_rows, 4):
                    prefetch(trees.nodes, 2 * (ahead + node))
            for row in range(first, stop):
                pairs.nodes[n_pairs] = root
                pairs.names[n_pairs] = n_pairs << 32 | first_key(keys, row)
                starts[n_pairs] = row * stride + tree * listing
                n_pairs += (wanted[row] >> tree) & 1 if masked else 1
            tree, first = (tree + 1, 0) if stop == n_rows else (tree, stop)
        descend(trees, keys, pairs, n_pairs, _FIRST_STEPS)
        for pair in range(n_pairs):
            note_leaf(trees, pairs.leaves[pair], notes, sums, starts[pair])


@kernel
def walk_row(
    arrays: tuple, cells: np.ndarray, category_columns: np.ndarray, scale: float, means: np.ndarray
) -> None:
    """Write the mean of the trees for one row of at most `ROW_CELLS`. `means` starts as zeros.

    `arrays` are the fields of `Trees`. Numba takes as long to recognise a named tuple as to walk
    a hundred trees.
    """
    forest = Trees(*arrays)
    row, pairs = on_stack(_ROW_KEYS, np.int64), make_pairs()
    row[0], careful = 0, len(category_columns) > 0
    for column in range(len(cells)):
        row[column + 1] = unsigned_key(cells[column])
        careful |= np.isnan(cells[column])
    for i in range(len(category_columns)):
        row[category_columns[i] + 1] = level_key(cells[category_columns[i]])
    n_trees, trees = len(forest.roots) - 1, pointers(forest)
    keys, notes = Keys(row, 1, len(cells) + 1, 1, careful), (scale, int64(0), int64(0), 0.0)
    for first in range(0, n_trees, PAIRS):
        n_pairs = min(PAIRS, n_trees - first)
        for pair in range(n_pairs):
            pairs.nodes[pair], pairs.names[pair] = trees.roots[first + pair], pair << 32
        descend(trees, keys, pairs, n_pairs, _FIRST_STEPS)
        for pair in range(n_pairs):
            note_leaf(trees, pairs.leaves[pair], notes, pointers(means), int64(0))
    for output in range(len(means)):
        means[output] /= scale * n_trees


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
