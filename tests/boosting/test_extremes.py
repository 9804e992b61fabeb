"""Outliers, numbers near the ends of float64, and settings that pull against each other."""

import numpy as np
import pytest
from sklearn.model_selection import KFold

from skstump import StumpBoostRegressor
from skstump._core.driver import Stopping
from skstump._learners.stumps.held_out import HeldOutLoss
from skstump.losses import Exponential, LogLoss, Loss, Quantile
from skstump.stumps import Stump, compute_threshold
from tests.problems import pose

X = np.random.default_rng(0).normal(size=(300, 3))
Y = X[:, 0] + np.random.default_rng(1).normal(0, 0.1, 300)


def error_beside_first_row(model, X, first_target):
    model.fit(X, np.r_[first_target, Y[1:]])
    return np.sqrt(np.mean((model.predict(X) - Y)[1:] ** 2))


@pytest.mark.parametrize("place", [-9, 9])
def test_an_outlier_at_either_end_does_not_blur_the_other_rows(place):
    x = np.r_[place, X[1:, 0]][:, None]
    model = StumpBoostRegressor(200, learning_rate=1, min_samples_leaf=1)
    assert error_beside_first_row(model, x, 1e15) < 1.5 * error_beside_first_row(model, x, place)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("loss", ["huber", "quantile"])
@pytest.mark.parametrize("outlier", [1e15, -1e30])
def test_a_robust_loss_stops_as_well_with_an_outlier_as_without(loss, outlier):
    model = StumpBoostRegressor(loss=loss, cv=3, random_state=0)
    clean = error_beside_first_row(model, X, Y[0])
    assert error_beside_first_row(model, X, outlier) < 1.1 * clean
    assert model.validation_score_[-1] > 1e9


@pytest.mark.parametrize("loss", ["huber", "quantile"])
def test_the_size_of_an_outlier_in_y_val_does_not_move_the_stop(loss):
    model = StumpBoostRegressor(loss=loss, l2_regularization=0.0, max_features=None)
    stops = [
        model.fit(X[100:], Y[100:], X_val=X[:100], y_val=np.r_[outlier, Y[1:100]]).n_iter_
        for outlier in (100, 1e30)
    ]
    assert stops[0] == stops[1] > 10


def test_the_stopping_curve_changes_as_the_quantile_loss_does():
    objective = pose(X, np.random.default_rng(0).standard_cauchy(300), loss=Quantile(0.8)).objective
    loss = HeldOutLoss(objective)
    shares = np.linspace(0, 2, 7)
    means, changes = np.transpose(
        [loss.follow(share * objective.targets[None]) for share in shares]
    )
    assert objective.level() < means[0]
    np.testing.assert_allclose(changes[1:], np.diff(means))


def test_a_huge_first_step_leaves_the_later_ones_their_precision():
    x, y = np.arange(1000.0)[:, None], np.r_[1e15, np.repeat([0.0, 0.3, 0.7], 333)]
    model = StumpBoostRegressor(50, learning_rate=1, min_samples_leaf=1).fit(x, y)
    np.testing.assert_allclose(model.predict(x)[1:], y[1:], atol=0.02)


@pytest.mark.parametrize("outliers_loss", [0, 1e9])
def test_a_steady_fall_goes_on_whatever_an_outlier_adds_to_the_loss(outliers_loss):
    falling = outliers_loss + np.linspace(2, 1, 400)
    stopping = Stopping(10_000, patience=300, tolerance=2e-4)
    assert not stopping.has_converged(falling)
    assert stopping.has_converged(np.r_[falling, np.full(300, falling[-1])])


@pytest.mark.parametrize("algorithm", ["real", "discrete"])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_line_search_over_corners_keeps_the_constraint(algorithm, sign):
    model = StumpBoostRegressor(10, loss="quantile", subsample=0.3, min_samples_leaf=1)
    model.set_params(algorithm=algorithm, monotonic_cst=[sign])
    for seed in range(20):
        rng = np.random.default_rng(seed)
        model.fit(rng.normal(size=(12, 1)), rng.normal(size=12))
        assert (sign * (model.stumps_.right_value - model.stumps_.left_value) >= 0).all()


def test_an_exact_fit_has_no_loss_on_any_scale():
    model = StumpBoostRegressor(1, learning_rate=1, min_samples_leaf=1).fit([[0], [1]], [0, 1e290])
    assert model.train_score_.tolist() == [0]


def test_counts_whose_weighted_mean_underflows_are_fitted():
    model = StumpBoostRegressor(1, loss="poisson").fit([[0], [1]], [0, 1e-300], [1, 1e-200])
    assert 0 <= model.predict([[0]])[0] < 1e-300


class LogCosh(Loss):
    def loss(self, y, score):
        return np.logaddexp(score - y, y - score)

    def gradient(self, y, score):
        return np.tanh(score - y)


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({}, {"y": np.sign(Y) * 1.7e308}, "y must be at most"),
        ({}, {"X_val": X, "y_val": Y * 1e200}, "y_val must be on the scale"),
        ({}, {"y": Y * 1e-299, "X_val": X, "y_val": Y * 1e299}, "y_val must be on the scale"),
        ({"loss": LogLoss()}, {}, "y from 0 to 1"),
        ({"loss": Exponential()}, {}, "y from 0 to 1"),
        ({"loss": LogCosh(), "learning_rate": 1e300}, {}, "learning_rate"),
        ({"cv": [1, 2, 3]}, {}, "cv must give"),
        ({"cv": KFold}, {}, "cv must be"),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_name(parameters, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        StumpBoostRegressor(**parameters).fit(X, **{"y": Y} | arguments)


@pytest.mark.parametrize("weights", [np.ma.array([1, -999], mask=[0, 1]), ["a", "b"], [1, None]])
def test_weights_of_a_single_stump_are_read_like_any_other(weights):
    with pytest.raises(ValueError, match="weights"):
        compute_threshold([1, 2], weights)


def test_a_gain_past_the_largest_float_keeps_its_cut():
    assert compute_threshold([0, 1, 2], [1e308, 1e308, -1e308]) == (1.5, -1, np.inf)


def test_a_boolean_is_no_column():
    with pytest.raises((ValueError, TypeError), match="feature"):
        Stump(True, 0.0, 1)
