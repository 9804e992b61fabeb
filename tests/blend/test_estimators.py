"""The blended estimators, as a user meets them."""

import pickle
import tracemalloc

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.metrics import log_loss, r2_score
from sklearn.model_selection import cross_val_predict
from sklearn.utils.estimator_checks import parametrize_with_checks

from skstump import (
    BlendedForestClassifier,
    BlendedForestRegressor,
    BreimanForestRegressor,
    StumpBoostRegressor,
)
from tests.blend.tasks import KINDS, fitted, make_model, raw_scores, table, target

WEIGHTS = "The folds and the bags draw rows whatever their weight."


@parametrize_with_checks(
    [
        BlendedForestRegressor(8, n_jobs=1),
        BlendedForestRegressor(8, loss="gamma", n_jobs=1),
        BlendedForestClassifier(8, n_jobs=1),
    ],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": WEIGHTS for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_accepts_it(estimator, check):
    check(estimator)


def test_it_beats_its_relatives_and_knows_its_own_error():
    X, y = make_friedman1(3000, noise=1, random_state=0)
    train, test = slice(1000), slice(1000, None)
    models = BlendedForestRegressor(), BreimanForestRegressor(100), StumpBoostRegressor()
    ours, *others = (model.fit(X[train], y[train]).score(X[test], y[test]) for model in models)
    assert ours > max(others) + 0.01
    assert models[0].oob_score_ == pytest.approx(r2_score(y[train], models[0].oob_prediction_))
    assert ours - 0.04 < models[0].oob_score_ < ours + 0.005
    importances = models[0].feature_importances_
    assert importances.sum() == pytest.approx(1)
    assert importances[:5].min() > importances[5:].max()
    low, high = models[0].predict_interval(X[test]).T
    assert 0.87 < np.mean((low <= y[test]) & (y[test] <= high)) < 0.94


def test_it_follows_a_slanted_boundary_with_calibrated_probabilities():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((5000, 6))
    chance = 1 / (1 + np.exp(-X.sum(axis=1)))
    y = rng.random(5000) < chance
    model = BlendedForestClassifier(40).fit(X[:1000], y[:1000])
    X, y, chance = X[1000:], y[1000:], chance[1000:]
    assert log_loss(y, model.predict_proba(X)) < 1.05 * log_loss(y, chance)
    sets = model.predict_set(X, coverage=0.9, by_class=False)
    assert sets.any(axis=1).all()
    assert sets[np.arange(4000), y.astype(int)].mean() == pytest.approx(0.9, abs=0.025)


@pytest.mark.parametrize("shape", [(60, 200), (200, 3), (600, 15)])
def test_noise_teaches_it_nothing(shape):
    rng = np.random.default_rng(0)
    X, new = rng.standard_normal(shape), rng.standard_normal((500, shape[1]))
    regressor = BlendedForestRegressor(40).fit(X, rng.standard_normal(len(X)))
    assert regressor.oob_score_ < 0.1
    assert regressor.predict(new).var() < 0.04
    classifier = BlendedForestClassifier(40).fit(X, np.arange(len(X)) % 2)
    assert -np.log(classifier.predict_proba(new)).mean() < 1.04 * np.log(2)


def test_it_beats_a_constant_on_rare_positives_and_on_weighted_claim_rates():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(18, 80, 4000), rng.integers(2, size=(4000, 5))])
    risk = 0.1 * np.exp((45 - X[:, 0]) / 50 + 0.4 * (X[:, 1] - X[:, 2]))
    exposure = rng.uniform(0.02, 1, 4000)
    rates = rng.poisson(risk * exposure) / exposure
    predictions = [
        BlendedForestRegressor(40).fit(X, rates, exposure).predict(X),
        BlendedForestClassifier(40).fit(X, rng.random(4000) < risk).predict_proba(X)[:, 1],
    ]
    for predicted in predictions:
        assert np.mean((predicted - risk) ** 2) < 0.6 * risk.var()


@pytest.mark.parametrize("by_groups", [True, False])
def test_rows_of_a_group_and_copies_do_not_vouch_for_each_other(by_groups):
    rng = np.random.default_rng(0)
    groups = np.arange(600) // 6
    X, y = rng.random((100, 4))[groups], rng.standard_normal(100)[groups]
    X += by_groups * 1e-3 * rng.random(X.shape)
    model = BlendedForestRegressor(24).fit(X, y, groups=groups if by_groups else None)
    assert model.oob_score_ < 0.1


@pytest.mark.parametrize("kind", KINDS)
def test_contributions_add_up_to_the_raw_score(kind):
    model, X = fitted(kind), table(60, seed=1)
    parts, raw = model.contributions(X), raw_scores(model, X)
    assert parts.shape == (60, X.shape[1], *raw.shape[1:])
    np.testing.assert_allclose(parts.sum(axis=1) + model.intercept_, raw, atol=1e-6)
    assert not parts[:, X.columns.get_loc("constant")].any()


