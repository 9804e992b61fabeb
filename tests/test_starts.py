"""Exposures and offsets, in the boosters and the blends."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from sklearn.linear_model import GammaRegressor, PoissonRegressor, TweedieRegressor
from sklearn.metrics import r2_score

import skstump
from skstump import (
    BlendedForestClassifier,
    BlendedForestRegressor,
    StumpBoostClassifier,
    StumpBoostRegressor,
)

REGRESSORS = [StumpBoostRegressor, BlendedForestRegressor]
CLASSIFIERS = [StumpBoostClassifier, BlendedForestClassifier]


def policies(n=3000, seed=0):
    """Return a table with an exposure in `years`, each row's true yearly rate, and its claims."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"young": rng.integers(2, size=n), "power": rng.normal(size=n)})
    X["years"] = rng.lognormal(X.young - 1, 0.8)
    rate = np.exp(0.7 * X.young + 0.4 * X.power).to_numpy()
    return X, rate, rng.poisson(rate * X.years)


@pytest.mark.parametrize(
    ("loss", "power", "reference"),
    [
        ("poisson", 1, PoissonRegressor()),
        ("gamma", 2, GammaRegressor()),
        ("tweedie", 1.5, TweedieRegressor(power=1.5)),
    ],
)
def test_many_rounds_on_flags_give_the_linear_model_with_that_exposure(loss, power, reference):
    X, _, y = policies(500)
    X, y = X.assign(power=X.power > 0), y + 0.5
    model = StumpBoostRegressor(300, loss=loss, learning_rate=0.5, exposure="years").fit(X, y)
    flags = X[["young", "power"]]
    reference.set_params(alpha=0, tol=1e-10).fit(flags, y / X.years, X.years ** (2 - power))
    np.testing.assert_allclose(model.predict(X), reference.predict(flags) * X.years, rtol=1e-4)
    assert "years" not in model.step_functions_


@pytest.mark.parametrize("make", REGRESSORS)
@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_an_exposure_multiplies_the_mean_and_is_no_feature(make, loss):
    X, rate, y = policies()
    model = make(loss=loss, exposure="years").fit(X, y)
    predicted = model.predict(X)
    np.testing.assert_allclose(model.predict(X.assign(years=40 * X.years)), 40 * predicted)
    assert r2_score(rate, predicted / X.years) > 0.9
    assert predicted.sum() == pytest.approx(y.sum(), rel=0.01)
    assert model.feature_importances_[2] == 0

    parts = model.contributions(X[:50])
    np.testing.assert_allclose(parts[:, 2], np.log(X.years[:50]))
    np.testing.assert_allclose(np.exp(parts.sum(axis=1) + model.intercept_), predicted[:50], 1e-6)
    skstump.save(model, file := io.BytesIO())
    loaded = skstump.load(io.BytesIO(file.getvalue()))
    assert loaded.predict(X.iloc[7].to_dict()) == predicted[7]


@pytest.mark.parametrize("make", REGRESSORS)
def test_an_offset_under_squared_error_is_taken_off_the_target(make):
    X, rate, _ = policies(600)
    X["years"] = np.r_[1e7, X.years[1:]].round(2)
    rest = (8 * rate).round() / 8
    model = make(offset="years").fit(X, rest + X.years)
    assert r2_score(rest, model.predict(X) - X.years) > 0.9


@pytest.mark.parametrize("make", CLASSIFIERS)
@pytest.mark.parametrize("as_table", [np.asarray, sparse.csr_array])
def test_an_offset_adds_to_the_log_odds(make, as_table):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3))
    X[:, 2] = 2 * X[:, 2] + X[:, 1]
    y = rng.random(3000) < special.expit(X[:, 0] + X[:, 2] - 1)
    model = make(offset=2).fit(as_table(X), y)
    scores = model.decision_function(as_table(X))
    np.testing.assert_allclose(model.decision_function(as_table(X + np.r_[0, 0, 5])), scores + 5)
    assert r2_score(X[:, 0] - 1, scores - X[:, 2]) > 0.8
    assert special.expit(scores).mean() == pytest.approx(y.mean(), rel=0.02)


def test_stages_pairs_bins_and_validation_rows_have_the_exposure():
    X, rate, y = policies()
    settings = {"loss": "poisson", "exposure": "years", "interactions": "auto", "max_bins": 8}
    model = StumpBoostRegressor(**settings).fit(X[:2000], y[:2000], X_val=X[2000:], y_val=y[2000:])
    first, *_, last = model.staged_predict(X)
    assert (last == model.predict(X)).all()
    assert np.ptp(first / X.years) < np.ptp(rate)
    losses = model.loss_.loss(y[2000:], np.log(last[2000:]))
    assert model.validation_score_[-1] == pytest.approx(losses.mean())


