"""max_bins, cuts and special_values."""

from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from skstump import StumpBoostClassifier, StumpBoostRegressor
from skstump._learners.bins.choice import round_thresholds
from skstump._learners.bins.merging import best_segments
from skstump.extractors import LinearCombinations
from skstump.losses import LogLoss


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("seed", range(20))
def test_the_segments_are_the_best_of_all(seed):
    rng = np.random.default_rng(seed)
    scores, weights = rng.normal(size=(9, 1 + seed % 3)), rng.random(9)
    counts, most, min_rows = rng.integers(1, 6, 9), rng.integers(2, 6), rng.integers(1, 9)

    def error(starts):
        runs = [slice(*ends) for ends in pairwise([0, *starts, 9])]
        if min(counts[run].sum() for run in runs) < min_rows:
            return np.inf
        gaps = [scores[run] - np.average(scores[run], 0, weights[run]) for run in runs]
        return (weights @ np.concatenate(gaps) ** 2).sum()

    found = best_segments(scores, weights, counts, most, min_rows)
    best = min(error(starts) for n in range(most) for starts in combinations(range(1, 9), n))
    assert len(found) < most and error(found) == pytest.approx(best)


def test_thresholds_are_short_and_divide_the_same_rows():
    values = np.array([0.89993, 0.90021, 24, 25, 1234, 4321, 5000, np.nextafter(5000, 6000)])
    thresholds = np.array([0.90007, 24.5, 2777.5, values[-1]])
    assert_array_equal(round_thresholds(thresholds, values), [0.9, 24.5, 3000, values[-1]])


@pytest.mark.parametrize(
    "options",
    [{}, {"n_estimators": 60}, {"loss": "quantile"}, {"loss": "huber"}, {"loss": "gamma"}],
)
def test_the_cuts_are_where_the_target_steps(rng, options):
    x = rng.random(3000)
    y = np.array([3, 6, 2, 9])[np.digitize(x, [0.04, 0.5, 0.93])] + rng.normal(size=3000) / 4
    model = StumpBoostRegressor(max_bins=4, **options).fit(x[:, None], y)
    assert_allclose(model.step_functions_[0].thresholds, [0.04, 0.5, 0.93], atol=0.003)


def test_rows_that_are_all_good_get_a_bin(rng):
    x = rng.random(4000)
    y = rng.random(4000) < np.where(x > 0.9, 1, 0.3 + 0.3 * x)
    model = StumpBoostClassifier(300, learning_rate=1, max_bins=2).fit(x[:, None], y)
    assert model.step_functions_[0].thresholds == pytest.approx(0.9, abs=0.005)
    expected_bad = model.predict_proba(x[x > 0.9, None])[:, 0].sum()
    assert expected_bad == pytest.approx(0.5, abs=0.05)  # and not the endless odds of none


def test_the_bins_go_where_the_weight_is(rng):
    x = rng.random(2000)
    model = StumpBoostRegressor(100, max_bins=2).fit(x[:, None], x, np.where(x > 0.6, 1, 1e-4))
    assert model.step_functions_[0].thresholds == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_levels_that_behave_alike_form_a_group(rng, n_classes):
    level = rng.integers(24, size=4000)
    y = np.where(rng.random(4000) < 0.7, level % n_classes, rng.integers(n_classes, size=4000))
    X = pd.DataFrame({"job": [f"job {i:02}" for i in level]})
    function = StumpBoostClassifier(max_bins=n_classes).fit(X, y).step_functions_["job"]
    scores = function.scores.reshape(-1, n_classes, function.scores[0].size)
    assert (scores == scores[0]).all() and len(np.unique(scores[0], axis=0)) == n_classes
    assert not np.any(function.missing) and not np.any(function.unseen)


@pytest.mark.parametrize("seed", range(3))
def test_a_level_of_few_rows_joins_the_neutral_group(seed):
    rng = np.random.default_rng(seed)
    grade = rng.integers(3, size=6000)
    is_bad = rng.random(6000) < np.array([0.05, 0.1, 0.2])[grade]
    grade[:5], is_bad[:5] = 3, False  # as befalls most sets of five such rows
    grade[5:8], is_bad[5:8] = 4, [True, False, False]
    model = StumpBoostClassifier(300, max_bins=3, min_samples_leaf=0.05, categorical_features=[0])
    safe, neutral, risky, *tiny = model.fit(grade[:, None], is_bad).step_functions_[0].scores
    assert safe < neutral < risky and tiny == [neutral, neutral]


