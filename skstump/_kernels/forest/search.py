"""Find the best cut of one feature, exactly, from its items: bucket, bound, refine.

A run of items with few distinct keys is searched directly, sixteen cuts at a time and without
sorting. A longer one is added into buckets, which gives the gain at every bucket's edge and a bound
on the gain inside it. Only buckets whose bound reaches the best gain become runs of their own.

With S the centred sum on the left and W the weight, the gain is sum(S**2) / (W_left * W_right).
Missing rows have the lowest key, so they lie on the left; a second look moves them to the right.
"""

from typing import Any

import numpy as np
from numba import int64

from skstump._kernels.forest.state import MISSING, BestCuts, Feature, Limits, Node, Workspace
from skstump._kernels.jit import step
from skstump._kernels.llvm.lanes import (
    WIDTH,
    bits_of,
    convert,
    load,
    max_of,
    min_of,
    positions,
    repeat,
    running_sum,
    square_root,
    store,
    sum_of,
    where,
)
from skstump._kernels.llvm.machine import bit_length, lowest_bit

TIE = 1e-9
NO_CUT = 2**63 - 1
_LAST_KEY = 2**31 - 1
_RUN_DRAWS = 32  # neighbouring buckets are refined together up to this size
# Each group has three rows in the histogram. Draws and weight follow as two further groups.
_POSITIVE, _NEGATIVE, _BEFORE = range(3)


@step
def key_range(s: Workspace, start: int, stop: int) -> tuple[int, int, bool]:
    """Return the lowest and highest key that is not missing, and whether any is."""
    lowest, highest, missing = repeat(np.int32(_LAST_KEY)), repeat(np.int32(MISSING)), 0
    for i in range(start, stop, WIDTH):
        keys, inside = load(s.keys, i), positions() < stop - i
        lowest = where(inside & (keys > MISSING), min(lowest, keys), lowest)
        highest = where(inside, max(highest, keys), highest)
        missing |= bits_of(inside & (keys == MISSING))
    return int64(min_of(lowest)), int64(max_of(highest)), missing != 0


@step
def sum_missing(s: Workspace, node: Node, start: int, stop: int) -> None:
    """Add up the missing items."""
    for group in range(node.n_groups):
        s.missing[group] = 0
    amounts, weights = repeat(0), repeat(0)
    for i in range(start, stop, WIDTH):
        missing = (positions() < stop - i) & (load(s.keys, i) == MISSING)
        amounts += where(missing, load(s.amounts, i), 0)
        if node.weighted:
            weights += where(missing, load(s.weights, i), 0)
        bits = bits_of(missing) if node.n_groups > 1 else 0
        while bits:
            s.missing[s.groups[i + lowest_bit(bits)]] += s.amounts[i + lowest_bit(bits)]
            bits &= bits - 1
    if node.n_groups == 1:
        s.missing[0] = sum_of(amounts)
    draws = s.missing[node.n_groups] = sum_of(amounts) & ((1 << node.draw_bits) - 1)
    s.missing[node.n_groups + 1] = sum_of(weights) if node.weighted else draws


@step
def moved(s: Workspace, side: int, slot: int) -> int:
    """Return how much of one sum goes right with the missing rows."""
    return s.missing[slot] * side


@step
def centred(s: Workspace, node: Node, group: int, amounts: Any, weight: Any) -> Any:
    excess = convert(weight, np.float64) * s.means[group]
    return convert(amounts >> node.draw_bits, np.float64) - excess


@step
def most_draws(s: Workspace, node: Node, side: int) -> int:
    """Return the most draws allowed on the left. Missing rows alone are tried on the left only."""
    return node.draws - max(node.min_leaf, moved(s, side, node.n_groups) + 1)


@step
def offer(
    s: Workspace,
    node: Node,
    feature: Feature,
    best: BestCuts,
    side: int,
    cuts: Any,
    squares: Any,
    draws: Any,
    weight: Any,
) -> BestCuts:
    """Return the better of `best` and sixteen cuts. Negative `squares` rule a cut out."""
    right_weight = repeat(node.weight) - weight
    product = convert(weight, np.float64) * convert(right_weight, np.float64)
    gains = squares * feature.discount / product
    allowed = (draws >= node.min_leaf) & (draws <= most_draws(s, node, side)) & (squares >= 0.0)
    allowed = allowed & (min(weight, right_weight) >= node.min_weight)
    tags = (convert(cuts, np.int64) << 1) + (feature.tag + side)
    ahead = gains * (1 - TIE) - node.noise > best.gains
    level = gains >= best.gains * (1 - TIE) - node.noise
    wins = allowed & (ahead | (best.gains < 0.0) | (level & (tags < best.tags)))
    return BestCuts(where(wins, gains, best.gains), where(wins, tags, best.tags))


