"""Pair rounds: choose a cross, add it to the scores, and differentiate the loss again."""

import numpy as np

from skstump._kernels.boosting.losses import Formula, differentiate_rows
from skstump._kernels.jit import kernel, step
from skstump._kernels.llvm.lanes import WIDTH, convert, load, repeat, store, where
from skstump._kernels.llvm.machine import pointers
from skstump._kernels.llvm.vectors import on_stack
from skstump._kernels.pairs.monotone import allowed_share, use_slack
from skstump._kernels.pairs.search import choose_cross
from skstump._kernels.pairs.state import BinnedRows, Crosses, Fold, PairRules


@step
def _add_to_scores(
    rows: BinnedRows, n_outputs: int, fold: Fold, crosses: Crosses, round_: int, factor: float
) -> None:
    pair, values = crosses.pair[round_], crosses.values
    first, second = fold.pairs[2 * pair] * rows.n_padded, fold.pairs[2 * pair + 1] * rows.n_padded
    first_cut, second_cut = repeat(crosses.cuts[2 * round_]), repeat(crosses.cuts[2 * round_ + 1])
    for output in range(n_outputs):
        at = 4 * (round_ * n_outputs + output)
        for row in range(0, rows.n_padded, WIDTH):
            first_side = first_cut >> convert(load(rows.codes, first + row), np.int64)
            second_side = second_cut >> convert(load(rows.codes, second + row), np.int64)
            is_left = (second_side & 1) > 0
            value = where(
                (first_side & 1) > 0,
                where(is_left, repeat(values[at + 3]), values[at + 2]),
                where(is_left, repeat(values[at + 1]), values[at]),
            )
            cell = output * rows.n_padded + row
            store(fold.scores, cell, load(fold.scores, cell) + value * factor)


@kernel
def accept_cross(
    rows: BinnedRows, n_outputs: int, fold: Fold, crosses: Crosses, round_: int
) -> None:
    """Shrink a round's cross as far as the constraints need, and add it to the scores."""
    rows, fold, crosses = pointers(rows), pointers(fold), pointers(crosses)
    if n_outputs == 1:  # several classes have no constraints
        pair, cuts, values = crosses.pair[round_], on_stack(2, np.int64), on_stack(4, np.float64)
        cuts[0], cuts[1] = crosses.cuts[2 * round_], crosses.cuts[2 * round_ + 1]
        for quadrant in range(4):
            values[quadrant] = crosses.values[4 * round_ + quadrant]
        share = allowed_share(rows, fold, pair, cuts, values)
        for quadrant in range(4):
            values[quadrant] = crosses.values[4 * round_ + quadrant] = share * values[quadrant]
        use_slack(rows, fold, pair, cuts, values)
    _add_to_scores(rows, n_outputs, fold, crosses, round_, 1.0)


@kernel
def add_crosses(
    rows: BinnedRows, n_outputs: int, fold: Fold, crosses: Crosses, rounds: np.ndarray, sign: float
) -> None:
    """Take accepted crosses out of the scores, with a `sign` of -1, or put them back."""
    rows, fold, crosses = pointers(rows), pointers(fold), pointers(crosses)
    for round_ in rounds:
        _add_to_scores(rows, n_outputs, fold, crosses, round_, sign)


@kernel
def run_rounds(
    rows: BinnedRows,
    formula: Formula,
    rules: PairRules,
    fold: Fold,
    crosses: Crosses,
    first: int,
    stop: int,
) -> None:
    """Do the rounds from `first` up to `stop`."""
    state = fold.scores, fold.targets, fold.training_weights, fold.held_out_weights
    before = differentiate_rows(formula, *state, fold.derivatives)
    for round_ in range(first, stop):
        choose_cross(rows, rules, fold, crosses, round_)
        accept_cross(rows, rules.n_outputs, fold, crosses, round_)
        after = differentiate_rows(formula, *state, fold.derivatives)
        crosses.falls[2 * round_] = before[0] - after[0]
        crosses.falls[2 * round_ + 1] = before[1] - after[1]
        before = after


@kernel
def add_to_table(cuts: np.ndarray, values: np.ndarray, table: np.ndarray) -> None:
    """Add crosses, with cuts (crosses, 2) and values (crosses, outputs, 4), to one pair's table.

    The table is (outputs, first axis's bins, second axis's bins).
    """
    n_outputs, n_first, n_second = table.shape
    for cross in range(len(cuts)):
        first_cut, second_cut = cuts[cross, 0], cuts[cross, 1]
        for output in range(n_outputs):
            for i in range(n_first):
                half = 2 * ((first_cut >> i) & 1)
                right, left = values[cross, output, half], values[cross, output, half + 1]
                for j in range(n_second):
                    table[output, i, j] += left if (second_cut >> j) & 1 else right
