"""Small fitted models, and rows that probe each of their thresholds."""

import functools
from dataclasses import replace

import numpy as np
import pandas as pd

from skstump import (
    BreimanForestClassifier,
    BreimanForestRegressor,
    StumpBoostClassifier,
    StumpBoostRegressor,
)
from skstump._model import Term
from skstump.extractors import DenseExtractor
from skstump.trees import Forest, Tree

rng = np.random.default_rng(0)
X = rng.normal(size=(240, 4))
X[:, 3] = 2 * rng.integers(4, size=len(X))
SIGNAL = X[:, 0] + np.abs(X[:, 1]) + X[:, 3] / 3 + rng.normal(size=len(X)) / 3
X[(X[:, 0] < -1) | (rng.random(len(X)) < 0.03), 0] = np.nan  # belongs left
X[X[:, 1] > 1, 1] = np.nan  # belongs right
X[SIGNAL > 3, 2] = np.nan  # belongs alone
TWO = np.where(SIGNAL > 1.5, "yes", "no")
FIVE = 10 * np.digitize(SIGNAL, [0, 1, 2, 3])

NUMERIC = {
    "forest": (BreimanForestRegressor(5), SIGNAL),
    "forest of two classes": (BreimanForestClassifier(4), TWO),
    "stumps": (StumpBoostRegressor(60), SIGNAL),
    "poisson stumps": (StumpBoostRegressor(30, loss="poisson"), np.abs(SIGNAL)),
    "stumps of two classes": (StumpBoostClassifier(40), TWO),
    "pairs": (StumpBoostRegressor(5, interactions=[(1, 3), (3, 0)], cv=2), SIGNAL),
    "special values": (StumpBoostRegressor(40, max_bins=4, special_values=[0, 4]), SIGNAL),
    "constant forest": (BreimanForestRegressor(3), np.full(len(X), 2.5)),
    "constant stumps": (StumpBoostRegressor(3), np.full(len(X), 2.5)),
}
ONE_OUTPUT = list(NUMERIC)
NUMERIC |= {
    "forest of outputs": (BreimanForestRegressor(3), np.column_stack([SIGNAL, FIVE, 0 * FIVE])),
    "forest of classes": (BreimanForestClassifier(5), FIVE),
    "forest of mixed leaves": (BreimanForestClassifier(5, min_samples_leaf=9), FIVE),
    "forest of one class": (BreimanForestClassifier(2), np.ones(len(X), bool)),
    "stumps of classes": (StumpBoostClassifier(20), FIVE),
    "pairs of classes": (StumpBoostClassifier(3, interactions=[(0, 1)], cv=2), FIVE),
    "stumps against the rest": (StumpBoostClassifier(20, loss="exponential"), FIVE),
    "stumps of one class": (StumpBoostClassifier(2), np.ones(len(X), bool)),
}


@functools.cache
def fitted(name):
    model, y = NUMERIC[name]
    return model.fit(X, y)


@functools.cache
def deep_tree():
    rows = np.arange(1500.0)[:, None]
    model = BreimanForestRegressor(1, bootstrap=False, min_samples_leaf=1)
    return model.fit(rows, rows[:, 0] % 2), rows


def raw(model, rows):
    """A booster's raw score, or the mean of a forest's leaves."""
    if hasattr(model, "model_"):
        return model.model_.predict(rows)
    return getattr(model, "forest_", model).predict(rows)


def probes(model, dtype=np.float64):
    """Training rows with one cell at a threshold, next to it, infinite or missing."""
    if hasattr(model, "model_"):
        tests = [(model.stumps_.feature, model.stumps_.threshold)]
        for j, function in model.model_.functions_by_column().items():
            tests.append((np.full(len(function.special), j), list(function.special)))
        for columns, pair in model.model_.pairs_by_columns().items():
            for j, axis in zip(columns, pair.axes, strict=True):
                tests.append((np.full(len(axis.thresholds), j), axis.thresholds))
    else:
        tests = [(tree.feature, tree.threshold) for tree in model.forest_.trees]
    columns, values = map(np.concatenate, zip(*tests, strict=True))
    values = values.astype(dtype)
    near = [np.nextafter(values, dtype(side)) for side in (-np.inf, np.inf)]
    values = np.concatenate([values, *near, np.repeat([np.nan, np.inf, -np.inf], 40)])
    columns = np.concatenate([np.tile(columns, 3), np.arange(120) % 4])
    values, columns = np.repeat(values, 6), np.repeat(columns, 6)
    rows = np.resize(X, (len(values), 4)).astype(dtype).astype(np.float64)
    rows[np.arange(len(rows)), columns] = values
    return rows


def one_split(threshold, missing_left=False, **options):
    tree = Tree([1], [2], [0], [threshold], [1.0, 2.0], missing_left=[missing_left], **options)
    return Forest([tree], DenseExtractor().fit([[0.0]]))


def table(n_rows=300, seed=0):
    """Columns of every kind, with missing values, and a target that depends on each."""
    rng = np.random.default_rng(seed)
    few, many, size, days = (rng.integers(n, size=n_rows) for n in (6, 90, 3, 400))
    frame = pd.DataFrame(
        {
            "label": np.array(["a", 'b"', "c\\", "--", "<b>", "名前"], object)[few],
            "many": [f"v{level}" for level in many],
            "size": pd.Categorical.from_codes(size, ["small", "medium", "large"], ordered=True),
            "code": pd.Categorical(np.array([0, 7, 30, -2, 1000, 5])[rng.permutation(few)]),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
            "wait": pd.to_timedelta(rng.permutation(days), "s"),
            "number": rng.normal(size=n_rows),
            "empty": np.nan,
        }
    )
    y = few % 2 + 2 * (many % 2) + size + (frame["code"].astype(int) > 5) + days / 200
    return frame.mask(rng.random(frame.shape) < 0.05), (y + frame["number"]).to_numpy()


def set_steps(booster, steps):
    """Make a fitted booster predict with these step functions."""
    booster.fitted_ = replace(booster.fitted_, terms=(Term(steps),))
