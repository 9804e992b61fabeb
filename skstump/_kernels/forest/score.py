"""Read a histogram: the exact gain at the end of each bin, and a bound on the gain inside it.

With S the sum of the residuals on the left, and L and R the weights of the two sides, the gain of a
cut is S**2 / (L * R), added up over the groups. Missing rows have the lowest key, so they lie on
the left. With `missing_right` set they are taken off every sum.

All of it is float64 arithmetic on whole lanes, which any CPU does well.
"""

from typing import Any

from numba import int64

from skstump._kernels.forest.histogram import draws_slot, last_key, sums_row
from skstump._kernels.forest.state import BestCut, Bins, Feature, Node, Run, Workspace
from skstump._kernels.jit import step
from skstump._kernels.llvm.lanes import (
    WIDTH,
    bits_of,
    load,
    max_of,
    positions,
    repeat,
    small_to_float,
    store,
    where,
)
from skstump._kernels.llvm.machine import lowest_bit

TIE = 1e-9


@step
def lowest_tie(node: Node, gain: float) -> float:
    """Return the least gain that ties with this one."""
    return gain * (1 - TIE) - node.noise


@step
def sum_before(s: Workspace, bins: Bins, slot: int, first: int, missing_right: int) -> Any:
    return load(s.histogram, sums_row(bins, slot) + first) - s.missing[slot] * missing_right


@step
def large_to_float(numbers: Any) -> Any:
    return small_to_float(numbers >> 32) * 2.0**32 + small_to_float(numbers & (2**32 - 1))


@step
def sides_before(s: Workspace, node: Node, bins: Bins, first: int, missing_right: int) -> Any:
    """Return the left draws, and the left and right weights, of the cuts before sixteen bins."""
    amounts = sum_before(s, bins, draws_slot(node), first, missing_right)
    draws = small_to_float(amounts & ((1 << node.draw_bits) - 1))
    if not node.weighted:
        return draws, draws, repeat(float(node.weight)) - draws
    left = sum_before(s, bins, node.n_groups, first, missing_right)
    return draws, large_to_float(left), large_to_float(repeat(node.weight) - left)


@step
def residuals_before(
    s: Workspace, node: Node, bins: Bins, group: int, first: int, missing_right: int, left: Any
) -> Any:
    """Return S for the cuts before sixteen bins, whose left weights are `left`."""
    amounts = sum_before(s, bins, group, first, missing_right)
    return small_to_float(amounts >> node.draw_bits) - left * s.means[group]


@step
def constrain(
    s: Workspace, node: Node, direction: int, run: Run, bins: Bins, missing_right: int
) -> Any:
    """Rule out the cuts that step the wrong way. Returns the highest gains that remain."""
    highest = repeat(-1.0)
    for first in range(0, bins.n_bins, WIDTH):
        left = sides_before(s, node, bins, first + 1, missing_right)[1]
        residuals = residuals_before(s, node, bins, int64(0), first + 1, missing_right, left)
        missing_alone = positions() < run.has_missing - first  # that cut is free of the constraint
        gains = where(missing_alone | (residuals * direction <= 0.0), load(s.gains, first), -1.0)
        store(s.gains, first, gains)
        highest = max(highest, gains)
    return highest


@step
def most_draws(s: Workspace, node: Node, missing_right: int) -> int:
    """Return the most draws allowed on the left. Missing rows alone are tried on the left only."""
    moved = s.missing[node.n_groups + 1] & ((1 << node.draw_bits) - 1)
    return node.draws - max(node.min_leaf, moved * missing_right + 1)


@step
def score_bins(s: Workspace, node: Node, bins: Bins, missing_right: int) -> Any:
    """Write the gain at the end of each bin, or -1 if no cut is allowed. Returns the highest."""
    highest, most = repeat(-1.0), most_draws(s, node, missing_right)
    for first in range(0, bins.n_bins, WIDTH):
        draws, left, right = sides_before(s, node, bins, first + 1, missing_right)
        squares = repeat(0.0)
        for group in range(node.n_groups):
            residuals = residuals_before(s, node, bins, group, first + 1, missing_right, left)
            squares += residuals * residuals
        # A cut is allowed if none of these margins is negative.
        margin = min(draws - node.min_leaf, repeat(float(most)) - draws)
        if node.weighted:
            margin = min(margin, min(left, right) - node.min_weight)
        gains = where(margin >= 0.0, squares / (left * right), -1.0)
        store(s.gains, first, gains)
        highest = max(highest, gains)
    return highest


