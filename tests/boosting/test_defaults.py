"""The default settings, on tables that defeat their shortcuts."""

import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.metrics import mean_pinball_loss

from skstump import StumpBoostClassifier, StumpBoostRegressor

SIGNALS = {
    "rare flag": lambda X: 60 * X[:, 0],
    "rare flag among slopes": lambda X: 40 * X[:, 0] + X[:, 1:4].sum(axis=1),
    "rare tail": lambda X: 60 * (X[:, 1] > 2.75),
    "rare gaps": lambda X: 60 * np.isnan(X[:, 4]),
    "sharp steps": lambda X: 50 * (X[:, 1] > 0.3) + 30 * (X[:, 1] > 1),
}


def rare_table(n_rows, n_columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2 * n_rows, n_columns))
    X[:, 0] = rng.random(len(X)) < 0.003
    X[rng.random(len(X)) < 0.003, 4] = np.nan
    return rng, X


@pytest.mark.parametrize("name", SIGNALS)
def test_auto_is_never_far_behind_plain_greedy_rounds(name):
    rng, X = rare_table(5000, 15)
    y = SIGNALS[name](X) + rng.normal(size=len(X))
    auto, greedy = (
        np.mean((StumpBoostRegressor(n).fit(X[:5000], y[:5000]).predict(X) - y)[5000:] ** 2)
        for n in ("auto", 300)
    )
    assert auto < 1.05 * greedy


def test_a_rare_flag_decides_a_rare_class():
    rng, X = rare_table(5000, 30)
    y = rng.random(len(X)) < np.where(X[:, 0], 0.9, 0.001)
    model = StumpBoostClassifier().fit(X[:5000], y[:5000])
    assert model.predict(X[5000:])[X[5000:, 0] == 1].all()


def test_a_weak_flag_is_more_important_than_any_column_of_noise():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = np.c_[rng.integers(2, size=1500), rng.normal(size=(1500, 5))]
        y = 0.7 * (X[:, 0] - 0.5) + rng.logistic(size=1500) > 0
        assert StumpBoostClassifier().fit(X, y).feature_importances_[0] > 0.5


@pytest.mark.parametrize("n_rounds", ["auto", 300])
def test_the_median_leaves_a_value_that_most_targets_share(n_rounds):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3))
    y = np.round(4 * (X.sum(axis=1) - 1) + rng.normal(size=4000)).clip(0)
    model = StumpBoostRegressor(n_rounds, loss="quantile").fit(X[:2000], y[:2000])
    assert np.median(y) == 0
    assert np.abs(model.predict(X) - y)[2000:].mean() < 0.9 * y[2000:].mean()


@pytest.mark.parametrize("level", [0.03, 0.95])
def test_a_tail_quantile_follows_a_wavy_mean(level):
    rng = np.random.default_rng(0)
    x = rng.random(6000)
    mean = 20 * np.sin(15 * x)
    y = mean + 2 * rng.normal(size=6000)
    model = StumpBoostRegressor(loss="quantile", quantile=level).fit(x[:2000, None], y[:2000])
    predictions = model.predict(x[:, None]), mean + 2 * stats.norm.ppf(level)
    got, best = (mean_pinball_loss(y[2000:], p[2000:], alpha=level) for p in predictions)
    assert got < 1.25 * best


def test_counts_of_words_are_fitted_as_well_as_by_greedy_rounds():
    rng = np.random.default_rng(0)
    X = sparse.csr_array(rng.random((3000, 1200)) < 2 / np.arange(10, 1210), dtype=float)
    y = X @ (3 * rng.normal(size=1200) * (rng.random(1200) < 0.1)) + rng.normal(size=3000)
    auto, greedy = (
        StumpBoostRegressor(n).fit(X[:2000], y[:2000]).score(X[2000:], y[2000:])
        for n in ("auto", 500)
    )
    assert auto > greedy - 0.02


def test_a_large_table_takes_few_rounds():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80_000, 2))
    mean = np.sin(2 * X).sum(axis=1)
    model = StumpBoostRegressor().fit(X, mean + rng.normal(size=len(X)))
    assert np.mean((model.predict(X) - mean) ** 2) < 0.004
    assert model.n_iter_ < 200
