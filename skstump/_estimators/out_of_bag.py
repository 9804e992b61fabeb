"""Results for the training rows, each from the models that left it out."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class OutOfBag:
    """Out-of-bag results for the rows of non-zero weight."""

    prediction: np.ndarray  # as the forest gives it; NaN where the count is 0
    counts: np.ndarray
    score: float
    calibration: Any  # a `Calibration` of one output, a `SetCalibration` of classes, or None


def r_squared(y: np.ndarray, prediction: np.ndarray, weights: np.ndarray | None) -> float:
    """Return R², as `r2_score` does, but at any scale of y."""
    unit = np.maximum(np.abs(y), np.abs(prediction)).max(axis=0) + np.finfo(float).tiny
    y, prediction = y / unit, prediction / unit
    error = np.average((y - prediction) ** 2, 0, weights)
    variance = np.average((y - y[0] - np.average(y - y[0], 0, weights)) ** 2, 0, weights)
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.mean(np.where(variance > 0, 1 - error / variance, error < 1e-24)))


def spread_over(
    values: np.ndarray, kept: np.ndarray | None, n_given: int, fill: float
) -> np.ndarray:
    """Return the kept rows' values among all the given rows. Those of zero weight get `fill`."""
    if kept is None:
        return values
    full = np.full((n_given, *values.shape[1:]), fill, values.dtype)
    full[kept] = values
    return full
