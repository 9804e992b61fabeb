"""Choose a round's cross.

A few crosses are proposed, and the one with the highest gain wins. A proposal fixes the cut on one
axis and sums the rows along the other, in one pass. The fixed cut is drawn at random, which makes
the sum of many crosses smooth, or is taken from an earlier winner, which lets a sharp corner be
found one axis at a time. The other cut is random too at first, and later is searched for.
"""

import numpy as np

from skstump._kernels.boosting.choice import draw_below
from skstump._kernels.boosting.state import NEARLY_ZERO, TIE
from skstump._kernels.jit import kernel, step
from skstump._kernels.llvm.machine import choose, pointers
from skstump._kernels.llvm.vectors import on_stack
from skstump._kernels.pairs.monotone import allowed_share
from skstump._kernels.pairs.state import (
    CELL_SIZE,
    COUNT,
    GRADIENT,
    HESSIAN,
    MAX_BINS,
    BinnedRows,
    Crosses,
    Fold,
    PairRules,
)

_N_PROPOSALS = 4
#: A histogram is (bins of the searched axis, sides of the fixed cut, sums).
_BIN_SIZE = 2 * CELL_SIZE
_HISTOGRAM_SIZE = MAX_BINS * _BIN_SIZE
#: Sorting levels by the residuals finds any grouping, but would overfit if it were always done.
_SORT_ONE_IN = 4


@step
def _list_bins(rows: BinnedRows, fold: Fold, axis: int, output: int, order: np.ndarray) -> None:
    """Put an axis's bins in order, with the missing values first or last at random."""
    missing, is_first = rows.n_bins[axis] - 1, draw_below(fold.random, 2)
    order[0] = order[missing] = missing
    for i in range(missing):
        order[i + is_first] = fold.orders[(output * rows.n_axes + axis) * MAX_BINS + i]


@step
def _draw_cut(rows: BinnedRows, fold: Fold, axis: int, order: np.ndarray) -> int:
    """Return a cut just before or just after the bin of a random row, with a bin on each side."""
    drawn = rows.codes[axis * rows.n_padded + draw_below(fold.random, rows.n_rows)]
    cut = 0
    for i in range(rows.n_bins[axis] - 1):
        if order[i] == drawn:
            return cut | choose((i == 0) | (draw_below(fold.random, 2) == 0), 1 << drawn, 0)
        cut |= 1 << order[i]
    return cut


@step
def _fill_histogram(
    rows: BinnedRows, fold: Fold, pair: int, fixed: int, cut: int, output: int, sums: np.ndarray
) -> None:
    """Sum the rows by their side of the fixed cut and their bin on the other axis."""
    fixed_axis, free_axis = fold.pairs[2 * pair + fixed], fold.pairs[2 * pair + 1 - fixed]
    for i in range(rows.n_bins[free_axis] * _BIN_SIZE):
        sums[i] = 0.0
    fixed_codes, free_codes = fixed_axis * rows.n_padded, free_axis * rows.n_padded
    derivatives = 2 * output * rows.n_padded
    for row in range(rows.n_rows):
        side = (cut >> rows.codes[fixed_codes + row]) & 1
        cell = rows.codes[free_codes + row] * _BIN_SIZE + side * CELL_SIZE
        sums[cell + GRADIENT] += fold.derivatives[derivatives + 2 * row]
        sums[cell + HESSIAN] += fold.derivatives[derivatives + 2 * row + 1]
        sums[cell + COUNT] += 1.0


@step
def _add_up(histogram: np.ndarray, n_bins: int, bins: int, sums: np.ndarray) -> None:
    """Set `sums`, which is shaped like one bin, to the total of a set of bins."""
    for i in range(_BIN_SIZE):
        sums[i] = 0.0
    for bin_ in range(n_bins):
        if (bins >> bin_) & 1:
            for i in range(_BIN_SIZE):
                sums[i] += histogram[bin_ * _BIN_SIZE + i]


@step
def _penalty(rules: PairRules, fold: Fold, total: np.ndarray) -> float:
    hessian = total[HESSIAN] + total[CELL_SIZE + HESSIAN]
    return rules.l2 + rules.l2_rows * hessian / fold.n_training + 1e-13 * hessian + NEARLY_ZERO


@step
def _newton_step(gradient: float, hessian: float, count: float, l2: float, least: float) -> float:
    """Return a quadrant's best value, or 0 if it has too few rows."""
    return choose(count >= least, -gradient / (hessian + l2), 0.0)


@step
def _sort_levels(histogram: np.ndarray, n_bins: int, l2: float, order: np.ndarray) -> None:
    """Order the bins by how much the two sides of the fixed cut differ in them."""
    keys = on_stack(MAX_BINS, np.float64)
    for bin_ in range(n_bins):
        right, left = bin_ * _BIN_SIZE, bin_ * _BIN_SIZE + CELL_SIZE
        keys[bin_] = histogram[right + GRADIENT] / (histogram[right + HESSIAN] + l2)
        keys[bin_] -= histogram[left + GRADIENT] / (histogram[left + HESSIAN] + l2)
        place = bin_
        while place > 0 and keys[order[place - 1]] > keys[bin_]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = bin_


