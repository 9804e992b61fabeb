import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special

import skstump
from skstump import BlendedForestClassifier, BreimanForestClassifier, BreimanForestRegressor

REGRESSORS = BreimanForestRegressor, skstump.DebiasedForestRegressor, skstump.BlendedForestRegressor
CLASSIFIERS = BreimanForestClassifier, BlendedForestClassifier


def sales(trend, n_rows=1100):
    rng = np.random.default_rng(0)
    days = pd.date_range("2020-01-01", periods=n_rows)
    X = pd.DataFrame({"day": days, "price": rng.normal(size=n_rows)})
    return X, X["price"].to_numpy() + trend * np.arange(n_rows) + 0.5 * rng.normal(size=n_rows)


def covered(model, X, y):
    low, high = model.predict_interval(X).T
    return np.mean((low <= y) & (y <= high))


@pytest.mark.parametrize("make", REGRESSORS)
def test_later_rows_are_covered_and_nothing_else_changes(make):
    X, y = sales(0.05)
    model, plain = (make(60, time_feature=t).fit(X[:1000], y[:1000]) for t in ("auto", None))
    with pytest.warns(UserWarning, match="outside the training period"):
        assert covered(plain, X[1000:], y[1000:]) < 0.6
    assert covered(model, X[1000:], y[1000:]) > 0.85
    assert np.array_equal(model.predict(X), plain.predict(X))
    assert np.array_equal(model.predict_interval(X)[:1000], plain.predict_interval(X[:1000]))
    assert model.forward_score_ < model.score(X[1000:], y[1000:]) + 0.1 < model.oob_score_
    assert (np.diff(model.predict(X[1000:], quantiles=np.linspace(0.005, 0.995, 41))) >= 0).all()


@pytest.mark.filterwarnings("ignore:.*outside the training period")
@pytest.mark.parametrize("make", REGRESSORS)
def test_a_date_of_pure_noise_leaves_intervals_about_as_they_were(make):
    X, y = sales(0.0)
    model, plain = (make(100, time_feature=t).fit(X[:1000], y[:1000]) for t in ("auto", None))
    widths = [np.diff(each.predict_interval(X[1000:])).mean() for each in (plain, model)]
    assert widths[1] == pytest.approx(widths[0], rel=0.1)
    assert model.forward_score_ == pytest.approx(model.oob_score_, abs=0.05)


@pytest.mark.parametrize("make", CLASSIFIERS)
def test_sets_allow_for_a_boundary_that_keeps_moving(make):
    X, _ = sales(0.0, 1150)
    y = (X["price"].to_numpy() > np.sin(np.arange(1150) / 45)).astype(int)
    model, plain = (make(60, time_feature=t).fit(X[:1000], y[:1000]) for t in ("auto", None))
    sets, usual = model.predict_set(X), plain.predict_set(X)
    assert np.array_equal(sets[:1000], usual[:1000])
    later = np.arange(1000, 1150), y[1000:]
    assert sets[later].mean() > 0.85 > usual[later].mean()
    assert model.predict_set(X[1000:], coverage=0.999).any(axis=1).all()


def test_only_a_real_later_time_is_later_and_a_file_knows_it(tmp_path):
    X, y = sales(0.02, 400)
    X = np.column_stack([np.r_[np.arange(390), [9999, np.nan] * 5], X["price"]])
    model, plain = (BreimanForestRegressor(50, time_feature=t).fit(X, y) for t in (0, None))
    skstump.save(model, tmp_path / "model")
    rows = np.column_stack([[389, 390, 9999, np.nan], np.zeros(4)])
    intervals = skstump.load(tmp_path / "model").predict_interval(sparse.csr_array(rows))
    assert (intervals != plain.predict_interval(rows)).any(axis=1).tolist() == [0, 1, 0, 0]


def test_light_rows_have_no_say():
    X, y = sales(0.0)
    is_junk = (np.arange(1100) > 600) & (np.arange(1100) % 4 == 0)
    model = BreimanForestRegressor(100).fit(X, y + 20 * is_junk, np.where(is_junk, 1e-6, 1))
    assert model.forward_score_ > 0.6
    assert model.history_.out_of_bag.forward.calibration.sizes.max() < 0.2


