"""One battery for every loss, built in or not."""

import numpy as np
import pytest
from scipy import special
from sklearn.metrics import mean_tweedie_deviance

from skstump import BlendedForestRegressor, StumpBoostClassifier, StumpBoostRegressor
from skstump.losses import (
    Exponential,
    Gamma,
    Huber,
    LogLoss,
    Loss,
    Poisson,
    Quantile,
    SquaredError,
    Tweedie,
)
from skstump.losses.base import line_search
from tests.boosting.reference import awkward_table
from tests.boosting.tasks import booster_for


class LogCosh(Loss):
    def loss(self, y, score):
        return np.logaddexp(score - y, y - score)

    def gradient(self, y, score):
        return np.tanh(score - y)


class NewtonLogCosh(LogCosh):
    def hessian(self, y, score):
        return 1 - np.tanh(score - y) ** 2


class Brier(Loss):
    """A classifier's loss whose score is the probability itself."""

    def loss(self, y, score):
        return (score - y) ** 2

    def gradient(self, y, score):
        return 2 * (score - y)

    def inverse_link(self, score):
        return score.clip(0.01, 0.99)


CLASSIFYING = [LogLoss(), Exponential(), Brier()]
REGRESSING = [
    SquaredError(),
    Huber(),
    Quantile(0.8),
    Poisson(),
    Gamma(),
    Tweedie(1.3),
    LogCosh(),
    NewtonLogCosh(),
]


@pytest.mark.parametrize("loss", CLASSIFYING + REGRESSING, ids=lambda loss: type(loss).__name__)
class TestEveryLoss:
    @pytest.fixture
    def rows(self, loss):
        rng = np.random.default_rng(0)
        y = rng.integers(2, size=200) * (1.0 if loss in CLASSIFYING else rng.exponential(3, 200))
        return y + (loss == Gamma()), rng.normal(size=200), rng.exponential(size=200)

    def test_derivatives_match_differences(self, loss, rows):
        y, score, _ = rows
        is_bounded = isinstance(loss, Huber)
        loss = loss.adapt(*rows) if is_bounded else loss

        def difference(function):
            return (function(y, score + 1e-7) - function(y, score - 1e-7)) / 2e-7

        np.testing.assert_allclose(loss.gradient(y, score), difference(loss.loss), atol=1e-6)
        hessian, expected = loss.hessian(y, score), difference(loss.gradient)
        if is_bounded:
            assert (hessian >= expected - 1e-6).all()
        elif hessian is not None:
            np.testing.assert_allclose(hessian, expected, atol=1e-6)

    def test_the_best_shift_is_a_minimum(self, loss, rows):
        y, score, weights = rows
        loss = loss.adapt(*rows) if isinstance(loss, Huber) else loss
        shifts = loss.best_shift(*rows) + np.array([-1e-3, 0, 1e-3])
        assert np.argmin([weights @ loss.loss(y, score + shift) for shift in shifts]) == 1
        assert line_search(loss, *rows, guess=1e9) == pytest.approx(shifts[1], abs=1e-9)

    def test_extreme_scores_give_finite_results(self, loss):
        y, score = np.array([0.0, 1, 0, 1]), np.array([-1e5, -1e5, 1e5, 1e5])
        for result in (loss.loss(y, score), loss.gradient(y, score), loss.inverse_link(score)):
            assert np.isfinite(result).all()

    @pytest.mark.parametrize("algorithm", ["real", "discrete"])
    def test_rounds_lower_the_loss(self, loss, algorithm):
        X, signal = awkward_table(np.random.default_rng(0), 200, missing=0.1)
        task = loss, 2 * (loss in CLASSIFYING), algorithm
        model, y = booster_for(task, np.abs(signal) ** 2, 30, learning_rate=0.3)
        scores = model.fit(X, y).train_score_
        assert scores[-1] < 0.95 * scores[0]
        assert loss.robust or (np.diff(scores) < 1e-12).all()  # their width moves


BUILT_IN = [
    *[(loss, 0) for loss in (SquaredError, Huber, Quantile, Poisson, Gamma, Tweedie)],
    *[(loss, n_classes) for loss in (LogLoss, Exponential) for n_classes in (2, 3)],
]


def in_numpy(built_in):
    """Return a subclass with the same formula, which says so through its own method."""

    class Mine(built_in):
        calls = 0

        def gradient(self, y, score):
            Mine.calls += 1
            return super().gradient(y, score)

    return Mine


def fit_each(losses, n_classes, n_rounds, **parameters):
    X, signal = awkward_table(np.random.default_rng(0), 200, missing=0.1)
    weights = np.random.default_rng(1).exponential(size=200)
    for loss in losses:
        model, y = booster_for((loss, n_classes), np.abs(signal), n_rounds)
        model.set_params(min_samples_leaf=10, **parameters).fit(X, y, weights)
        yield model, model.predict_proba(X) if n_classes else model.predict(X)


@pytest.mark.parametrize(("built_in", "n_classes"), BUILT_IN)
@pytest.mark.parametrize(
    "parameters", [{"subsample": 0.7, "max_features": 4}, {"algorithm": "discrete"}]
)
def test_a_loss_in_numpy_gives_the_model_of_the_kernel(
    built_in, n_classes, parameters, monkeypatch
):
    monkeypatch.setattr("skstump._rules.BOOSTER.width_lasts", 1)
    mine = in_numpy(built_in)
    fits = fit_each([built_in(), mine()], n_classes, 25, **parameters)
    (compiled, expected), (model, predicted) = fits
    assert mine.calls >= 25
    np.testing.assert_allclose(predicted, expected, atol=1e-7)
    np.testing.assert_allclose(model.feature_importances_, compiled.feature_importances_, atol=1e-7)
    if built_in is not Huber:  # whose loss is reported at the width before or after the round
        np.testing.assert_allclose(model.train_score_, compiled.train_score_)


