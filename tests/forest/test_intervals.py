import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skstump import BlendedForestRegressor, BreimanForestRegressor, DebiasedForestRegressor
from skstump._model.votes import Poll, Votes
from tests.forest.reference import predict_trees

REGRESSORS = [BreimanForestRegressor, DebiasedForestRegressor]


def uneven(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((n, 5))
    return X, 6 * np.sin(3 * X[:, 1]) + 4 * X[:, 2] + (0.3 + 2 * X[:, 0]) * rng.normal(size=n)


def covered(interval, y):
    return (interval[:, 0] <= y) & (y <= interval[:, 1])


def test_the_walk_finds_the_moments_of_the_trees():
    X, y = uneven(300)
    forest = BreimanForestRegressor(30).fit(X, y + 1e9).forest_
    poll = Poll(forest.walker, 300, unit=2.0)
    poll.add(X, range(30), n_jobs=1)
    deviations = (predict_trees(forest, X) - forest.predict(X)) / 2
    assert poll.close(30).variance == pytest.approx((deviations**2).mean(axis=0), rel=1e-5)
    assert poll.close(30).third_moment == pytest.approx((deviations**3).mean(axis=0), abs=1e-4)


@pytest.mark.parametrize("estimator", REGRESSORS)
def test_intervals_cover_at_every_noise_level(estimator):
    (X, y), model = uneven(9000, seed=1), estimator().fit(*uneven(3000))
    inside = covered(model.predict_interval(X), y)
    assert 0.88 <= inside.mean() <= 0.92
    for third in np.array_split(np.argsort(X[:, 0]), 3):
        assert 0.85 <= inside[third].mean() <= 0.95


@pytest.mark.parametrize(("n_rows", "n_trees"), [(25, 200), (300, 10)])
def test_few_rows_or_trees_still_cover_on_average(n_rows, n_trees):
    X, y = uneven(500, seed=99)
    fits = (BreimanForestRegressor(n_trees).fit(*uneven(n_rows, seed)) for seed in range(60))
    assert 0.88 <= np.mean([covered(fit.predict_interval(X), y) for fit in fits]) <= 0.94


@pytest.mark.parametrize("estimator", REGRESSORS)
def test_quantiles_never_cross_and_do_not_depend_on_the_call(estimator):
    X, y = uneven(2500)
    model, levels = estimator(40).fit(X, y), np.r_[0.001, 0.004, np.linspace(0.01, 0.99, 30), 0.999]
    quantiles = model.predict(X, quantiles=levels)
    assert (np.diff(quantiles) >= 0).all()
    assert np.array_equal(model.predict(X, quantiles=levels[::-1]), quantiles[:, ::-1])
    assert np.array_equal(model.predict(X[:1], quantiles=0.004), quantiles[:1, 1])
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(X, quantiles=levels), quantiles)


@pytest.mark.parametrize("estimator", REGRESSORS)
@pytest.mark.parametrize("factor", [2.0**-700, 2.0**700])
def test_intervals_follow_the_scale_of_the_target(estimator, factor):
    X, y = uneven(500)
    plain, scaled = (estimator(30).fit(X, y * f).predict_interval(X) for f in (1, factor))
    assert scaled / factor == pytest.approx(plain)


def test_weights_choose_which_errors_count():
    rng = np.random.default_rng(0)
    loud = np.arange(2000) % 2
    X, y = rng.random((2000, 1)), rng.normal(size=2000) * (1 + 9 * loud)
    model = BreimanForestRegressor(100, min_samples_leaf=100).fit(X, y, np.where(loud, 1e-4, 1))
    quiet = covered(model.predict_interval(rng.random((20_000, 1))), rng.normal(size=20_000))
    assert 0.88 <= quiet.mean() <= 0.92


def test_a_constant_target_has_no_width():
    X = uneven(50)[0]
    assert (BreimanForestRegressor(20).fit(X, np.full(50, 3.0)).predict_interval(X) == 3).all()


def test_quantiles_pass_through_a_pipeline():
    X, y = uneven(100)
    pipeline = make_pipeline(StandardScaler(), BreimanForestRegressor(50)).fit(X, y)
    assert pipeline.predict(X, quantiles=[0.1, 0.5, 0.9]).shape == (100, 3)