@step
def _best_cut(
    histogram: np.ndarray,
    n_bins: int,
    order: np.ndarray,
    total: np.ndarray,
    l2: float,
    min_leaf: float,
) -> int:
    """Return the cut along `order` that gives the cross the highest gain."""
    left = on_stack(_BIN_SIZE, np.float64)
    _add_up(histogram, 0, 0, left)
    cut, best_cut, best_gain = 0, 0, -1.0
    for i in range(n_bins - 1):
        cut |= 1 << order[i]
        for j in range(_BIN_SIZE):
            left[j] += histogram[order[i] * _BIN_SIZE + j]
        gain = 0.0
        for side in range(0, _BIN_SIZE, CELL_SIZE):
            g, h, count = left[side + GRADIENT], left[side + HESSIAN], left[side + COUNT]
            gain -= g * _newton_step(g, h, count, l2, min_leaf)
            g, h = total[side + GRADIENT] - g, total[side + HESSIAN] - h
            gain -= g * _newton_step(g, h, total[side + COUNT] - count, l2, min_leaf)
        if gain > best_gain * (1 + TIE):
            best_cut, best_gain = cut, gain
    return best_cut


@step
def _find_values(
    histogram: np.ndarray,
    n_bins: int,
    fixed: int,
    cut: int,
    rules: PairRules,
    fold: Fold,
    values: np.ndarray,
) -> float:
    """Set the four quadrants' values, given the searched axis's cut, and return their gain."""
    sums = on_stack(_BIN_SIZE, np.float64)
    _add_up(histogram, n_bins, -1, sums)
    l2, gain = _penalty(rules, fold, sums), 0.0
    for free_side in range(2):
        _add_up(histogram, n_bins, choose(free_side == 1, cut, ~cut), sums)
        for side in range(2):
            at = side * CELL_SIZE
            g, h, count = sums[at + GRADIENT], sums[at + HESSIAN], sums[at + COUNT]
            newton = _newton_step(g, h, count, l2, rules.min_leaf)
            value, gain = rules.learning_rate * newton, gain - g * newton
            quadrant = side * (2 - fixed) + free_side * (1 + fixed)
            values[quadrant] = min(max(value, -rules.max_step), rules.max_step)
    return gain


@kernel
def choose_cross(
    rows: BinnedRows, rules: PairRules, fold: Fold, crosses: Crosses, round_: int
) -> None:
    """Write a round's cross, from the fold's derivatives."""
    rows, fold, crosses = pointers(rows), pointers(fold), pointers(crosses)
    histogram, total = on_stack(_HISTOGRAM_SIZE, np.float64), on_stack(_BIN_SIZE, np.float64)
    order, cuts, values = (
        on_stack(MAX_BINS, np.int64),
        on_stack(2, np.int64),
        on_stack(4, np.float64),
    )
    best_gain, best_output, first_value = -1.0, -1, 4 * round_ * rules.n_outputs
    for _ in range(_N_PROPOSALS):
        output, fixed = draw_below(fold.random, rules.n_outputs), draw_below(fold.random, 2)
        earlier = draw_below(fold.random, 2 * (round_ + fold.n_pairs))
        if earlier < round_:  # up to half of the time, as winners build up
            pair, cuts[fixed] = crosses.pair[earlier], crosses.cuts[2 * earlier + fixed]
        else:
            pair = fold.draws[draw_below(fold.random, fold.n_draws)]
            _list_bins(rows, fold, fold.pairs[2 * pair + fixed], output, order)
            cuts[fixed] = _draw_cut(rows, fold, fold.pairs[2 * pair + fixed], order)

        axis = fold.pairs[2 * pair + 1 - fixed]
        n_bins = rows.n_bins[axis]
        _fill_histogram(rows, fold, pair, fixed, cuts[fixed], output, histogram)
        _list_bins(rows, fold, axis, output, order)
        # Levels have no neighbours to be smooth across.
        if rows.is_unordered[axis] or draw_below(fold.random, rules.n_random_rounds + 1) <= round_:
            _add_up(histogram, n_bins, -1, total)
            l2 = _penalty(rules, fold, total)
            if rows.is_unordered[axis] and draw_below(fold.random, _SORT_ONE_IN) == 0:
                _sort_levels(histogram, n_bins, l2, order)
            cuts[1 - fixed] = _best_cut(histogram, n_bins, order, total, l2, rules.min_leaf)
        else:
            cuts[1 - fixed] = _draw_cut(rows, fold, axis, order)
        gain = _find_values(histogram, n_bins, fixed, cuts[1 - fixed], rules, fold, values)

        gain *= allowed_share(rows, fold, pair, cuts, values)
        if gain > best_gain * (1 + TIE):
            best_gain, best_output, crosses.pair[round_] = gain, output, pair
            crosses.cuts[2 * round_], crosses.cuts[2 * round_ + 1] = cuts[0], cuts[1]
            for quadrant in range(4):
                crosses.values[first_value + 4 * output + quadrant] = values[quadrant]

    pair = crosses.pair[round_]
    n_bins = rows.n_bins[fold.pairs[2 * pair + 1]]
    for output in range(rules.n_outputs):  # the other classes take the same cuts
        if output != best_output:
            _fill_histogram(rows, fold, pair, 0, crosses.cuts[2 * round_], output, histogram)
            _find_values(histogram, n_bins, 0, crosses.cuts[2 * round_ + 1], rules, fold, values)
            for quadrant in range(4):
                crosses.values[first_value + 4 * output + quadrant] = values[quadrant]
