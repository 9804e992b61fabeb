"""Boosted stumps done the slow, obvious way."""

from itertools import pairwise

import numpy as np
from scipy import special

from tests.forest.reference import threshold_between

PLAIN = {"subsample": 1.0, "max_features": None, "min_samples_leaf": 1, "l2_regularization": 0.0}


def cuts_of(x):
    """Return every way to cut a column: thresholds, missing sides, and a mask of the left rows."""
    missing = np.isnan(x)
    values = np.unique(x[~missing])
    thresholds = np.array([threshold_between(*pair) for pair in pairwise(values)])
    sides = np.zeros(len(thresholds), bool)
    if missing.any():
        thresholds, sides = np.r_[thresholds, -np.inf, thresholds], np.r_[sides, True, ~sides]
    return thresholds, sides, (x < thresholds[:, None]) | (missing & sides[:, None])


def gains_of(left, gradient, hessian, l2=0.0, discrete=False):
    """Return each cut's gain, and the values of its sides."""
    g, h = [(left @ v, ~left @ v) for v in (gradient, hessian)]
    if discrete:
        return np.abs(g[0] - g[1]), g[1] - g[0], g[0] - g[1]
    with np.errstate(invalid="ignore", divide="ignore"):
        values = -g[0] / (h[0] + l2), -g[1] / (h[1] + l2)
    uncut = gradient.sum() ** 2 / (hessian.sum() + l2)
    return -g[0] * values[0] - g[1] * values[1] - uncut, *values


def best_gain(cuts, gradient, hessian, min_leaf=1, constraints=None, **rules):
    best = 0.0
    for column, (thresholds, _, left) in enumerate(cuts):
        gains, low, high = gains_of(left, gradient, hessian, **rules)
        allowed = np.minimum(left.sum(axis=1), (~left).sum(axis=1)) >= min_leaf
        if constraints is not None:
            allowed &= (constraints[column] * (high - low) >= 0) | (thresholds == -np.inf)
        best = max(best, gains[allowed].max(initial=0))
    return best


def derivatives(loss, y, scores):
    """Return gradients and hessians, each (outputs, rows)."""
    if loss == "squared_error":
        return scores - y, np.ones_like(scores)
    if loss == "poisson":
        return np.exp(scores) - y, np.exp(scores)
    y = y[None] if len(scores) == 1 else y == np.arange(len(scores))[:, None]
    if loss == "exponential":
        value = np.exp((0.5 - y) * scores)
        return (0.5 - y) * value, value / 4
    p = special.expit(scores) if len(scores) == 1 else special.softmax(scores, axis=0)
    return p - y, p * (1 - p)


def best_constant(loss, y, weights):
    if loss in ("squared_error", "poisson"):
        mean = np.average(y, weights=weights)
        return np.array([mean if loss == "squared_error" else np.log(mean)])
    shares = np.bincount(y, weights) / weights.sum()
    if len(shares) > 2 and loss == "log_loss":
        return np.log(shares) - np.log(shares).mean()
    return special.logit(shares[1:] if len(shares) == 2 else shares)


def goes_left(stump, X):
    x = X[:, stump.feature]
    left = x < stump.threshold if stump.left_levels is None else np.isin(x, stump.left_levels)
    return np.where(np.isnan(x), stump.missing_left, left)


def raw_scores(model, X):
    return model.intercept_ + model.contributions(X).sum(axis=1)


def assert_greedy(model, X, y, weights=None):
    """Replay a fitted model, checking that no stump is missing and each is the best."""
    weights = np.ones(len(y)) if weights is None else weights / weights.mean()
    rules = {"l2": model.l2_regularization, "discrete": model.algorithm == "discrete"}
    if model.loss == "poisson":  # l2 is relative to the mean of y
        rules["l2"] *= np.average(y, weights=weights)
    cuts = [cuts_of(x) for x in X.T]
    scores = np.repeat(best_constant(model.loss, y, weights)[:, None], len(y), axis=1)
    stumps = {(stump.round, stump.output): stump for stump in model.stumps_}
    assert len(stumps) == len(model.stumps_)
    for round_, output in np.ndindex(min(model.n_iter_ + 1, model.n_estimators), len(scores)):
        if output == 0:
            pairs = weights * np.array(derivatives(model.loss, y, scores))
        gradient, hessian = pairs[:, output]
        best = best_gain(
            cuts, gradient, hessian, model.min_samples_leaf, model.monotonic_cst, **rules
        )
        if (stump := stumps.get((round_, output))) is None:
            assert best <= 1e-12 * (gradient @ gradient + 1), "a stump is missing"
            continue
        left = goes_left(stump, X)
        gain, *values = gains_of(left[None], gradient, hessian, **rules)
        np.testing.assert_allclose(gain, best, rtol=1e-6, atol=1e-18)
        assert stump.threshold in cuts[stump.feature][0]
        assert min(left.sum(), (~left).sum()) >= model.min_samples_leaf
        if not rules["discrete"]:
            expected = model.learning_rate * np.ravel(values)
            if model.loss != "squared_error":
                expected = expected.clip(-4, 4)
            np.testing.assert_allclose(stump[-2:], expected, rtol=1e-6, atol=1e-10)
        scores[output] += np.where(left, stump.left_value, stump.right_value)
    np.testing.assert_allclose(raw_scores(model, X), scores.T.squeeze(), atol=1e-9)


def awkward_table(rng, n_rows, missing=0.0):
    """Return columns of every shape that the buckets treat differently, and a noisy signal."""
    normal = rng.normal(size=(n_rows, 8))
    X = normal.copy()
    X[:, 1] = np.exp(4 * normal[:, 1])
    X[:, 2] = np.round(normal[:, 2] * 2)
    X[:, 3] = np.maximum(normal[:, 3], 0)
    X[:, 4] = np.where(np.abs(normal[:, 4]) < 1, 0, normal[:, 4])
    X[:, 5] = np.round(normal[:, 5], 1)
    X[:, 6] = 3.0
    X[:, 7] = np.where(normal[:, 7] > -0.3, np.nan if missing else 1.0, normal[:, 7])
    signal = np.sin(2 * normal) @ rng.normal(size=8) + rng.normal(size=n_rows)
    gaps = rng.random(X.shape) < missing
    return np.where(gaps, np.nan, X), signal + gaps @ rng.normal(size=8)


def classes_of(signal, n_classes=2):
    return np.digitize(signal, np.quantile(signal, np.arange(1, n_classes) / n_classes))
