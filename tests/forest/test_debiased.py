import numpy as np
import onnxruntime
import pytest
from sklearn.datasets import make_friedman1
from sklearn.metrics import root_mean_squared_error as rmse

from skstump import BreimanForestRegressor, DebiasedForestRegressor
from skstump.export import to_dlib, to_onnx
from tests.forest.reference import predict_trees


@pytest.fixture(scope="module")
def friedman():
    X, y = make_friedman1(4000, noise=1, random_state=0)
    return X[:1000], y[:1000], X[1000:], y[1000:]


def test_it_removes_bias_and_does_not_flatter_itself(friedman):
    X, y, X_test, y_test = friedman
    model = DebiasedForestRegressor().fit(X, y)
    error = rmse(y_test, model.predict(X_test))
    assert error < 0.8 * rmse(y_test, BreimanForestRegressor().fit(X, y).predict(X_test))
    assert 0.98 * error < rmse(y, model.oob_prediction_) < 1.15 * error
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.feature_importances_[:5].min() > model.feature_importances_[5:].max()


def test_the_out_of_bag_prediction_is_the_sum_of_the_stages(friedman):
    X, y = friedman[0][:400], friedman[1][:400]
    model = DebiasedForestRegressor(40, max_stages=2).fit(X, y)
    left_out = np.array([~np.isin(np.arange(400), rows) for rows in model.estimators_samples_])
    votes, left_out = (
        predict_trees(model.forest_, X).reshape(2, 40, -1) / 2,
        left_out.reshape(2, 40, -1),
    )
    first, second = (votes * left_out).sum(axis=1) / left_out.sum(axis=1)
    assert np.allclose(model.oob_prediction_, np.clip(first + second, y.min(), y.max()))
    assert second @ (y - first - second) == pytest.approx(0, abs=1e-8)  # the least-squares step


@pytest.mark.parametrize("seed", range(5))
def test_pure_noise_stops_after_one_stage(seed):
    rng = np.random.default_rng(seed)
    assert DebiasedForestRegressor().fit(rng.random((400, 8)), rng.normal(size=400)).n_stages_ == 1


def test_a_constraint_holds_over_all_stages(friedman):
    X, y = friedman[:2]
    model = DebiasedForestRegressor(50, monotonic_cst=[1] + [0] * 9).fit(X, y)
    grid = np.repeat(X[:30], 40, axis=0)
    grid[:, 0] = np.tile(np.linspace(0, 1, 40), 30)
    assert model.n_stages_ > 1
    assert np.diff(model.predict(grid).reshape(30, 40)).min() >= 0


def test_threads_do_not_matter_and_rows_must_be_left_out(friedman):
    X, y = friedman[:2]
    one, two = (DebiasedForestRegressor(30, n_jobs=n).fit(X, y).predict(X) for n in (1, 2))
    assert np.array_equal(one, two)
    with pytest.raises(ValueError, match="needs out-of-bag rows"):
        DebiasedForestRegressor(bootstrap=False, max_samples=None).fit(X, y)


def test_targets_whose_stages_could_overflow_are_refused():
    with pytest.raises(ValueError, match="y must be at most 1e"):
        DebiasedForestRegressor(5).fit(np.arange(8.0)[:, None], [-1.7e308, 1.7e308] * 4)


def test_predictions_stay_within_the_targets_and_their_own_intervals(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 5))
    y = rng.poisson(np.exp(X[:, :3].sum(axis=1)))[:2000]
    model = DebiasedForestRegressor(60).fit(X[:2000], y)
    assert model.forest_.predict(X).min() < 0
    assert np.array_equal(model.predict(X), model.forest_.predict(X).clip(0, y.max()))
    low, high = model.predict_interval(X).T
    assert ((low <= model.predict(X)) & (model.predict(X) <= high)).all()
    assert model.oob_prediction_.min() == 0

    session = onnxruntime.InferenceSession(to_onnx(model).SerializeToString())
    assert session.run(None, {"X": X})[0] == pytest.approx(model.predict(X))
    with pytest.raises(ValueError, match="cannot clip"):
        to_dlib(model, tmp_path / "forest.dat")
    with pytest.raises(ValueError, match="not quantiles"):
        to_onnx(model.set_params(quantiles=0.9))
