"""From crosses to tables of pure interaction, and from those to the whole model."""

import math
from dataclasses import replace

import numpy as np

from skstump._kernels.pairs.rounds import add_to_table
from skstump._learners.pairs.grid import Grid
from skstump._learners.pairs.rounds import Pair, PairRounds
from skstump.steps import PairFunction, StepFunction, StepModel

#: Makes the additive fit unique. It leaves this share of the main effects in a table.
_RIDGE = 1e-11


def sum_crosses(folds: list[PairRounds], pair: Pair) -> np.ndarray:
    """Return the folds' mean table for a pair of axes, as (bins, bins, outputs)."""
    table = np.zeros((folds[0].rules.n_outputs, *folds[0].grid.rows.n_bins[list(pair)]))
    for fold in folds:
        rounds = fold.rounds_of(pair)
        add_to_table(fold.cuts[rounds], fold.values[rounds], table)
    return np.moveaxis(table, 0, 2) / len(folds)


def fit_additive(table: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the mean, row effects and column effects that are closest to a table.

    What remains has a mean of zero in every row and every column, under the cells' `weights`,
    which add up to 1. The effects have a mean of zero too, and are zero where there is no weight.
    """
    by_row, by_column = weights.sum(axis=1), weights.sum(axis=0)
    in_row = weights / np.where(by_row, by_row, 1)[:, None]
    mean = np.einsum("ij,ijk->k", weights, table)
    row_means = np.einsum("ij,ijk->ik", in_row, table - mean)
    # With the row effects eliminated, the normal equations are about the columns alone.
    in_column = weights / np.where(by_column, by_column, 1)
    system = (1 + _RIDGE) * np.eye(len(by_column)) - np.einsum("ij,il->jl", in_column, in_row)
    targets = np.einsum("ij,ijk->jk", in_column, table - mean - row_means[:, None])
    columns = np.linalg.solve(system, targets)
    columns -= np.outer(by_column > 0, np.einsum("j,jk->k", by_column, columns))
    return mean, row_means - np.einsum("ij,jk->ik", in_row, columns), columns


def add_pairs(
    model: StepModel, grid: Grid, tables: dict[Pair, np.ndarray], weights: np.ndarray | None
) -> StepModel:
    """Return the model with these tables, whose main effects go to the step functions."""
    shape, functions = np.shape(model.intercept), model.functions_by_column()
    rounded = _Rounding(model, tables, is_needed=bool(grid.rows.sign.any()))
    intercept, pairs = np.ravel(model.intercept), []
    effects: dict[int, np.ndarray] = {}
    for (first, second), table in tables.items():
        table, size = rounded(table), table.shape[:2]
        cells = np.ravel_multi_index(tuple(grid.codes[[first, second], : grid.rows.n_rows]), size)
        shares = np.bincount(cells, weights, math.prod(size)).reshape(size)
        mean, rows, columns = map(rounded, fit_additive(table, shares / shares.sum()))
        table = table - mean - rows[:, None] - columns
        _fill_unseen_rows(table, shares.sum(axis=1), grid, (first, second), rounded)
        _fill_unseen_rows(table.swapaxes(0, 1), shares.sum(axis=0), grid, (second, first), rounded)
        pairs.append(
            PairFunction((grid.axes[first], grid.axes[second]), table.reshape(size + shape))
        )
        intercept = intercept + mean
        effects[first] = effects.get(first, 0) + rows
        effects[second] = effects.get(second, 0) + columns

    functions = {column: function.map_scores(rounded) for column, function in functions.items()}
    for axis, by_bin in effects.items():
        column, moved = grid.columns[axis], _by_bin(grid, axis, by_bin.reshape(-1, *shape))
        functions[column] = _add(functions[column], moved) if column in functions else moved
    features = sorted(functions)
    return StepModel(
        rounded(intercept).reshape(shape),
        np.array(features),
        tuple(functions[column] for column in features),
        model.n_features,
        grid.columns[list(tables)],
        tuple(pairs),
    )


class _Rounding:
    """Under a constraint, rounds scores to whole units so small that their sums are exact.

    A rise in a step function and an equal fall in a table would otherwise not quite cancel.
    """

    def __init__(self, model: StepModel, tables: dict[Pair, np.ndarray], is_needed: bool) -> None:
        terms = [model.intercept, *(f.scores for f in model.functions), *tables.values()]
        reach = sum(np.abs(scores).max() for scores in terms)
        self.unit = 64 * math.ulp(reach) * is_needed

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return np.round(scores / self.unit) * self.unit if self.unit else scores


def _fill_unseen_rows(
    table: np.ndarray, shares: np.ndarray, grid: Grid, axes: Pair, rounded: _Rounding
) -> None:
    """Score the bins of the first axis that hold no training row and lie outside any order.

    Such a value, a first missing one for example, interacts with nothing. But the step function of
    a constrained second feature need not be monotone alone, so there it gets the table's mean row.
    """
    is_missing = np.arange(len(shares)) == len(shares) - 1
    is_unseen = (shares == 0) & (is_missing | bool(grid.rows.is_unordered[axes[0]]))
    table[is_unseen] = 0
    if grid.rows.sign[axes[1]]:
        # The steps are rounded and not the scores, so that a flat stretch stays exactly flat.
        steps = np.average(np.diff(table, axis=1, prepend=0), axis=0, weights=shares)
        table[is_unseen] = rounded(steps).cumsum(axis=0)


def _by_bin(grid: Grid, axis: int, scores: np.ndarray) -> StepFunction:
    """Return the step function that gives each bin of an axis its score.

    A special value that training never saw scores 0, although its bin is that of missing values.
    """
    function = grid.axes[axis].numbering.map_scores(lambda bins: scores[np.int64(bins)])
    unseen = dict.fromkeys(grid.unseen_special[axis], np.zeros_like(scores[0]))
    return replace(function, special=function.special | unseen)


def _add(one: StepFunction, other: StepFunction) -> StepFunction:
    thresholds = np.union1d(one.thresholds, other.thresholds)
    if one.levels is None:
        starts = np.append(-np.inf, thresholds)
        scores = np.add(
            *(f.scores[f.thresholds.searchsorted(starts, "right")] for f in (one, other))
        )
    else:
        scores = one.scores + other.scores
    missing, unseen = one.missing + other.missing, one.unseen + other.unseen
    special = {code: one([code])[0] + other([code])[0] for code in one.special | other.special}
    return StepFunction(thresholds, scores, missing, one.levels, unseen, special)
