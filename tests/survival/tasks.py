"""Made-up follow-ups, and slow, obvious versions of what is estimated from them."""

import numpy as np
import pytest

from skstump import BreimanForestSurvival, StumpBoostSurvival

both = pytest.mark.parametrize(
    "make",
    [
        lambda **given: BreimanForestSurvival(30, n_jobs=1).set_params(**given),
        lambda **given: StumpBoostSurvival(n_jobs=1).set_params(**given),
    ],
    ids=["forest", "booster"],
)


def outcome(event, time):
    return np.rec.fromarrays([np.asarray(event, bool), time], names="event,time")


def follow(risk, rng, decimals=12):
    """Return censored times whose hazard is exp(risk)."""
    time, censored = rng.exponential(np.exp(-risk)), rng.exponential(2, len(risk))
    return outcome(time <= censored, np.minimum(time, censored).round(decimals))


def make_table(n_rows=400, decimals=12):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 3))
    return X, follow(X[:, 0] + X[:, 1] / 2, rng, decimals)


def kaplan_meier(y, times, weights=None):
    weights = np.ones(len(y)) if weights is None else weights
    known = np.unique(y.time[y.event])
    chances = np.array(
        [weights[y.event & (y.time == t)].sum() / weights[y.time >= t].sum() for t in known]
    )
    return np.array([np.prod(1 - chances[known <= t]) for t in times])


def harrell(y, risk, weights):
    right = total = 0.0
    for i in np.flatnonzero(y.event):
        later = (y.time > y.time[i]) | ((y.time == y.time[i]) & ~y.event)
        gaps, pairs = risk[i] - risk[later], weights[i] * weights[later]
        right += pairs @ np.where(np.abs(gaps) <= 1e-8, 0.5, gaps > 0)
        total += pairs.sum()
    return right / total


def cox(X, y, weights=None, groups=None):
    """Return the coefficients of Breslow's likelihood by Newton's method, and their errors."""
    weights = np.ones(len(y)) if weights is None else weights
    coefficients = np.zeros(X.shape[1])
    for _ in range(12):
        scores, information = np.zeros(X.shape), 0
        for i in np.flatnonzero(y.event):
            shares = weights * np.exp(X @ coefficients) * (y.time >= y.time[i])
            shares /= shares.sum()
            centred = X - shares @ X
            scores[i] += weights[i] * centred[i]
            scores -= weights[i] * shares[:, None] * centred
            information += weights[i] * (centred.T * shares) @ centred
        coefficients += np.linalg.solve(information, scores.sum(axis=0))
    covariance = np.linalg.inv(information)
    if groups is not None:
        sums = np.array([scores[groups == group].sum(axis=0) for group in np.unique(groups)])
        covariance = covariance @ sums.T @ sums @ covariance
    return coefficients, np.sqrt(np.diag(covariance))
