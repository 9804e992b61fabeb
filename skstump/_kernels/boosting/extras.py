"""Extra stumps on a round's column, found from its histogram without reading the rows again.

A smooth curve takes hundreds of stumps, and on a large table a pass over the rows for each would be
slow. Newton's method treats the loss as a parabola, so adding `value` to a bucket's rows turns its
gradient into `gradient + value * hessian`. The histogram can therefore follow any number of stumps
that cut between buckets. They are summed into one value a bucket, which one pass adds to the rows.
"""

import numpy as np

from skstump._kernels.boosting.choice import draw_below
from skstump._kernels.boosting.gain import Parent, gain_bound, parent_of, rise, side_values
from skstump._kernels.boosting.histogram import accumulate, sum_rows
from skstump._kernels.boosting.levels import scan_levels
from skstump._kernels.boosting.scan import is_allowed
from skstump._kernels.boosting.state import (
    CATEGORY,
    TIE,
    Histogram,
    Record,
    RoundRules,
    Rows,
    SortedColumns,
    Splits,
)
from skstump._kernels.jit import step
from skstump._kernels.llvm.lanes import WIDTH, load, max_of, positions, repeat, store, where
from skstump._kernels.llvm.machine import choose, skip
from skstump._kernels.llvm.vectors import SUMS_SIZE


@step
def follow_cut(
    histogram: Histogram,
    n_buckets: int,
    left: float,
    right: float,
    hessian: float,
    missing_left: bool,
) -> None:
    """Update the gradients below each bucket for a stump whose left side has this hessian."""
    moved = choose(missing_left, 0.0, histogram.hessian_below[1])
    for bucket in range(1, n_buckets + 1, WIDTH):
        below = load(histogram.hessian_below, bucket)
        on_left = min(below - moved, hessian)
        change = on_left * left + (below - on_left) * right
        store(histogram.gradient_below, bucket, load(histogram.gradient_below, bucket) + change)


@step
def draw_cut(
    columns: SortedColumns,
    column: int,
    parent: Parent,
    histogram: Histogram,
    random: np.ndarray,
    n_tries: int,
) -> tuple:
    """Return the best of a few random cuts, as (first bucket on the right, side of missing rows).

    The bucket is 0 if none is allowed. Random cuts scatter, which is what makes the sum smooth.
    """
    n_sides = 1 + (columns.rows_below[columns.first_bucket[column] + 1] > 0)
    best, best_bucket, best_side = -1.0, 0, 0
    n_cuts = columns.n_buckets[column] - 1
    for trial in range(min(n_tries + 1, n_cuts)):  # the first cuts off the missing rows alone
        is_drawn = (trial > 0) & (n_cuts > n_tries + 1)
        bucket = 1 + (draw_below(random, n_cuts) if is_drawn else trial)
        for side in range(n_sides):
            gradient = histogram.gradient_below[bucket] - histogram.gradient_below[side]
            hessian = histogram.hessian_below[bucket] - histogram.hessian_below[side]
            gain = gain_bound(parent, gradient, gradient, hessian, hessian)
            rising = rise(parent, gradient, hessian)
            if (gain > best * (1 + TIE)) & is_allowed(columns, column, bucket, 0, side, rising):
                best, best_bucket, best_side = gain, bucket, side
    return best_bucket, best_side


@step
def add_to_rows(
    columns: SortedColumns, column: int, values: np.ndarray, rows: Rows, output: int
) -> None:
    """Add each bucket's value to the scores of its rows."""
    first, first_code = columns.first_bucket[column], columns.first_code[column]
    start, common = output * rows.n_padded, columns.common[column]
    if first_code >= 0:
        for row in range(columns.n_rows):
            rows.scores[start + row] += values[columns.codes[first_code + row]]
        return
    base = values[common] if common >= 0 else 0.0  # the next pass gives this to every row
    rows.marked_step[output] += base
    rows.other_step[output] += base
    for bucket in range(columns.n_buckets[column]):
        if bucket != common:
            for entry in range(
                columns.first_entry[first + bucket], columns.first_entry[first + bucket + 1]
            ):
                rows.scores[start + columns.rows[entry]] += values[bucket] - base


