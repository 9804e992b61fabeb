"""The exact best cut of one column: bucket, bound, refine.

Adding the rows into buckets gives the merit of every bucket's lower edge. Inside a bucket the left
gradient cannot fall by more than the bucket's negative gradients, nor rise by more than its
positive ones, which bounds every cut there. Only buckets that can win are walked row by row.
"""

import math

import numpy as np

from skstump._kernels.boosting.merit import Whole, best_merit, rise
from skstump._kernels.boosting.state import SLACK, TIE, Columns, Rows, Scratch, Search
from skstump._kernels.jit import step
from skstump._kernels.llvm.lanes import (
    WIDTH,
    bits_of,
    load,
    max_of,
    positions,
    repeat,
    store,
    where,
)
from skstump._kernels.llvm.machine import bit_length, choose, prefetch
from skstump._kernels.llvm.vectors import (
    TALLY_SIZE,
    empty_tally,
    load_tally,
    merge,
    store_tally,
    tally_of_row,
)

#: A walk through a bucket asks for its scattered rows this many entries early.
_AHEAD = 48


@step
def tally_buckets(
    columns: Columns, column: int, pairs: np.ndarray, start: int, whole: Whole, scratch: Scratch
) -> None:
    """Sum each bucket's rows, and then the buckets below each. Row 0 is at pair `start`."""
    first, n_buckets = columns.first_bucket[column], columns.n_buckets[column]
    first_code, common = columns.first_code[column], columns.common[column]
    tallies = scratch.tallies
    for bucket in range(n_buckets):
        store_tally(tallies, bucket, empty_tally())
    if first_code >= 0:
        for row in range(columns.n_rows):
            bucket = columns.codes[first_code + row]
            tally = merge(load_tally(tallies, bucket), tally_of_row(pairs, start + row))
            store_tally(tallies, bucket, tally)
    else:
        others = empty_tally()
        for bucket in range(n_buckets):
            if bucket == common:
                continue
            entry, end = (
                columns.first_entry[first + bucket],
                columns.first_entry[first + bucket + 1],
            )
            even = odd = empty_tally()  # two sums, so that one addition need not wait for the last
            while entry + 1 < end:
                even = merge(even, tally_of_row(pairs, start + columns.rows[entry]))
                odd = merge(odd, tally_of_row(pairs, start + columns.rows[entry + 1]))
                entry += 2
            if entry < end:
                even = merge(even, tally_of_row(pairs, start + columns.rows[entry]))
            store_tally(tallies, bucket, merge(even, odd))
            others = merge(others, merge(even, odd))
        if common >= 0:
            store_tally(tallies, common, others)
            cell = common * TALLY_SIZE
            tallies[cell] = whole.gradient - tallies[cell]
            tallies[cell + 1] = max(whole.hessian - tallies[cell + 1], 0.0)

    gradient = hessian = scratch.gradient_below[0] = scratch.hessian_below[0] = 0.0
    for bucket in range(n_buckets):
        gradient += tallies[bucket * TALLY_SIZE]
        hessian += tallies[bucket * TALLY_SIZE + 1]
        scratch.gradient_below[bucket + 1] = gradient
        scratch.hessian_below[bucket + 1] = hessian
        scratch.spread[bucket] = tallies[bucket * TALLY_SIZE + 2]


@step
def bound_buckets(
    columns: Columns, column: int, whole: Whole, min_leaf: float, side: int, scratch: Scratch
) -> float:
    """Score the edges and bound the insides, and return the best edge's merit.

    Missing rows go left if `side` is 0 and right if it is 1. The edge of bucket 1 cuts them off
    from the rest. Whatever is not allowed gets -1.
    """
    first, n_buckets = columns.first_bucket[column], columns.n_buckets[column]
    constraint = columns.kind[column]
    moved_gradient, moved_hessian = scratch.gradient_below[side], scratch.hessian_below[side]
    fewest = min_leaf + columns.rows_below[first + side]
    most = columns.n_rows - min_leaf + columns.rows_below[first + side]
    best = repeat(-1.0)
    for bucket in range(1, n_buckets, WIDTH):
        gradient = load(scratch.gradient_below, bucket) - moved_gradient
        hessian = load(scratch.hessian_below, bucket) - moved_hessian
        next_hessian = load(scratch.hessian_below, bucket + 1) - moved_hessian
        both_ends = load(scratch.gradient_below, bucket + 1) - moved_gradient + gradient
        spread = load(scratch.spread, bucket)
        low, high = (both_ends - spread) * 0.5, (both_ends + spread) * 0.5

        below = load(columns.rows_below, first + bucket)
        in_range = (positions() < n_buckets - bucket) & (below <= most)
        edge_allowed = in_range & (below >= fewest)
        inner_allowed = in_range & (load(columns.rows_below, first + bucket + 1) > fewest)
        inner_allowed = inner_allowed & (load(columns.has_cuts, first + bucket) > 0)
        if constraint != 0:
            obeys = rise(whole, gradient, hessian) * constraint >= 0.0
            edge_allowed = edge_allowed & (obeys | (positions() == 1 - side - bucket))
            kindest = high if constraint > 0 else low
            early, late = rise(whole, kindest, hessian), rise(whole, kindest, next_hessian)
            inner_allowed = inner_allowed & (max(early * constraint, late * constraint) >= 0.0)

        edge = where(edge_allowed, best_merit(whole, gradient, gradient, hessian, hessian), -1.0)
        inner = where(inner_allowed, best_merit(whole, low, high, hessian, next_hessian), -1.0)
        store(scratch.edge_merit, side * scratch.size + bucket, edge)
        store(scratch.inner_bound, side * scratch.size + bucket, inner)
        best = max(best, edge)
    return max_of(best)


