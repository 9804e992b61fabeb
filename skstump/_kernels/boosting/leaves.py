"""Turn a round's winning cut into a stump: find the rows of each side, and give each a value."""

import numpy as np

from skstump._kernels.boosting.derivatives import is_marked, score_and_target
from skstump._kernels.boosting.gain import parent_of, rise, side_values
from skstump._kernels.boosting.losses import GIVEN, SOFTMAX, loss_terms, safe_exp
from skstump._kernels.boosting.state import (
    CATEGORY,
    NEARLY_ZERO,
    TRAINING,
    Record,
    RoundRules,
    Rows,
    SortedColumns,
    Splits,
)
from skstump._kernels.jit import step
from skstump._kernels.llvm.lanes import WIDTH, load, repeat, sum_of, where
from skstump._kernels.llvm.machine import choose
from skstump._kernels.llvm.vectors import load_pairs

#: A line search ends with a correction this small, which leaves a far smaller error. A cut from a
#: subsample is itself rough, and so may its step be.
_TOLERANCE, _SUBSAMPLE_TOLERANCE = 1e-6, 0.2
_MOST_TRIALS = 100


@step
def mark_side(
    columns: SortedColumns,
    rules: RoundRules,
    slot: int,
    rows: Rows,
    splits: Splits,
    record: Record,
    at: int,
) -> None:
    """Mark the rows on one side of a stump, choosing the side that takes the least work.

    That is never the side of the common bucket, whose rows may not be listed. If the column has
    codes, whole buckets need no marks: `is_marked` reads the codes instead.
    """
    column, output = slot % columns.n_columns, at % rules.n_outputs
    first, n_buckets = columns.first_bucket[column], columns.n_buckets[column]
    is_category, common = columns.kind[column] == CATEGORY, columns.common[column]
    levels = slot // columns.n_columns * splits.n_buckets + first
    cut, last = record.cut[at], columns.first_entry[first + n_buckets]
    skipped = 0
    if is_category:
        mark_left = splits.goes_left[levels + max(common, 0)] == 0
    elif (columns.first_code[column] >= 0) & (rules.formula.kind != GIVEN):
        mark_left, bucket = True, 1
        while columns.first_entry[first + bucket + 1] < cut:
            bucket += 1
        rows.marked_codes[output], rows.marked_end[output] = columns.first_code[column], bucket
        skipped = columns.first_entry[first + bucket] - columns.first_entry[first + 1]
    elif common > 0:
        mark_left = columns.first_entry[first + common] >= cut
    else:
        mark_left = cut - columns.first_entry[first + 1] < last - cut

    count = 0
    n_runs = choose(is_category, n_buckets, 2)  # for numbers: the missing rows, and the rest
    for run in range(n_runs):
        start = columns.first_entry[first + run]
        end = choose(run == n_runs - 1, last, columns.first_entry[first + run + 1])
        middle = cut
        if is_category:
            record.goes_left[at * record.most_levels + run] = splits.goes_left[levels + run]
            middle = choose(splits.goes_left[levels + run] > 0, end, start)
        elif run == 0:
            middle = choose(record.missing_left[at] > 0, end, start)
        start, end = choose(mark_left, start, middle), choose(mark_left, middle, end)
        for entry in range(start + run * skipped, end):
            rows.marks[output * rows.n_padded + columns.rows[entry]] = 1
        count += end - start
    record.marked_left[at], record.marked_weight[at] = mark_left, count


@step
def sum_marked(columns: SortedColumns, rows: Rows, output: int) -> tuple:
    """Return the gradient and hessian of the marked training rows, and all marked rows' weight."""
    gradients = hessians = weights = repeat(0.0)
    for row in range(0, rows.n_padded, WIDTH):
        marked = is_marked(columns.codes, rows, output, row)
        gradient, hessian = load_pairs(rows.derivatives, output * rows.n_padded + row)
        gradients += where(marked, gradient, 0.0)
        hessians += where(marked, hessian, 0.0)
        if rows.weighted:
            weights += where(marked, load(rows.given_weights, row), 0.0)
    return sum_of(gradients), sum_of(hessians), sum_of(weights)


