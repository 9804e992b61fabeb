"""The short, serial steps of a round: drawing the columns to scan, and choosing among them."""

import math

import numpy as np

from skstump._kernels.boosting import derivatives
from skstump._kernels.boosting.derivatives import CHUNK, SUMMARY_SIZE
from skstump._kernels.boosting.gain import parent_gain, parent_of
from skstump._kernels.boosting.leaves import record_stump
from skstump._kernels.boosting.losses import GIVEN
from skstump._kernels.boosting.state import (
    NEARLY_ZERO,
    TIE,
    Record,
    RoundRules,
    Rows,
    SortedColumns,
    Splits,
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
def is_full_search(rules: RoundRules, splits: Splits) -> bool:
    return (rules.subsample == 1) & (rules.n_drawn == splits.n_candidates)


@step
def sum_chunks(
    n_columns: int, rules: RoundRules, rows: Rows, splits: Splits, record: Record, round_: int
) -> None:
    """Total the chunks' summaries, and raise each column's ceiling by what it can have gained.

    Think of gradient / sqrt(hessian) as a vector with one number a row. The square root of a cut's
    gain is the length of that vector's shadow on a plane that depends on the cut. A shadow cannot
    grow by more than the vector moved, which is the square root of the drift. Smaller hessians
    stretch it too, by at most the square root of the decay.
    """
    for output in range(rules.n_outputs):
        gradient = hessian = sampled_gradient = sampled_hessian = squares = drift = 0.0
        decay = 1.0
        for chunk in range((rows.n_padded + CHUNK - 1) // CHUNK):
            summary = (chunk * rules.n_outputs + output) * SUMMARY_SIZE
            gradient += rows.summaries[summary + derivatives.GRADIENT]
            hessian += rows.summaries[summary + derivatives.HESSIAN]
            sampled_gradient += rows.summaries[summary + derivatives.SAMPLED_GRADIENT]
            sampled_hessian += rows.summaries[summary + derivatives.SAMPLED_HESSIAN]
            squares += rows.summaries[summary + derivatives.SQUARES]
            drift += rows.summaries[summary + derivatives.DRIFT]
            decay = max(decay, rows.summaries[summary + derivatives.DECAY])
            record.losses[2 * round_] += rows.summaries[summary + derivatives.TRAINING_LOSS]
            record.losses[2 * round_ + 1] += rows.summaries[summary + derivatives.HELD_OUT_LOSS]
        splits.gradient[output], splits.hessian[output] = gradient, hessian
        splits.sampled_gradient[output] = sampled_gradient
        splits.sampled_hessian[output] = sampled_hessian
        splits.noise[output] = squares / (hessian + NEARLY_ZERO)
        splits.to_beat[output] = rows.marked_step[output] = rows.other_step[output] = 0.0
        rows.marked_end[output] = 0
        if is_full_search(rules, splits):
            stretch = math.sqrt(decay)
            shift = choose(rules.formula.kind == GIVEN, np.inf, math.sqrt(drift))
            for slot in range(output * n_columns, (output + 1) * n_columns):
                splits.ceiling[slot] = splits.ceiling[slot] * stretch + shift


@step
def swap(items: np.ndarray, i: int, j: int) -> None:
    items[i], items[j] = items[j], items[i]


@step
def draw_columns(n_columns: int, rules: RoundRules, splits: Splits, random: np.ndarray) -> None:
    """Move the next draw of each output's candidates to the front.

    Columns are dealt like cards, so that none is left out for long.
    """
    kept, n_dealt = int(rules.keeps_winner), splits.n_dealt[0]
    for output in range(rules.n_outputs):
        first, n_dealt = output * n_columns, splits.n_dealt[0]
        for i in range(kept, rules.n_drawn):
            if n_dealt == splits.n_candidates:
                n_dealt = i
            n_dealt = max(n_dealt, i)
            drawn = n_dealt + draw_below(random, splits.n_candidates - n_dealt)
            swap(splits.candidates, first + n_dealt, first + drawn)
            swap(splits.candidates, first + i, first + n_dealt)
            n_dealt += 1
    splits.n_dealt[0] = n_dealt


@step
def best_column(
    n_columns: int, heads: np.ndarray, rules: RoundRules, splits: Splits, output: int
) -> int:
    """Return the lowest drawn column that ties with the best, or -1."""
    first = output * n_columns
    best, winner, leader = 0.0, n_columns, first
    for i in range(first, first + rules.n_drawn):
        best = max(best, splits.gain[first + splits.candidates[i]])
    for i in range(first, first + rules.n_drawn):
        column = splits.candidates[i]
        if (splits.gain[first + column] >= best * (1 - TIE)) & (column < winner):
            winner, leader = column, i
    if is_full_search(rules, splits):
        # The order of the scans is free. A strong first column lets more of the rest be skipped.
        for i in range(first, first + rules.n_drawn):
            highest = splits.ceiling[first + splits.candidates[leader]]
            leader = choose(splits.ceiling[first + splits.candidates[i]] > highest, i, leader)
        head, leader = heads[splits.candidates[leader]], first
        while splits.candidates[leader] != head:
            leader += 1
    swap(splits.candidates, first, leader)
    return choose(winner < n_columns, winner, -1)


@step
def choose_stumps(
    columns: SortedColumns,
    heads: np.ndarray,
    rules: RoundRules,
    rows: Rows,
    splits: Splits,
    record: Record,
    round_: int,
) -> bool:
    """Record each output's stump, and return whether any had something to gain."""
    leader, lead = -1, -np.inf
    for output in range(rules.n_outputs):
        column = best_column(columns.n_columns, heads, rules, splits, output)
        slot = output * columns.n_columns + max(column, 0)
        parent = parent_of(rules, columns.n_rows, splits, output, rows.share[0])
        gain = splits.gain[slot] - parent_gain(parent)
        least_gain = rules.least_gain * columns.n_rows * (splits.noise[output] + _ROUNDING)
        splits.winner[output] = choose((column >= 0) & (gain > least_gain), slot, -1)
        if (splits.winner[output] >= 0) & (gain > lead * (1 + TIE)):
            leader, lead = slot, gain
    any_gained = False
    for output in range(rules.n_outputs):
        slot = choose(rules.shares_cuts, leader, splits.winner[output])
        if slot >= 0:
            at = round_ * rules.n_stumps * rules.n_outputs + output
            any_gained |= record_stump(columns, rules, rows, splits, slot, record, at)
    return any_gained