@pytest.mark.parametrize(("built_in", "n_classes"), BUILT_IN)
def test_a_plain_subclass_is_its_parent(built_in, n_classes):
    class Mine(built_in):
        pass

    (_, expected), (_, predicted) = fit_each([built_in(), Mine()], n_classes, 10)
    np.testing.assert_array_equal(predicted, expected)


@pytest.mark.parametrize("make", [StumpBoostRegressor, BlendedForestRegressor])
@pytest.mark.parametrize("built_in", [SquaredError, Gamma])
def test_a_plain_subclass_gets_its_parents_corrections(make, built_in):
    class Mine(built_in):
        pass

    rng = np.random.default_rng(0)
    X = rng.random((300, 3))
    y = rng.gamma(20, np.exp(X.sum(axis=1)))
    expected, predicted = (make(loss=loss()).fit(X, y).predict(X) for loss in (built_in, Mine))
    np.testing.assert_array_equal(predicted, expected)


def test_a_mixin_that_replaces_a_formula_is_obeyed():
    class Doubled:
        def hessian(self, y, score):
            return np.full_like(score, 2)

    class Mine(Doubled, SquaredError):
        pass

    (full, _), (halved, _) = fit_each([SquaredError(), Mine()], 0, 1)
    assert halved.stumps_[0].left_value == pytest.approx(full.stumps_[0].left_value / 2)


def test_the_defaults_do_not_depend_on_where_a_loss_runs(monkeypatch):
    monkeypatch.setattr("skstump._rules.BOOSTER.patience", 20)
    X, y = awkward_table(np.random.default_rng(0), 150)
    compiled, mine = (
        StumpBoostClassifier(loss=loss(), cv=2).fit(X, y > 0)
        for loss in (LogLoss, in_numpy(LogLoss))
    )
    assert mine.n_iter_ == compiled.n_iter_ > 10
    np.testing.assert_allclose(mine.predict_proba(X), compiled.predict_proba(X), atol=1e-7)


@pytest.mark.parametrize(("loss", "power"), [(Poisson(), 1), (Tweedie(1.3), 1.3), (Gamma(), 2)])
def test_log_link_losses_are_half_the_deviance(loss, power):
    X, signal = awkward_table(np.random.default_rng(0), 200)
    y = 50 * np.exp(signal / 2) * ((signal > -1) | (power == 2))
    model = StumpBoostRegressor(20, loss=loss).fit(X, y)
    deviances = [mean_tweedie_deviance(y, p, power=power) for p in model.staged_predict(X)]
    np.testing.assert_allclose(2 * model.train_score_, deviances)


def test_the_rounded_quantile_loss_steps_to_where_its_gradient_vanishes():
    y, score = np.zeros(41), np.linspace(-2, 2, 41)
    loss = Quantile(0.8).adapt(score, y, np.ones(41))
    gradient = loss.gradient(y, score)
    np.testing.assert_allclose(gradient[:15], -0.8)
    np.testing.assert_allclose(gradient[-15:], 0.2)
    np.testing.assert_allclose(
        loss.gradient(y, score - gradient / loss.hessian(y, score)), 0, atol=1e-14
    )


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_classifier_follows_its_own_link(n_classes):
    X, signal = awkward_table(np.random.default_rng(0), 200)
    model, y = booster_for((Brier(), n_classes), signal, 30)
    shares = model.fit(X, y).predict_proba(X)
    own = (model.intercept_ + model.contributions(X).sum(axis=1)).clip(0.01, 0.99)
    own = np.c_[1 - own, own] if n_classes == 2 else own
    np.testing.assert_allclose(shares, own / own.sum(axis=1, keepdims=True))
    np.testing.assert_array_equal(model.predict(X), shares.argmax(axis=1))
    np.testing.assert_allclose(
        special.expit(model.decision_function(X)), own[:, int(n_classes == 2) :].squeeze()
    )


def test_a_quantile_is_covered():
    rng = np.random.default_rng(0)
    X = rng.random((6000, 1))
    y = X[:, 0] * (3 + rng.normal(size=6000))
    model = StumpBoostRegressor(200, loss="quantile", quantile=0.9).fit(X[:2000], y[:2000])
    assert np.mean(y[2000:] <= model.predict(X[2000:])) == pytest.approx(0.9, abs=0.025)


@pytest.mark.parametrize(
    ("method", "function", "message"),
    [
        ("gradient", lambda y, score: (score - y).sum(), "one number a row"),
        ("gradient", lambda y, score: y * np.nan, "finite"),
        ("gradient", lambda y, score: y - score, "sign"),
        ("hessian", lambda y, score: -np.ones_like(y), "at least 0"),
        ("loss", lambda y, score: y * np.nan, "NaN"),
        ("loss", lambda y, score: None, "one number a row"),
    ],
)
def test_a_faulty_loss_is_named(method, function, message):
    faulty = type("Faulty", (LogCosh,), {method: staticmethod(function)})()
    with pytest.raises(ValueError, match=f"Faulty.*{message}"):
        StumpBoostRegressor(3, loss=faulty).fit(np.eye(9), np.arange(9))


def test_targets_that_a_loss_cannot_take_are_refused():
    for y in ([1, -1], [0, 0]):
        with pytest.raises(ValueError, match="poisson"):
            StumpBoostRegressor(loss="poisson").fit([[0], [1]], y)
    with pytest.raises(ValueError, match=r"gamma.*above 0"):
        StumpBoostRegressor(loss="gamma").fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="power"):
        StumpBoostRegressor(loss="tweedie", power=0.5).fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="for classification"):
        StumpBoostClassifier(loss=Huber()).fit([[0], [1]], [0, 1])
