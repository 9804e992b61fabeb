"""Inputs that are easy to get wrong."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.base import clone

from skstump import StumpBoostClassifier, StumpBoostRegressor
from tests.boosting.reference import PLAIN, awkward_table
from tests.boosting.tasks import EVERY_TASK, booster_for, output_of

STEP = np.repeat([0.0, 1.0], 4)


def one_stump(x, y, **parameters):
    model = StumpBoostRegressor(1, learning_rate=1, **PLAIN | parameters)
    return model.fit(np.reshape(x, (-1, 1)), y)


def predict(model, x):
    return model.predict(np.reshape(x, (-1, 1)))


@pytest.mark.parametrize("x", [1.7e9 + np.arange(8), np.arange(8) * 1e-9])
@pytest.mark.parametrize("y", [STEP, STEP * 1e-9, 1e8 + STEP, STEP * 1e200, STEP * 1e-300])
@pytest.mark.parametrize("loss", ["squared_error", "huber", "quantile"])
def test_any_scale_fits_exactly(x, y, loss):
    rounding = 2e-15 * np.ptp(y) * (loss == "quantile")  # its step divides by each residual
    np.testing.assert_allclose(predict(one_stump(x, y, loss=loss), x), y, rtol=0, atol=rounding)


@pytest.mark.parametrize("task", [task for task in EVERY_TASK if not task.n_classes], ids=str)
def test_rescaling_keeps_the_predictions(task):
    X, signal = awkward_table(np.random.default_rng(0), 151)
    model, y = booster_for(task, signal, 15, l2_regularization=2.0, subsample=0.7)
    expected = model.fit(X, y).predict(X)
    for factor in (3e-120, 7e150):
        shift = 0 if task.loss == "poisson" else 100
        predicted = model.fit(X * factor, (y + shift) * factor).predict(X * factor)
        np.testing.assert_allclose(predicted / factor - shift, expected, atol=1e-8)


@pytest.mark.parametrize(
    "x",
    [
        [1.0, np.nextafter(1, 2)],
        [1e308, 1.7e308],
        [-np.inf, np.inf],
        [-np.inf, 0],
        [0, np.inf],
        [0, 5e-324],
        np.array([200, 250], np.uint8),
    ],
)
def test_two_values_are_separated(x):
    np.testing.assert_array_equal(predict(one_stump(x, [0, 1]), x), [0, 1])


def test_the_two_zeros_are_one_value():
    assert not one_stump([-0.0, 0.0], [0, 1]).stumps_


def test_equality_goes_right():
    near = [np.nextafter(3.5, 0), 3.5, np.nextafter(3.5, 4)]
    np.testing.assert_array_equal(predict(one_stump(np.arange(8), STEP), near), [0, 1, 1])


@pytest.mark.parametrize("loss", ["huber", "quantile"])
def test_a_huge_target_does_not_disturb_a_robust_loss(loss):
    x = np.arange(100.0)
    y = 1 + (x >= 50) + np.random.default_rng(0).normal(0, 0.01, 100)
    model = StumpBoostRegressor(60, loss=loss, learning_rate=0.3, **PLAIN | {"min_samples_leaf": 5})
    predicted = predict(model.fit(x[:, None], np.where(x == 20, 1e15, y)), x)
    np.testing.assert_allclose(predicted, y, atol=0.05)


def test_a_leaf_is_never_too_small_for_an_outlier():
    assert (
        one_stump(np.arange(12), [1e6] + [0] * 11, min_samples_leaf=5).stumps_[0].threshold == 4.5
    )


def test_one_useful_column_among_constant_ones_is_found():
    X = np.c_[np.ones((8, 50)), np.arange(8)]
    model = StumpBoostRegressor(1, learning_rate=1, **PLAIN | {"max_features": 1}).fit(X, STEP)
    np.testing.assert_array_equal(model.predict(X), STEP)


@pytest.mark.parametrize("n_rounds", [5, "auto"])
@pytest.mark.parametrize(
    ("X", "y"),
    [([[1.0]], [1]), ([[1], [2], [3]], [1, 1, 1]), ([[1, np.nan]] * 10, [0, 1] * 5)],
)
def test_nothing_to_learn_gives_a_constant(X, y, n_rounds):
    for model in (StumpBoostRegressor(n_rounds), StumpBoostClassifier(n_rounds)):
        model.fit(X, y)
        assert (model.n_iter_, model.step_functions_) == (0, {})
        np.testing.assert_array_equal(*model.staged_predict(X), model.predict(X))
    np.testing.assert_allclose(model.predict_proba(X)[:, -1], np.mean(y))
    np.testing.assert_allclose(StumpBoostRegressor(n_rounds).fit(X, y).predict(X), np.mean(y))


def test_rounds_end_when_nothing_is_left_to_gain():
    model = StumpBoostRegressor(100, learning_rate=1, **PLAIN)
    assert model.fit(np.arange(7.0)[:, None], 0.3 * STEP[:7]).n_iter_ == 1


def test_a_heavy_row_does_not_hide_the_others():
    X, y = np.arange(20.0)[:, None], np.repeat([0.0, 1.0], 10)
    model = StumpBoostRegressor(5, learning_rate=1, **PLAIN).fit(X, y, [1e4] + [1] * 19)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-9)


@pytest.mark.parametrize("algorithm", ["real", "discrete"])
@pytest.mark.parametrize("loss", ["log_loss", "exponential"])
class TestClassifiers:
    def test_the_first_stump_separates(self, loss, algorithm):
        X, y = [[0], [1], [2], [3]], [1, 1, 1, 0]
        model = StumpBoostClassifier(1, loss=loss, algorithm=algorithm, learning_rate=1, **PLAIN)
        np.testing.assert_array_equal(model.fit(X, y).predict(X), y)

    def test_xor_gives_the_prior(self, loss, algorithm):
        X = [[0, 0], [0, 1], [1, 0], [1, 1]]
        for model in (StumpBoostClassifier(9, **PLAIN), StumpBoostClassifier()):
            model.set_params(loss=loss, algorithm=algorithm).fit(X, [0, 1, 1, 0])
            np.testing.assert_allclose(model.predict_proba(X), 0.5)

    @pytest.mark.parametrize("n_classes", [2, 3])
    @pytest.mark.parametrize(("rate", "flip"), [(1, False), (1, True), (5, False), (5, True)])
    def test_scores_stay_finite(self, loss, algorithm, n_classes, rate, flip):
        X, y = np.arange(30.0)[:, None], np.arange(30) * n_classes // 30
        y[3] = flip
        n_rounds = 10_000 if algorithm == "real" else 100
        model = StumpBoostClassifier(n_rounds, loss=loss, algorithm=algorithm, **PLAIN)
        model.set_params(learning_rate=rate).fit(X, y)
        assert np.isfinite(model.decision_function(X)).all()
        assert np.isfinite(model.train_score_).all()
        np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
        assert rate > 1 or model.score(X, y) == 1


@pytest.mark.parametrize("task", [task for task in EVERY_TASK if not task.n_classes], ids=str)
def test_a_regressor_stays_finite_at_too_high_a_rate(task):
    X, signal = awkward_table(np.random.default_rng(0), 30)
    model, y = booster_for(task, signal, 600, learning_rate=5)
    assert np.isfinite(model.fit(X, y).predict(X)).all()


@pytest.mark.parametrize("loss", ["log_loss", "exponential"])
def test_probabilities_are_calibrated(loss):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 5000)
    truth = special.expit(6 * x)
    model = StumpBoostClassifier(loss=loss).fit(x[:, None], rng.random(5000) < truth)
    shares = model.predict_proba(x[:, None])[:, 1]
    assert shares.min() < 0.01
    assert shares.max() > 0.99
    assert np.abs(shares - truth).mean() < 0.02


def test_a_class_of_one_row_fits():
    X, y = np.arange(41.0)[:, None], np.arange(41) // 20
    assert StumpBoostClassifier().fit(X, y).score(X[:40], y[:40]) >= 0.95


@pytest.mark.parametrize("like", ["low", "high", "neither"])
def test_missing_rows_go_where_they_belong(like):
    x = np.r_[np.arange(8), np.nan, np.nan]
    y = {"low": np.r_[STEP, 0, 0], "high": np.r_[STEP, 1, 1], "neither": np.isnan(x) * 1.0}[like]
    np.testing.assert_allclose(predict(one_stump(x, y), x), y, atol=1e-15)


def test_missing_rows_are_separated_from_a_single_value():
    x, y = [7, 7, 7, np.nan, np.nan, np.nan], [0, 0, 0, 1, 1, 1]
    np.testing.assert_array_equal(predict(one_stump(x, y), [*x, np.inf, -np.inf]), [*y, 0, 0])


@pytest.mark.parametrize("column", [[0, 0, 0, 0, 1], list("aaaab")])
@pytest.mark.parametrize(("weights", "mean"), [(None, 0.2), ([1, 1, 1, 1, 16] * 2, 0.8)])
def test_what_training_never_saw_scores_as_the_average(column, weights, mean):
    X, y = pd.DataFrame({"x": column * 2}), [0, 0, 0, 0, 1] * 2
    unseen = pd.DataFrame({"x": [None, "z"] if isinstance(column[0], str) else [np.nan]})
    held_out = {"X_val": unseen, "y_val": [0] * len(unseen), "sample_weight_val": [1] * len(unseen)}
    model = StumpBoostRegressor(3, **PLAIN).fit(X, y, weights, **held_out)
    np.testing.assert_allclose(list(model.staged_predict(unseen)), mean)
    np.testing.assert_allclose(model.validation_score_, mean**2 / 2)


@pytest.mark.parametrize("n_classes", [0, 2])
@pytest.mark.parametrize("n_levels", [1000, None])
def test_a_category_of_noise_does_no_more_harm_than_a_number(n_levels, n_classes):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(12_000, 3)), columns=["a", "b", "noise"])
    model = StumpBoostClassifier() if n_classes else StumpBoostRegressor()
    y = np.sin(2 * X["a"]) + X["b"] + 0.7 * rng.normal(size=len(X))
    y = y > 0 if n_classes else y
    codes = rng.integers(n_levels, size=len(X)) if n_levels else np.arange(len(X))
    errors = []
    for table in (X, X.assign(noise=[f"id{code}" for code in codes])):
        model.fit(table[:3000], y[:3000])
        predicted = model.predict_proba(table)[:, 1] if n_classes else model.predict(table)
        errors.append(np.mean((predicted - y)[3000:] ** 2))
    assert errors[1] < 1.03 * errors[0]


@pytest.mark.parametrize("task", EVERY_TASK[::3], ids=str)
def test_a_category_with_many_real_levels_is_learned(task):
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(300, size=6000), rng.choice([1.0, 5.0], 300)
    X = np.where(codes == 0, np.nan, codes)[:, None]
    model, y = booster_for(
        task, effects[codes] + 0.5 * rng.normal(size=6000), 20, learning_rate=0.5
    )
    model = clone(model).set_params(categorical_features=[0]).fit(X, y)
    output = output_of(model, X).reshape(6000, -1)[:, -1]
    assert np.corrcoef(output, effects[codes])[0, 1] > 0.9


def test_the_defaults_learn_levels_of_a_few_rows_each():
    rng = np.random.default_rng(0)
    codes, effects = np.arange(4000) % 800, 2 * rng.normal(size=800)
    y = effects[codes] + 0.5 * rng.normal(size=4000)
    model = StumpBoostRegressor(categorical_features=[0]).fit(codes[:, None], y)
    error = np.mean((predict(model, np.arange(800)) - effects) ** 2)
    assert error < 3 * 0.5**2 / 5  # a level's own mean has a third of this
