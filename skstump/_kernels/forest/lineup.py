"""Search several dense columns of a small node as if they were one.

Most nodes have few rows, and their time goes to starting and ending loops. So their columns are
*lined up*: each gets a stretch of one histogram, with a bin for each of its keys, and one pass
scores them all. The node's totals are taken off after each stretch, so the running sums restart.

The loops go on past a node's last row, to lanes that repeat its first row and weigh nothing.
"""

import numpy as np
from numba import int64

from skstump._kernels.forest.histogram import (
    BY_RANK,
    clear_histograms,
    find_running_sums,
    lay_out,
)
from skstump._kernels.forest.score import first_tie, keep_better, lowest_tie, score_bins
from skstump._kernels.forest.state import MISSING, BestCut, Bins, Node, Workspace
from skstump._kernels.forest.targets import whole_lanes
from skstump._kernels.jit import step
from skstump._kernels.llvm.lanes import (
    WIDTH,
    bits_of,
    load,
    max_of,
    min_of,
    repeat,
    store,
    take,
    where,
)
from skstump._kernels.llvm.machine import lowest_bit

_STEP = 8  # rows in one turn of a loop that takes them singly


@step
def line_up(
    s: Workspace, node: Node, ranks: np.ndarray, first_rank: int, tag: int, n_lined: int
) -> int:
    """Add a column unless it is constant. Returns the line's length, or -1 if keys are missing."""
    least, most = repeat(np.int32(2**31 - 1)), repeat(np.int32(MISSING))
    for i in range(0, node.n_rows, WIDTH):
        keys = take(ranks, first_rank, s.rows, i)
        store(s.lined_keys, n_lined * whole_lanes(node.n_rows) + i, keys)
        least, most = min(least, keys), max(most, keys)
    lowest, highest = min_of(least), max_of(most)
    s.line[3 * n_lined], s.line[3 * n_lined + 1] = tag, lowest
    s.line[3 * n_lined + 2] = highest - lowest + 1
    return -1 if lowest == MISSING else n_lined + (lowest < highest)


@step
def number_bins(s: Workspace, node: Node, n_lined: int) -> int:
    """Give each row of each column its bin: by its key if keys are few, or else by its rank.

    Returns the number of bins, and leaves where each stretch ends in `s.line`.
    """
    n_bins, n_rows = int64(0), (node.n_rows + _STEP - 1) & -_STEP
    for number in range(n_lined):
        start, n_keys = number * whole_lanes(n_rows), s.line[3 * number + 2]
        for first in range(start, start + n_rows, WIDTH):
            keys, bins = load(s.lined_keys, first), repeat(np.int32(n_bins))
            if n_keys <= n_rows:
                bins += keys - s.line[3 * number + 1]
            else:
                for i in range(start, start + n_rows, _STEP):
                    for lane in range(_STEP):
                        bins -= where(keys > s.lined_keys[i + lane], repeat(np.int32(-1)), 0)
            store(s.lined_bins, first, bins)
        n_bins = s.line[3 * number + 2] = n_bins + min(n_keys, n_rows)
    return n_bins


@step
def add_rows(
    s: Workspace, node: Node, cells: np.ndarray, start: int, values: np.ndarray, offset: int
) -> None:
    for i in range(0, node.n_rows, _STEP):
        for lane in range(_STEP):
            s.histogram[offset + cells[start + i + lane]] += values[i + lane]


@step
def fill_line(s: Workspace, node: Node, bins: Bins, n_lined: int) -> None:
    """Add the rows into each column's stretch, and take the totals off after it."""
    for number in range(n_lined):
        start, end = number * whole_lanes(node.n_rows), s.line[3 * number + 2]
        if node.weighted:
            add_rows(s, node, s.lined_bins, start, s.weights, node.n_groups * bins.size)
            s.histogram[node.n_groups * bins.size + end] -= node.weight
        if node.n_groups == 1:
            add_rows(s, node, s.lined_bins, start, s.amounts, int64(0))
            s.histogram[end] -= s.totals[0]
            continue
        for i in range(0, node.n_rows, WIDTH):
            store(s.picked, i, load(s.lined_bins, start + i) + load(s.groups, i) * bins.size)
        add_rows(s, node, s.picked, int64(0), s.amounts, int64(0))
        for group in range(node.n_groups):
            s.histogram[group * bins.size + end] -= s.totals[group]


@step
def as_plain(node: Node) -> Node:
    """Tell the compiler that a node has one group and no weights, which shortens its loops."""
    return Node(
        int64(1),
        False,
        node.start,
        node.n_rows,
        node.n_items,
        node.draws,
        node.draw_bits,
        node.weight,
        node.min_leaf,
        node.min_weight,
        node.reach,
        node.noise,
        node.gain_unit,
    )


@step
def search_line(s: Workspace, node: Node, n_lined: int, best: BestCut) -> BestCut:
    """Return the better of `best` and the best cut of the columns in the line."""
    zero = int64(0)  # Numba would compile each step once more for literal arguments
    bins = lay_out(number_bins(s, node, n_lined), int64(1), zero, zero, int64(BY_RANK))
    clear_histograms(s, node, bins)
    fill_line(s, node, bins, n_lined)
    find_running_sums(s, node, bins, zero)
    if node.n_groups == 1 and not node.weighted:
        gain = max_of(score_bins(s, as_plain(node), bins, zero))
    else:
        gain = max_of(score_bins(s, node, bins, zero))
    if gain < 0 or gain < lowest_tie(node, best.gain):
        return best
    winner, place = first_tie(s, node, gain), 0
    while not bits_of(load(s.lined_bins, place) == winner):
        place += WIDTH
    key = s.lined_keys[place + lowest_bit(bits_of(load(s.lined_bins, place) == winner))]
    tag = s.line[3 * (place // whole_lanes(node.n_rows))]
    return keep_better(node, best, gain, tag + (int64(key) << 1))
