"""float32 rows are not copied, and give the results of their float64 copy."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_classifier

import skstump
from skstump.extractors import LinearCombinations
from tests.input.readers import fit

METHODS = "predict", "predict_proba", "predict_interval", "predict_set", "contributions", "apply"


@pytest.fixture(scope="module")
def rows():
    """Neighbouring floats, whose thresholds float32 cannot hold, and values that overflow it."""
    rng = np.random.default_rng(0)
    steps = rng.integers(8, size=(300, 2))
    X = np.c_[1 + steps * 2.0**-23, rng.uniform(-3e38, 3e38, 300), rng.normal(size=300)]
    y = steps[:, 0] * (steps[:, 1] > 3) + X[:, 2] / 1e38 + rng.normal(size=300)
    X[:20, 3], X[20:60, 3] = np.nan, 0.1
    return X.astype(np.float32), y


def test_float32_stays_float32(rows):
    X = rows[0]
    frame = pd.DataFrame(X).add_prefix("x")
    assert fit(X).training_.X is X and fit(X)._read(X) is X
    for table in np.asfortranarray(X), X.repeat(2, 0)[::2], frame, pl.DataFrame(X), pa.table(frame):
        assert_array_equal(fit(table).training_.X, X, strict=True)
    wider = frame.assign(count=np.full(300, 2**24 + 1, np.int32))
    for table in wider, pl.from_pandas(wider), pa.table(wider):
        assert_array_equal(fit(table).training_.X, wider.to_numpy(float), strict=True)


@pytest.mark.parametrize(
    "model",
    [
        skstump.BreimanForestRegressor(30),
        skstump.BreimanForestClassifier(30),
        skstump.BreimanForestRegressor(5, feature_extractor=LinearCombinations()),
        skstump.DebiasedForestRegressor(30),
        skstump.StumpBoostRegressor(interactions=2),
        skstump.StumpBoostClassifier(30),
        skstump.StumpBoostClassifier(max_bins=4, special_values=[0.5]),
        skstump.BlendedForestRegressor(20),
    ],
    ids=repr,
)
def test_the_same_results_as_float64(model, rows):
    X, y = rows
    y = y > 2 if is_classifier(model) else y
    wide = X.astype(np.float64)
    got, expected = clone(model).fit(X, y), clone(model).fit(wide, y)
    assert_array_equal(got.feature_importances_, expected.feature_importances_)
    for method in filter(lambda name: hasattr(model, name), METHODS):
        for part in slice(None), slice(1):
            assert_array_equal(getattr(got, method)(X[part]), getattr(expected, method)(wide[part]))
    if hasattr(model, "staged_predict"):
        assert_array_equal(list(got.staged_predict(X)), list(expected.staged_predict(wide)))


@pytest.mark.parametrize(
    "model", [skstump.BreimanForestRegressor(5, n_jobs=1), skstump.StumpBoostRegressor(5, n_jobs=1)]
)
def test_no_float64_copy_is_made(model):
    X = np.random.default_rng(0).random((50_000, 100), np.float32)
    expected = model.fit(X, X[:, 0]).predict(X.astype(np.float64))
    tracemalloc.start()
    model.fit(X, X[:, 0])
    to_fit = tracemalloc.get_traced_memory()[1]
    tracemalloc.reset_peak()
    got = model.predict(X)
    to_predict = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(got, expected)
    assert to_fit < 2.2 * X.nbytes and to_predict < X.nbytes
