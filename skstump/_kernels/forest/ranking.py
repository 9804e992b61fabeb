"""Rank floats within a node, for features that have no ranks from the start.

Whole numbers are their own keys. A few other values are ranked by counting the lower ones, which is
quadratic but free of branches. More are dealt into bins first: evenly by value, and after that
by their bits, which bounds the depth.
"""

import numpy as np

from skstump._kernels.forest.state import MISSING, Ranking
from skstump._kernels.jit import step
from skstump._kernels.llvm.lanes import (
    ROUNDER,
    WIDTH,
    bits_of,
    convert,
    load,
    max_of,
    min_of,
    positions,
    repeat,
    store,
    where,
)
from skstump._kernels.llvm.machine import bit_length, choose
from skstump._kernels.ranks import MISSING_KEY, key_of

_FEW = 48


@step
def count_lower(r: Ranking, start: int, stop: int, base: int, ranks: np.ndarray) -> None:
    for first in range(start, stop, WIDTH):
        keys, lower = load(r.keys, first), repeat(base)
        for i in range(start, stop):
            lower = where(keys > r.keys[i], lower + 1, lower)
        store(r.bins, first - start, convert(where(keys > MISSING_KEY, lower, MISSING), np.int32))
    for i in range(start, stop):
        ranks[r.origins[i]] = r.bins[i - start]


@step
def value_range(values: np.ndarray, size: int) -> tuple[float, float, bool]:
    """Return the least and the greatest value, and whether all that are not NaN are whole."""
    least, most, fractions = repeat(np.inf), repeat(-np.inf), 0
    for i in range(0, size, WIDTH):
        lanes = where(positions() < size - i, load(values, i), np.nan)
        least, most = min(lanes, least), max(lanes, most)
        rounded = lanes + ROUNDER - ROUNDER
        fractions |= bits_of((rounded < lanes) | (rounded > lanes))
    return min_of(least), max_of(most), fractions == 0


@step
def rank_values(r: Ranking, values: np.ndarray, size: int, ranks: np.ndarray) -> None:
    """Write keys from 1 to below 2**30 that sort and tie as the values do; MISSING for NaN."""
    least, most, integers = value_range(values, size)
    if integers and most - least < 2**29 and max(most, -least) < 2.0**50:
        for i in range(0, size, WIDTH):
            keys = load(values, i) - least + 1.0
            store(
                ranks, i, convert(where((keys >= 1.0) & (keys < 2.0**30), keys, MISSING), np.int32)
            )
        return
    for i in range(size):
        r.keys[i], r.origins[i] = key_of(values[i]), i
    by_value = 1e-300 < most - least < np.inf
    start, stop, n_runs = 0, size, 0
    while True:
        # Runs alternate between two halves of the scratch space.
        base = start - size if start >= size else start
        lowest = highest = r.keys[start]
        if stop - start > _FEW:
            for i in range(start, stop):
                lowest, highest = min(lowest, r.keys[i]), max(highest, r.keys[i])
        if stop - start <= _FEW:
            count_lower(r, start, stop, base + 1, ranks)
        elif lowest == highest:
            for i in range(start, stop):
                ranks[r.origins[i]] = MISSING if lowest == MISSING_KEY else base + 1
        else:
            bits = min(bit_length(stop - start) - 2, 11)
            if by_value:
                scale = (1 << bits) / (most - least)
                for i in range(size):
                    position = (values[i] - least) * scale + 1
                    r.bins[i] = np.int32(choose(position >= 1, position, 0.0))
            else:
                shift = max(bit_length(highest - lowest) - bits, 0)
                for i in range(start, stop):
                    r.bins[i - start] = (r.keys[i] >> shift) - (lowest >> shift)
            by_value = False
            for number in range((1 << bits) + 2):
                r.cursors[number] = 0
            for i in range(stop - start):
                r.cursors[r.bins[i]] += 1
            place = run_start = base if start >= size else base + size
            for number in range((1 << bits) + 2):
                count = r.cursors[number]
                if place + count - run_start > WIDTH and place > run_start:
                    r.runs[2 * n_runs], r.runs[2 * n_runs + 1] = run_start, place
                    n_runs, run_start = n_runs + 1, place
                r.cursors[number] = place
                place += count
            if place > run_start:
                r.runs[2 * n_runs], r.runs[2 * n_runs + 1] = run_start, place
                n_runs += 1
            for i in range(start, stop):
                place = r.cursors[r.bins[i - start]]
                r.cursors[r.bins[i - start]] = place + 1
                r.keys[place], r.origins[place] = r.keys[i], r.origins[i]
        if not n_runs:
            return
        n_runs -= 1
        start, stop = r.runs[2 * n_runs], r.runs[2 * n_runs + 1]
