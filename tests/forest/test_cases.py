"""Inputs that other libraries get wrong."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.metrics import r2_score

from skstump import BreimanForestClassifier, BreimanForestRegressor
from tests.forest.reference import check_exact

STEP = np.repeat([0.0, 1.0], 4)


def one_tree(estimator=BreimanForestRegressor, **options):
    defaults = {"bootstrap": False, "min_samples_leaf": 1, "max_features": None}
    return estimator(1, **defaults | options)


def column(values):
    return np.asarray(values)[:, None]


@pytest.mark.parametrize("x", [1.7e9 + np.arange(8), np.arange(8) * 1e-9, np.arange(8) * 5e-324])
@pytest.mark.parametrize(
    "y", [STEP, STEP * 1e-9, 1e8 + STEP, STEP * 1e200, STEP * 1e-300, (STEP - 0.5) * 1.7e308 * 2]
)
def test_scale_does_not_matter(x, y):
    assert np.array_equal(one_tree().fit(column(x), y).predict(column(x)), y)


@pytest.mark.parametrize("factor", [1e-200, 1e-9, 3.0, 1e200])
def test_rescaling_keeps_a_whole_forest(factor):
    X, y = make_friedman1(300, noise=1, random_state=0)
    X, y = np.round(X, 1), np.round(y)
    plain = BreimanForestRegressor(20).fit(X, y)
    scaled = BreimanForestRegressor(20).fit(X * factor, (y + 1000) * factor)
    in_bag = np.unique(plain.estimators_samples_[0])
    assert np.array_equal(scaled.apply(X * factor)[in_bag, 0], plain.apply(X)[in_bag, 0])
    assert scaled.feature_importances_ == pytest.approx(plain.feature_importances_)
    assert scaled.oob_score_ == pytest.approx(plain.oob_score_, abs=0.02)


@pytest.mark.parametrize(
    "x",
    [
        [1, np.nextafter(1, 2)],
        [1e308, 1.7e308],
        [-np.inf, np.inf],
        np.uint8([200, 250]),
        [7, np.nan],
    ],
)
def test_two_rows_are_separated(x):
    assert one_tree().fit(column(x), [0, 1]).predict(column(x)).tolist() == [0, 1]


def test_both_zeros_are_one_value():
    assert one_tree().fit([[-0.0], [0.0]], [0, 1]).predict([[-0.0], [0.0]]).tolist() == [0.5, 0.5]
    assert one_tree().fit([[-1], [1]], [0, 1]).predict([[-0.0], [0.0]]).tolist() == [1, 1]


def test_a_huge_target_does_not_hide_the_others():
    y = 1 + np.random.default_rng(0).normal(size=200) * 1e-3
    y[77] = 1e15
    X = column(np.arange(200))
    assert np.array_equal(one_tree().fit(X, y).predict(X), y)


def test_equality_goes_right():
    model = one_tree().fit([[0.1], [0.3]], [0, 1])
    (threshold,) = model.forest_.trees[0].threshold
    around = column([np.nextafter(threshold, 0), threshold, np.nextafter(threshold, 1)])
    assert model.predict(around).tolist() == [0, 1, 1]


def test_rare_ones():
    X, y = np.random.default_rng(0).random((200, 2)), np.arange(200) % 40 == 0
    check_exact(BreimanForestRegressor(5, max_features=None).fit(X, y), X, y)


def test_a_very_deep_tree():
    X = column(np.arange(1500))
    model = pickle.loads(pickle.dumps(one_tree().fit(X, X[:, 0] % 2)))
    assert np.array_equal(model.predict(X), X[:, 0] % 2)
    assert len(model.forest_.trees[0].leaves) == 1500


def test_an_extreme_row_at_the_edge_gets_no_small_leaf():
    X, y = column(np.arange(12)), np.r_[1000, np.zeros(11)]
    assert np.bincount(one_tree(min_samples_leaf=5).fit(X, y).apply(X)[:, 0]).tolist() == [5, 7]


def test_identical_columns_share_importance():
    x = np.random.default_rng(0).random(200)
    model = BreimanForestRegressor(max_features=None).fit(np.tile(column(x), 10), x)
    assert model.feature_importances_ == pytest.approx(0.1, abs=0.03)


def test_one_useful_column_among_constant_ones_is_found():
    X = np.zeros((8, 51))
    X[:, 37] = np.arange(8)
    assert np.array_equal(one_tree(max_features=1).fit(X, STEP).predict(X), STEP)


def test_rescaling_keeps_a_tree_of_categories():
    for seed in range(300):
        rng = np.random.default_rng(seed)
        X, y = rng.integers(9, size=(30, 2)), rng.integers(3, size=30)
        plain, scaled = (
            one_tree(categorical_features=[0], max_features=1).fit(X, target)
            for target in (y, y * 0.37 + 5)
        )
        assert np.array_equal(plain.apply(X), scaled.apply(X))


def test_row_order_does_not_break_ties():
    rng = np.random.default_rng(0)
    X, y = rng.integers(4, size=(300, 4)), rng.integers(3, size=300) * 0.1
    order, options = rng.permutation(300), {"max_features": 2}
    first, second = one_tree(**options).fit(X, y), one_tree(**options).fit(X[order], y[order])
    assert np.array_equal(first.apply(X), second.apply(X))


@pytest.mark.parametrize("estimator", [BreimanForestRegressor, BreimanForestClassifier])
@pytest.mark.parametrize(
    ("X", "y"),
    [([[1.0]], [3]), (column(np.arange(20)), [3] * 20), (np.full((20, 2), np.nan), [3] * 20)],
)
def test_nothing_to_learn(estimator, X, y):
    model = estimator(10).fit(X, y)
    assert np.array_equal(model.predict(X), y)
    assert not model.feature_importances_.any()


def test_xor_is_learned_through_a_split_of_no_gain():
    X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert one_tree(BreimanForestClassifier).fit(X, [0, 1, 1, 0]).predict(X).tolist() == [
        0,
        1,
        1,
        0,
    ]


def test_rows_never_out_of_bag_are_nan():
    rng = np.random.default_rng(0)
    X, y = rng.random((20, 2)), 100 + rng.normal(size=20)
    model = BreimanForestRegressor(2).fit(X, y)
    seen = model.oob_counts_ > 0
    assert 0 < seen.sum() < 20
    assert np.array_equal(np.isnan(model.oob_prediction_), ~seen)
    assert model.oob_score_ == pytest.approx(r2_score(y[seen], model.oob_prediction_[seen]))


@pytest.mark.parametrize("heavy", [1e4, 1e12])
def test_one_heavy_row(heavy):
    X, y, weights = column(np.arange(20)), np.arange(20.0), np.r_[heavy, np.ones(19)]
    model = BreimanForestRegressor(100, min_samples_leaf=1, max_features=None).fit(X, y, weights)
    assert np.abs(model.predict(X) - y).max() < 1
    assert model.oob_counts_[0] > 20
    check_exact(model.set_params(n_estimators=3).fit(X, y, weights), X, y, weights)


def test_a_common_factor_of_the_weights_changes_nothing():
    X, y = make_friedman1(100, random_state=0)
    model = BreimanForestRegressor(10, max_samples=0.5)
    assert np.array_equal(
        model.fit(X, y, np.full(100, 0.01)).predict(X), model.fit(X, y).predict(X)
    )
    weights = np.random.default_rng(0).random(100)
    assert np.allclose(
        model.fit(X, y, weights).predict(X), model.fit(X, y, weights * 1e-7).predict(X)
    )


def test_zero_weight_is_deletion():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(90), "c": rng.choice(list("abcd"), 90)})
    y, kept = rng.normal(size=90), ((X.c != "b") & (X.x > 0.2)).to_numpy()
    weighted = BreimanForestRegressor(20).fit(X, y, kept * 2.0)
    deleted = BreimanForestRegressor(20).fit(X[kept], y[kept])
    assert np.array_equal(weighted.predict(X), deleted.predict(X))
    assert np.array_equal(weighted.oob_prediction_[kept], deleted.oob_prediction_, equal_nan=True)
    assert kept[weighted.estimators_samples_[0]].all()


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("classify", [False, True])
def test_a_constraint_holds_against_a_tent(direction, classify):
    rng = np.random.default_rng(0)
    X = rng.random((600, 3))
    y = X[:, 1] - np.abs(X[:, 0] - 0.5) * 3 + 0.1 * rng.normal(size=600)
    X[rng.random(X.shape) < 0.2] = np.nan
    estimator = BreimanForestClassifier if classify else BreimanForestRegressor
    model = estimator(30, monotonic_cst=[direction, 0, 0]).fit(X, y > -0.2 if classify else y)
    grid = np.repeat(X[:40], 50, axis=0)
    grid[:, 0] = np.tile(np.linspace(-0.1, 1.1, 50), 40)
    steps = np.diff(model.forest_.predict(grid).reshape(40, 50)) * direction
    assert steps.min() >= 0
    assert steps.max() > 0


@pytest.mark.parametrize("n_levels", [3, 40, 300])
@pytest.mark.parametrize("estimator", [BreimanForestRegressor, BreimanForestClassifier])
def test_levels_are_fitted_exactly(n_levels, estimator):
    rng = np.random.default_rng(0)
    codes = np.tile(np.arange(n_levels + 1), 6)
    X = pd.DataFrame({"c": [f"v{code}" if code else None for code in codes]})
    y = rng.integers(5, size=n_levels + 1)[codes]
    model = one_tree(estimator).fit(X, y)
    assert np.array_equal(model.predict(X), y)


@pytest.mark.parametrize("n_levels", [1000, None])
@pytest.mark.parametrize("classify", [False, True])
def test_a_noise_column_of_many_levels_does_no_harm(n_levels, classify):
    X, y = make_friedman1(7000, 5, noise=1, random_state=0)
    rng, errors = np.random.default_rng(0), []
    codes = rng.integers(n_levels, size=7000) if n_levels else rng.permutation(7000)
    y = y > 14 if classify else y
    for noise in (codes, [f"id{code}" for code in codes]):
        table = pd.DataFrame(X).add_prefix("x").assign(noise=noise)
        model = (BreimanForestClassifier if classify else BreimanForestRegressor)(100)
        prediction = model.fit(table[:3000], y[:3000]).forest_.predict(table[3000:])
        errors.append(np.mean((prediction - y[3000:]) ** 2))
    assert errors[1] < 1.03 * errors[0]


@pytest.mark.parametrize("decimals", [1, 2, 17])
@pytest.mark.parametrize("fitted_on", [np.float32, np.float64])
def test_float32_rows_go_where_float64_rows_go(decimals, fitted_on):
    X = np.random.default_rng(0).normal(0, 30, (3000, 2)).round(decimals)
    model = BreimanForestRegressor(20).fit(X[:1000].astype(fitted_on), np.sin(X[:1000, 0]))
    assert np.array_equal(model.apply(X.astype(np.float32)), model.apply(X))


def test_the_unit_of_an_output_changes_no_split():
    X, y = make_friedman1(300, noise=1, random_state=0)
    Y = np.column_stack([y, X[:, 7], np.full(300, 5.0)])
    plain, scaled = (BreimanForestRegressor(10).fit(X, Y * units) for units in (1, [1e-9, 1e12, 3]))
    assert np.array_equal(plain.apply(X), scaled.apply(X))
    assert scaled.predict(X) == pytest.approx(plain.predict(X) * [1e-9, 1e12, 3], rel=1e-12, abs=0)
