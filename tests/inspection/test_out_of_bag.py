import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_friedman1

from skstump import (
    BreimanForestClassifier,
    BreimanForestRegressor,
    DebiasedForestRegressor,
    StumpBoostRegressor,
)
from skstump.extractors import LinearCombinations
from skstump.inspection import oob_curve, oob_permutation_importance
from tests.forest.reference import apply_tree, predict_trees

X, Y = make_friedman1(300, 6, noise=1, random_state=0)
WEIGHTS = np.random.default_rng(0).integers(4, size=300).astype(float)
TASKS = {
    "one output": (BreimanForestRegressor, Y),
    "two outputs": (BreimanForestRegressor, np.column_stack([Y, -2 * Y])),
    "two classes": (BreimanForestClassifier, (Y > 14).astype(int)),
    "three classes": (BreimanForestClassifier, np.digitize(Y, [12, 17])),
}


def losses(model, y, prediction):
    if not hasattr(model, "classes_"):
        return ((prediction - y) ** 2).reshape(len(y), -1).mean(axis=1)
    return (prediction > 0.5 if prediction.ndim == 1 else prediction.argmax(axis=1)) != y


def squared_errors(model, y, prediction):
    if prediction.ndim == 2 and hasattr(model, "classes_"):
        return ((prediction - np.eye(3)[y]) ** 2).sum(axis=1) / 2
    return ((prediction - y) ** 2).reshape(len(y), -1).mean(axis=1)


def left_out(model):
    return np.array(
        [~np.isin(np.arange(300), r) & (WEIGHTS > 0) for r in model.estimators_samples_]
    )


@pytest.mark.parametrize("task", TASKS)
def test_importance_is_the_mean_over_all_swaps(task):
    estimator, y = TASKS[task]
    model = estimator(5, min_samples_leaf=3).fit(X, y, WEIGHTS)
    expected, masks = np.zeros(6), left_out(model)
    for tree, mask in zip(model.forest_.trees, masks, strict=True):
        rows, donors = np.nonzero(np.outer(mask, mask) & ~np.eye(300, dtype=bool))
        before = squared_errors(model, y[rows], tree.leaves[apply_tree(tree, X[rows])])
        for column in range(6):
            swapped = X[rows]
            swapped[:, column] = X[donors, column]
            after = squared_errors(model, y[rows], tree.leaves[apply_tree(tree, swapped)])
            expected[column] += WEIGHTS[rows] @ (after - before) / (mask.sum() - 1)
    result = oob_permutation_importance(model, X, y, n_repeats=2000)
    assert result.importances.shape == (6, 2000)
    error = np.abs(result.importances_mean - expected / (masks @ WEIGHTS).sum())
    assert (error <= 4 * result.importances.std(axis=1) / np.sqrt(2000)).all()


@pytest.mark.parametrize("task", TASKS)
def test_the_curve_is_the_error_of_the_first_trees(task):
    estimator, y = TASKS[task]
    model = estimator(20).fit(X, y, WEIGHTS)
    by_tree, masks, expected = predict_trees(model.forest_, X), left_out(model), []
    for n in range(1, 21):
        seen = masks[:n].any(axis=0)
        sums = np.einsum("tr,tr...->r...", masks[:n, seen], by_tree[:n, seen])
        mean = (sums.T / masks[:n, seen].sum(axis=0)).T
        expected.append(np.average(losses(model, y[seen], mean), weights=WEIGHTS[seen]))
    assert oob_curve(model, X, y) == pytest.approx(expected)


def test_a_debiased_forest():
    model = DebiasedForestRegressor(50).fit(X, Y)
    assert model.n_stages_ > 1
    assert oob_curve(model, X, Y)[-1] == pytest.approx(np.mean((model.oob_prediction_ - Y) ** 2))
    first_stage = DebiasedForestRegressor(50, max_stages=1).fit(X, Y)
    results = [oob_permutation_importance(m, X, Y).importances for m in (model, first_stage)]
    assert results[0] == pytest.approx(results[1])


def test_noise_scores_zero_whatever_its_values():
    rng = np.random.default_rng(0)
    noise = {f"n{n}": rng.integers(n, size=3000) for n in (2, 20, 10**9)}
    table = pd.DataFrame({"x": np.linspace(0, 1, 3000), **noise})
    table["text"] = [f"v{code}" for code in rng.integers(300, size=3000)]
    y = 3 * table.x + rng.normal(size=3000)
    model = BreimanForestRegressor(100).fit(table, y)
    result = oob_permutation_importance(model, table, y)
    assert np.abs(result.importances_mean[1:]).max() < 0.03 * result.importances_mean[0]
    again = oob_permutation_importance(model.set_params(n_jobs=1), table, y)
    assert np.array_equal(again.importances, result.importances)