@pytest.mark.parametrize("loss", ["squared_error", "quantile", "huber", "gamma"])
def test_a_level_of_few_rows_keeps_an_effect_that_is_clear(rng, loss):
    level = np.repeat(np.arange(5), [500, 500, 500, 8, 8])
    y = rng.normal(np.array([2, 3, 4, 2, 4])[level], 0.2)
    model = StumpBoostRegressor(max_bins=3, loss=loss, categorical_features=[0])
    low, middle, high, *tiny = model.fit(level[:, None], y).step_functions_[0].scores
    assert low < middle < high and tiny == [low, high]


@pytest.mark.parametrize("size", [0.15, 300])
def test_every_interval_and_group_is_large_enough(rng, size):
    X = pd.DataFrame({"x": rng.exponential(size=2000), "town": rng.geometric(0.2, 2000)})
    X["grade"] = pd.Categorical(rng.binomial(9, 0.3, 2000), range(10), ordered=True)
    y = X.x**2 + X.town + X.grade.cat.codes + rng.normal(size=2000)
    X.loc[:19, "x"], y[:20] = np.nan, y[:20] - 30
    model = StumpBoostRegressor(max_bins=5, min_samples_leaf=size, categorical_features=["town"])
    for column in model.fit(X, y).contributions(X[20:]).T:
        counts = np.unique(column, return_counts=True)[1]
        assert 3 <= len(counts) <= 5 and counts.min() >= 300 - 20
    function = model.step_functions_["x"]
    assert function.count(X.x)[:-2].min() >= 300 and function.missing < -15


def test_a_dict_bins_only_the_columns_it_names(rng):
    X = pd.DataFrame(rng.random((1000, 3)), columns=list("abc"))
    model = StumpBoostRegressor(max_bins={"a": 2, 1: 4}).fit(X, rng.normal(X.sum(axis=1), 0.3))
    a, b, c = (len(function.scores) for function in model.step_functions_.values())
    assert (a, b) == (2, 4) and c > 50


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("held_out", ["folds", "given"])
def test_noise_is_left_out(seed, held_out):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(3000, 23))
    X[:, 13:] = rng.integers([2, 3, 5, 10, 40] * 2, size=(3000, 10))
    y = X[:, :3] @ [1, 0.6, 0.4] + rng.logistic(size=3000) > 0
    given = {"X_val": X[2000:], "y_val": y[2000:]} if held_out == "given" else {}
    model = StumpBoostClassifier(max_bins=6, categorical_features=range(15, 23))
    used = set(model.fit(X[:2000], y[:2000], **given).step_functions_)
    assert used >= {0, 1, 2} and len(used) <= 5


def test_a_lone_factor_of_noise_is_seldom_kept_beside_clear_ones(rng):
    model, kept = StumpBoostRegressor(loss="poisson", exposure=3, max_bins=6, cv=5), []
    for _ in range(40):
        X = np.c_[rng.integers(2, size=(5000, 2)), rng.normal(size=5000), rng.uniform(0.1, 1, 5000)]
        y = rng.poisson(np.exp(X[:, :2] @ [0.7, 0.6] - 2) * X[:, 3])
        kept.append([j in model.fit(X, y).step_functions_ for j in range(3)])
    first, second, noise = np.sum(kept, axis=0)
    assert first == second == 40 and noise <= 2


def test_features_that_only_recognise_the_group_are_mostly_left_out(rng):
    groups, model, n_kept = np.repeat(np.arange(100), 20), StumpBoostRegressor(max_bins=6, cv=3), []
    for _ in range(8):
        X = np.c_[rng.normal(size=2000), rng.normal(size=(100, 12))[groups]]
        y = X[:, 0] + rng.normal(rng.normal(size=100)[groups], 0.3)
        n_kept.append(len(model.fit(X, y, groups=groups).step_functions_) - 1)
    assert np.mean(n_kept) < 2 < 10 < len(model.fit(X, y).step_functions_) - 1


def test_a_rare_flag_is_kept_and_a_constant_model_is_possible(rng):
    X = rng.normal(size=(4000, 30))
    X[:, 3] = np.arange(4000) < 8
    assert (
        3
        in StumpBoostRegressor(max_bins=3)
        .fit(X, rng.normal(30 * X[:, 3] + X[:, 4]))
        .step_functions_
    )
    for y in np.ones(4000), rng.normal(size=4000):
        assert StumpBoostRegressor(max_bins=3).fit(X[:, :3] * 0, y).step_functions_ == {}