def test_one_heavy_row_does_not_decide_later_intervals_or_sets():
    X, y = sales(0.0, 1600)
    weights, labels = np.where(np.arange(1000) == 900, 1000, 1), (y > 0).astype(int)
    model = BreimanForestRegressor(60).fit(X[:1000], y[:1000], weights)
    assert np.isfinite(model.forward_score_) and covered(model, X[1000:], y[1000:]) > 0.85
    model = BreimanForestClassifier(60).fit(X[:1000], labels[:1000], weights)
    assert model.history_.out_of_bag.forward.calibration.overall.size > 100


def test_a_blends_margin_is_enough_for_the_worst_period():
    """The level jumps for a twentieth of the tested rows, which is a sixth of one period."""
    X, y = sales(0.0)
    y[800:824] += 6
    model = skstump.BlendedForestRegressor(30).fit(X[:1000], y[:1000])
    assert covered(model, X[1000:], y[1000:] + 4) > 0.8


def test_later_targets_may_lie_below_their_offset():
    X, y = sales(0.0)
    budget = np.random.default_rng(1).uniform(50, 100, len(y))
    X, y = X.assign(budget=budget), budget + y - 5
    model = skstump.BlendedForestRegressor(20, offset="budget").fit(X[:1000], y[:1000])
    assert covered(model, X[1000:], y[1000:]) > 0.8
    assert np.diff(model.predict_interval(X[1000:])).mean() < 2.5


def test_later_margins_are_in_proportion_to_the_exposure():
    X, y = sales(0.005)
    X, y = X.assign(years=100.0), 100 * np.exp(y / 4)
    model = skstump.BlendedForestRegressor(20, loss="gamma", exposure="years")
    intervals = model.fit(X[:1000], y[:1000]).predict_interval(X[1000:])
    assert covered(model, X[1000:], y[1000:]) > 0.85
    assert model.predict_interval(X[1000:].assign(years=1.0)) == pytest.approx(intervals / 100)


def test_later_shares_stay_shares():
    X, y = sales(0.004)
    model = skstump.BlendedForestRegressor(20, loss="log_loss")
    model.fit(X[:1000], special.expit(y[:1000]))
    assert model.predict_interval(X[1000:], coverage=0.99).max() == 1


def test_later_counts_keep_their_sign_but_may_pass_the_highest():
    X, y = sales(0.02)
    y = np.exp(y / 10)
    model = BreimanForestRegressor(50, max_samples=700, bootstrap=False).fit(X[:1000], y[:1000])
    low, high = model.predict_interval(X[1000:]).T
    assert low.min() >= 0 and high.max() > y[:1000].max()


@pytest.mark.parametrize("make", REGRESSORS + CLASSIFIERS)
def test_a_target_that_was_constant_until_lately(make):
    X, y = sales(0.0, 220)[0], (np.arange(220) > 180).astype(int)
    model = make(20).fit(X[:200], y[:200])
    results = (model.predict_set if make in CLASSIFIERS else model.predict_interval)(X[200:])
    assert np.isfinite(model.forward_score_) and (results[:, 1] >= 1 - 1e-9).all()


def test_several_outputs_get_a_score():
    X, y = sales(0.0, 300)
    assert BreimanForestRegressor(50).fit(X, np.column_stack([y, -y])).forward_score_ > 0.5


@pytest.mark.parametrize(
    ("change", "parameters", "reason"),
    [
        (lambda X: X, {"time_feature": None}, "time_feature=None"),
        (lambda X: X, {"oob_score": False}, "oob_score=False"),
        (lambda X: X[["price"]], {}, "no column of dates"),
        (lambda X: X[:60], {}, "too few rows"),
        (lambda X: X.assign(day=X.day[0]), {}, "distinct times"),
    ],
)
def test_says_why_there_is_no_forward_score(change, parameters, reason):
    X, y = sales(0.0, 200)
    model = BreimanForestRegressor(10, **parameters).fit(change(X), y[: len(change(X))])
    with pytest.raises(AttributeError, match=reason):
        _ = model.forward_score_


@pytest.mark.parametrize("time_feature", ["week", 7, "shop", True, ["day"]])
def test_a_bad_time_feature_is_refused(time_feature):
    X, y = sales(0.0, 20)
    with pytest.raises(ValueError, match="time_feature"):
        BreimanForestRegressor(time_feature=time_feature).fit(X.assign(shop=["a", "b"] * 10), y)