@pytest.mark.parametrize("kind", KINDS)
def test_the_bits_depend_on_the_seed_alone(kind, monkeypatch):
    monkeypatch.setattr("skstump._parallel.NANOSECONDS_A_THREAD", 1)
    X, new = table(), table(200, seed=1)
    expected = raw_scores(fitted(kind), new)
    threaded = make_model(kind, n_jobs=3).fit(X, target(X, kind))
    for model in (threaded, pickle.loads(pickle.dumps(threaded))):
        np.testing.assert_array_equal(raw_scores(model, new), expected)
    singly = [raw_scores(threaded, new[i : i + 1])[0] for i in range(20)]
    np.testing.assert_array_equal(singly, expected[:20])
    reseeded = make_model(kind, random_state=1).fit(X, target(X, kind))
    assert not np.array_equal(raw_scores(reseeded, new), expected)


def test_other_processes_give_the_same_bits():
    X = table()
    with joblib.parallel_config("loky"):
        model = make_model("number", n_jobs=2).fit(X, target(X, "number"))
    np.testing.assert_array_equal(model.predict(X), fitted("number").predict(X))


@pytest.mark.parametrize("kind", ["number", "two classes"])
@pytest.mark.parametrize("direction", [1, -1])
def test_a_constraint_holds_for_the_whole_model(kind, direction):
    X = table()
    model = make_model(kind, monotonic_cst={"a": direction}).fit(X, target(X, kind))
    sweep = np.array([raw_scores(model, X[:80].assign(a=a)) for a in np.linspace(-3, 3, 40)])
    assert (direction * np.diff(sweep, axis=0) >= -1e-12).all()
    assert direction < 0 or (sweep[-1] > sweep[0]).all()


@pytest.mark.parametrize("kind", KINDS)
def test_a_sparse_table_gives_as_good_a_model(kind):
    X = table()
    y, dense = target(X, kind), X[["a", "b", "c"]].fillna(0).to_numpy(copy=True)
    dense[np.abs(dense) < 0.3] = 0
    model = make_model(kind).fit(sparse.csr_array(dense), y)
    assert model.oob_score_ == pytest.approx(make_model(kind).fit(dense, y).oob_score_, abs=0.04)
    for method in (model.predict, model.contributions):
        np.testing.assert_allclose(method(sparse.csr_array(dense[:50])), method(dense[:50]))


@pytest.mark.parametrize("scale", [2.0**-900, 2.0**900])
def test_the_units_do_not_matter(scale):
    X = table()
    model = make_model("number").fit(X.assign(a=X.a * scale), target(X, "number") * scale)
    predicted = model.predict(X.assign(a=X.a * scale)) / scale
    np.testing.assert_allclose(predicted, fitted("number").predict(X), atol=1e-9)


def test_predictions_stay_within_the_targets_and_probabilities_above_zero():
    X = np.random.default_rng(0).random((400, 3))
    y, far = (X.sum(axis=1) > 1.5) * 1.0, np.vstack([X, 1e300 * (X - 0.5)])
    predicted = BlendedForestRegressor(24).fit(X, y).predict(far)
    assert (predicted.min(), predicted.max()) == (0, 1)
    probabilities = BlendedForestClassifier(24).fit(y[:, None], y).predict_proba(far[:, :1])
    assert 0 < probabilities.min() < 0.01
    assert probabilities.max() < 1


@pytest.mark.parametrize("n_rows", [1, 2, 3, 5])
def test_tiny_and_constant_tables(n_rows):
    steps = np.arange(n_rows, dtype=float)
    for X in (np.column_stack([steps, -steps]), np.ones((n_rows, 2))):
        constant = BlendedForestRegressor().fit(X, np.full(n_rows, 0.1))
        assert constant.members_ == {}
        assert (constant.predict(X) == 0.1).all()
        assert not constant.contributions(X).any()
        assert np.isfinite(BlendedForestRegressor().fit(X, steps).predict(X)).all()
        probabilities = BlendedForestClassifier().fit(X, np.arange(n_rows)).predict_proba(X)
        assert probabilities.shape == (n_rows, n_rows)
        np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_rows_of_no_weight_are_as_if_absent():
    X = table()
    y, weights = target(X, "number"), np.arange(len(X)) % 3
    model = make_model("number").fit(X, np.where(weights, y, 1e9), weights)
    kept = weights > 0
    without = make_model("number").fit(X[kept], y[kept], weights[kept])
    np.testing.assert_array_equal(model.predict(X), without.predict(X))
    np.testing.assert_array_equal(np.isnan(model.oob_prediction_), ~kept)


def test_class_weight_moves_the_probabilities():
    X = np.random.default_rng(0).random((500, 2))
    y = np.arange(500) % 10 == 0
    for class_weight, share in [(None, 0.1), ("balanced", 0.5)]:
        model = BlendedForestClassifier(24, class_weight=class_weight).fit(X, y)
        assert model.predict_proba(X + 0.01)[:, 1].mean() == pytest.approx(share, abs=0.06)


def test_a_member_that_adds_nothing_is_not_kept():
    X = np.random.default_rng(0).standard_normal((1500, 3))
    model = BlendedForestRegressor(40).fit(X, X.prod(axis=1))  # no column or pair tells anything
    assert "stumps" not in model.members_
    assert len(model.fitted_.terms) == len(model.members_) > 0


