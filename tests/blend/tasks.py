"""A small table with every kind of column, and blends fitted to it."""

import functools

import numpy as np
import pandas as pd

from skstump import BlendedForestClassifier, BlendedForestRegressor

KINDS = ["number", "two classes", "five classes"]


def table(n_rows=400, seed=0):
    rng = np.random.default_rng(seed)
    a, b, c = rng.standard_normal((3, n_rows))
    return pd.DataFrame(
        {
            "a": a,
            "b": np.round(3 * b),
            "c": np.where(rng.random(n_rows) < 0.1, np.nan, c),
            "shop": np.array(["x", "y", "z", None], object)[rng.integers(4, size=n_rows)],
            "constant": 1.0,
        }
    )


def target(X, kind):
    noise = np.random.default_rng(2).normal(0, 0.3, len(X))
    y = (X.a + np.sin(X.b / 3 + X.c.fillna(1)) + (X.shop == "x") + noise).to_numpy(float)
    cuts = {"two classes": [0.3], "five classes": [-1, 0, 0.6, 1.4]}
    return np.digitize(y, cuts[kind]) if kind in cuts else y


def make_model(kind, **parameters):
    estimator = BlendedForestRegressor if kind == "number" else BlendedForestClassifier
    return estimator(24, **{"n_jobs": 1} | parameters)


@functools.cache
def fitted(kind):
    X = table()
    return make_model(kind).fit(X, target(X, kind))


def raw_scores(model, X):
    if hasattr(model, "classes_"):
        return model.decision_function(X)
    return model.fitted_.scores(model.schema_.read(X), model.n_jobs)
