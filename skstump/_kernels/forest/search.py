"""Find the best cut of one feature, exactly, from its items: bin, bound, refine.

A run of items is added into a histogram (`histogram.py`). If it has few items or few keys, each key
gets a bin, and the gains at the bins' ends are all there are. Otherwise a bin holds many keys, and
the histogram also bounds the gain inside it (`score.py`). The bins that could still win become
runs of their own.
"""

import numpy as np
from numba import int64

from skstump._kernels.forest.histogram import (
    bin_by_key,
    bin_by_rank,
    draws_slot,
    fill_histograms,
    find_running_sums,
    sum_missing,
    sums_row,
)
from skstump._kernels.forest.score import (
    lowest_tie,
    mark_live_bins,
    score_edges,
)
from skstump._kernels.forest.state import (
    MISSING,
    BestCut,
    Bins,
    Feature,
    Limits,
    Node,
    Run,
    Workspace,
)
from skstump._kernels.jit import step
from skstump._kernels.llvm.lanes import (
    WIDTH,
    bits_of,
    load,
    max_of,
    min_of,
    positions,
    repeat,
    store,
    where,
)
from skstump._kernels.llvm.machine import bit_length, lowest_bit

NO_CUT = 2**63 - 1
LAST_KEY = 2**31 - 1
_RUN_DRAWS = 48  # neighbouring bins are refined together up to this size


@step
def key_range(s: Workspace, start: int, stop: int) -> tuple[int, int, bool]:
    """Return the lowest and highest key that is not missing, and whether any is."""
    least = lowest = repeat(np.int32(LAST_KEY))
    highest, filler = repeat(np.int32(MISSING)), s.keys[start]
    for i in range(start, stop, WIDTH):
        keys = load(s.keys, i)
        if i + WIDTH > stop:
            keys = where(positions() < stop - i, keys, filler)
        least, highest = min(least, keys), max(highest, keys)
        lowest = min(lowest, (keys - 1) & LAST_KEY)  # which makes a missing key the last
    return int64(min_of(lowest)) + 1, int64(max_of(highest)), bits_of(least == MISSING) != 0


@step
def choose_shift(node: Node, limits: Limits, n_items: int, span: int) -> int:
    """Return how many low bits of the keys to drop. With many groups, bins cost more."""
    wanted = min(max(2 * n_items // max(4, node.n_groups), WIDTH), limits.max_bins)
    if n_items <= limits.max_ranked or span <= min(n_items // 2, limits.max_bins):
        return 0
    return max(bit_length(span) - bit_length(wanted) + 1, 0)


@step
def refine(s: Workspace, node: Node, run: Run, bins: Bins, n_runs: int) -> int:
    """Push the live bins as new runs, small neighbours together. Returns the stack's height."""
    n_slots, draws = node.n_groups + node.weighted, sums_row(bins, draws_slot(node))
    first_run, previous, draws_before = n_runs, 0, 0
    for first in range(0, bins.n_bins, WIDTH):
        store(s.run_of, first, repeat(np.int32(0)))
        live = s.live[first // WIDTH]
        while live:
            number, live = first + lowest_bit(live), live & (live - 1)
            size = (s.histogram[draws + number + 1] - draws_before) & ((1 << node.draw_bits) - 1)
            if n_runs == first_run or size > _RUN_DRAWS:
                n_runs, previous, draws_before = n_runs + 1, number, s.histogram[draws + number]
                s.runs[2 * n_runs + 1] = 0
                for slot in range(n_slots):
                    s.prefixes[n_runs * n_slots + slot] = s.histogram[sums_row(bins, slot) + number]
            while previous <= number:
                s.run_of[previous], previous = n_runs, previous + 1
    if n_runs == first_run:
        return n_runs

    n_picked = 0
    for i in range(run.stop - run.start):
        s.picked[n_picked] = i
        n_picked += s.run_of[s.bins[i]] != 0
    for i in range(n_picked):
        s.runs[2 * s.run_of[s.bins[s.picked[i]]] + 1] += 1
    # The same stretch of the other region is free: no waiting run overlaps this one.
    place = run.start + s.region if run.start < 2 * s.region else run.start - s.region
    for new_run in range(first_run + 1, n_runs + 1):
        size = s.runs[2 * new_run + 1]
        s.runs[2 * new_run] = s.runs[2 * new_run + 1] = place
        place += size
    for i in range(n_picked):
        item, end = run.start + s.picked[i], 2 * s.run_of[s.bins[s.picked[i]]] + 1
        place = s.runs[end]
        s.runs[end] = place + 1
        s.keys[place], s.amounts[place] = s.keys[item], s.amounts[item]
        s.groups[place] = s.groups[item]
        if node.weighted:
            s.weights[place] = s.weights[item]
    return n_runs


@step
def search(
    s: Workspace, node: Node, limits: Limits, feature: Feature, best: BestCut, start: int, stop: int
) -> BestCut:
    """Return the better of `best` and the items' best cut. `s.prefixes` must start with zeros."""
    # int64, as Numba would compile each step once more for literal arguments.
    n_runs, prefix, n_sides = int64(0), int64(0), int64(1)
    while True:
        lowest, highest, has_missing = key_range(s, start, stop)
        run = Run(start, stop, has_missing)
        if has_missing and highest != MISSING:
            sum_missing(s, node, run)
            lowest, n_sides = lowest - 1, 2
        if lowest < highest:
            if stop - start <= min(highest - lowest, limits.max_ranked):
                bins = bin_by_rank(s, run)
            else:
                shift = choose_shift(node, limits, stop - start, highest - lowest)
                bins = bin_by_key(s, run, lowest, highest, shift)
            fill_histograms(s, node, run, bins)
            find_running_sums(s, node, bins, prefix)
            for missing_right in range(n_sides):
                best = score_edges(s, node, feature, run, bins, missing_right, best)
            if bins.shift > 0:
                bar = lowest_tie(node, best.gain) / feature.discount
                for missing_right in range(n_sides):
                    mark_live_bins(s, node, bins, missing_right, bar)
                n_runs = refine(s, node, run, bins, n_runs)
        if not n_runs:
            return best
        start, stop = s.runs[2 * n_runs], s.runs[2 * n_runs + 1]
        prefix = n_runs * (node.n_groups + node.weighted)
        n_runs -= 1
