"""The blended regressor under each loss."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from onnxruntime import InferenceSession
from scipy import special
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score

from skstump import BlendedForestRegressor
from skstump._learners.blend.linear import _PENALTIES, _solve
from skstump.export import to_onnx
from skstump.losses import Huber, Loss


@dataclass
class LogCosh(Loss):
    def loss(self, y, score):
        return np.logaddexp(score - y, y - score) - np.log(2)

    def gradient(self, y, score):
        return np.tanh(score - y)


def draw(loss, n=5000):
    """Return a table, what the loss estimates, and targets."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 4))
    signal = 0.5 * X[:, 0] + (X[:, 1] > 0) * np.sign(X[:, 2]) / 2
    mean = special.expit(2 * signal) if loss == "log_loss" else 3 * np.exp(signal)
    if loss in ("poisson", "gamma", "tweedie", "log_loss"):
        counts = rng.poisson(mean)
        targets = {"poisson": counts, "gamma": rng.gamma(3, mean / 3), "tweedie": rng.gamma(counts)}
        return X, mean, rng.binomial(5, mean) / 5 if loss == "log_loss" else targets[loss]
    return X, 1000 * signal, 1000 * signal + 100 * rng.standard_cauchy(n)


@pytest.mark.parametrize(
    "loss",
    ["poisson", "gamma", "tweedie", "log_loss", "absolute_error", Huber(), LogCosh()],
    ids=str,
)
def test_each_loss_finds_its_truth_and_has_intervals(loss):
    X, truth, y = draw(loss)
    model = BlendedForestRegressor(60, loss=loss).fit(X[:2000], y[:2000])
    assert r2_score(truth[2000:], model.predict(X[2000:])) > 0.85
    low, high = model.predict_interval(X[2000:]).T
    assert 0.87 < np.mean((low <= y[2000:]) & (y[2000:] <= high)) < 0.95
    if model.fitted_.link.loss.link == "log":
        assert model.predict(X).min() > 0
        assert model.predict(X[:2000]).sum() == pytest.approx(y[:2000].sum(), rel=0.01)


def test_intervals_follow_an_exposure():
    X, rate, _ = draw("poisson")
    rng = np.random.default_rng(1)
    X[:, 3] = rng.lognormal(1, 1, len(X))
    y = rng.poisson(rate * X[:, 3])
    model = BlendedForestRegressor(60, loss="poisson", exposure=3).fit(X[:2000], y[:2000])
    low, high = model.predict_interval(X[2000:]).T
    is_inside = (low <= y[2000:]) & (y[2000:] <= high)
    for rows in (X[2000:, 3] < 1, X[2000:, 3] > 7):
        assert 0.83 < is_inside[rows].mean() < 0.98
    X[:, 3] = 1e6
    low, high = model.predict_interval(X[:99]).T
    assert ((low < model.predict(X[:99])) & (model.predict(X[:99]) < high)).all()


@pytest.mark.parametrize("shape", [(60, 8), (20, 50)])
def test_the_ridge_path_is_scikit_learns(shape):
    rng = np.random.default_rng(0)
    Z, y, weights = rng.normal(size=shape), rng.normal(size=shape[0]), rng.uniform(1, 3, shape[0])
    for penalty, fit in list(zip(_PENALTIES, _solve(Z, y, weights).T, strict=True))[2::4]:
        ridge = RidgeCV([penalty]).fit(Z, y, weights / weights.mean())
        np.testing.assert_allclose(fit, [ridge.intercept_, *ridge.coef_], atol=1e-8)


def test_many_small_slopes_and_levels_are_fitted_as_by_ridge():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1600, 30))).add_prefix("x")
    X["kind"] = rng.choice(["a", "b", "c", None], 1600)
    y = X.iloc[:, :30].sum(axis=1) + 2 * (X.kind == "b") - X.kind.isna() + rng.normal(size=1600)
    model, flags = BlendedForestRegressor(40).fit(X[:600], y[:600]), pd.get_dummies(X)
    predicted, ridge = model.predict(X[600:]), RidgeCV().fit(flags[:600], y[:600])
    assert np.std(predicted - y[600:]) < 1.03 * np.std(ridge.predict(flags[600:]) - y[600:])
    assert model.members_["linear"] > 0.9
    total = model.contributions(X[600:]).sum(axis=1) + model.intercept_
    np.testing.assert_allclose(total.clip(*model.target_range_), predicted, atol=1e-9)
    assert [model.predict(X[i : i + 1])[0] for i in range(600, 610)] == predicted[:10].tolist()


def test_effects_that_multiply_are_found_under_squared_error():
    rng = np.random.default_rng(0)
    X = rng.random((2600, 6))
    truth = np.exp(X @ np.linspace(0.5, 1.5, 6))
    y = truth * rng.lognormal(0, 0.05, 2600)
    model = BlendedForestRegressor().fit(X[:600], y[:600])
    assert model.fitted_.terms[0].is_logarithm
    assert model.members_["stumps"] > 0.5
    predicted = model.predict(X[600:])
    shifted = BlendedForestRegressor().fit(X[:600], y[:600] - 100).predict(X[600:]) + 100
    assert np.std(predicted - truth[600:]) < 0.9 * np.std(shifted - truth[600:])
    total = model.contributions(X[600:]).sum(axis=1) + model.intercept_
    np.testing.assert_allclose(total.clip(*model.target_range_), predicted, rtol=1e-6)
    (exported,) = InferenceSession(to_onnx(model).SerializeToString()).run(None, {"X": X[600:]})
    np.testing.assert_allclose(exported, predicted, rtol=1e-9)


def test_a_line_under_a_log_link_is_level_beyond_the_training_rows():
    rng = np.random.default_rng(0)
    X = rng.uniform([-1, -1, -1, 0.5], 1, (400, 4))
    truth = np.exp(X[:, :3].sum(axis=1)) * X[:, 3]
    y = rng.gamma(8, truth / 8)
    model = BlendedForestRegressor(20, loss="gamma", exposure=3).fit(X, y)
    assert model.members_["linear"] > 0.5
    np.testing.assert_allclose(model.predict(X), truth, rtol=0.4)
    assert model.predict([[999, 999, 999, 1]])[0] == pytest.approx(np.exp(3), rel=0.4)


def test_no_slope_carries_a_date_past_the_new_year():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 12))).add_prefix("x")
    X["day"] = pd.date_range("2023-01-15", periods=400)
    y = X.iloc[:, :12].sum(axis=1) + X.day.dt.day / 10 + 0.3 * rng.normal(size=400)
    model = BlendedForestRegressor(20, time_feature=None).fit(X[:340], y[:340])
    linear = model.fitted_.terms[list(model.members_).index("linear")]
    used = {model.schema_.feature_names[j] for j in linear.tested_columns()}
    assert used.isdisjoint({"day", "day: day of year"})
    assert model.score(X[355:], y[355:]) > 0.9
