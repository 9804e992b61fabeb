"""The exact best cut of one column: bucket, bound, refine.

Adding the rows into buckets gives the gain of every bucket's lower edge. Inside a bucket the left
gradient cannot fall by more than the bucket's negative gradients, nor rise by more than its
positive ones, which bounds every cut there. Only buckets that can win are walked row by row.
"""

import math

from skstump._kernels.boosting.gain import Parent, gain_bound, rise
from skstump._kernels.boosting.state import SLACK, TIE, Histogram, Rows, SortedColumns, Splits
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

#: A walk through a bucket asks for its scattered rows this many entries early.
_AHEAD = 48


@step
def bound_buckets(
    columns: SortedColumns, column: int, parent: Parent, side: int, histogram: Histogram
) -> float:
    """Score the edges and bound the insides, and return the best edge's gain.

    Missing rows go left if `side` is 0 and right if it is 1. The edge of bucket 1 cuts them off
    from the rest. Whatever is not allowed gets -1.
    """
    first, n_buckets = columns.first_bucket[column], columns.n_buckets[column]
    constraint = columns.kind[column]
    moved_gradient, moved_hessian = histogram.gradient_below[side], histogram.hessian_below[side]
    fewest = columns.min_leaf[column] + columns.rows_below[first + side]
    most = columns.n_rows - columns.min_leaf[column] + columns.rows_below[first + side]
    best = repeat(-1.0)
    for bucket in range(1, n_buckets, WIDTH):
        gradient = load(histogram.gradient_below, bucket) - moved_gradient
        hessian = load(histogram.hessian_below, bucket) - moved_hessian
        next_hessian = load(histogram.hessian_below, bucket + 1) - moved_hessian
        both_ends = load(histogram.gradient_below, bucket + 1) - moved_gradient + gradient
        spread = load(histogram.spread, bucket)
        low, high = (both_ends - spread) * 0.5, (both_ends + spread) * 0.5

        below = load(columns.rows_below, first + bucket)
        in_range = (positions() < n_buckets - bucket) & (below <= most)
        edge_allowed = in_range & (below >= fewest)
        inner_allowed = in_range & (load(columns.rows_below, first + bucket + 1) > fewest)
        inner_allowed = inner_allowed & (load(columns.has_cuts, first + bucket) > 0)
        if constraint != 0:
            obeys = rise(parent, gradient, hessian) * constraint >= 0.0
            edge_allowed = edge_allowed & (obeys | (positions() == 1 - side - bucket))
            kindest = high if constraint > 0 else low
            early, late = rise(parent, kindest, hessian), rise(parent, kindest, next_hessian)
            inner_allowed = inner_allowed & (max(early * constraint, late * constraint) >= 0.0)

        edge = where(edge_allowed, gain_bound(parent, gradient, gradient, hessian, hessian), -1.0)
        inner = where(inner_allowed, gain_bound(parent, low, high, hessian, next_hessian), -1.0)
        store(histogram.edge_gain, side * histogram.size + bucket, edge)
        store(histogram.inner_bound, side * histogram.size + bucket, inner)
        best = max(best, edge)
    return max_of(best)


@step
def narrow_bound(
    columns: SortedColumns,
    rows: Rows,
    output: int,
    at: int,
    parent: Parent,
    gradient: float,
    hessians: tuple,
) -> float:
    """Bound the bucket `at` again, from how far its rows really take the left gradient."""
    low = high = gradient
    last = columns.first_entry[at + 1] - 1
    for entry in range(columns.first_entry[at], columns.first_entry[at + 1]):
        ahead = columns.rows[min(entry + _AHEAD, last)]
        prefetch(rows.sampled, 2 * (output * rows.n_padded + ahead))
        gradient += rows.sampled[2 * (output * rows.n_padded + columns.rows[entry])]
        low, high = choose(low < gradient, low, gradient), choose(high > gradient, high, gradient)
    return gain_bound(parent, low, high, hessians[0], hessians[1])


