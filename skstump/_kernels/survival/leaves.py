"""The events that each leaf had, and those that were expected of it, in each band of time.

A table of leaves is flat, as (leaves, events or expected, bands). Its cells are means over the
leaf's rows. `leaves` is flat too, as (trees, rows), and counts from each tree's first leaf.
"""

from typing import NamedTuple

import numpy as np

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
    prior: float,
    scratch: np.ndarray,
    table: np.ndarray,
    risks: np.ndarray,
) -> None:
    """Fill `table` and `risks` for up to 64 trees, from the rows whose bit in `left_out` is 0.

    `scratch` has three numbers for each band of each leaf of a tree.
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
            mass, events, expected = 0.0, prior, prior
            for band in range(n_bands - 1, -1, -1):  # `mass` is that of the later bands
                cell = 3 * (leaf * n_bands + band)
                sums[cell + 2] += mass * rows.widths[band]
                mass += sums[cell]
                events += sums[cell + 1]
                expected += sums[cell + 2]
            number, share = first_leaves[tree] + leaf, 1 / max(mass, 1e-300)
            risks[number] = events / expected
            for band in range(n_bands):
                cell = 3 * (leaf * n_bands + band)
                table[2 * number * n_bands + band] = sums[cell + 1] * share
                table[(2 * number + 1) * n_bands + band] = sums[cell + 2] * share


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
