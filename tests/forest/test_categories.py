"""The search among unordered levels, against a slow version of what docs/method.md says."""

import pickle

import numpy as np
import pandas as pd
import pytest

from skstump import BreimanForestClassifier, BreimanForestRegressor
from skstump.trees import Forest
from tests.forest.reference import as_targets, best_gain, gain, goes_left, predict_trees


def search_levels(codes, targets, weights):
    """Return the gain of the best cut of the ordered levels, and the discount on it."""
    residuals = targets - np.average(targets, 0, weights)
    levels, rows = np.unique(codes, return_inverse=True)
    masses = np.bincount(rows, weights)
    sums = np.array([np.bincount(rows, weights * column) for column in residuals.T])
    scores = np.zeros(len(levels))
    for column in sums:
        scores += column if column @ (scores / masses) >= 0 else -column
    places = np.argsort(np.argsort(scores / (masses + weights.mean())))[rows]
    best = max(gain(targets, weights, places <= cut) for cut in range(len(levels) - 1))

    between = (sums**2 / masses).sum()
    variance = ((weights[:, None] * residuals) ** 2).sum() / weights.sum()
    within = (max(variance * len(codes) - between, 0) + 4 * variance) / (
        len(codes) - len(levels) + 4
    )
    chance = max(len(levels) - 1 + np.sqrt(2 * (len(levels) - 1)) - 6, 0) * min(within, variance)
    return best, max(1 - chance / between, 0)


@pytest.mark.parametrize("n_levels", [3, 12, 90])
@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_root_follows_the_rule(n_levels, n_classes, weighted):
    estimator = BreimanForestClassifier if n_classes else BreimanForestRegressor
    options = {"max_depth": 1, "min_samples_leaf": 1, "max_features": None, "bootstrap": False}
    chosen = set()
    for seed in range(24):
        rng = np.random.default_rng(seed)
        codes, x = rng.permutation(450) % n_levels, rng.normal(size=450)
        y = rng.normal(size=n_levels)[codes] * 0.4 + rng.random() * x + rng.normal(size=450)
        y = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes)) if n_classes else y
        weights = rng.uniform(0.5, 2, 450) if weighted or n_classes else np.ones(450)
        X = np.column_stack([np.where(codes, codes, np.nan), x])
        model = estimator(1, categorical_features=[0], **options).fit(X, y, weights)
        tree, targets = model.forest_.trees[0], as_targets(model, y)

        by_levels, discount = search_levels(codes, targets, weights)
        by_number = best_gain(x, targets, weights, np.ones(450), 1, 0, 0)
        if n_classes > 2 and abs(by_levels * discount / by_number - 1) < 0.02:
            continue  # the kernel only estimates the variance of weighted classes
        column = 0 if by_levels * discount > by_number else 1
        assert tree.feature[0] == column
        left = goes_left(tree, 0, model.schema_.read(X)[:, column])
        assert gain(targets, weights, left) == pytest.approx([by_levels, by_number][column])
        chosen.add(column)
    assert chosen == {0, 1}


@pytest.mark.parametrize("n_levels", [12, 150])
def test_an_unknown_level_joins_the_heavier_side_and_blanks_keep_their_own(n_levels):
    rng = np.random.default_rng(0)
    codes = rng.integers(n_levels, size=2000)
    X = pd.DataFrame({"shop": [f"s{code}" for code in codes], "x": rng.normal(size=2000)})
    y = 50 + rng.normal(size=n_levels)[codes] + X.x
    X.loc[:19, "shop"], y[:20] = None, -50.0
    new = pd.DataFrame({"shop": ["opened later", None], "x": 0.0})
    model = BreimanForestRegressor(30, max_features=None).fit(X, y)
    assert model.predict(new) == pytest.approx([50, -50], abs=4)

    rows = pd.concat([X, new])
    forest, expected = model.forest_, model.predict(rows)
    assert np.allclose(predict_trees(forest, forest.schema.read(rows)).mean(axis=0), expected)
    assert np.array_equal(Forest(forest.trees, forest.feature_extractor).predict(rows), expected)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(rows), expected)