@step
def first_tie(s: Workspace, node: Node, gain: float) -> int:
    """Return the first bin that ties with the highest gain."""
    first, bar = 0, max(lowest_tie(node, gain), 0.0)
    while not bits_of(load(s.gains, first) >= bar):
        first += WIDTH
    return first + lowest_bit(bits_of(load(s.gains, first) >= bar))


@step
def keep_better(node: Node, best: BestCut, gain: float, tag: int) -> BestCut:
    """Choose between `best` and a cut that at least ties with it."""
    is_ahead = best.gain < 0 or lowest_tie(node, gain) > best.gain
    return BestCut(max(gain, best.gain), tag if is_ahead else min(tag, best.tag))


@step
def score_edges(
    s: Workspace,
    node: Node,
    feature: Feature,
    run: Run,
    bins: Bins,
    missing_right: int,
    best: BestCut,
) -> BestCut:
    """Return the better of `best` and the best cut at the end of a bin."""
    highest = score_bins(s, node, bins, missing_right)
    if feature.direction:
        highest = constrain(s, node, feature.direction, run, bins, missing_right)
    gain = max_of(highest)
    if gain < 0 or gain * feature.discount < lowest_tie(node, best.gain):
        return best
    tag = feature.tag + (last_key(s, run, bins, first_tie(s, node, gain)) << 1) + missing_right
    return keep_better(node, best, gain * feature.discount, tag)


@step
def mark_live_bins(s: Workspace, node: Node, bins: Bins, missing_right: int, gain: float) -> None:
    """Set the bit of each bin in which some cut might reach this gain.

    Inside a bin, S can at most rise by the bin's positive residuals, or fall by its negative ones.
    L * R is least at one of the bin's ends.
    """
    bar, most = max(gain - node.noise, 0.0) * (1 - 1e-6), most_draws(s, node, missing_right)
    lightest = max(node.min_weight, 1 if node.weighted else node.min_leaf)
    heaviest = node.weight - lightest
    for first in range(0, bins.n_bins, WIDTH):
        draws_in, left_in, right_in = sides_before(s, node, bins, first, missing_right)
        draws_out, left_out, right_out = sides_before(s, node, bins, first + 1, missing_right)
        squares = repeat(0.0)
        for group in range(node.n_groups):
            entry = residuals_before(s, node, bins, group, first, missing_right, left_in)
            cell = group * bins.size + first
            rise = small_to_float(load(s.histogram, cell) >> node.draw_bits)
            fall = small_to_float(load(s.histogram, cell + bins.stride) >> node.draw_bits)
            # Every row takes the mean off the sum. A class's own rows give their share of it back.
            drift, own = (left_in - left_out) * s.means[group], rise * s.shares[group]
            top = entry + rise - own + max(drift, 0.0)
            bottom = entry + fall + own + min(drift, 0.0)
            squares += max(top * top, bottom * bottom)

        # Each of these margins is negative in a bin that cannot win.
        margin = min(draws_out - draws_in - 2.0, min(left_out, right_in) - lightest)
        margin = min(margin, min(draws_out - (node.min_leaf + 1), repeat(most - 1.0) - draws_in))
        left_in, right_out = max(left_in, lightest), max(right_out, lightest)
        product = min(left_in * min(right_in, heaviest), min(left_out, heaviest) * right_out)
        # A light side cannot hold a large sum, which matters in the first and the last bin.
        needed = max(left_in, right_out) * (bar / node.reach)
        margin = min(margin, squares - max(product * bar, needed * needed))
        s.live[first // WIDTH] = s.live[first // WIDTH] * missing_right | bits_of(margin >= 0.0)
    s.live[0] &= ~1  # it holds a single key