def test_refusals_say_why():
    X, y = uneven(19)
    model = BreimanForestRegressor(50).fit(X, y)
    assert model.predict_interval(X, 0.9).shape == (19, 2)
    with pytest.raises(ValueError, match="need 39, and there are 19"):
        model.predict_interval(X, 0.95)
    for quantiles in ([0.0, 0.5], [5, 95], [], "median", [np.nan]):
        with pytest.raises(ValueError, match="quantiles must"):
            model.predict(X, quantiles=quantiles)
    with pytest.raises(ValueError, match="coverage must"):
        model.predict_interval(X, 90)
    with pytest.raises(ValueError, match="one column"):
        model.fit(X, np.column_stack([y, y])).predict_interval(X)
    with pytest.raises(ValueError, match="oob_score=False"):
        model.set_params(oob_score=False).fit(X, y).predict_interval(X)


@pytest.mark.parametrize("estimator", REGRESSORS)
def test_quantiles_pass_through_a_pipeline_under_metadata_routing(estimator):
    X, y = uneven(200)
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), estimator(20)).fit(X, y)
        assert pipeline.predict(X, quantiles=[0.1, 0.9]).shape == (200, 2)
        assert pipeline.predict(X).shape == (200,)


@pytest.mark.parametrize("estimator", REGRESSORS)
@pytest.mark.parametrize("wild", [1e6, 1e15])
def test_one_wild_target_does_not_widen_every_interval(estimator, wild):
    (X, y), (X_new, y_new) = uneven(2000), uneven(2000, seed=1)
    clean = estimator(100).fit(X, y).predict_interval(X_new)
    y[0] = wild
    interval = estimator(100).fit(X, y).predict_interval(X_new)
    assert np.median(np.diff(interval)) < 1.25 * np.median(np.diff(clean))
    assert covered(interval, y_new).mean() > 0.87


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("estimator", REGRESSORS)
@pytest.mark.parametrize("value", [0.0, 1e-9, 0.1, 1e58, 1e300])
def test_a_constant_target_of_any_size_is_its_own_interval(estimator, value):
    X, weights = uneven(150)
    model = estimator(10).fit(X, np.full(150, value), weights**2)
    assert np.allclose(model.predict_interval(X), value, rtol=1e-12, atol=0)
    assert len(model.forest_.trees) == 10


@pytest.mark.filterwarnings("error")
def test_the_smallest_level_is_refused_like_any_other():
    X, y = uneven(100)
    with pytest.raises(ValueError, match="Too few out-of-bag rows"):
        BreimanForestRegressor(10).fit(X, y).predict(X, quantiles=5e-324)


@pytest.mark.parametrize("estimator", REGRESSORS)
def test_the_constructor_s_quantiles_are_the_default(estimator):
    X, y = uneven(300)
    model = estimator(30, quantiles=0.8).fit(X, y)
    assert np.array_equal(model.predict(X), estimator(30).fit(X, y).predict(X, quantiles=0.8))
    assert model.predict_interval(X).shape == (300, 2)
    assert 0.72 < np.mean(y <= cross_val_predict(model, X, y)) < 0.88
    with pytest.raises(ValueError, match="quantiles must"):
        estimator(quantiles=80).fit(X, y)


@pytest.mark.parametrize("estimator", [*REGRESSORS, BlendedForestRegressor])
def test_several_quantiles_are_scored_by_the_mean(estimator):
    X, y = uneven(300)
    model, weights = estimator(10).fit(X, y), X[:, 0]
    of_mean = model.score(X, y, weights)
    assert model.set_params(quantiles=[0.1, 0.9]).score(X, y, weights) == of_mean
    assert model.set_params(quantiles=0.9).score(X, y) == r2_score(y, model.predict(X))


@pytest.mark.parametrize("estimator", REGRESSORS)
@pytest.mark.parametrize("sign", [1, -1])
def test_a_few_amounts_keep_their_sign(estimator, sign):
    X, y = uneven(60)
    interval = estimator(50).fit(X, sign * np.exp(y / 2)).predict_interval(uneven(500, seed=1)[0])
    assert (sign * interval >= 0).all()