@step
def add_extras(
    columns: SortedColumns,
    rules: RoundRules,
    rows: Rows,
    splits: Splits,
    histogram: Histogram,
    random: np.ndarray,
    record: Record,
    at: int,
) -> None:
    """Record the stumps that follow the one at `at`, and add them to the scores."""
    column, output = record.column[at], at % rules.n_outputs
    first, n_buckets = columns.first_bucket[column], columns.n_buckets[column]
    slot, levels = output * columns.n_columns + column, output * splits.n_buckets + first
    is_category, sums, values = columns.kind[column] == CATEGORY, histogram.sums, histogram.values
    parent = parent_of(rules, columns.n_rows, splits, output, 1.0)
    if histogram.holds[0] != slot:
        derivatives = skip(rows.derivatives, 2 * output * rows.n_padded)
        sum_rows(columns, column, derivatives, parent, sums)
        accumulate(columns.n_buckets[column], histogram)
    histogram.holds[0] = -1
    for bucket in range(n_buckets + WIDTH):
        values[bucket] = 0.0
    # Classes under softmax move at once, so each may go only half of the way to its own parabola's
    # lowest point. The histogram follows larger steps than the rows get, by the factor 1 / rate.
    rate = max(rules.learning_rate, choose(rules.n_outputs > 1, 0.5, 1.0))
    hessian = splits.left_hessian[slot]
    left, right = record.left_value[at] / rate, record.right_value[at] / rate
    room, largest = rules.max_step / rate - max(abs(left), abs(right)), 0.0
    for _ in range(1, rules.n_stumps):
        total = parent.gradient + left * hessian + right * (parent.hessian - hessian)
        parent = Parent(total, parent.hessian, parent.l2, parent.least_hessian, parent.discrete)
        bucket, side, weight = 0, 0, 0.0
        if is_category:
            for level in range(n_buckets):
                value = choose(record.goes_left[at * record.most_levels + level] > 0, left, right)
                sums[level * SUMS_SIZE] += value * sums[level * SUMS_SIZE + 1]
            if scan_levels(columns, column, output, parent, splits, histogram) <= 0:
                break
            gradient, hessian = splits.left_gradient[slot], splits.left_hessian[slot]
        else:
            follow_cut(histogram, n_buckets, left, right, hessian, record.missing_left[at] > 0)
            bucket, side = draw_cut(columns, column, parent, histogram, random, rules.n_tries)
            if not bucket:
                left = right = 0.0
                continue
            gradient = histogram.gradient_below[bucket] - histogram.gradient_below[side]
            hessian = histogram.hessian_below[bucket] - histogram.hessian_below[side]
        left, right, gain = side_values(parent, gradient, hessian)
        left, right = left * (rules.learning_rate / rate), right * (rules.learning_rate / rate)
        if largest + max(abs(left), abs(right)) > room:
            break

        at += rules.n_outputs
        if is_category:
            side = 1 - splits.missing_left[slot]
            for level in range(n_buckets):
                goes_left = splits.goes_left[levels + level]
                record.goes_left[at * record.most_levels + level] = goes_left
                values[level] += choose(goes_left > 0, left, right)
                largest = max(largest, abs(values[level]))
                own = columns.weight_below[first + level + 1] - columns.weight_below[first + level]
                weight += own * goes_left
            splits.explained[slot] += gain * min(2 * rules.learning_rate, 1.0)
        else:
            values[0] += choose(side == 0, left, right)
            sizes = repeat(abs(values[0]))
            for block in range(1, n_buckets, WIDTH):
                value = load(values, block) + where(
                    positions() < bucket - block, repeat(left), right
                )
                store(values, block, value)
                sizes = max(sizes, max(value, value * -1.0))
            largest = max_of(sizes)
            weight = columns.weight_below[first + bucket] - columns.weight_below[first + side]
        record.column[at], record.cut[at] = column, columns.first_entry[first + bucket]
        record.missing_left[at], record.gain[at] = 1 - side, gain
        record.left_value[at], record.right_value[at] = left * rate, right * rate
        record.marked_left[at], record.marked_weight[at] = True, weight
    for bucket in range(n_buckets):
        values[bucket] *= rate
    add_to_rows(columns, column, values, rows, output)
