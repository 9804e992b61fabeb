"""The events that each leaf had, and those that were expected of it, in each band of time.

A table of leaves is flat, as (leaves, events or expected, bands). Its cells are means over the
leaf's rows. `leaves` is flat too, as (trees, rows), and counts from each tree's first leaf.
"""

from typing import NamedTuple

import numpy as np

from skstump._kernels.forest.nodes import JUMP_SHIFT
from skstump._kernels.jit import kernel
from skstump._kernels.llvm.machine import pointers


class BandedRows(NamedTuple):
    weights: np.ndarray
    event: np.ndarray
    #: The band in which each row's time ends, and the events expected of it there.
    bands: np.ndarray
    expected: np.ndarray
    #: The events expected of a row that outlasts each band.
    widths: np.ndarray


@kernel
def tally_leaves(
    leaves: np.ndarray,
    first_leaves: np.ndarray,
    left_out: np.ndarray,
    banded: BandedRows,
    scratch: np.ndarray,
    table: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Fill `table` and `totals` for up to 64 trees, from the rows whose bit in `left_out` is 0.

    `totals` is (leaves, events or expected), as sums over the rows and the bands. `scratch` has
    three numbers for each band of each leaf of a tree.
    """
    n_rows, n_bands = len(left_out), len(banded.widths)
    leaves, left_out, rows = pointers(leaves), pointers(left_out), pointers(banded)
    sums, table = pointers(scratch), pointers(table)
    for tree in range(len(first_leaves) - 1):
        n_leaves = first_leaves[tree + 1] - first_leaves[tree]
        for i in range(3 * n_bands * n_leaves):
            sums[i] = 0.0
        for row in range(n_rows):
            weight = rows.weights[row] * (~left_out[row] >> tree & 1)
            cell = 3 * (leaves[tree * n_rows + row] * n_bands + rows.bands[row])
            sums[cell] += weight
            sums[cell + 1] += weight * rows.event[row]
            sums[cell + 2] += weight * rows.expected[row]
        for leaf in range(n_leaves):
            mass, events, expected = 0.0, 0.0, 0.0
            for band in range(n_bands - 1, -1, -1):  # `mass` is that of the later bands
                cell = 3 * (leaf * n_bands + band)
                sums[cell + 2] += mass * rows.widths[band]
                mass += sums[cell]
                events += sums[cell + 1]
                expected += sums[cell + 2]
            number, share = first_leaves[tree] + leaf, 1 / max(mass, 1e-300)
            totals[2 * number], totals[2 * number + 1] = events, expected
            for band in range(n_bands):
                cell = 3 * (leaf * n_bands + band)
                table[2 * number * n_bands + band] = sums[cell + 1] * share
                table[(2 * number + 1) * n_bands + band] = sums[cell + 2] * share


@kernel
def shrink_risks(
    nodes: np.ndarray,
    roots: np.ndarray,
    totals: np.ndarray,
    prior: float,
    events: np.ndarray,
    expected: np.ndarray,
    risks: np.ndarray,
) -> None:
    """Fill in each leaf's events over its expected events, shrunk towards those of its parent.

    Each node adds `prior` events at its parent's ratio, and the root's is 1. `events` and
    `expected` have room for a tree's nodes.
    """
    for tree in range(len(roots) - 1):
        root, leaf = roots[tree], (roots[tree + 1] + tree + 1) // 2
        for node in range(roots[tree + 1] - root - 1, -1, -1):  # children follow their parents
            left = node + (nodes[2 * (root + node) + 1] >> JUMP_SHIFT)
            if left == node:
                leaf -= 1
                events[node], expected[node] = totals[2 * leaf], totals[2 * leaf + 1]
            else:
                events[node] = events[left] + events[left + 1]
                expected[node] = expected[left] + expected[left + 1]
        events[0] = 1.0  # on the way down, a node's ratio replaces its events
        for node in range(roots[tree + 1] - root):
            left = node + (nodes[2 * (root + node) + 1] >> JUMP_SHIFT)
            if left == node:
                risks[leaf] = events[node]
                leaf += 1
            else:
                for child in range(left, left + 2):
                    spread = expected[child] + prior / events[node]
                    events[child] = (events[child] + prior) / spread


@kernel
def add_leaves(
    leaves: np.ndarray,
    first_leaves: np.ndarray,
    table: np.ndarray,
    width: int,
    start: int,
    stop: int,
    sums: np.ndarray,
) -> None:
    """Add the cells of some rows' leaves to `sums`, as (rows, width), in the order of the trees."""
    n_rows, n_trees = len(sums) // width, len(first_leaves) - 1
    leaves, table, sums = pointers(leaves), pointers(table), pointers(sums)
    for tree in range(n_trees):
        for row in range(start, stop):
            first = (first_leaves[tree] + leaves[tree * n_rows + row]) * width
            for cell in range(width):
                sums[row * width + cell] += table[first + cell]
