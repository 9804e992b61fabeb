import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold

from skstump import StumpBoostClassifier, StumpBoostRegressor
from skstump._learners.pairs import ranking, rounds
from skstump._learners.pairs.axes import _choose_thresholds
from skstump._learners.pairs.tables import fit_additive
from skstump.extractors import LinearCombinations
from skstump.losses import Loss
from skstump.steps import StepFunction
from tests.boosting.tasks import output_of


@dataclass
class Square(Loss):
    def loss(self, y, score):
        return (score - y) ** 2 / 2

    def gradient(self, y, score):
        return score - y

    def hessian(self, y, score):
        return np.ones_like(y)


@dataclass
class Absolute(Loss):
    def loss(self, y, score):
        return np.abs(score - y)

    def gradient(self, y, score):
        return np.sign(score - y)


@dataclass
class Logistic(Loss):
    def loss(self, y, score):
        return np.logaddexp(0, score) - y * score

    def gradient(self, y, score):
        return 1 / (1 + np.exp(-score)) - y


def crossed(n=800, seed=0, noise=0.2):
    """Columns 0 and 1 matter only together, 2 matters alone, and 3 is noise."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n, 4))
    return X, np.sign(X[:, 0] * X[:, 1]) + X[:, 2] + noise * rng.normal(size=n)


def mixed(n=1500, seed=0):
    rng = np.random.default_rng(seed)
    shop, size, days = (rng.integers(k, size=n) for k in (8, 3, 300))
    X = pd.DataFrame(
        {
            "shop": np.array(list("abcdefgh"), object)[shop],
            "size": pd.Categorical.from_codes(size, ["S", "M", "L"], ordered=True),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
            "price": np.where(rng.random(n) < 0.2, np.nan, rng.random(n)),
        }
    )
    y = (shop % 2 * 2 - 1) * np.sign(days - 150.5) + (size - 1) * (2 * X["price"].isna() - 0.4)
    return X, y.to_numpy() + 0.2 * rng.normal(size=n)


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@pytest.mark.parametrize("interactions", ["auto", 1, [(0, 1)], np.array([[0, 1], [1, 0]])])
@pytest.mark.parametrize("n_estimators", ["auto", 100])
def test_an_interaction_without_main_effects_is_found(interactions, n_estimators):
    model = StumpBoostRegressor(n_estimators, interactions=interactions).fit(*crossed())
    assert next(iter(model.pair_functions_)) == (0, 1)
    assert isinstance(interactions, str) or len(model.pair_functions_) == 1
    assert rmse(model, *crossed(seed=1)) < 0.45


def test_levels_dates_and_missing_values_are_axes():
    model = StumpBoostRegressor(interactions=2).fit(*mixed())
    assert set(model.pair_functions_) == {("shop", "day"), ("size", "price")}
    X, y = mixed(seed=1)
    assert rmse(model, X, y) < 0.3
    pair = model.pair_functions_["shop", "day"]
    assert pair.axes[0].levels == tuple("abcdefgh")
    # Training had no other shop, and no missing one.
    assert not pair([[8], [np.nan]], pair.axes[1].thresholds).any()
    assert np.isfinite(model.predict(X.assign(shop="new"))).all()


def test_a_few_missing_values_are_enough_to_rank_a_pair():
    rng = np.random.default_rng(0)
    X, is_missing = rng.normal(size=(2000, 40)), rng.random(2000) < 0.03
    y = 1.5 * is_missing * np.sign(X[:, 30]) + rng.normal(size=2000)
    X[is_missing, 7] = np.nan
    assert list(StumpBoostRegressor(5, interactions=1).fit(X, y).pair_functions_) == [(7, 30)]


def test_many_levels_without_main_effects():
    rng = np.random.default_rng(0)
    X = rng.integers(40, size=(6000, 3)).astype(float)
    signs = rng.permutation(np.resize([-1, 1], 40))
    y = signs[X[:, 0].astype(int)] * signs[X[:, 1].astype(int)] + 0.3 * rng.normal(size=len(X))
    model = StumpBoostRegressor(interactions="auto", categorical_features=[0, 1, 2])
    assert rmse(model.fit(X[:4000], y[:4000]), X[4000:], y[4000:]) < 0.4


@pytest.mark.parametrize("seed", range(4))
def test_an_additive_target_loses_nothing(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=(4000, 12)), rng.integers(150, size=4000)])
    y = np.sin(2 * X[:, 0]) + np.abs(X[:, 1]) + (X[:, 2] > 0) + rng.normal(size=len(X)) / 2
    errors = [
        rmse(model.fit(X[:1000], y[:1000]), X[1000:], y[1000:])
        for interactions in (0, "auto")
        for model in [StumpBoostRegressor(interactions=interactions, categorical_features=[12])]
    ]
    assert errors[1] < 1.005 * errors[0]


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_tables_are_pure_and_the_parts_add_up(n_classes):
    X, y = crossed()
    X[:, 1] += X[:, 0] / 2
    X[::7, 0] = np.nan
    weights = np.random.default_rng(0).random(len(y)) ** 2
    estimator = StumpBoostClassifier if n_classes else StumpBoostRegressor
    y = np.digitize(y, [0, 1][: n_classes - 1]) if n_classes else y
    model = estimator(interactions=[(1, 0), (0, 2)]).fit(X, y, weights)
    assert list(model.pair_functions_) == [(1, 0), (0, 2)]

    expected = np.zeros(model.contributions(X).shape)
    for j, function in model.step_functions_.items():
        expected[:, j] = function(X[:, j])
    for columns, pair in model.pair_functions_.items():
        scores = pair(*X[:, columns].T)
        expected[:, columns] += scores[:, None] / 2
        for j, axis in zip(columns, pair.axes, strict=True):
            in_bin = axis(X[:, j]) == np.arange(axis.n_bins)[:, None]
            assert_allclose((in_bin * weights) @ scores, 0, atol=1e-7)
    assert_allclose(model.contributions(X), expected, atol=1e-12)
    assert_allclose(model.intercept_ + expected.sum(axis=1), output_of(model, X), atol=1e-9)
    assert_allclose(np.average(output_of(model, X), 0, weights), model.intercept_, atol=1e-9)


@given(st.integers(0, 10**6), st.floats(0, 0.95))
@settings(max_examples=40)
def test_the_additive_fit_is_least_squares(seed, emptiness):
    rng = np.random.default_rng(seed)
    n, m = rng.integers(1, 9, 2)
    table, weights = rng.normal(size=(n, m, 2)), rng.random((n, m))
    weights[(weights < emptiness) & (weights < weights.max())] = 0
    mean, rows, columns = fit_additive(table, weights / weights.sum())
    roots = np.sqrt(weights).reshape(-1, 1)
    design = roots * np.hstack([np.eye(n).repeat(m, axis=0), np.tile(np.eye(m), (n, 1))])
    best = design @ np.linalg.lstsq(design, roots * table.reshape(-1, 2), rcond=1e-10)[0]
    assert_allclose(roots * (mean + rows[:, None] + columns).reshape(-1, 2), best, atol=1e-7)
    assert_allclose([weights.sum(axis=1) @ rows, weights.sum(axis=0) @ columns], 0, atol=1e-9)


def test_importances_give_half_of_a_pair_to_each_feature():
    model = StumpBoostRegressor(interactions=[(0, 1)]).fit(*crossed(3000))
    assert_allclose(model.feature_importances_, [0.375, 0.375, 0.25, 0], atol=0.05)
    assert model.feature_importances_.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    "parameters",
    [{"loss": loss} for loss in ("huber", "quantile", "poisson", "gamma", "tweedie")]
    + [{"loss": Absolute()}, {"algorithm": "discrete"}],
    ids=str,
)
def test_every_regression_loss(parameters, monkeypatch):
    monkeypatch.setattr("skstump._rules.BOOSTER.most_pair_rounds", 200)
    (X, y), (X_new, y_new) = crossed(), crossed(seed=1)
    model = StumpBoostRegressor(150, interactions=1, cv=2, **parameters).fit(X, y + 4)
    assert rmse(model, X_new, y_new + 4) < 0.6


@pytest.mark.parametrize("loss", ["huber", "quantile"])
def test_a_robust_loss_shrugs_off_outliers(loss):
    X, y = crossed()
    y[::100] = 1e15
    model = StumpBoostRegressor(loss=loss, interactions="auto").fit(X, y)
    assert rmse(model, *crossed(seed=1)) < 0.5


def test_the_quantile_is_kept():
    model = StumpBoostRegressor(loss="quantile", quantile=0.9, interactions="auto")
    X, y = crossed(3000, seed=1)
    assert np.mean(y < model.fit(*crossed(3000)).predict(X)) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("loss", ["log_loss", "exponential", Logistic()], ids=str)
@pytest.mark.parametrize("cuts", [[0], [-0.8, 0.8]])
def test_every_classification_loss(loss, cuts, monkeypatch):
    monkeypatch.setattr("skstump._rules.BOOSTER.most_pair_rounds", 75)
    (X, y), (X_new, y_new) = crossed(), crossed(seed=1)
    losses = [
        log_loss(np.digitize(y_new, cuts), model.fit(X, np.digitize(y, cuts)).predict_proba(X_new))
        for interactions in (0, "auto")
        for model in [StumpBoostClassifier(40, loss=loss, interactions=interactions, cv=2)]
    ]
    assert losses[1] < 0.7 * losses[0]


def test_compiled_rounds_agree_with_those_of_a_users_loss(monkeypatch):
    monkeypatch.setattr("skstump._rules.BOOSTER.most_pair_rounds", 40)
    X, y = crossed()
    weights = np.random.default_rng(0).random(len(y))
    ours, theirs = (
        StumpBoostRegressor(20, loss=loss, interactions=2, cv=2).fit(X, y, weights)
        for loss in ("squared_error", Square())
    )
    assert ours.pair_functions_
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-8)


def test_each_cross_takes_newton_steps_and_ranking_finds_the_best_one(monkeypatch):
    folds, begin = [], rounds.PairRounds.begin
    monkeypatch.setattr(rounds.PairRounds, "begin", lambda *a: folds.append(a[0]) or begin(*a))
    X, y = crossed(300)
    X = np.floor(3 * X)
    model = StumpBoostRegressor(
        5, interactions=[(0, 1), (1, 2)], l2_regularization=2, learning_rate=0.5, min_samples_leaf=9
    )
    model.fit(X, y)
    fold = folds[0]
    codes, residuals = fold.grid.codes[:, :300], fold.objective.targets - fold.objective.start[0]
    assert fold.n_rounds > 5
    for round_ in range(fold.n_rounds):
        axes = list(fold.numbers)[fold.pair[round_]]
        sides = [cut >> codes[j] & 1 for cut, j in zip(fold.cuts[round_], axes, strict=True)]
        for quadrant, value in enumerate(fold.values[round_, 0]):
            rows = 2 * sides[0] + sides[1] == quadrant
            own = residuals[rows & fold.is_training]
            assert value == pytest.approx((rows.sum() >= 9) * 0.5 * own.sum() / (len(own) + 2))
            residuals[rows] -= value
    assert_allclose(fold.objective.targets - fold.scores[0, :300], residuals, atol=1e-12)

    rows, best = np.flatnonzero(fold.is_training), 0
    for i, j in np.ndindex(5, 5):
        quadrants = 2 * (codes[0, rows] > i) + (codes[1, rows] > j)
        sizes = np.bincount(quadrants, minlength=4) + 5
        contrast = np.bincount(quadrants, residuals[rows], 4) / sizes @ [1, -1, -1, 1]
        best = max(best, contrast**2 / (1 / sizes).sum())
    assert ranking._measure_strengths(fold, rows)[0, 1] == pytest.approx(best)


@pytest.mark.parametrize("signs", [[1, 0, 0], [1, -1, 0], [1, 1, -1]])
@pytest.mark.parametrize("loss", ["squared_error", "poisson", Square()], ids=str)
def test_a_constraint_holds_exactly_for_the_whole_model(signs, loss, monkeypatch):
    monkeypatch.setattr("skstump._rules.BOOSTER.most_pair_rounds", 150)
    rng = np.random.default_rng(0)
    X = rng.random((600, 3))
    X[:, 2] = (X[:, 2] + X[:, 0]) / 2
    trend = 1.5 * X @ signs  # leaves the pairs some room, but less than they would take
    y = np.exp(trend + 2 * X[:, 0] * (1 - X[:, 1]) + np.sin(9 * X[:, 0] * X[:, 2]))
    X[rng.random(X.shape) < 0.05] = np.nan
    pairs = [(0, 1), (0, 2), (1, 2)]
    model = StumpBoostRegressor(60, loss=loss, interactions=pairs, monotonic_cst=signs, cv=2)
    model.fit(X, y)
    assert any(pair.scores.any() for pair in model.pair_functions_.values())
    for j in np.flatnonzero(signs):
        steps = np.append(-np.inf, model.step_functions_[j].thresholds)
        rows = X[:150].repeat(len(steps), axis=0)
        rows[:, j] = np.tile(steps, 150)
        assert (signs[j] * np.diff(model.model_.predict(rows).reshape(150, -1)) >= 0).all()


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("pair", [("a", "b"), ("b", "a"), ("level", "b")])
def test_a_constraint_holds_beside_a_value_that_training_never_saw(sign, pair):
    rng = np.random.default_rng(0)
    a = rng.normal(size=1000)
    X = pd.DataFrame({"a": a, "b": a + rng.normal(0, 0.5, 1000), "level": (2 * a).round()})
    y = sign * (2 * X.b.clip(0) * (a > 0.5) + np.sin(3 * a) * X.b) + rng.normal(0, 0.3, 1000)
    X = X[X.level.abs() < 5]  # so that no level is pooled as "other"
    options = {"monotonic_cst": {"b": sign}, "categorical_features": ["level"], "cv": 2}
    model = StumpBoostRegressor(100, interactions=[pair], **options).fit(X, y[X.index])
    for level in np.nan, 99:
        rows = X.sort_values("b").assign(a=np.nan, level=level)
        assert (sign * np.diff(model.predict(rows)) >= 0).all()


def test_a_special_value_that_training_never_saw():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (1500, 2))
    X[::5, 0], X[1::5, 0] = np.nan, -8
    y = np.where(X[:, 0] >= -1, X[:, 0] * (1 + X[:, 1]), 2 + 3 * X[:, 1]) + rng.normal(size=1500)
    plain = StumpBoostRegressor(10, special_values=[-9, -8], cv=2).fit(X, y)
    model = clone(plain).set_params(interactions=[(0, 1)]).fit(X, y)
    special, pair = model.step_functions_[0].special, model.pair_functions_[0, 1]
    assert special[-9] == 0 < special[-8]
    assert pair(-9, 0.8) == pair(np.nan, 0.8)
    rows = [[-9, 0.8], [-8, 0.8]]
    assert_allclose(list(model.staged_predict(rows))[-2], plain.predict(rows))


def test_a_constrained_feature_still_interacts():
    X = np.random.default_rng(0).random((4000, 2))
    y = X[:, 0] * (0.2 + 2 * X[:, 1])
    errors = [
        rmse(model.fit(X[:2000], y[:2000]), X[2000:], y[2000:])
        for interactions in (0, "auto")
        for model in [StumpBoostRegressor(interactions=interactions, monotonic_cst=[1, 1])]
    ]
    assert errors[1] < errors[0] / 2


def test_weights_decide_between_rows_that_disagree():
    X, y = crossed()
    weights = np.r_[np.ones(len(y)), np.full(len(y), 1e-3)]
    model = StumpBoostRegressor(interactions="auto")
    model.fit(np.r_[X, crossed(seed=2)[0]], np.r_[y, -crossed(seed=2)[1]], weights)
    assert rmse(model, *crossed(seed=1)) < 0.45


@pytest.mark.parametrize("cv", [5, GroupKFold(3)], ids=str)
@pytest.mark.parametrize("n_estimators", ["auto", 5])
def test_groups_keep_pairs_from_learning_each_groups_noise(cv, n_estimators):
    rng = np.random.default_rng(0)
    groups = np.arange(200).repeat(6)
    X = rng.random((200, 5))[groups] + 1e-6 * rng.random((1200, 5))
    y = rng.normal(size=200)[groups]
    model = StumpBoostRegressor(n_estimators, interactions="auto", cv=cv)
    assert rmse(model.fit(X, y, groups=groups), X, y) > 0.75
    assert rmse(model.set_params(n_estimators=5, cv=2).fit(X, y), X, y) < 0.5


@pytest.mark.parametrize("n_estimators", ["auto", 30])
def test_validation_rows_decide_and_the_pairs_are_the_last_stage(n_estimators):
    (X, y), (X_val, y_val) = crossed(), crossed(seed=1)
    model = StumpBoostRegressor(n_estimators, interactions="auto")
    model.fit(X, y, X_val=X_val, y_val=y_val)
    assert (0, 1) in model.pair_functions_
    for rows, target, losses in [(X, y, "train_score_"), (X_val, y_val, "validation_score_")]:
        stages = np.array(list(model.staged_predict(rows)))
        assert len(stages) == model.n_iter_
        assert_array_equal(stages[-1], model.predict(rows))
        assert_allclose(np.mean((stages - target) ** 2, axis=1) / 2, getattr(model, losses))
    assert not model.fit(X, y, X_val=X_val * [-1, 1, 1, 1], y_val=y_val).pair_functions_


def test_the_same_bits_by_every_route():
    X, y = crossed()
    X[np.abs(X) < 0.3] = 0
    model = StumpBoostClassifier(interactions="auto", n_jobs=1).fit(X, np.digitize(y, [-1, 1]))
    expected = model.decision_function(X)
    assert model.pair_functions_
    threaded = clone(model).set_params(n_jobs=3).fit(X, np.digitize(y, [-1, 1]))
    for other in (threaded, pickle.loads(pickle.dumps(model))):
        assert_array_equal(other.decision_function(X), expected)
    assert_array_equal(model.decision_function(sparse.csr_array(X)), expected)
    assert_array_equal([model.decision_function(row[None])[0] for row in X[:20]], expected[:20])


def test_sparse_rows_can_be_fitted():
    (X, y), (X_val, y_val) = crossed(), crossed(seed=1)
    X, X_val = (sparse.csr_array(np.maximum(rows, 0)) for rows in (X, X_val))
    model = StumpBoostRegressor(interactions=1).fit(X, y, X_val=X_val, y_val=y_val)
    assert rmse(model, X_val, y_val) < 0.4


@pytest.mark.parametrize("unit", [2.0**600, 3.7, 1e-9])
def test_units_do_not_matter(unit):
    X, y = crossed()
    model = StumpBoostRegressor(interactions="auto")
    expected, X = model.fit(X, y).predict(X), X * [1e-200, 1e200, 3, 1]
    assert_allclose(model.fit(X, (y + 5) * unit).predict(X) / unit - 5, expected, atol=1e-9)


def test_a_wide_table_is_searched_among_its_important_columns(monkeypatch):
    monkeypatch.setattr("skstump._rules.BOOSTER.ranking_cells", 4e6)
    X = np.random.default_rng(0).random((600, 100))
    model = StumpBoostRegressor(interactions=1).fit(X, X[:, 70] * X[:, 90])
    assert list(model.pair_functions_) == [(70, 90)]


@pytest.mark.parametrize("interactions", ["auto", 3, [(0, 1)]])
def test_tiny_and_constant_tables(interactions):
    model = StumpBoostRegressor(interactions=interactions)
    for X, y in [
        (np.eye(2), [0, 1]),
        (np.ones((30, 2)), np.arange(30)),
        (np.eye(30)[:, :2], np.ones(30)),
        (np.c_[np.arange(30), np.full(30, np.nan)], np.arange(30)),
        (np.resize([np.inf, -np.inf, np.nan, 0, 1], (300, 2)), np.arange(300) % 5),
    ]:
        assert np.isfinite(model.fit(X, y).predict(X)).all()
    assert not model.set_params(interactions=2).fit(np.eye(9)[:, :1], range(9)).pair_functions_


@pytest.mark.parametrize(
    "interactions",
    [-1, 0.5, True, None, "all", (0, 1), ["ab"], [(0, 1, 2)], [(0, 0)], [(0, 9)], [("a", "b")]],
    ids=str,
)
def test_bad_interactions_are_refused(interactions):
    with pytest.raises(ValueError, match="interactions"):
        StumpBoostRegressor(interactions=interactions).fit(*crossed(30))


def test_an_extractor_has_no_pairs():
    model = StumpBoostRegressor(3, feature_extractor=LinearCombinations(), interactions=1)
    with pytest.raises(ValueError, match="feature_extractor"):
        model.fit(*crossed(30))
    assert not model.set_params(interactions=[]).fit(*crossed(30)).pair_functions_


def test_an_interrupted_fit_leaves_the_model_as_it_was(monkeypatch):
    X, y = crossed()
    model = StumpBoostRegressor(interactions=1, n_jobs=2).fit(X, y)
    expected = model.predict(X)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(rounds, "run_rounds", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, -y)
    assert_array_equal(model.predict(X), expected)


def test_random_cuts_help_a_smooth_interaction(monkeypatch):
    X = np.random.default_rng(0).random((3000, 5))
    y = np.exp(X @ [1, 0.8, 0.6, 0.5, 0.3])
    model = StumpBoostRegressor(interactions="auto", cv=2)
    error = rmse(model.fit(X[:500], y[:500]), X[500:], y[500:])
    monkeypatch.setattr("skstump._rules.BOOSTER.random_round_share", 0.0)
    assert error < 0.98 * rmse(model.fit(X[:500], y[:500]), X[500:], y[500:])


def test_an_axis_is_finer_where_its_step_function_is_steep():
    values, edges = np.arange(1000.0), np.arange(900, 1000) - 0.5
    ramp = StepFunction(edges, np.arange(101.0), 0.0)
    even, uneven = (_choose_thresholds(values, np.ones(1000), f) for f in (None, ramp))
    assert len(even) == len(uneven) == 61
    # The ramp has a tenth of the rows, and all of the climb.
    assert np.mean(even > 899) == pytest.approx(0.1, abs=0.02)
    assert np.mean(uneven > 899) == pytest.approx(0.55, abs=0.02)


def test_the_zero_of_a_sparse_column_gets_a_bin_of_its_own():
    values, counts = np.arange(1000.0), np.append(5000, np.ones(999))
    function = StepFunction(np.array([3.5, 500.5]), np.array([0, 0.001, 1]), 0.0)
    assert _choose_thresholds(values, counts, function)[0] == 0.5
