import numpy as np
import pytest
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit

from skstump import BlendedForestClassifier, BlendedForestRegressor


def product(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, X[:, 0] + X[:, 1] * X[:, 2] + 0.5 * rng.normal(size=n_rows)


@pytest.mark.parametrize("cv", [2, TimeSeriesSplit(3), ShuffleSplit(2, random_state=0)])
def test_out_of_bag_results_are_sound_under_any_splits(cv):
    (X, y), (new_X, new_y) = product(1200), product(2000, 1)
    model = BlendedForestRegressor(30, cv=cv, n_jobs=1).fit(X, y)
    assert model.oob_prediction_.mean() == pytest.approx(y.mean(), abs=1e-3)
    assert 0.78 < model.oob_score_ < model.score(new_X, new_y) + 0.03
    low, high = model.predict_interval(new_X).T
    assert 0.86 < np.mean((low <= new_y) & (new_y <= high)) < 0.95


def test_rows_that_no_split_trains_on_still_train_the_model():
    X, y = product(600)
    X, y = np.column_stack([X, np.arange(600) >= 500]), y + 5 * (np.arange(600) >= 500)
    splits = [(np.arange(300), np.arange(300, 500))]
    model = BlendedForestRegressor(40, cv=splits, n_jobs=1).fit(X, y)
    assert model.predict(X[500:]).mean() > 4


@pytest.mark.parametrize("make", [BlendedForestRegressor, BlendedForestClassifier])
def test_the_forests_are_judged_on_the_splits_too(make):
    """Each block of rows has a target of its own, which tells nothing about another block."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 4)).repeat(10, axis=0) + 0.01 * rng.normal(size=(400, 4))
    y = rng.integers(0, 2, 40).repeat(10)
    assert make(20, n_jobs=1).fit(X, y).oob_score_ > 0.9
    assert sum(make(20, cv=KFold(4), n_jobs=1).fit(X, y).members_.values()) < 0.5


@pytest.mark.parametrize("make", [BlendedForestRegressor, BlendedForestClassifier])
def test_a_split_may_train_on_one_row(make):
    X, _ = product(12)
    model = make(5, cv=TimeSeriesSplit(10), n_jobs=1)
    model.fit(X, np.arange(12) % 3, sample_weight=np.arange(12) > 0)
    assert np.isfinite(model.oob_score_)


def test_a_bad_cv_is_refused():
    with pytest.raises(ValueError, match="cv must be"):
        BlendedForestRegressor(cv="time").fit(*product(20))
