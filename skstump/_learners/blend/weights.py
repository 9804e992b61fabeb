"""Weigh the members by their scores for held-out rows."""

import numpy as np
from scipy import optimize

from skstump._learners.blend.loss import Loss

#: Weights are pulled towards equal shares, as by a normal prior of this precision.
#: That decides on a small table, where the held-out rows cannot tell the members apart.
_PRIOR_PRECISION = 10.0
_LEAST_WEIGHT = 0.04
#: The log-likelihood that the best weights seldom gain on pure noise.
_GAIN_BY_CHANCE = 2.5
_MOST_STEPS, _CLOSE_ENOUGH = 30, 1e-3


def choose_weights(loss: Loss, constant: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Return a weight for each of `members`, (members, rows, outputs); 0 if it adds nothing."""
    weights, is_kept = np.zeros(len(members)), members.any(axis=(1, 2))
    while is_kept.any():
        weights[is_kept] = fit_weights(loss, constant, members[is_kept], _PRIOR_PRECISION)
        is_slight = is_kept & (weights < _LEAST_WEIGHT)
        if not is_slight.any():
            break
        weights[is_slight], is_kept = 0.0, is_kept & ~is_slight
    return weights * _shrinkage(loss, constant, np.einsum("m,mrk->rk", weights, members))


def _shrinkage(loss: Loss, constant: np.ndarray, change: np.ndarray) -> float:
    """Return a factor that is 0 if chance could beat the constant by as much, and soon nears 1."""
    fall = loss.fall(constant, change)
    by_chance = _GAIN_BY_CHANCE * loss.dispersion(constant + change)
    return 1 - (by_chance / fall) ** 2 if fall > by_chance else 0.0


def fit_weights(loss: Loss, constant: np.ndarray, members: np.ndarray, pull: float) -> np.ndarray:
    """Return the weights, none negative, that minimise the loss plus the pull. Newton's method."""
    equal = np.full(len(members), 1 / len(members))

    def add_up(weights: np.ndarray) -> np.ndarray:
        return constant + np.einsum("m,mrk->rk", weights, members)

    def cost(weights: np.ndarray, strength: float) -> float:
        return loss.total(add_up(weights)) + strength / 2 * ((weights - equal) ** 2).sum()

    weights = equal
    for _ in range(_MOST_STEPS):
        scores = add_up(weights)
        strength = pull * loss.dispersion(scores)
        gradient, hessian = loss.along(members, scores)
        gradient += strength * (weights - equal)
        hessian += np.eye(len(members)) * (strength + 1e-10 * hessian.trace() + 1e-200)
        root = np.linalg.cholesky(hessian)
        aim = optimize.nnls(root.T, np.linalg.solve(root, hessian @ weights - gradient))[0]
        step, before = aim - weights, cost(weights, strength)
        while np.abs(step).max() > _CLOSE_ENOUGH and cost(weights + step, strength) > before:
            step /= 2
        weights = weights + step
        if np.abs(step).max() <= _CLOSE_ENOUGH:
            break
    return weights