@step
def lowest_tie(node: Node, best: BestCuts) -> float:
    """Return the least gain that ties with the best."""
    return max_of(best.gains) * (1 - TIE) - node.noise


@step
def winner(node: Node, best: BestCuts) -> int:
    """Return the tag of the best cut, or NO_CUT."""
    return min_of(where(best.gains >= max(lowest_tie(node, best), 0.0), best.tags, NO_CUT))


@step
def constrain(squares: Any, left_sum: Any, cuts: Any, direction: int, missing_key: int) -> Any:
    """Rule out cuts that step against the constraint. Missing rows alone are free of it."""
    return where((left_sum * direction <= 0.0) | (cuts <= missing_key), squares, -1.0)


@step
def sum_up_to(s: Workspace, values: np.ndarray, start: int, stop: int, cuts: Any) -> Any:
    """For each cut, add up the values of the items that it sends left."""
    even, odd = repeat(0), repeat(0)  # two sums, so that neither waits for the other
    for i in range(start, stop - 1, 2):
        even = where(cuts >= s.keys[i], even + values[i], even)
        odd = where(cuts >= s.keys[i + 1], odd + values[i + 1], odd)
    last = values[stop - 1] * ((stop - start) & 1)
    return where(cuts >= s.keys[stop - 1], even + last, even) + odd


@step
def search_directly(
    s: Workspace,
    node: Node,
    feature: Feature,
    best: BestCuts,
    run: tuple[int, int, int],
    keys: tuple[int, int, int],
    n_sides: int,
) -> BestCuts:
    """Try every item's key as a cut, or every key in the range if those are fewer."""
    (start, stop, prefix), (lowest, highest, missing_key) = run, keys
    n_groups, by_range = node.n_groups, highest - lowest < stop - start
    n_cuts = highest - lowest if by_range else stop - start
    for first in range(0, n_cuts, WIDTH):
        cuts = positions() + (lowest + first) if by_range else load(s.keys, start + first)
        cuts = where(positions() < n_cuts - first, cuts, lowest if by_range else s.keys[start])
        amounts = sum_up_to(s, s.amounts, start, stop, cuts)
        all_draws = all_weight = (amounts & ((1 << node.draw_bits) - 1)) + s.prefixes[
            prefix + n_groups
        ]
        if node.weighted:
            all_weight = (
                sum_up_to(s, s.weights, start, stop, cuts) + s.prefixes[prefix + n_groups + 1]
            )
        for side in range(n_sides):
            weight = all_weight - moved(s, side, n_groups + 1)
            squares, left_sum, i = repeat(0.0), repeat(0.0), start
            for group in range(n_groups):
                if n_groups > 1:
                    # The second side reuses the first's sums, from the idle histogram.
                    amounts = load(s.histogram, group * WIDTH) if side else repeat(0)
                    while not side and i < stop and s.groups[i] == group:
                        amounts = where(cuts >= s.keys[i], amounts + s.amounts[i], amounts)
                        i += 1
                    store(s.histogram, group * WIDTH, amounts)
                outside = s.prefixes[prefix + group] - moved(s, side, group)
                left_sum = centred(s, node, group, amounts + outside, weight)
                squares += left_sum * left_sum
            if feature.direction:
                squares = constrain(squares, left_sum, cuts, feature.direction, missing_key)
            draws = all_draws - moved(s, side, n_groups)
            best = offer(s, node, feature, best, side, cuts, squares, draws, weight)
    return best