@step
def slope_at(
    columns: SortedColumns, rules: RoundRules, rows: Rows, output: int, shift: float
) -> float:
    """Return the loss's slope once the marked rows have moved up by `shift` and the others down."""
    total = repeat(0.0)
    for row in range(0, rows.n_padded, WIDTH):
        sign = where(is_marked(columns.codes, rows, output, row), repeat(1.0), -1.0)
        score, target = score_and_target(rules, rows, output, row)
        if rules.formula.kind == SOFTMAX:  # the other classes stay where they are
            moved, others = safe_exp(score + sign * shift), repeat(1.0) - safe_exp(score)
            gradient = moved / (moved + max(others, 1e-16)) - target
        else:
            gradient = loss_terms(rules.formula, score + sign * shift, target)[2]
        if rows.weighted:
            gradient = gradient * load(rows.weights, row)
        total += where(load(rows.roles, row) == TRAINING, gradient * sign, 0.0)
    return sum_of(total)


@step
def line_search(
    columns: SortedColumns, rules: RoundRules, rows: Rows, output: int, slope: float, hessian: float
) -> float:
    """Return the shift at which `slope_at` is zero, given the slope and the hessian at no shift.

    This is the secant method from Newton's step. It bisects if that would leave the bracket.
    """
    downhill = choose(slope > 0, -1.0, 1.0)
    tolerance = choose(rules.subsample < 1, _SUBSAMPLE_TOLERANCE, _TOLERANCE)
    low, high, last, last_slope = 0.0, np.inf, 0.0, -abs(slope)
    size = min(abs(slope) / (hessian + NEARLY_ZERO), rules.max_step)
    for _ in range(_MOST_TRIALS):
        slope = downhill * slope_at(columns, rules, rows, output, downhill * size)
        low, high = choose(slope <= 0, size, low), choose(slope >= 0, size, high)
        guess = size - slope * (size - last) / (slope - last_slope)
        if not low <= guess <= high:
            guess = min((low + high) / 2, 4 * size)
        last, last_slope, size = size, slope, min(guess, rules.max_step)
        if abs(size - last) <= tolerance * last:
            break
    return downhill * size


@step
def record_stump(
    columns: SortedColumns,
    rules: RoundRules,
    rows: Rows,
    splits: Splits,
    slot: int,
    record: Record,
    at: int,
) -> bool:
    """Give a slot's cut its values, and return whether the stump is allowed.

    The next pass over the rows adds it to their scores.
    """
    column, output = slot % columns.n_columns, at % rules.n_outputs
    record.cut[at], record.missing_left[at] = splits.cut[slot], splits.missing_left[slot]
    mark_side(columns, rules, slot, rows, splits, record, at)
    marked_left = record.marked_left[at] > 0

    parent = parent_of(rules, columns.n_rows, splits, output, 1.0)
    gradient, hessian = splits.left_gradient[slot], splits.left_hessian[slot]
    # The search's sums will not do if they are of a subsample, or of another output.
    is_borrowed = (rules.subsample < 1) | rules.shares_cuts
    if is_borrowed | rows.weighted:
        marked_gradient, marked_hessian, weight = sum_marked(columns, rows, output)
        if rows.weighted:
            record.marked_weight[at] = weight
        if is_borrowed:
            gradient = choose(marked_left, marked_gradient, parent.gradient - marked_gradient)
            hessian = choose(marked_left, marked_hessian, parent.hessian - marked_hessian)
            constraint = columns.kind[column]
            only_missing = record.cut[at] == columns.first_entry[columns.first_bucket[column] + 1]
            is_constrained = (abs(constraint) == 1) & (not only_missing)
            if is_constrained & (rise(parent, gradient, hessian) * constraint < 0):
                return False

    left, right, gain = side_values(parent, gradient, hessian)
    if rules.discrete & (rules.formula.kind != GIVEN):
        sign = choose(marked_left, 1.0, -1.0)
        slope = sign * (2 * gradient - parent.gradient)
        left = sign * line_search(columns, rules, rows, output, slope, parent.hessian)
        right = -left
    left = min(max(left * rules.learning_rate, -rules.max_step), rules.max_step)
    right = min(max(right * rules.learning_rate, -rules.max_step), rules.max_step)

    record.column[at], record.gain[at] = column, gain
    record.left_value[at], record.right_value[at] = left, right
    rows.marked_step[output] = choose(marked_left, left, right)
    rows.other_step[output] = choose(marked_left, right, left)
    splits.left_hessian[output * columns.n_columns + column] = hessian
    share_taken = min(2 * rules.learning_rate, 1.0)
    splits.explained[output * columns.n_columns + column] += gain * share_taken
    return True
