"""Derive a date's calendar, unless the date is pure noise."""

import numpy as np
from scipy import sparse

from skstump._input.calendar import MONTH, PARTS, Calendar
from skstump._input.zones import Zone
from skstump._learners.derived.residuals import Residuals


def fit_calendar(
    column: int, instants: np.ndarray, zone: Zone, residuals: Residuals, is_asked: bool
) -> tuple[Calendar, np.ndarray] | None:
    """Return the parts that vary, and their values as (parts, rows)."""
    values = Calendar(column, tuple(PARTS), zone).of_rows(instants)
    varies = np.fmin.reduce(values, axis=1) < np.fmax.reduce(values, axis=1)
    if not varies.any() or (not is_asked and _is_noise(instants, values, residuals)):
        return None
    parts = tuple(part for part, is_kept in zip(PARTS, varies, strict=True) if is_kept)
    return Calendar(column, parts, zone), values[varies]


def _is_noise(instants: np.ndarray, parts: np.ndarray, residuals: Residuals) -> bool:
    """Four more columns of noise would cost accuracy, so some division of time must matter."""
    if len(residuals.folds) < 2:
        return False
    rows = np.flatnonzero(~np.isnan(parts[0]))
    weekday, day_of_year, day, clock = parts[:, rows].astype(np.int64)
    period = np.quantile(instants[rows], np.linspace(0, 1, 9)).searchsorted(instants[rows])
    divisions = period, weekday, clock // 3600, day_of_year // MONTH, day_of_year, day

    def matters(targets: np.ndarray) -> bool:
        guesses = (_held_out_means(codes, rows, targets, residuals) for codes in divisions)
        return any(residuals.beats_chance(targets, guess, rows) for guess in guesses)

    # The targets come first: they cost no forest, and still hold a rare day's extremes.
    return not (matters(residuals.targets) or matters(residuals.tame))


def _held_out_means(
    codes: np.ndarray, rows: np.ndarray, targets: np.ndarray, residuals: Residuals
) -> np.ndarray:
    """Give each of `rows` the mean target of those in other folds that share its code."""
    n_folds, weights = len(residuals.folds), residuals.weights[rows]
    cells = codes * n_folds + np.argmax(residuals.folds, axis=0)[rows]
    shape = (codes.max() + 1) * n_folds, len(targets)
    members = sparse.coo_array((weights, (cells, rows)), shape)
    sums = members @ np.column_stack([np.ones(len(targets)), targets])
    sums = sums.reshape(-1, n_folds, sums.shape[1])
    others = (sums.sum(axis=1, keepdims=True) - sums).reshape(shape[0], -1)[cells]
    means = np.zeros(targets.shape)
    means[rows] = others[:, 1:] / (others[:, :1] + 1)  # one row more that shows no effect
    return means