def test_an_extractor_s_features_get_bins(rng):
    X = rng.normal(size=(600, 3))
    model = StumpBoostClassifier(max_bins=3, feature_extractor=LinearCombinations())
    model.fit(X[:300], X[:300, 0] > X[:300, 1])
    assert max(len(function.scores) for function in model.step_functions_.values()) <= 3
    assert model.score(X[300:], X[300:, 0] > X[300:, 1]) > 0.9


def test_only_the_given_cuts_are_used(rng):
    X = pd.DataFrame({"age": rng.uniform(18, 90, 1500), "free": rng.random(1500)})
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=1500), "D")
    X["size"] = pd.Categorical.from_codes(rng.integers(4, size=1500), list("smlx"), ordered=True)
    y = np.minimum(X.age, 52) / 10 + X.free + X.day.dt.month / 4 + X["size"].cat.codes
    y += rng.normal(size=1500) / 3
    cuts = {"age": [65, -np.inf, 25, 40, 0, 200], "day": ["2024-06-01"], "size": ["l"]}
    functions = StumpBoostRegressor(cuts=cuts).fit(X, y).step_functions_
    assert_array_equal(functions["age"].thresholds, [25, 40, 65])
    assert_array_equal(functions["day"].thresholds, [pd.Timestamp("2024-06-01").timestamp()])
    assert_array_equal(np.diff(functions["size"].scores) != 0, [False, True, False])
    assert len(functions["free"].thresholds) > 20
    functions = StumpBoostRegressor(cuts=cuts, max_bins=2).fit(X, y).step_functions_
    assert_array_equal(functions["age"].thresholds, [40])


def with_codes(rng, n=4000):
    """The target rises with x, except at three codes and where x is missing."""
    x = rng.uniform(1, 9, n)
    mean = x.copy()
    for i, (code, effect) in enumerate({-999: 12, 0: 7, 99: -3, np.nan: 2}.items()):
        x[i::40], mean[i::40] = code, effect
    return np.c_[x, rng.random(n)], mean, mean + rng.normal(size=n) / 2


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"monotonic_cst": [1, 0]},
        {"monotonic_cst": [1, 0], "max_bins": 8, "min_samples_leaf": 0.05},
        {"n_estimators": 300, "cuts": {0: range(10)}, "min_samples_leaf": 200},
        {"loss": "quantile"},
    ],
)
def test_special_values_have_scores_of_their_own(rng, options):
    X, mean, y = with_codes(rng)
    model = StumpBoostRegressor(special_values=[99, -999, 0, -1], **options).fit(X, y)
    function = model.step_functions_[0]
    assert list(function.special) == [-999, -1, 0, 99] and function.special[-1] == 0
    assert_allclose(model.predict(X)[:4], mean[:4], atol=0.3)
    assert np.abs(model.predict(X) - mean).max() < 0.9
    assert function.thresholds.min() > 1 and function.thresholds.max() < 9
    assert abs(model.contributions(X)[:, 0].mean()) < 1e-9
    if "monotonic_cst" in options:
        assert (np.diff(function.scores) >= 0).all()


@pytest.mark.parametrize("options", [{}, {"max_bins": 3}])
@pytest.mark.parametrize("has_missing", [False, True])
def test_the_stumps_add_up_to_the_model(rng, options, has_missing):
    X, _, y = with_codes(rng, 800)
    X = np.c_[X if has_missing else np.nan_to_num(X, nan=5), y // 4 % 3]
    model = StumpBoostClassifier(25, special_values={0: [-999, -1, 0]}, **options)
    model.set_params(categorical_features=[2]).fit(X, np.digitize(y, [4, 7]))
    rows = np.r_[X[:40], [[-1, 0, 7], [np.nan, np.nan, np.nan]]]
    # One more round, so that the last too is added stump by stump.
    model.history_ = replace(model.history_, train_score=np.zeros(model.n_iter_ + 1))
    *_, added, collapsed = model.staged_decision_function(rows)
    assert_allclose(added, collapsed, atol=1e-10)
    assert np.any(model.step_functions_[0].missing) == has_missing


def test_sparse_input_gives_the_dense_model(rng):
    X, _, y = with_codes(rng, 800)
    X = np.c_[X, (y > 6) * rng.normal(size=800), (y > 4) * y]
    model = StumpBoostRegressor(40, max_bins={0: 4, 2: 3}, special_values={0: [-999, 0]})
    dense, stored = clone(model).fit(X, y), model.fit(sparse.csr_array(X), y)
    assert_allclose(stored.predict(sparse.csr_array(X)), dense.predict(X), atol=1e-10)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_bins", {"x": 1}),
        ("max_bins", {"nope": 3}),
        ("max_bins", {"x": 3, 0: 4}),
        ("max_bins", [3, 3]),
        ("cuts", [1, 2]),
        ("cuts", {"x": 3}),
        ("cuts", {"x": [np.nan]}),
        ("cuts", {"x": ["low"]}),
        ("cuts", {"job": ["a"]}),
        ("special_values", -999),
        ("special_values", ["n/a"]),
        ("special_values", [np.inf]),
        ("special_values", {"job": ["a"]}),
        ("min_samples_leaf", 1.5),
    ],
)
def test_refusals(name, value):
    X = pd.DataFrame({"x": np.arange(20.0), "job": list("ab") * 10})
    with pytest.raises(ValueError, match=name):
        StumpBoostRegressor(2, **{name: value}).fit(X, X.x)


