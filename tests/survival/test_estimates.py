"""Curves, risks and scores, against what they estimate."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from skstump import BreimanForestSurvival, StumpBoostSurvival
from skstump._input.follow_up import open_follow_up
from skstump._learners.survival import concordance
from skstump.inspection import oob_curve, oob_drop_importance, oob_permutation_importance
from tests.survival.tasks import both, cox, follow, harrell, kaplan_meier, make_table, outcome


@pytest.mark.parametrize("seed", range(6))
def test_concordance_counts_every_pair(seed):
    rng = np.random.default_rng(seed)
    y = follow(np.zeros(200), rng, decimals=seed % 3)
    risk = rng.integers(9, size=200) + rng.choice([0, 4e-9, 1e-7], 200)
    weights = rng.exponential(size=200) if seed % 2 else np.ones(200)
    assert concordance(open_follow_up(y), risk, weights) == pytest.approx(harrell(y, risk, weights))


@both
@pytest.mark.parametrize("decimals", [0, 1, 12])
def test_without_a_useful_column_the_curve_is_kaplan_and_meiers(make, decimals):
    rng, X = np.random.default_rng(0), np.zeros((300, 1))
    y, weights = follow(X[:, 0], rng, decimals), rng.uniform(0.5, 2, 300)
    model = make()
    if "bootstrap" in model.get_params():
        model.set_params(bootstrap=False)
    times = np.concatenate([y.time, np.nextafter(y.time, 0), [0, 99]])
    curve = model.fit(X, y, weights, groups=range(300)).predict_survival(X[:1], times)[0]
    assert_allclose(curve, kaplan_meier(y, times, weights), atol=1e-5)


def test_a_leaf_has_its_own_curve_even_where_most_times_tie():
    rng, X = np.random.default_rng(0), np.repeat([[0], [1]], 500, axis=0)
    time = rng.geometric(np.where(X[:, 0], 0.6, 0.2))
    y = outcome(time <= 3, time.clip(0, 3))
    curves = (
        BreimanForestSurvival(1, bootstrap=False).fit(X, y).predict_survival([[0], [1]], [1, 2, 3])
    )
    expected = [kaplan_meier(half, [1, 2, 3]) for half in (y[:500], y[500:])]
    assert_allclose(curves, expected, atol=1e-5)


def test_the_forests_curves_cross_where_the_true_ones_do():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(4000, 3))
    y = outcome(np.ones(4000), rng.weibull(np.where(X[:, 0], 4, 0.8)))
    times = np.array([0.3, 0.7, 1.5])
    curves = BreimanForestSurvival(30).fit(X, y).predict_survival([[0, 0, 0], [1, 0, 0]], times)
    assert_allclose(curves, np.exp(-(times ** np.array([[0.8], [4]]))), atol=0.06)


@both
def test_curves_never_rise_and_depend_on_no_batch_or_thread(make):
    X, y = make_table(1500)
    times = np.sort(np.concatenate([[0], y.time, np.nextafter(y.time, 0)]))
    curves = make().fit(X, y).predict_survival(X[:50], times)
    assert (np.diff(curves) <= 0).all() and (curves[:, 0] == 1).all() and curves.min() >= 0
    other = make(n_jobs=2).fit(X, y)
    assert_array_equal(other.predict_survival(X[7:8], times[::-1])[0, ::-1], curves[7])
    assert_array_equal(
        other.predict_survival(np.tile(X, (30, 1)), times[::500])[:50], curves[:, ::500]
    )


def test_a_baseline_of_many_times_is_small_and_close():
    X, sizes = np.zeros((20_000, 1)), []
    for decimals in (3, 12):
        y = follow(X[:, 0], np.random.default_rng(0), decimals)
        model = StumpBoostSurvival(1).fit(X, y)
        sizes.append(len(pickle.dumps(model)))
    assert sizes[1] < 1.1 * sizes[0] < 20_000
    times, order = np.linspace(0, 3, 50), np.argsort(y.time)
    exact = np.append(1, np.cumprod(1 - y.event[order] / np.arange(len(y), 0, -1)))
    expected = exact[y.time[order].searchsorted(times, "right")]
    assert_allclose(model.predict_survival(X[:1], times)[0], expected, atol=0.002)


@pytest.mark.parametrize(("effect", "decimals"), [(0.1, 12), (0.7, 1), (-3, 12)])
def test_the_booster_on_one_flag_is_coxs_model(effect, decimals):
    rng = np.random.default_rng(0)
    X, weights = rng.integers(2, size=(300, 1)), rng.uniform(0.5, 2, 300)
    y = follow(effect * X[:, 0], rng, decimals)
    model = StumpBoostSurvival(50, learning_rate=1, l2_regularization=0).fit(X, y, weights)
    assert_allclose(np.diff(model.predict([[0], [1]])), cox(X, y, weights)[0], atol=1e-5)
    assert np.average(model.predict(X), weights=weights) == pytest.approx(0, abs=1e-9)


def test_the_booster_on_several_flags_is_close_to_coxs_model():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(400, 3))
    y = follow(X @ [2, -1, 0.3], rng)
    model = StumpBoostSurvival(200, learning_rate=1).fit(X, y)
    assert_allclose(model.predict(np.eye(3)) - model.predict([[0, 0, 0]]), cox(X, y)[0], atol=0.003)


def test_an_offset_is_added_to_the_risk():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(1000, 1, 2000), rng.integers(2, size=2000)])
    model = StumpBoostSurvival(offset=0).fit(X, follow(X.sum(axis=1) - 1000, rng))
    rows = [[1000, 0], [1001, 0], [1001, 1]]
    assert np.diff(model.predict(rows)).tolist() == [pytest.approx(1), pytest.approx(1, abs=0.15)]
    assert model.predict_survival(rows, [1])[0] == pytest.approx(np.exp(-1), abs=0.05)


@pytest.mark.parametrize("cause", ["when", "remark"])
def test_features_are_derived_for_what_the_offset_leaves(cause):
    rng, n = np.random.default_rng(0), 1500
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n), "D")
    words = rng.choice(["calm", "pale", "weak", "tall", "old", "new", "dry", "tired"], (n, 5))
    table = pd.DataFrame({"when": days, "remark": [" ".join(row) for row in words]})[[cause]]
    effect = 1.0 * (days.day_of_week > 4 if cause == "when" else (words == "weak").any(axis=1))
    table["earlier"] = 1000 + effect

    right = StumpBoostSurvival(offset="earlier").fit(table, follow(effect, rng))
    assert not right.schema_.derived
    wrong = clone(right).fit(table, follow(np.zeros(n), rng), np.arange(n) % 5)
    assert np.polyfit(effect, wrong.predict(table), 1)[0] == pytest.approx(0, abs=0.3)


def test_the_booster_has_pairs_and_bins():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    y = follow(X[:, 0] + 2.0 * (X[:, 0] * X[:, 1] > 0), rng)
    model = StumpBoostSurvival(interactions=1).fit(X, y)
    assert list(model.pair_functions_) == [(0, 1)]
    assert_allclose(list(model.staged_predict(X))[-1], model.predict(X))
    binned = StumpBoostSurvival(max_bins=3).fit(X, y)
    assert len(binned.step_functions_[0].thresholds) == 2


@both
def test_a_constraint_binds_the_risk(make):
    X, y = make_table()
    grid = np.column_stack([np.linspace(-3, 3, 200), np.zeros((200, 2))])
    rises = np.diff(make(monotonic_cst=[1, 0, 0]).fit(X, y).predict(grid))
    assert rises.min() >= 0 and rises.sum() > 1


@both
def test_times_that_a_column_orders_exactly_stay_finite(make):
    X = np.arange(200.0)[:, None]
    model = make().fit(X, y := outcome(np.ones(200), X[:, 0]))
    assert model.score(X, y) > 0.9 and np.isfinite(model.predict_survival(X, [0, 50, 500])).all()


def test_out_of_bag_results_are_honest():
    X, y = make_table(600)
    weights = np.arange(600) % 3
    forest = BreimanForestSurvival(100).fit(X, y, weights)
    kept = weights > 0
    assert np.isnan(forest.oob_prediction_[~kept]).all()
    assert forest.oob_score_ == pytest.approx(
        harrell(y[kept], forest.oob_prediction_[kept], weights[kept])
    )
    result = oob_permutation_importance(forest, X, y)
    assert (result.importances_mean > 2 * result.importances_std).tolist() == [True, True, False]
    strong, _, noise = oob_drop_importance(forest, X, y).p_values
    assert strong < 0.05 < noise
    assert np.diff(oob_curve(forest, X, y)[[0, -1]]) < 0
    with pytest.raises(ValueError, match="the data that the forest was fitted on"):
        oob_permutation_importance(forest, X, y[::-1])

    noise = np.random.default_rng(1).normal(size=(600, 3))
    for copies in (1, 3):
        forest.fit(noise.repeat(copies, axis=0), y.repeat(copies))
        assert forest.oob_score_ == pytest.approx(0.5, abs=0.05)
    jittered = noise.repeat(3, axis=0) + np.linspace(0, 1e-3, 1800)[:, None]
    assert forest.fit(jittered, y.repeat(3), groups=np.arange(1800) // 3).oob_score_ < 0.55


def test_a_warm_start_gives_the_forest_of_one_fit():
    X, y = make_table()
    whole = BreimanForestSurvival(90).fit(X, y)
    warm = (
        BreimanForestSurvival(20, warm_start=True).fit(X, y).set_params(n_estimators=90).fit(X, y)
    )
    assert_array_equal(warm.predict_survival(X, [0.5, 1]), whole.predict_survival(X, [0.5, 1]))
    assert_array_equal(warm.oob_prediction_, whole.oob_prediction_)
    with pytest.raises(ValueError, match="data and sampling of the first fit"):
        warm.set_params(n_estimators=99).fit(X[1:], y[1:])


def test_a_leafs_risk_is_its_events_over_those_expected_shrunk_to_its_parents():
    X, y = make_table(300, decimals=1)
    forest = BreimanForestSurvival(2, max_depth=3).fit(X, y)
    at_risk = y.time[:, None] >= y.time[y.event]
    expected = at_risk @ (1 / at_risk.sum(axis=0))
    tree, rows = forest.forest_.trees[1], np.unique(forest.estimators_samples_[1])

    def check(node, rows, ratio):
        if node >= len(tree.left):
            assert tree.leaves[node - len(tree.left)] == pytest.approx(ratio)
            return
        goes_left = X[rows, tree.feature.ravel()[node]] < tree.threshold[node]
        for child, own in [
            (tree.left[node], rows[goes_left]),
            (tree.right[node], rows[~goes_left]),
        ]:
            check(child, own, (y.event[own].sum() + 3) / (expected[own].sum() + 3 / ratio))

    check(0, rows, 1.0)


@both
@pytest.mark.parametrize("decimals", [0, 1])
def test_a_life_table_of_counts_is_read_as_its_rows(make, decimals):
    rng = np.random.default_rng(decimals)
    X = rng.integers(2, size=(3000, 2))
    y = follow(X @ [1, 0.5], rng, decimals)
    lines, counts = np.unique(np.column_stack([X, y.event, y.time]), axis=0, return_counts=True)
    merged = make().fit(lines[:, :2], outcome(*lines[:, 2:].T), counts)
    assert_allclose(merged.predict(X), make().fit(X, y).predict(X), atol=0.06)


@pytest.mark.parametrize(
    "model",
    [
        BreimanForestSurvival(
            1, bootstrap=False, max_features=None, max_depth=2, min_samples_split=2
        ),
        StumpBoostSurvival(10),
    ],
    ids=["forest", "booster"],
)
def test_whole_weights_give_the_curves_of_repeated_rows(model):
    (X, y), counts = make_table(120, decimals=1), np.arange(120) % 4
    curves = model.set_params(min_samples_leaf=1).fit(X, y, counts).predict_survival(X, [0.3, 1])
    model.fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(model.predict_survival(X, [0.3, 1]), curves, atol=1e-5)