@step
def is_allowed(
    columns: SortedColumns,
    column: int,
    bucket: int,
    depth: int,
    side: int,
    rising: float,
) -> bool:
    """Tell whether a cut may fall `depth` entries into a bucket."""
    first = columns.first_bucket[column]
    n_left = columns.rows_below[first + bucket] + depth - columns.rows_below[first + side]
    fits = min(n_left, columns.n_rows - n_left) >= columns.min_leaf[column]
    is_alone = (depth == 0) & (bucket == 1 - side)
    return fits & (is_alone | (rising * columns.kind[column] >= 0))


@step
def refine_bucket(
    columns: SortedColumns,
    column: int,
    rows: Rows,
    output: int,
    parent: Parent,
    splits: Splits,
    histogram: Histogram,
    side: int,
    bucket: int,
    needed: float,
) -> tuple:
    """Record any cut of a bucket that reaches `needed`. Return the new `needed`, and a ceiling.

    Cuts are visited from the highest down and a tie replaces the best, which leaves the lowest cut
    that ties with the maximum, however much was pruned.
    """
    at, slot = columns.first_bucket[column] + bucket, output * columns.n_columns + column
    edge_gradient = histogram.gradient_below[bucket] - histogram.gradient_below[side]
    edge_hessian = histogram.hessian_below[bucket] - histogram.hessian_below[side]
    gradient = histogram.gradient_below[bucket + 1] - histogram.gradient_below[side]
    hessian = histogram.hessian_below[bucket + 1] - histogram.hessian_below[side]
    bound = histogram.inner_bound[side * histogram.size + bucket]
    if bound >= needed:
        bound = narrow_bound(
            columns, rows, output, at, parent, edge_gradient, (edge_hessian, hessian)
        )
    ceiling = choose(bound < needed, bound, 0.0)

    lowest = columns.first_entry[at]
    for entry in range(
        choose(bound < needed, lowest, columns.first_entry[at + 1] - 1), lowest - 1, -1
    ):
        pair = 2 * (output * rows.n_padded + columns.rows[entry])
        gradient = choose(entry > lowest, gradient - rows.sampled[pair], edge_gradient)
        hessian = choose(entry > lowest, hessian - rows.sampled[pair + 1], edge_hessian)
        is_cut = (columns.cut_bits[(entry >> 3) + column] >> (entry & 7)) & 1
        gain = gain_bound(parent, gradient, gradient, hessian, hessian) * is_cut
        if gain < needed:
            ceiling = max(ceiling, gain)
        elif is_cut and is_allowed(
            columns, column, bucket, entry - lowest, side, rise(parent, gradient, hessian)
        ):
            splits.gain[slot] = max(splits.gain[slot], gain)
            splits.cut[slot], splits.missing_left[slot] = entry, 1 - side
            splits.left_gradient[slot], splits.left_hessian[slot] = gradient, hessian
            needed = max(needed, gain * (1 - TIE))
    return needed, ceiling


@step
def scan_numbers(
    columns: SortedColumns,
    column: int,
    rows: Rows,
    output: int,
    parent: Parent,
    splits: Splits,
    histogram: Histogram,
) -> None:
    """Record the column's best cut if it can win the round, and a ceiling on its gain."""
    n_sides = 1 + (columns.rows_below[columns.first_bucket[column] + 1] > 0)
    slot, ceiling = output * columns.n_columns + column, 0.0
    for side in range(n_sides):
        ceiling = max(ceiling, bound_buckets(columns, column, parent, side, histogram))

    needed, unrefined = max(ceiling, splits.to_beat[output]) * (1 - SLACK), repeat(0.0)
    for side in range(n_sides):
        # On a tie missing rows stay left, where they may be alone instead of with held-out rows.
        needed = max(needed, splits.gain[slot] * (1 + TIE))
        for block in range((columns.n_buckets[column] - 2) // WIDTH * WIDTH + 1, 0, -WIDTH):
            inner = load(histogram.inner_bound, side * histogram.size + block)
            edge = load(histogram.edge_gain, side * histogram.size + block)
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
                    parent,
                    splits,
                    histogram,
                    side,
                    block + lane,
                    needed,
                )
                ceiling = max(ceiling, bound)
    if columns.kind[column] == 0:  # under a constraint, a cut that is not allowed now may be later
        splits.ceiling[slot] = math.sqrt(max(max(ceiling, splits.gain[slot]), max_of(unrefined)))
