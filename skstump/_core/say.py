"""How much say each held-out row has in when to stop, which model to trust, and how sure it is.

A model is fitted on the true weights. But judged by them, it would stand or fall with the luck of
one heavy row. So for judging, and only then, the heaviest rows are capped.
"""

from dataclasses import replace

import numpy as np

from skstump._core.objective import Objective
from skstump._rules import CORE


def as_judge(objective: Objective) -> Objective:
    """Return the objective with capped weights."""
    classes = objective.targets if objective.classify else None
    capped = cap_weights(objective.weights, objective.groups, classes)
    return objective if capped is objective.weights else replace(objective, weights=capped)


def cap_weights(
    weights: np.ndarray, groups: np.ndarray | None, classes: np.ndarray | None = None
) -> np.ndarray:
    """Cap the heaviest rows or groups. The weights of whole classes stay, unless one is tiny."""
    if weights.min() == weights.max():
        return weights
    units = np.arange(len(weights)) if groups is None else groups
    classes = np.zeros(len(weights)) if classes is None else classes
    capped = np.empty(len(weights))
    for rows in (np.flatnonzero(classes == label) for label in np.unique(classes)):
        n_units = len(np.unique(units[rows]))
        capped[rows] = _cap(weights[rows], units[rows], CORE.judges_a_root * n_units**0.5)
    capped = _cap(capped, units, CORE.fewest_judges)
    return capped * (weights.sum() / capped.sum())


def _cap(weights: np.ndarray, units: np.ndarray, n_shares: float) -> np.ndarray:
    """Lower the heaviest units until none has more than one of `n_shares` of what is then left."""
    units = np.unique(units, return_inverse=True)[1]
    means = np.bincount(units, weights) / np.bincount(units)
    n_shares = min(n_shares, np.count_nonzero(means) / 2)
    if n_shares <= 1:
        return weights
    # If the k heaviest are capped, they take k shares, and the others' sum is the rest.
    others = np.sort(means).cumsum()[::-1][: int(np.ceil(n_shares))]
    cap = (others / (n_shares - np.arange(len(others)))).min()
    return weights * (cap / np.maximum(means, cap))[units]