@step
def narrow_bound(
    columns: Columns,
    rows: Rows,
    output: int,
    at: int,
    whole: Whole,
    gradient: float,
    hessians: tuple,
) -> float:
    """Bound the bucket `at` again, from how far its rows really take the left gradient."""
    low = high = gradient
    last = columns.first_entry[at + 1] - 1
    for entry in range(columns.first_entry[at], columns.first_entry[at + 1]):
        ahead = columns.rows[min(entry + _AHEAD, last)]
        prefetch(rows.pairs, 2 * (output * rows.n_padded + ahead))
        gradient += rows.pairs[2 * (output * rows.n_padded + columns.rows[entry])]
        low, high = choose(low < gradient, low, gradient), choose(high > gradient, high, gradient)
    return best_merit(whole, low, high, hessians[0], hessians[1])


@step
def is_allowed(
    columns: Columns,
    column: int,
    bucket: int,
    depth: int,
    side: int,
    min_leaf: float,
    rising: float,
) -> bool:
    """Tell whether a cut may fall `depth` entries into a bucket."""
    first = columns.first_bucket[column]
    n_left = columns.rows_below[first + bucket] + depth - columns.rows_below[first + side]
    fits = min(n_left, columns.n_rows - n_left) >= min_leaf
    is_alone = (depth == 0) & (bucket == 1 - side)
    return fits & (is_alone | (rising * columns.kind[column] >= 0))


@step
def refine_bucket(
    columns: Columns,
    column: int,
    rows: Rows,
    output: int,
    whole: Whole,
    min_leaf: float,
    search: Search,
    scratch: Scratch,
    side: int,
    bucket: int,
    needed: float,
) -> tuple:
    """Record any cut of a bucket that reaches `needed`. Return the new `needed`, and a ceiling.

    Cuts are visited from the highest down and a tie replaces the best, which leaves the lowest cut
    that ties with the maximum, however much was pruned.
    """
    at, slot = columns.first_bucket[column] + bucket, output * columns.n_columns + column
    edge_gradient = scratch.gradient_below[bucket] - scratch.gradient_below[side]
    edge_hessian = scratch.hessian_below[bucket] - scratch.hessian_below[side]
    gradient = scratch.gradient_below[bucket + 1] - scratch.gradient_below[side]
    hessian = scratch.hessian_below[bucket + 1] - scratch.hessian_below[side]
    bound = scratch.inner_bound[side * scratch.size + bucket]
    if bound >= needed:
        bound = narrow_bound(
            columns, rows, output, at, whole, edge_gradient, (edge_hessian, hessian)
        )
    ceiling = choose(bound < needed, bound, 0.0)

    lowest = columns.first_entry[at]
    for entry in range(
        choose(bound < needed, lowest, columns.first_entry[at + 1] - 1), lowest - 1, -1
    ):
        pair = 2 * (output * rows.n_padded + columns.rows[entry])
        gradient = choose(entry > lowest, gradient - rows.pairs[pair], edge_gradient)
        hessian = choose(entry > lowest, hessian - rows.pairs[pair + 1], edge_hessian)
        merit = best_merit(whole, gradient, gradient, hessian, hessian) * columns.is_cut[entry]
        if merit < needed:
            ceiling = max(ceiling, merit)
        elif columns.is_cut[entry] and is_allowed(
            columns, column, bucket, entry - lowest, side, min_leaf, rise(whole, gradient, hessian)
        ):
            search.merit[slot] = max(search.merit[slot], merit)
            search.cut[slot], search.missing_left[slot] = entry, 1 - side
            search.left_gradient[slot], search.left_hessian[slot] = gradient, hessian
            needed = max(needed, merit * (1 - TIE))
    return needed, ceiling


@step
def scan_numbers(
    columns: Columns,
    column: int,
    rows: Rows,
    output: int,
    whole: Whole,
    min_leaf: float,
    search: Search,
    scratch: Scratch,
) -> None:
    """Record the column's best cut if it can win the round, and a ceiling on its merit."""
    n_sides = 1 + (columns.rows_below[columns.first_bucket[column] + 1] > 0)
    ceiling = 0.0
    for side in range(n_sides):
        ceiling = max(ceiling, bound_buckets(columns, column, whole, min_leaf, side, scratch))

    needed, unrefined = max(ceiling, search.to_beat[output]) * (1 - SLACK), repeat(0.0)
    for side in range(n_sides):
        for block in range((columns.n_buckets[column] - 2) // WIDTH * WIDTH + 1, 0, -WIDTH):
            inner = load(scratch.inner_bound, side * scratch.size + block)
            edge = load(scratch.edge_merit, side * scratch.size + block)
            unrefined = max(unrefined, where(inner < needed, inner, 0.0))
            contenders = bits_of(max(inner, edge) >= needed)
            while contenders:
                lane = bit_length(contenders) - 1
                contenders -= 1 << lane
                needed, bound = refine_bucket(
                    columns,
                    column,
                    rows,
                    output,
                    whole,
                    min_leaf,
                    search,
                    scratch,
                    side,
                    block + lane,
                    needed,
                )
                ceiling = max(ceiling, bound)
    if columns.kind[column] == 0:  # under a constraint, a cut that is not allowed now may be later
        slot = output * columns.n_columns + column
        search.ceiling[slot] = math.sqrt(max(max(ceiling, search.merit[slot]), max_of(unrefined)))