def test_quantiles_in_the_constructor_reach_cross_validation():
    X = table()
    y = target(X, "number")
    low, high = cross_val_predict(make_model("number", quantiles=[0.1, 0.9]), X, y, cv=2).T
    assert 0.7 < np.mean((low <= y) & (y <= high)) < 0.92


def test_an_interrupted_refit_leaves_the_model_as_it_was(monkeypatch):
    X = table()
    model = pickle.loads(pickle.dumps(fitted("number")))

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("skstump._learners.blend.fit.weigh_members", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X[["a", "b"]], X.a)
    np.testing.assert_array_equal(model.predict(X), fitted("number").predict(X))


def test_only_verbose_prints(capsys):
    X = table(100)
    make_model("number").fit(X, X.a)
    assert capsys.readouterr().out == ""
    make_model("number", verbose=1).fit(X, X.a)
    assert "tree" in capsys.readouterr().out


@pytest.mark.parametrize(
    "setting", [{"n_estimators": 0}, {"n_jobs": 0}, {"verbose": "yes"}, {"quantiles": 1.5}]
)
def test_a_bad_parameter_is_named(setting):
    model = clone(make_model("number")).set_params(**setting)
    with pytest.raises(ValueError, match=next(iter(setting))):
        model.fit(pd.DataFrame({"a": [1, 2]}), [1, 2])


def test_one_group_is_refused():
    with pytest.raises(ValueError, match="groups must have at least two"):
        BlendedForestRegressor().fit([[1], [2], [3]], [1, 2, 3], groups=[7, 7, 7])


@pytest.mark.parametrize("seed", range(24))
def test_awkward_tables_give_finite_answers_that_add_up(seed):
    rng = np.random.default_rng(seed)
    n_rows = int(rng.choice([4, 12, 60, 300]))
    columns = {
        "heavy": rng.standard_cauchy(n_rows) * 10.0 ** rng.integers(-200, 200),
        "endless": np.where(rng.random(n_rows) < 0.2, np.inf, rng.random(n_rows)),
        "narrow": rng.random(n_rows).astype(np.float32),
        "twin": np.arange(n_rows),
        "other twin": np.arange(n_rows),
        "empty": np.full(n_rows, np.nan),
        "flag": rng.random(n_rows) < 0.05,
        "level": rng.choice(list("abc"), n_rows),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(99, size=n_rows), "D"),
    }
    X = pd.DataFrame(columns)[rng.permutation(list(columns))[: rng.integers(1, 10)]]
    weights = [None, rng.lognormal(0, 8, n_rows), np.arange(n_rows) % 3][seed // 3 % 3]
    signal = X.rank(method="dense").fillna(0).to_numpy(float).sum(axis=1).argsort().argsort()
    y = [np.exp(30 * signal / n_rows), signal >= n_rows - 2, signal * 5 // n_rows][seed % 3]
    model = make_model(KINDS[seed % 3]).fit(X, y, weights)
    raw, parts = raw_scores(model, X), model.contributions(X)
    assert np.isfinite(raw).all()
    tolerance = 1e-6 * max(np.abs(raw).max(), 1)
    np.testing.assert_allclose(parts.sum(axis=1) + model.intercept_, raw, atol=tolerance)


def test_the_stumps_lead_on_an_additive_target():
    rng = np.random.default_rng(0)
    X = rng.random((1000, 12))
    model = BlendedForestRegressor().fit(X, np.sin(9 * X).sum(axis=1) + rng.normal(0, 0.5, 1000))
    assert model.members_["stumps"] > 0.8
    assert model.oob_score_ > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_a_few_large_groups_of_noise_teach_nothing(seed):
    rng, groups = np.random.default_rng(seed), np.arange(1400) // 35
    X = rng.normal(size=(40, 30))[groups] + 0.01 * rng.normal(size=(1400, 30))
    model = BlendedForestRegressor(48).fit(X, rng.normal(size=40)[groups], groups=groups)
    assert model.predict(rng.normal(size=(500, 30))).var() < 0.04


def test_the_stumps_of_a_long_table_have_pairs():
    X, y = make_friedman1(1200, noise=1, random_state=0)
    model = BlendedForestRegressor(40).fit(X, y)
    stumps = model.fitted_.terms[list(model.members_).index("stumps")].function
    assert [0, 1] in stumps.pair_features.tolist()
    assert np.allclose(model.intercept_ + model.contributions(X[:9]).sum(1), model.predict(X[:9]))


def test_contributions_of_many_classes_are_found_a_few_rows_at_a_time(monkeypatch):
    X = np.random.default_rng(0).normal(size=(600, 10))
    model = BlendedForestClassifier(16, n_jobs=1).fit(X, X.sum(axis=1).argsort().argsort() // 10)
    model.contributions(X[:64])  # so that compiling is not measured
    tracemalloc.start()
    parts = model.contributions(X[:64])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6
    for cells in (1, 2**30):
        monkeypatch.setattr("skstump._model.terms._PARTS_AT_ONCE", cells)
        np.testing.assert_allclose(model.contributions(X[:64]), parts, atol=1e-9)
