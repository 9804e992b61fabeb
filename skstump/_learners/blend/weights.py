"""Weigh the members by their scores for held-out rows."""

import numpy as np
from scipy import optimize

from skstump._core.chance import evidence
from skstump._core.objective import Objective
from skstump._rules import BLEND, CORE


def choose_weights(objective: Objective, members: np.ndarray) -> np.ndarray:
    """Return a weight for each of `members`, (members, outputs, rows); 0 if it adds nothing."""
    weights, is_kept = np.zeros(len(members)), members.any(axis=(1, 2))
    pull = BLEND.pull * objective.classify
    while is_kept.any():
        weights[is_kept] = fit_weights(objective, members[is_kept], pull)
        is_slight = is_kept & (weights < BLEND.least_weight)
        if not is_slight.any():
            break
        weights[is_slight], is_kept = 0.0, is_kept & ~is_slight
    # The blend is a constant unless it beats chance, and soon has its full size once it does.
    clarity = evidence(objective, objective.start, _add_up(weights, members)) / CORE.clear_evidence
    return weights * (1 - max(clarity, 1.0) ** -4)


def fit_weights(objective: Objective, members: np.ndarray, pull: float = 0.0) -> np.ndarray:
    """Return the weights, none negative, that minimise the loss plus a pull to equal shares."""
    equal, start = np.full(len(members), 1 / len(members)), objective.start
    at_start, (gradients, _) = objective.differentiate(start)
    unit = np.abs(np.einsum("mkr,kr->m", members, gradients)).max() or 1.0  # the cost is about 1

    def cost(weights: np.ndarray) -> tuple[float, np.ndarray]:
        total, (gradients, _) = objective.differentiate(start + _add_up(weights, members))
        total += pull / 2 * np.square(weights - equal).sum() - at_start
        slopes = np.einsum("mkr,kr->m", members, gradients) + pull * (weights - equal)
        return total / unit, slopes / unit

    # The default method wakes BLAS's threads, which then spin beside ours for a tenth of a second.
    options = {"method": "TNC", "bounds": optimize.Bounds(0, np.inf), "options": {"gtol": 1e-8}}
    return optimize.minimize(cost, equal, jac=True, **options).x


def _add_up(weights: np.ndarray, members: np.ndarray) -> np.ndarray:
    return np.einsum("m,mkr->kr", weights, members)  # BLAS would round by its number of threads
