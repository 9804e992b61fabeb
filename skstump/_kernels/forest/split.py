"""Carry out the chosen cut, given the key of each of the node's rows."""

from typing import Any

import numpy as np

from skstump._kernels.forest.nodes import COLUMN_MASK, LEVEL_BITS, LEVEL_LIST, unsigned_key
from skstump._kernels.forest.search import LAST_KEY
from skstump._kernels.forest.sparse import sparse_value
from skstump._kernels.forest.state import (
    MISSING,
    ROW_MASK,
    DenseValues,
    Extracted,
    Node,
    SparseColumns,
    Workspace,
)
from skstump._kernels.jit import kernel, step
from skstump._kernels.llvm.lanes import (
    WIDTH,
    bits_of,
    load,
    max_of,
    min_of,
    positions,
    repeat,
    store,
    sum_of,
    where,
)
from skstump._kernels.llvm.machine import choose, pointers, prefetch
from skstump._kernels.ranks import threshold_between


@step
def word_between(low: float, high: float, missing_alone: bool) -> int:
    return unsigned_key(choose(missing_alone, -np.inf, threshold_between(low, high))) - 1


@step
def numeric_test(
    s: Workspace,
    node: Node,
    cut: int,
    column: int,
    sparse: SparseColumns | None,
    extracted: Extracted | None,
) -> int:
    """Return a split's first word. For dense columns that is a note to `place_thresholds`."""
    below, above = repeat(np.int32(-1)), repeat(np.int32(LAST_KEY))
    low_rows = high_rows = repeat(np.int32(0))
    for i in range(0, node.n_rows, WIDTH):
        places = positions() + i
        keys = where(places < node.n_rows, load(s.keys, i), -1)
        left, right = where(keys <= cut, keys, -1), where(keys > cut, keys, LAST_KEY)
        low_rows, high_rows = (
            where(left > below, places, low_rows),
            where(right < above, places, high_rows),
        )
        below, above = max(below, left), min(above, right)
    low = max_of(where(below == max_of(below), low_rows, 0))
    high = max_of(where(above == min_of(above), high_rows, 0))
    alone = s.keys[low] == MISSING
    if extracted is not None:
        return word_between(extracted.values[low], extracted.values[high], alone)
    if sparse is not None:
        low_value = sparse_value(sparse, s.rows[low], column)
        return word_between(low_value, sparse_value(sparse, s.rows[high], column), alone)
    return s.rows[low] << 32 | s.rows[high]


@step
def cells_around(dense: DenseValues, nodes: np.ndarray, node: int) -> tuple[int, int]:
    """Return where in X the values on each side of a split's cut lie."""
    rows, offset = nodes[node], ((nodes[node + 1] & COLUMN_MASK) - 1) * dense.column_step
    return (rows >> 32) * dense.row_step + offset, (rows & ROW_MASK) * dense.row_step + offset


@kernel
def place_thresholds(columns: DenseValues, nodes: np.ndarray, splits: np.ndarray) -> None:
    """Replace the two rows around each cut by a threshold. In short loops cache misses overlap."""
    size, dense, nodes, splits = len(nodes), pointers(columns), pointers(nodes), pointers(splits)
    n_splits = 0
    for node in range(0, size, 2):
        splits[n_splits], link = node, nodes[node + 1]
        n_splits += (link != 0) & (link & (LEVEL_BITS | LEVEL_LIST) == 0)
    for i in range(n_splits):
        rows = nodes[splits[i]]
        nodes[splits[i]] = dense.given_rows[rows >> 32] << 32 | dense.given_rows[rows & ROW_MASK]
    for i in range(n_splits):
        below, above = cells_around(dense, nodes, splits[min(i + 16, n_splits - 1)])
        prefetch(dense.cells, below)
        prefetch(dense.cells, above)
        below, above = cells_around(dense, nodes, splits[i])
        low, high = np.float64(dense.cells[below]), np.float64(dense.cells[above])
        nodes[splits[i]] = word_between(low, high, low != low)


@step
def goes_left(keys: Any, cut: int, missing_right: int) -> Any:
    return (keys <= cut) & (keys >= missing_right)


@step
def partition(s: Workspace, node: Node, cut: int, missing_right: int) -> tuple[int, int, bool]:
    """Put the left rows first, in order. Returns their end and draws, and if any row is missing."""
    draws, missing = repeat(0), 0
    for i in range(0, node.n_rows, WIDTH):
        keys, inside = load(s.keys, i), positions() < node.n_rows - i
        left = inside & goes_left(keys, cut, missing_right)
        store(s.picked, i, where(left, repeat(np.int32(1)), 0))
        draws += where(left, load(s.members, node.start + i) >> 32, 0)
        missing |= bits_of(inside & (keys == MISSING))
    n_left = 0
    for i in range(node.n_rows):
        member = s.members[node.start + i]
        s.members[node.start + n_left] = s.spare_members[i - n_left] = member
        n_left += s.picked[i]
    middle, n_right = node.start + n_left, node.n_rows - n_left
    for i in range(0, n_right, WIDTH):
        rest = where(
            positions() < n_right - i, load(s.spare_members, i), load(s.members, middle + i)
        )
        store(s.members, middle + i, rest)
    return middle, sum_of(draws), missing != 0


@step
def weigh_left(
    s: Workspace, node: Node, cut: int, missing_right: int, mass: float
) -> tuple[float, float, bool]:
    """Return the left mass, the residual midway between the sides, and if only missing go left."""
    masses, residuals, present = repeat(0.0), repeat(0.0), 0
    for i in range(0, node.n_rows, WIDTH):
        keys = load(s.keys, i)
        left = (positions() < node.n_rows - i) & goes_left(keys, cut, missing_right)
        masses += where(left, load(s.masses, i), 0.0)
        residuals += where(left, load(s.masses, i) * load(s.residuals, i), 0.0)
        present |= bits_of(left & (keys > MISSING))
    left_mass, left_sum = sum_of(masses), sum_of(residuals)
    right_mass = max(mass - left_mass, mass * 1e-16)
    return left_mass, (left_sum / left_mass - left_sum / right_mass) / 2, present == 0


@step
def divide_interval(
    lowest: float, highest: float, middle: float, direction: int
) -> tuple[tuple[float, float], tuple[float, float]]:
    """Return the values that the left and the right child may take under a constraint."""
    middle = min(max(middle, lowest), highest)
    if direction > 0:
        return (lowest, middle), (middle, highest)
    if direction < 0:
        return (middle, highest), (lowest, middle)
    return (lowest, highest), (lowest, highest)
