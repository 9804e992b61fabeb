"""The one test of whether a change to the scores helps more than luck would.

A change helps if the loss falls along it. Each held-out row has a say in that slope, by its weight.
What the rows still disagree on after the change is noise, and gives the slope's standard error. The
rows of a group err together, so they count as one. This is Wald's test, with a clustered error.
"""

import math

import numpy as np
from scipy.linalg import norm  # it scales, where squares could overflow

from skstump._core.objective import Objective


def evidence(objective: Objective, scores: np.ndarray, change: np.ndarray) -> float:
    """Return by how many standard errors adding `change` to `scores` helps these rows."""
    fall = slope(objective, scores, change)
    return fall / max(_standard_error(objective, scores, change), 1e-9 * abs(fall), math.ulp(0.0))


def slope(objective: Objective, scores: np.ndarray, change: np.ndarray) -> float:
    """Return how fast the sum of the losses falls along `change`."""
    return -float((objective.derivatives(scores)[0] * change).sum())


def _standard_error(objective: Objective, scores: np.ndarray, change: np.ndarray) -> float:
    """Return by how much the slope at `scores` would differ on other rows."""
    groups, weights = objective.groups, objective.weights
    gradients = objective.derivatives(scores + change)[0]

    def by_group(rows: np.ndarray) -> np.ndarray:
        return rows if groups is None else np.array([np.bincount(groups, row) for row in rows])

    own = norm(by_group(gradients * change).sum(axis=0), check_finite=False)
    # A change that suits one heavy group hides its noise, so assume at least a typical group's.
    (totals,) = by_group(weights[None])
    errors = by_group(gradients)[:, totals > 0] / totals[totals > 0]
    typical = norm(errors.ravel(), check_finite=False) / math.sqrt(errors.size)
    return float(max(own, typical * norm(by_group(weights * change).ravel(), check_finite=False)))
