"""Choose the pairs that a fold's rounds may draw, from that fold's training rows alone.

Pairs chosen on all rows would seem to help the held-out ones even where there is only noise.
"""

import math

import numpy as np

from skstump._kernels.boosting.state import NEARLY_ZERO
from skstump._kernels.pairs.ranking import COARSE_BINS, add_strengths
from skstump._kernels.pairs.state import MAX_BINS
from skstump._learners.pairs.rounds import PairRounds
from skstump._parallel import stop_if_cancelled
from skstump._rules import BOOSTER

#: A pair's search costs as much as visiting so many cells.
_CELLS_PER_SEARCH = 300


def choose_columns(importances: np.ndarray, n_rows: int, n_passes: int) -> np.ndarray:
    """Return all columns, or the most important ones if there are too many pairs to rank."""
    n_pairs = BOOSTER.ranking_cells / (
        n_passes * (min(n_rows, BOOSTER.ranking_rows) + _CELLS_PER_SEARCH)
    )
    count = max(int(math.sqrt(2 * n_pairs)), 2)
    return np.sort(np.argsort(-importances, kind="stable")[:count])


def choose_candidates(fold: PairRounds, shuffled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the strongest pairs of axes, and a list to draw them from by their strength.

    `shuffled` lists the rows in random order.
    """
    n_axes = fold.grid.rows.n_axes
    strengths = _measure_strengths(
        fold, np.sort(shuffled[fold.is_training[shuffled]][: BOOSTER.ranking_rows])
    )
    first, second = np.triu_indices(n_axes, 1)
    strengths = strengths[first, second]
    best = np.argsort(-strengths, kind="stable")[: BOOSTER.candidates_a_column * n_axes]
    odds = (strengths[best] / (strengths.max() or 1.0)) ** 2
    repeats = 1 + (BOOSTER.mean_repeats * odds / (odds.mean() or 1.0)).astype(np.int64)
    return np.column_stack([first[best], second[best]]), np.repeat(np.arange(len(best)), repeats)


def _measure_strengths(fold: PairRounds, rows: np.ndarray) -> np.ndarray:
    """Return the gain of each pair's best cross, above the diagonal of an (axes, axes) matrix."""
    fold.differentiate()
    n_axes = fold.grid.rows.n_axes
    strengths, codes = np.zeros((n_axes, n_axes)), fold.grid.codes[:, rows]
    counts = np.array([np.bincount(axis, minlength=MAX_BINS) for axis in codes])
    for orders, derivatives in zip(fold.orders, fold.derivatives, strict=True):
        coarse = _coarsen(counts, orders, fold.grid.rows.n_bins)
        coarse = np.take_along_axis(coarse, codes, axis=1).ravel()
        derivatives = derivatives[rows]
        l2 = BOOSTER.ranking_l2_rows * derivatives[:, 1].mean() + NEARLY_ZERO
        for first in range(n_axes - 1):
            stop_if_cancelled()
            add_strengths(coarse, derivatives.ravel(), l2, first, strengths[first])
    return strengths


def _coarsen(counts: np.ndarray, orders: np.ndarray, n_bins: np.ndarray) -> np.ndarray:
    """Return, for each axis, the coarse bin of each bin.

    Missing values get the last to themselves. The others take equally many bins that have rows.
    """
    is_missing = np.arange(MAX_BINS) == n_bins[:, None] - 1
    is_used = (np.take_along_axis(counts, orders, axis=1) > 0) & ~is_missing
    room = COARSE_BINS - (counts[is_missing] > 0)[:, None]
    places = (is_used.cumsum(axis=1) - is_used) * room // is_used.sum(axis=1, keepdims=True).clip(1)
    coarse = np.empty(counts.shape, np.int8)
    np.put_along_axis(coarse, orders, np.where(is_missing, COARSE_BINS - 1, places), axis=1)
    return coarse
