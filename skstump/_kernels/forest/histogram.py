"""Add a run of items into bins, and find the running sums over the bins.

There is one histogram for each group, one for the weights, and one for all groups together, whose
low bits count the draws. Each is a few rows of bins, called parts, and then a row of running sums.
Cell b of that row is the sum of everything before bin b.
"""

import numpy as np
from numba import int64

from skstump._kernels.forest.state import MISSING, Bins, Node, Run, Workspace
from skstump._kernels.jit import step
from skstump._kernels.llvm.lanes import (
    WIDTH,
    bits_of,
    convert,
    load,
    positions,
    repeat,
    running_sum,
    store,
    sum_of,
    where,
)
from skstump._kernels.llvm.machine import lowest_bit

BY_RANK = -1  # in place of a shift
MOST_PARTS = 4


@step
def lay_out(n_bins: int, n_parts: int, lowest: int, highest: int, shift: int) -> Bins:
    stride = (n_bins + 2 * WIDTH - 1) & -WIDTH
    return Bins(n_bins, n_parts, stride, (n_parts + 1) * stride, lowest, highest, shift)


@step
def bin_by_rank(s: Workspace, run: Run) -> Bins:
    """An item's bin is the number of lower keys. That is quadratic, but has no branches."""
    for first in range(run.start, run.stop, WIDTH):
        keys, lower = load(s.keys, first), repeat(np.int32(0))
        for i in range(run.start, run.stop):
            lower -= where(keys > s.keys[i], repeat(np.int32(-1)), 0)
        store(s.bins, first - run.start, lower)
        store(s.picked, first - run.start, lower)
    return lay_out(run.stop - run.start, int64(1), int64(0), int64(0), int64(BY_RANK))


@step
def bin_by_key(s: Workspace, run: Run, lowest: int, highest: int, shift: int) -> Bins:
    """The lowest key is bin 0, and each further bin holds `2**shift` keys.

    Wide bins keep positive and negative amounts in two parts, for the bound. Bins of one key take
    turns among their parts, so that adds to the same bin do not wait for each other.
    """
    n_parts = 2 if shift else MOST_PARTS if run.stop - run.start > 4 * (highest - lowest) else 1
    bins = lay_out(((highest - lowest - 1) >> shift) + 2, n_parts, lowest, highest, shift)
    turns = (positions() & (n_parts - 1)) * bins.stride
    for i in range(0, run.stop - run.start, WIDTH):
        numbers = (max(load(s.keys, run.start + i), lowest) + ((1 << shift) - 1 - lowest)) >> shift
        store(s.bins, i, numbers)
        cells = numbers + turns
        if shift:
            signs = convert(load(s.amounts, run.start + i) >> 32, np.int32) >> 31
            # Many rows often share the lowest key. They take turns in the padding of the row.
            padding = positions() + (bins.stride - WIDTH)
            cells = where(numbers == 0, padding, numbers + (signs & bins.stride))
        store(s.picked, i, cells)
    return bins


@step
def last_key(s: Workspace, run: Run, bins: Bins, number: int) -> int:
    """Return the key at which a bin ends."""
    if bins.shift != BY_RANK:
        return min((number << bins.shift) + bins.lowest, bins.highest)
    first = 0
    while not bits_of(load(s.bins, first) == number):
        first += WIDTH
    return s.keys[run.start + first + lowest_bit(bits_of(load(s.bins, first) == number))]


@step
def sums_row(bins: Bins, slot: int) -> int:
    """Return where a histogram's running sums start."""
    return (slot + 1) * bins.size - bins.stride


@step
def draws_slot(node: Node) -> int:
    return node.n_groups + 1 if node.n_groups > 1 else 0


@step
def clear_histograms(s: Workspace, node: Node, bins: Bins) -> None:
    n_slots = node.n_groups + 2 if node.n_groups > 1 else 1 + node.weighted
    for cell in range(0, n_slots * bins.size, WIDTH):
        store(s.histogram, cell, repeat(0))


@step
def fill_histograms(s: Workspace, node: Node, run: Run, bins: Bins) -> None:
    """Add each item to the cell that `s.picked` names."""
    histogram, n_items = s.histogram, run.stop - run.start
    clear_histograms(s, node, bins)
    if node.weighted:
        for i in range(n_items):
            histogram[node.n_groups * bins.size + s.picked[i]] += s.weights[run.start + i]
    if node.n_groups > 1:
        for i in range(0, n_items, WIDTH):
            store(s.picked, i, load(s.picked, i) + load(s.groups, run.start + i) * bins.size)
    for i in range(n_items):
        histogram[s.picked[i]] += s.amounts[run.start + i]


@step
def find_running_sums(s: Workspace, node: Node, bins: Bins, prefix: int) -> None:
    """`prefix` is where `s.prefixes` says what lies before the first bin."""
    histogram, everything = s.histogram, sums_row(bins, node.n_groups + 1)
    for slot in range(node.n_groups + node.weighted):
        row, sums = slot * bins.size, sums_row(bins, slot)
        before = histogram[sums] = s.prefixes[prefix + slot]
        if bins.shift > 0:
            before += sum_of(load(histogram, row + bins.stride - WIDTH))
        is_one_of_several = node.n_groups > 1 and slot < node.n_groups
        if is_one_of_several:
            histogram[everything] += histogram[sums]
        for first in range(0, bins.n_bins, WIDTH):
            inside = load(histogram, row + first)
            for part in range(1, bins.n_parts):
                inside += load(histogram, row + part * bins.stride + first)
            after = running_sum(inside) + before
            store(histogram, sums + first + 1, after)
            before = histogram[sums + first + WIDTH]
            if is_one_of_several:
                store(
                    histogram,
                    everything + first + 1,
                    load(histogram, everything + first + 1) + after,
                )


@step
def sum_missing(s: Workspace, node: Node, run: Run) -> None:
    """Add up the missing items, in the slots of the histograms."""
    for slot in range(node.n_groups + 2):
        s.missing[slot] = 0
    for i in range(run.start, run.stop, WIDTH):
        missing = bits_of((positions() < run.stop - i) & (load(s.keys, i) == MISSING))
        while missing:
            item, missing = i + lowest_bit(missing), missing & (missing - 1)
            s.missing[s.groups[item]] += s.amounts[item]
            s.missing[node.n_groups + 1] += s.amounts[item]
            if node.weighted:
                s.missing[node.n_groups] += s.weights[item]