def test_grades_narrow_an_interval_without_uncovering_a_row():
    (X, y), (X_new, y_new) = uneven(2000), uneven(2000, seed=1)
    y, y_new = np.round(y / 3), np.round(y_new / 3)
    model = BreimanForestRegressor(100).fit(X, y)
    interval, levels = model.predict_interval(X_new), np.array([0.05, 0.95])
    plain = replace(model.history_.out_of_bag.calibration, grades=np.zeros(0))
    plain = plain.predict(model.forest_, X_new, levels, n_jobs=1)
    assert np.array_equal(covered(interval, y_new), covered(plain, y_new))
    assert np.diff(interval).mean() < 0.9 * np.diff(plain).mean()
    assert (np.diff(model.predict(X_new, quantiles=np.arange(1, 50) / 50)) >= 0).all()


@pytest.mark.filterwarnings("error")
def test_dates_outside_the_training_period_are_warned_of():
    X = pd.DataFrame({"sold": pd.date_range("2021-01-01", periods=400), "x": uneven(400)[1]})
    model = BreimanForestRegressor(20).fit(X[50:300], X.x[50:300])
    model.predict_interval(X[50:305])
    model.predict(X[:50])
    model.predict_interval(X[300:])  # these have a calibration of their own
    for time_feature, rows in ((None, X[300:301]), ("auto", X[:50])):
        model.set_params(time_feature=time_feature).fit(X[50:300], X.x[50:300])
        with pytest.warns(UserWarning, match="100% of these rows .* 'sold'") as caught:
            model.predict_interval(rows)
        assert caught[0].filename == __file__


def test_the_calibration_keeps_nothing_by_row():
    calibration = BreimanForestRegressor(20).fit(*uneven(4000)).history_.out_of_bag.calibration
    errors = [cell.values for cell in (*calibration.cells, calibration.overall)]
    assert all((np.diff(values) >= 0).all() for values in errors)
    assert sum(map(len, errors)) < 1300
    arrays = [value for value in vars(calibration).values() if isinstance(value, np.ndarray)]
    assert max(array.size for array in arrays) < 20


@pytest.mark.parametrize("estimator", [BreimanForestRegressor, BlendedForestRegressor])
@pytest.mark.parametrize("shape", [lambda X: X.sum(axis=1), lambda X: np.sin(X).sum(axis=1)])
def test_intervals_cover_a_quiet_smooth_target(estimator, shape):
    shares = []
    for rng in map(np.random.default_rng, range(3)):
        X = rng.normal(size=(5000, 8))
        y = shape(X) + 0.25 * rng.normal(size=5000)
        interval = estimator().fit(X[:2000], y[:2000]).predict_interval(X[2000:])
        shares.append(covered(interval, y[2000:]).mean())
    assert 0.88 <= np.mean(shares) <= 0.92


def test_the_sampling_variance_is_that_of_a_few_trees_about_all():
    rng = np.random.default_rng(0)
    trees = rng.normal(size=(20_000, 10))
    few = Votes(trees[:, :4].mean(axis=1), np.full(20_000, 4), 1.0, trees[:, :4].var(axis=1))
    expected = np.mean((few.mean - trees.mean(axis=1)) ** 2)
    assert few.sampling_variance(10).mean() == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("estimator", [*REGRESSORS, BlendedForestRegressor])
def test_one_heavy_row_does_not_decide_the_intervals(estimator):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 4))
    y = X[:, 0] + rng.normal(size=6000)
    model = estimator(50).fit(X[:2000], y[:2000], sample_weight=np.r_[2000, np.ones(1999)])
    share = covered(model.predict_interval(X[2000:]), y[2000:]).mean()
    assert share == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("n_groups", [2, 3])
def test_a_few_groups_give_intervals_of_the_right_width(n_groups):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1800, 2))
    y = X[:, 0] + rng.normal(size=1800)
    model = BlendedForestRegressor(20).fit(X[:900], y[:900], groups=np.arange(900) % n_groups)
    assert np.diff(model.predict_interval(X[900:])).mean() == pytest.approx(3.3, rel=0.2)


def test_a_target_that_a_blend_tames_widens_no_interval():
    X, y = uneven(600)
    widest, y[0] = np.ptp(y), 1e6
    with pytest.warns(UserWarning, match="far from all others"):
        model = BlendedForestRegressor(20).fit(X, y)
    assert np.diff(model.predict_interval(X)).max() <= widest
    assert model.oob_score_ < 0.01