def test_sparse_input_and_extractors():
    stored = sparse.csr_array(X * (X > 0.5))
    dense, thin = (
        oob_permutation_importance(BreimanForestRegressor(9).fit(form, Y), form, Y).importances
        for form in (stored.toarray(), stored)
    )
    assert np.array_equal(dense, thin)
    model = BreimanForestRegressor(9, feature_extractor=LinearCombinations()).fit(X, Y)
    scores = oob_permutation_importance(model, X, Y).importances_mean
    assert scores.shape == model.feature_importances_.shape
    assert np.corrcoef(scores, model.feature_importances_)[0, 1] > 0.7
    assert len(oob_curve(model, X, Y)) == 9


@pytest.mark.parametrize("function", [oob_curve, oob_permutation_importance])
def test_other_data_is_refused(function):
    model, changed = BreimanForestRegressor(5).fit(X, Y), X.copy()
    changed[17, 5] += 1e-9
    for other in [(changed, Y), (X, Y + 1), (X[::-1], Y[::-1]), (X[:99], Y[:99])]:
        with pytest.raises(ValueError, match="the data that the forest was fitted on"):
            function(model, *other)
    with pytest.raises(ValueError, match="no out-of-bag rows"):
        function(BreimanForestRegressor(5, bootstrap=False).fit(X, Y), X, Y)
    with pytest.raises(TypeError, match="forest must be"):
        function(StumpBoostRegressor(1).fit(X, Y), X, Y)


@pytest.mark.parametrize("inspect", [oob_curve, oob_permutation_importance])
def test_squared_errors_past_float64_are_refused(inspect):
    X = np.arange(40.0)[:, None]
    y = X[:, 0] * 1e200
    with pytest.raises(ValueError, match="too large for float64"):
        inspect(BreimanForestRegressor(5).fit(X, y), X, y)


@pytest.mark.parametrize("factor", [1e-100, 1e100])
def test_the_spread_of_importances_follows_the_scale_of_y(factor):
    X = np.arange(40.0)[:, None]
    plain, scaled = (
        oob_permutation_importance(BreimanForestRegressor(5).fit(X, y), X, y).importances_std
        for y in (X[:, 0], X[:, 0] * factor)
    )
    assert scaled / factor**2 == pytest.approx(plain)


@pytest.mark.parametrize("group_size", [1, 4])
def test_the_standard_error_is_the_spread_between_training_sets(group_size):
    means, errors = [], []
    for seed in range(25):
        rng, groups = np.random.default_rng(seed), np.repeat(np.arange(200), group_size)
        X = rng.normal(size=(200, 6))[groups]
        y = X[:, 0] + rng.normal(size=200)[groups] + 0.1 * rng.normal(size=len(groups))
        model = BreimanForestRegressor(150).fit(X, y, groups=groups)
        result = oob_permutation_importance(model, X, y)
        means.append(result.importances_mean)
        errors.append(result.importances_std)
    ratios = np.mean(errors, axis=0) / np.std(means, axis=0, ddof=1)
    assert 0.6 < ratios[0] < ratios[1:].mean() < 1.7


def test_a_feature_of_a_few_large_groups_is_still_shuffled():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(8), 1100)
    X = np.column_stack([groups % 2, rng.random(8800)])
    y = X[:, 0] + 0.1 * rng.normal(size=8800)
    model = BreimanForestRegressor(20, max_depth=2, max_features=None).fit(X, y, groups=groups)
    assert oob_permutation_importance(model, X, y).importances_mean[0] > 0.2


def test_the_causes_of_a_class_that_is_never_predicted():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(6000, 6))
    y = rng.random(6000) < 0.01 * 3.0 ** X[:, 4:].sum(axis=1)
    result = oob_permutation_importance(BreimanForestClassifier(100).fit(X, y), X, y)
    assert np.flatnonzero(result.importances_mean > 2 * result.importances_std).tolist() == [4, 5]


def test_a_stand_in_scores_although_it_is_not_needed():
    """The manual warns of this."""
    cause, blur, other, noise = np.random.default_rng(0).normal(size=(4, 1000))
    X, y = np.column_stack([cause, other, cause + 0.5 * blur]), cause + other + noise
    model = BreimanForestRegressor(100).fit(X, y)
    result = oob_permutation_importance(model, X, y)
    assert result.importances_mean[2] > 3 * result.importances_std[2]
    assert BreimanForestRegressor(100).fit(X[:, :2], y).oob_score_ > model.oob_score_ - 0.01