def test_pairs_keep_to_the_bins(rng):
    X = pd.DataFrame(rng.uniform(-1, 1, (2000, 3)), columns=list("abc"))
    X["job"] = rng.choice(list("uvwxyz"), 2000)
    y = X.a + (X.job > "w") + X.a * (X.b + X.c + (X.job > "w")) + rng.normal(size=2000) / 4
    X.loc[::30, "b"] = -9
    options = {"max_bins": {"a": 4, "b": 3, "job": 2}, "cuts": {"c": [0]}, "special_values": [-9]}
    model = StumpBoostRegressor(interactions=[("a", "b"), ("a", "c"), ("a", "job")], **options)
    a, b, c, job = model.fit(X, y).step_functions_.values()
    assert [len(set(function.scores)) for function in (a, b, c, job)] == [4, 3, 2, 2]
    assert list(b.special) == [-9] and b.thresholds.min() > -1
    for (_, name), pair in model.pair_functions_.items():
        assert_array_equal(pair.axes[1].thresholds, model.step_functions_[name].thresholds)
    assert model.score(X, y) > 0.75


@pytest.mark.parametrize("seed", range(4))
def test_a_listed_pair_is_fitted_though_no_feature_helps_alone(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(2, size=(1000, 6))
    y = (X[:, 0] != X[:, 1]) + rng.normal(0, 0.1, 1000)
    model = StumpBoostRegressor(20, max_bins=4, interactions=[(0, 1)])
    assert model.fit(X[:500], y[:500], X_val=X[500:], y_val=y[500:]).score(X, y) > 0.9


def test_a_short_threshold_keeps_clear_of_float32_values():
    values = np.float32([0.9, 1.0]).astype(float)
    assert round_thresholds(np.array([0.9499]), values).tolist() == [0.95]


def test_a_special_value_that_float32_has_rounded_is_refused():
    X = np.float32([[-999.9], [1], [2]] * 10)
    with pytest.raises(ValueError, match=r"-999\.9.*float64"):
        StumpBoostRegressor(2, special_values=[-999.9]).fit(X, range(30))


@pytest.mark.parametrize("code", [-999.9, 99999999])
def test_a_rounded_special_value_is_looked_for_in_its_own_column(code):
    X, y = np.c_[np.float32([code, 1, 2] * 10), np.arange(30) / 10], [9, 1, 2] * 10
    with pytest.raises(ValueError, match="float32"):
        StumpBoostRegressor(2, special_values={0: [code]}).fit(X, y)
    StumpBoostRegressor(2, special_values={1: [code]}).fit(X, y)
    StumpBoostRegressor(2, special_values=[code, X[0, 0]]).fit(X, y)
    StumpBoostRegressor(2, special_values=[99999999]).fit([[1e8], [0.1], [2]] * 10, y)


def test_bins_suit_classes_that_are_each_fitted_against_the_rest(rng):
    class AgainstTheRest(LogLoss):
        softmax = False

    X = rng.uniform(0, 4, size=(400, 1))
    y = X[:, 0].astype(int)
    assert StumpBoostClassifier(loss=AgainstTheRest(), max_bins=4).fit(X, y).score(X, y) > 0.97


def test_a_table_of_nothing_but_noise_seldom_keeps_a_feature():
    model, kept = StumpBoostRegressor(loss="gamma", max_bins=4, categorical_features=[1]), 0
    for rng in map(np.random.default_rng, range(40)):
        X = np.c_[rng.integers(18, 90, 2800), rng.integers(17, size=2800)]
        X = np.c_[X, rng.integers(2, size=2800), rng.integers(5, size=(2800, 2))]
        kept += len(model.fit(X, rng.gamma(1.2, 1500, 2800)).step_functions_)
    assert kept <= 40 * 5 / 20