@step
def fill_buckets(
    s: Workspace, node: Node, run: tuple[int, int, int], lowest: int, shift: int, stride: int
) -> None:
    """Add the items into buckets, and find what lies before each. The lowest key is bucket 0."""
    start, stop, prefix = run
    n_groups, histogram = node.n_groups, s.histogram
    for cell in range(0, 3 * (n_groups + 2) * stride, WIDTH):
        store(histogram, cell, repeat(0))
    for i in range(0, stop - start, WIDTH):
        bucket = (max(load(s.keys, start + i), lowest) + ((1 << shift) - 1 - lowest)) >> shift
        sign = convert(load(s.amounts, start + i) >> 63, np.int32)
        store(s.buckets, i, bucket)
        # Many rows often share the lowest key. Spread out, their adds do not wait for each other.
        cell = where(bucket == 0, positions() + _BEFORE * stride, bucket + (sign & stride))
        store(s.picked, i, cell + load(s.groups, start + i) * (3 * stride))
    for i in range(stop - start):
        histogram[s.picked[i]] += s.amounts[start + i]
    draws_row, weight_row = 3 * n_groups * stride, 3 * (n_groups + 1) * stride
    if node.weighted:
        for i in range(stop - start):
            histogram[weight_row + s.buckets[i]] += s.weights[start + i]

    for group in range(n_groups + 2):
        row, before = 3 * group * stride, s.prefixes[prefix + group]
        lowest_key = where(
            positions() == 0, repeat(sum_of(load(histogram, row + _BEFORE * stride))), 0
        )
        for first in range(0, stride, WIDTH):
            positive = load(histogram, row + first) + lowest_key
            store(histogram, row + first, positive)
            lowest_key = repeat(0)
            inside = positive + load(histogram, row + _NEGATIVE * stride + first)
            store(histogram, row + _BEFORE * stride + first, running_sum(inside) - inside + before)
            before += sum_of(inside)
            if group < n_groups:
                draws = load(histogram, draws_row + first) + (inside & ((1 << node.draw_bits) - 1))
                store(histogram, draws_row + first, draws)
                if not node.weighted:
                    store(histogram, weight_row + first, draws)


@step
def bound_gain(node: Node, squares: Any, first_weight: Any, last_weight: Any) -> Any:
    """Bound the gain of any cut with at most these squares and a left weight between these two."""
    least = max(node.min_weight, 1 if node.weighted else node.min_leaf)
    first_weight, last_weight = max(first_weight, least), min(last_weight, node.weight - least)
    first_left, last_left = convert(first_weight, np.float64), convert(last_weight, np.float64)
    first_right = convert(repeat(node.weight) - first_weight, np.float64)
    last_right = convert(repeat(node.weight) - last_weight, np.float64)
    at_ends = squares / min(first_left * first_right, last_left * last_right)
    # A light side cannot hold a large sum, which matters in the first and last bucket.
    by_reach = square_root(squares) * node.reach / max(first_left, last_right)
    return min(at_ends, by_reach) * (1 + 1e-6) + node.noise


@step
def score_buckets(
    s: Workspace,
    node: Node,
    feature: Feature,
    best: BestCuts,
    keys: tuple[int, int, int],
    shift: int,
    stride: int,
    n_sides: int,
) -> BestCuts:
    """Offer the cut at the end of each bucket, and write a bound for the cuts inside it."""
    lowest, highest, missing_key = keys
    n_groups, histogram = node.n_groups, s.histogram
    for first in range(0, stride, WIDTH):
        bucket = min(positions() + first, ((highest - lowest) >> shift) + 1)
        cuts = min((bucket << shift) + lowest, highest)
        bounds = repeat(-np.inf)
        for side in range(n_sides):
            cell = 3 * n_groups * stride + first
            draws = load(histogram, cell)
            draws_before = load(histogram, cell + _BEFORE * stride) - moved(s, side, n_groups)
            cell += 3 * stride
            weight = load(histogram, cell)
            before = load(histogram, cell + _BEFORE * stride) - moved(s, side, n_groups + 1)
            squares, most_squares, left_sum = repeat(0.0), repeat(0.0), repeat(0.0)
            for group in range(n_groups):
                cell = 3 * group * stride + first
                amounts = load(histogram, cell + _BEFORE * stride) - moved(s, side, group)
                entry = centred(s, node, group, amounts, before)
                rise = convert(load(histogram, cell) >> node.draw_bits, np.float64)
                fall = convert(load(histogram, cell + stride) >> node.draw_bits, np.float64)
                drift = convert(weight, np.float64) * -s.means[group]
                left_sum = entry + rise + fall + drift
                squares += left_sum * left_sum
                # A class's own rows take back their share of the drift.
                own = rise * s.shares[group]
                top, bottom = (
                    entry + rise - own + max(drift, 0.0),
                    entry + fall + own + min(drift, 0.0),
                )
                most_squares += max(top * top, bottom * bottom)
            if feature.direction:
                squares = constrain(squares, left_sum, cuts, feature.direction, missing_key)
            best = offer(
                s, node, feature, best, side, cuts, squares, draws_before + draws, before + weight
            )
            has_cuts = (draws > 1) & (bucket > 0) & (draws_before + draws > node.min_leaf)
            has_cuts = has_cuts & (draws_before < most_draws(s, node, side))
            bound = bound_gain(node, most_squares, before, before + weight)
            bounds = where(has_cuts, max(bounds, bound), bounds)
        store(s.bounds, first, bounds)
    return best


