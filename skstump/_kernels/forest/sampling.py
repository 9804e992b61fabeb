"""Random numbers (SplitMix64) and the rows that each tree draws."""

import numpy as np
from numba import int64

from skstump._kernels.forest.state import Bag
from skstump._kernels.jit import kernel, step
from skstump._kernels.llvm.machine import pointers
from skstump._kernels.ranks import key_of

GOLDEN = 0x9E3779B97F4A7C15 - 2**64  # added to the state for each number


@step
def scramble(state: int) -> int:
    state = (state ^ ((state >> 30) & (2**34 - 1))) * (0xBF58476D1CE4E5B9 - 2**64)
    state = (state ^ ((state >> 27) & (2**37 - 1))) * (0x94D049BB133111EB - 2**64)
    return state ^ ((state >> 31) & (2**33 - 1))


@step
def random_below(state: int, limit: int) -> int:
    """Return the number in [0, limit) that belongs to a state, for limit < 2**31."""
    bits = scramble(state)
    return (((bits >> 32) & 0xFFFFFFFF) * limit + (((bits & 0xFFFFFFFF) * limit) >> 32)) >> 32


@step
def random_share(state: int) -> float:
    """Return the number in [0, 1) that belongs to a state."""
    return (scramble(state) & (2**53 - 1)) / 2**53


@step
def count_draws(bag: Bag, tree: int, counts: np.ndarray) -> int:
    """Count how often a tree draws each unit. Returns a random state for its nodes."""
    attempt = int64(bag.attempts[tree]) if tree < len(bag.attempts) else 0
    state = first_state = scramble(bag.seed + (tree + (attempt << 32)) * GOLDEN)
    for unit in range(bag.n_units):
        counts[unit] = 0
    wanted = bag.n_draws
    if bag.replace:
        while wanted:
            state += GOLDEN
            unit = random_below(state, bag.n_units)
            is_allowed = counts[unit] < bag.most_repeats
            counts[unit] += is_allowed
            wanted -= is_allowed
    else:
        for unit in range(bag.n_units):
            state += GOLDEN
            counts[unit] = random_below(state, bag.n_units - unit) < wanted
            wanted -= counts[unit]
    return scramble(first_state)


@kernel
def mark_out_of_bag(
    bag: Bag, first: int, n_trees: int, counts: np.ndarray, bits: np.ndarray
) -> None:
    """Set bit t of each unit that tree `first + t` left out. `counts` ends as the last tree's."""
    counts, bits = pointers(counts), pointers(bits)
    for tree in range(n_trees):
        count_draws(bag, first + tree, counts)
        for unit in range(bag.n_units):
            bits[unit] |= int64(counts[unit] == 0) << tree


@kernel
def choose_attempts(
    bag: Bag,
    classes: np.ndarray,
    shares: np.ndarray,
    n_attempts: int,
    counts: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Set each tree's attempt to the one whose classes come closest to their `shares`."""
    for tree in range(len(bag.attempts)):
        best, least = 0, np.inf
        for attempt in range(n_attempts):
            bag.attempts[tree] = attempt
            count_draws(bag, tree, counts)
            n_drawn, distance = 0, 0.0
            for unit in range(bag.n_units):
                totals[classes[unit]] += counts[unit] > 0
                n_drawn += counts[unit] > 0
            for label in range(len(shares)):
                distance += (totals[label] / n_drawn - shares[label]) ** 2 / shares[label]
                totals[label] = 0
            if distance < least:
                best, least = attempt, distance
        bag.attempts[tree] = best


@kernel
def fingerprint(cells: np.ndarray, column_step: int, shape: tuple[int, int]) -> int:
    """Hash a matrix, whichever order it is stored in."""
    cells, total = pointers(cells), 0
    n_lines, length, line_code, code = shape[0], shape[1], shape[1], 1
    if column_step != 1:
        n_lines, length, line_code, code = shape[1], shape[0], 1, shape[1]
    for line in range(n_lines):
        for i in range(length):
            place = line * line_code + i * code
            total += scramble(key_of(cells[line * length + i]) + place * GOLDEN)
    return total
