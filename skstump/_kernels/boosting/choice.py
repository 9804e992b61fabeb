"""The short, serial steps of a round: before the columns are scanned, and after."""

import math

import numpy as np

from skstump._kernels.boosting import derivatives
from skstump._kernels.boosting.derivatives import CHUNK, NEARLY_ZERO, SUMMARY_SIZE
from skstump._kernels.boosting.merit import best_merit, rise, side_hessians, uncut_merit, whole_of
from skstump._kernels.boosting.state import (
    CATEGORY,
    GIVEN,
    TIE,
    Columns,
    Record,
    Rows,
    Rules,
    Search,
)
from skstump._kernels.jit import step
from skstump._kernels.llvm.machine import choose

#: Targets are scaled to about 1, so a mean squared gradient below this is rounding error.
_ROUNDING = 1e-16
_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)


@step
def draw_below(random: np.ndarray, count: int) -> int:
    """Advance Knuth's 64-bit linear congruential generator, and use its high bits."""
    random[0] = np.uint64(random[0]) * _MULTIPLIER + _INCREMENT
    return ((random[0] >> 33) & 0x7FFFFFFF) * count >> 31


@step
def sum_chunks(
    n_columns: int, rules: Rules, rows: Rows, search: Search, record: Record, round_: int
) -> None:
    """Total the chunks' summaries, and raise each column's ceiling by what it can have gained.

    The root of a merit is the length of a projection of gradient / sqrt(hessian), so it cannot have
    grown by more than that vector has moved.
    """
    for output in range(rules.n_outputs):
        gradient = hessian = all_gradient = all_hessian = squares = drift = 0.0
        decay = 1.0
        for chunk in range((rows.n_padded + CHUNK - 1) // CHUNK):
            summary = (chunk * rules.n_outputs + output) * SUMMARY_SIZE
            gradient += rows.summaries[summary + derivatives.GRADIENT]
            hessian += rows.summaries[summary + derivatives.HESSIAN]
            all_gradient += rows.summaries[summary + derivatives.ALL_GRADIENT]
            all_hessian += rows.summaries[summary + derivatives.ALL_HESSIAN]
            squares += rows.summaries[summary + derivatives.SQUARES]
            drift += rows.summaries[summary + derivatives.DRIFT]
            decay = max(decay, rows.summaries[summary + derivatives.DECAY])
            record.losses[2 * round_] += rows.summaries[summary + derivatives.TRAINING_LOSS]
            record.losses[2 * round_ + 1] += rows.summaries[summary + derivatives.HELD_OUT_LOSS]
        search.gradient[output], search.hessian[output] = gradient, hessian
        search.all_gradient[output], search.all_hessian[output] = all_gradient, all_hessian
        search.noise[output] = squares / (all_hessian + NEARLY_ZERO)
        search.to_beat[output] = rows.marked_step[output] = rows.other_step[output] = 0.0
        rows.marked_end[output] = 0
        stretch = math.sqrt(decay)
        shift = choose((rules.loss == GIVEN) | (rules.subsample < 1), np.inf, math.sqrt(drift))
        for slot in range(output * n_columns, (output + 1) * n_columns):
            search.ceiling[slot] = search.ceiling[slot] * stretch + shift
            search.merit[slot] = -1.0


@step
def draw_columns(n_columns: int, rules: Rules, search: Search, random: np.ndarray) -> None:
    """Move a random draw of each output's candidates to the front."""
    for output in range(rules.n_outputs):
        first = output * n_columns
        for i in range(first, first + rules.n_drawn):
            other = i + draw_below(random, first + search.n_candidates - i)
            search.candidates[i], search.candidates[other] = (
                search.candidates[other],
                search.candidates[i],
            )


@step
def best_column(n_columns: int, rules: Rules, search: Search, output: int) -> int:
    """Return the lowest column that ties with the best, or -1."""
    first = output * n_columns
    best, winner = 0.0, -1
    for column in range(n_columns - 1, -1, -1):
        if search.merit[first + column] >= best * (1 - TIE):
            best, winner = max(best, search.merit[first + column]), column
    if rules.n_drawn == search.n_candidates:
        # The order of a full draw is free. A strong first column lets more of the rest be skipped.
        for i in range(first + 1, first + rules.n_drawn):
            column, leader = search.candidates[i], search.candidates[first]
            if search.ceiling[first + column] > search.ceiling[first + leader]:
                search.candidates[first], search.candidates[i] = column, leader
    return winner


@step
def mark_side(
    columns: Columns, rules: Rules, slot: int, rows: Rows, search: Search, record: Record, at: int
) -> tuple:
    """Mark the rows on one side of a stump: the side without the common bucket, or the smaller.

    With a subsample, return the gradient and hessian of all the training rows there. When no sum
    is needed, the left side's whole buckets are left to the next pass, which threads share.
    """
    column, output = slot % columns.n_columns, at % rules.n_outputs
    first, n_buckets = columns.first_bucket[column], columns.n_buckets[column]
    is_category, common = columns.kind[column] == CATEGORY, columns.common[column]
    levels = slot // columns.n_columns * search.n_buckets + first
    cut, last = record.cut[at], columns.first_entry[first + n_buckets]
    needs_rows = rows.weighted | (rules.subsample < 1) | (rules.loss == GIVEN)
    skipped = 0
    if is_category:
        mark_left = search.goes_left[levels + max(common, 0)] == 0
    elif (columns.first_code[column] >= 0) & (not needs_rows):
        mark_left, bucket = True, 1
        while columns.first_entry[first + bucket + 1] < cut:
            bucket += 1
        rows.marked_codes[output], rows.marked_end[output] = columns.first_code[column], bucket
        skipped = columns.first_entry[first + bucket] - columns.first_entry[first + 1]
    elif common > 0:
        mark_left = columns.first_entry[first + common] >= cut
    else:
        mark_left = cut - columns.first_entry[first + 1] < last - cut

    weight = gradient = hessian = 0.0
    n_runs = choose(is_category, n_buckets, 2)  # for numbers: the missing rows, and the rest
    for run in range(n_runs):
        start = columns.first_entry[first + run]
        end = choose(run == n_runs - 1, last, columns.first_entry[first + run + 1])
        middle = cut
        if is_category:
            record.goes_left[at * record.most_levels + run] = search.goes_left[levels + run]
            middle = choose(search.goes_left[levels + run] > 0, end, start)
        elif run == 0:
            middle = choose(record.missing_left[at] > 0, end, start)
        start, end = choose(mark_left, start, middle), choose(mark_left, middle, end)
        marks = output * rows.n_padded
        for entry in range(start + run * skipped, end):
            rows.marks[marks + columns.rows[entry]] = 1
        if rows.n_windows > 1:
            for entry in range(start, end):
                gradient += rows.all_pairs[2 * (marks + columns.rows[entry])]
                hessian += rows.all_pairs[2 * (marks + columns.rows[entry]) + 1]
        if rows.weighted:
            for entry in range(start, end):
                weight += rows.weights[columns.rows[entry]]
        else:
            weight += end - start
    record.marked_left[at], record.marked_weight[at] = mark_left, weight
    return gradient, hessian


@step
def record_stump(
    columns: Columns, rules: Rules, rows: Rows, search: Search, slot: int, record: Record, at: int
) -> bool:
    """Give the cut in a slot of the search its values, and mark its rows for the next pass."""
    column, output = slot % columns.n_columns, at % rules.n_outputs
    record.cut[at], record.missing_left[at] = search.cut[slot], search.missing_left[slot]
    gradient, hessian = mark_side(columns, rules, slot, rows, search, record, at)

    whole = whole_of(rules, columns.n_rows, search, output, 1.0)
    if rules.subsample < 1:  # it chose the cut, but every training row has a say in the values
        if not record.marked_left[at]:
            gradient, hessian = whole.gradient - gradient, whole.hessian - hessian
        constraint = columns.kind[column]
        is_alone = record.cut[at] == columns.first_entry[columns.first_bucket[column] + 1]
        if (
            (abs(constraint) == 1)
            & (not is_alone)
            & (rise(whole, gradient, hessian) * constraint < 0)
        ):
            return False
    else:
        gradient, hessian = search.left_gradient[slot], search.left_hessian[slot]
    left_hessian, right_hessian = side_hessians(whole, hessian, hessian)
    left = -gradient / left_hessian * rules.learning_rate
    right = (gradient - whole.gradient) / right_hessian * rules.learning_rate
    left = min(max(left, -rules.max_step), rules.max_step)
    right = min(max(right, -rules.max_step), rules.max_step)
    gain = max(best_merit(whole, gradient, gradient, hessian, hessian) - uncut_merit(whole), 0.0)

    record.column[at], record.gain[at] = column, gain
    record.left_value[at], record.right_value[at] = left, right
    rows.marked_step[output] = choose(record.marked_left[at] > 0, left, right)
    rows.other_step[output] = choose(record.marked_left[at] > 0, right, left)
    search.explained[output * columns.n_columns + column] += gain * min(
        2 * rules.learning_rate, 1.0
    )
    return True


@step
def choose_stumps(
    columns: Columns, rules: Rules, rows: Rows, search: Search, record: Record, round_: int
) -> bool:
    """Record each output's stump, and return whether any had something to gain."""
    leader, lead = -1, -np.inf
    for output in range(rules.n_outputs):
        column = best_column(columns.n_columns, rules, search, output)
        slot = output * columns.n_columns + max(column, 0)
        whole = whole_of(rules, columns.n_rows, search, output, rows.share[0])
        gain = search.merit[slot] - uncut_merit(whole)
        least_gain = rules.least_gain * columns.n_rows * (search.noise[output] + _ROUNDING)
        search.winner[output] = choose((column >= 0) & (gain > least_gain), slot, -1)
        if (search.winner[output] >= 0) & (gain > lead * (1 + TIE)):
            leader, lead = slot, gain
    any_gained = False
    for output in range(rules.n_outputs):
        slot = choose(rules.shares_cuts, leader, search.winner[output])
        if slot >= 0:
            at = round_ * rules.n_outputs + output
            any_gained |= record_stump(columns, rules, rows, search, slot, record, at)
    return any_gained
