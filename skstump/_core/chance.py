"""The one test of whether a change to the scores helps more than luck would.

A change helps if the loss falls along it. Each held-out row has a say in that slope, by its weight.
What the rows still disagree on after the change is noise, and gives the slope's standard error. The
rows of a group err together, so they count as one. This is Wald's test, with a clustered error.
"""

import math

import numpy as np

from skstump._core.objective import Objective
from skstump._rules import CORE


def slopes(objective: Objective, scores: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Return how fast the loss of each group, or else each row, falls along `change`."""
    by_row = -(objective.derivatives(scores)[0] * change).sum(axis=0)
    return by_row if objective.groups is None else np.bincount(objective.groups, by_row)


def standard_error(objective: Objective, scores: np.ndarray, change: np.ndarray) -> float:
    """Return by how much the total slope at `scores` would differ on other rows."""
    noise = slopes(objective, scores + change, change)
    size = np.abs(noise).max() or 1.0  # the squares themselves could overflow
    return float(size * np.sqrt(np.square(noise / size).sum()))


def evidence(objective: Objective, scores: np.ndarray, change: np.ndarray) -> float:
    """Return by how many standard errors adding `change` to `scores` helps these rows."""
    slope = float(slopes(objective, scores, change).sum())
    return slope / max(standard_error(objective, scores, change), 1e-9 * abs(slope), math.ulp(0.0))


def beats_chance(objective: Objective, scores: np.ndarray, change: np.ndarray) -> bool:
    return evidence(objective, scores, change) > CORE.clear_evidence