@step
def refine(
    s: Workspace,
    node: Node,
    run: tuple[int, int, int],
    stride: int,
    bar: float,
    n_runs: int,
) -> int:
    """Push the buckets that could still reach `bar` as new runs. Returns the stack's height."""
    start, stop, _ = run
    n_sums, draws_row = node.n_groups + 2, 3 * node.n_groups * stride
    first_run, previous, run_draws = n_runs, -2, 0
    for first in range(0, stride, WIDTH):
        store(s.run_of, first, repeat(np.int32(0)))
        live = bits_of(load(s.bounds, first) >= bar)
        while live:
            bucket = first + lowest_bit(live)
            live &= live - 1
            run_draws += s.histogram[draws_row + bucket]
            if bucket > previous + 1 or run_draws > _RUN_DRAWS:
                n_runs += 1
                run_draws = s.histogram[draws_row + bucket]
                s.runs[2 * n_runs + 1] = 0
                for slot in range(n_sums):
                    before = s.histogram[(3 * slot + _BEFORE) * stride + bucket]
                    s.prefixes[n_runs * n_sums + slot] = before
            s.run_of[bucket], previous = n_runs, bucket
    if n_runs == first_run:
        return n_runs

    n_picked = 0
    for i in range(stop - start):
        s.picked[n_picked] = i
        n_picked += s.run_of[s.buckets[i]] != 0
    for i in range(n_picked):
        s.runs[2 * s.run_of[s.buckets[s.picked[i]]] + 1] += 1
    # The same stretch of the other region is free: no waiting run overlaps this one.
    place = start + s.region if start < 2 * s.region else start - s.region
    for new_run in range(first_run + 1, n_runs + 1):
        size = s.runs[2 * new_run + 1]
        s.runs[2 * new_run] = s.runs[2 * new_run + 1] = place
        place += size
    for i in range(n_picked):
        item, end = start + s.picked[i], 2 * s.run_of[s.buckets[s.picked[i]]] + 1
        place = s.runs[end]
        s.runs[end] = place + 1
        s.keys[place], s.amounts[place] = s.keys[item], s.amounts[item]
        s.groups[place] = s.groups[item]
        if node.weighted:
            s.weights[place] = s.weights[item]
    return n_runs


@step
def search(
    s: Workspace,
    node: Node,
    limits: Limits,
    feature: Feature,
    best: BestCuts,
    start: int,
    stop: int,
) -> BestCuts:
    """Offer every cut of the items that could win. `s.prefixes` must start with zeros."""
    # int64, as Numba would compile each step once more for literal arguments.
    n_runs, prefix, n_sides, missing_key = int64(0), int64(0), int64(1), int64(-1)
    while True:
        # One vector of items is searched sooner than its range is found.
        lowest, highest = int64(MISSING), int64(_LAST_KEY)
        few = stop - start <= min(WIDTH, limits.max_direct)
        has_missing = bits_of((positions() < stop - start) & (load(s.keys, start) == MISSING)) != 0
        if not few:
            lowest, highest, has_missing = key_range(s, start, stop)
        if has_missing and highest != MISSING:
            sum_missing(s, node, start, stop)
            lowest = missing_key = max(lowest - 1, MISSING)
            n_sides = 2
        run, keys = (start, stop, prefix), (lowest, highest, missing_key)
        if lowest >= highest:
            pass
        elif min(stop - start, highest - lowest) <= limits.max_direct:
            best = search_directly(s, node, feature, best, run, keys, n_sides)
        else:
            wanted = min(
                max(2 * (stop - start) // max(4, node.n_groups), WIDTH),
                limits.max_buckets,
            )
            shift = max(bit_length(highest - lowest) - bit_length(wanted) + 1, 0)
            stride = (((highest - lowest - 1) >> shift) + 1 + WIDTH) & -WIDTH
            fill_buckets(s, node, run, lowest, shift, stride)
            best = score_buckets(s, node, feature, best, keys, shift, stride, n_sides)
            if shift:
                n_runs = refine(
                    s, node, run, stride, lowest_tie(node, best) / feature.discount, n_runs
                )
        if not n_runs:
            return best
        start, stop = s.runs[2 * n_runs], s.runs[2 * n_runs + 1]
        prefix = n_runs * (node.n_groups + 2)
        n_runs -= 1