@pytest.mark.parametrize("make", REGRESSORS)
def test_one_claim_each_still_tells_the_rate(make):
    X, rate, _ = policies(1000)
    model = make(loss="poisson", exposure="years").fit(X.assign(years=1 / rate), np.ones(1000))
    assert r2_score(rate, model.predict(X.assign(years=1))) > 0.9


@pytest.mark.parametrize("make", REGRESSORS)
@pytest.mark.parametrize("value", [0, -1, np.nan, np.inf])
def test_a_bad_exposure_names_its_column(make, value):
    X, _, y = policies(100)
    bad, model = X.assign(years=np.r_[X.years[1:], value]), make(3, loss="poisson", exposure=2)
    with pytest.raises(ValueError, match="column 'years' of X must be positive"):
        model.fit(bad, y)
    model.fit(bad, y, sample_weight=np.arange(100) < 99)
    with pytest.raises(ValueError, match="column 'years' of X must be positive"):
        model.predict(bad.iloc[-1].to_dict())


@pytest.mark.parametrize("make", REGRESSORS)
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"exposure": "years"}, "log link"),
        ({"offset": "days"}, "not a column"),
        ({"offset": "young", "categorical_features": ["young"]}, "must hold numbers"),
        ({"offset": 2, "exposure": "years", "loss": "poisson"}, "different columns"),
        ({"loss": "gamma"}, "gamma loss needs y above 0"),
        ({"loss": "log_loss"}, "needs y from 0 to 1"),
    ],
)
def test_what_cannot_work_is_refused(make, settings, message):
    X, _, y = policies(100)
    with pytest.raises(ValueError, match=message):
        make(**settings).fit(X, y)


@pytest.mark.parametrize("make", CLASSIFIERS)
def test_an_offset_needs_two_classes(make):
    with pytest.raises(ValueError, match="offset needs two classes"):
        make(offset="years").fit(policies(90)[0], np.arange(90) % 3)


@pytest.mark.parametrize("make", REGRESSORS)
def test_shares_are_fitted_by_log_loss(make):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 3))
    truth = special.expit(2 * X[:, 0] - 1)
    y = rng.binomial(8, truth) / 8
    predicted = make(loss="log_loss").fit(X, y).predict(X)
    assert 0 < predicted.min() < predicted.max() < 1
    assert r2_score(truth, predicted) > 0.95
    assert predicted.mean() == pytest.approx(y.mean(), rel=0.01)


@pytest.mark.parametrize("make", REGRESSORS)
@pytest.mark.parametrize("loss", ["gamma", "tweedie"])
def test_the_total_is_met_where_there_is_nothing_to_learn(make, loss):
    years = policies(300)[0][["years"]]
    y = np.random.default_rng(0).gamma(1, years.years**0.5)
    predicted = make(loss=loss, exposure="years").fit(years, y).predict(years)
    assert predicted.sum() == pytest.approx(y.sum())


def test_an_offset_far_from_zero_changes_only_the_intercept():
    X, _, y = policies(300)
    near, far = (
        StumpBoostClassifier(5, offset="years").fit(rows, y > 0).decision_function(rows)
        for rows in (X, X.assign(years=X.years + 100))
    )
    np.testing.assert_allclose(far, near, atol=1e-6)


def test_an_amount_as_a_log_offset_and_an_exposure_in_a_pair_are_refused():
    X, _, y = policies(100)
    with pytest.raises(ValueError, match=r"Column 'years' .* pass a plain amount as exposure"):
        StumpBoostRegressor(loss="poisson", offset="years").fit(X.assign(years=365 * X.years), y)
    with pytest.raises(ValueError, match="interactions cannot list an exposure"):
        StumpBoostRegressor(offset="years", interactions=[("young", "years")]).fit(X, y)


@pytest.mark.parametrize("make", REGRESSORS)
@pytest.mark.parametrize("role", ["offset", "exposure"])
def test_a_wide_start_hides_neither_weekdays_nor_words(make, role):
    rng = np.random.default_rng(0)
    start, is_bad = rng.lognormal(1, 2, 1000), rng.random(1000) < 0.5
    X = pd.DataFrame({"start": start, "day": pd.date_range("2020-01-01", periods=1000)})
    X["note"] = [f"case {i} was {'bad' if bad else 'good'}" for i, bad in enumerate(is_bad)]
    truth = 0.4 * is_bad + 0.4 * (X.day.dt.day_of_week >= 5)
    if role == "offset":
        model = make(offset="start").fit(X, start + rng.normal(truth, 0.2))
        scores = model.predict(X) - start
    else:
        model = make(loss="poisson", exposure="start").fit(X, rng.poisson(start * np.exp(truth)))
        scores = np.log(model.predict(X) / start)
    assert r2_score(truth, scores) > 0.8


def test_shares_that_are_all_zero_stay_so_under_an_offset():
    X = policies(100)[0]
    model = StumpBoostRegressor(loss="log_loss", offset="power").fit(X, np.zeros(100))
    assert model.predict(X).max() < 1e-9
