"""The blend's parts, each beside a slow and obvious version."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import optimize, special

from skstump import BreimanForestRegressor
from skstump._learners.blend.boosted_trees import _find_leaves
from skstump._learners.blend.loss import Loss
from skstump._learners.blend.weights import choose_weights, fit_weights
from skstump._model.sums import LARGEST_SUM, Combinations
from tests.blend.tasks import KINDS, fitted, table


@pytest.mark.parametrize("seed", range(5))
def test_partitioning_finds_the_leaves_that_a_walk_does(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack(
        [rng.normal(size=900), rng.integers(5, size=900), rng.integers(90, size=900)]
    )
    y = X[:, 0] + np.sin(X[:, 1:] ** 2).sum(axis=1)
    X[rng.random(X.shape) < 0.1] = np.nan
    model = BreimanForestRegressor(1, categorical_features=[1, 2], random_state=seed)
    forest = model.fit(X[:600], y[:600]).forest_
    rows = np.asfortranarray(model.schema_.read(X))
    found = _find_leaves(forest.packed.trees, SimpleNamespace(X=rows))
    np.testing.assert_array_equal(found, forest.walker.find_leaves(rows, range(1), 1)[0])


def random_sums(rng):
    columns = np.sort(rng.choice(6, 3, replace=False))
    coefficients = rng.normal(0, 60, (4, 3)).astype(np.float32)
    return Combinations(columns, rng.normal(size=3), rng.uniform(0.5, 2, 3), coefficients)


@pytest.mark.parametrize("seed", range(5))
def test_joined_sums_are_each_parts_sums(seed):
    rng = np.random.default_rng(seed)
    X, parts = rng.standard_cauchy((50, 6)), [random_sums(rng) for _ in range(3)]
    X[rng.random(X.shape) < 0.1] = np.nan
    expected = [X]
    for part in parts:
        values = np.nan_to_num((X[:, part.columns] - part.centres) / part.scales).clip(-8, 8)
        expected.append(np.rint(values @ part.coefficients.T).clip(-LARGEST_SUM, LARGEST_SUM))
    np.testing.assert_array_equal(Combinations.join(parts).widen(X), np.hstack(expected))


def test_a_sum_hands_its_credit_to_its_columns():
    sums = Combinations([0, 2], [0.0, 0.0], [1.0, 1.0], np.float32([[5, -5], [3, 1]]))
    assert sums.share_out(np.array([[1.0, 2, 3, 10, 100]])).tolist() == [[81, 2, 33]]


def random_members(n_outputs, classify, rng):
    truth, weights = rng.normal(size=(500, n_outputs)), rng.uniform(0.5, 1.5, 500)
    if n_outputs > 1:
        targets = np.eye(n_outputs)[(truth + rng.gumbel(size=truth.shape)).argmax(axis=1)]
    else:
        noisy = truth + rng.logistic(size=truth.shape)
        targets = (noisy > 0) * 1.0 if classify else noisy
    members = np.array([truth, truth, -truth]) + rng.normal(0, 0.7, (3, *truth.shape))
    return Loss(targets, weights, classify, None), members


@pytest.mark.parametrize(("n_outputs", "classify"), [(1, False), (1, True), (4, True)])
def test_the_weights_are_those_of_a_general_optimiser(n_outputs, classify):
    loss, members = random_members(n_outputs, classify, np.random.default_rng(0))
    constant, y = loss.best_constant(), loss.targets

    def total(weights):
        scores = constant + np.tensordot(weights, members, 1)
        if not classify:
            return loss.weights @ ((scores - y) ** 2)[:, 0]
        if n_outputs == 1:
            return -loss.weights @ special.log_expit((2 * y - 1) * scores)[:, 0]
        return -loss.weights @ (y * special.log_softmax(scores, axis=1)).sum(axis=1)

    expected = optimize.minimize(total, np.zeros(3), bounds=[(0, None)] * 3).x
    np.testing.assert_allclose(fit_weights(loss, constant, members, pull=0), expected, atol=3e-3)
    assert (choose_weights(loss, constant, members) > 0).tolist() == [True, True, False]


@pytest.mark.parametrize("kind", KINDS)
def test_every_stored_sum_is_tested_by_a_split(kind):
    for member in fitted(kind).fitted_.terms[-2:]:
        tested = np.concatenate([tree.feature.ravel() for tree in member.function.trees])
        assert len(np.unique(tested[tested >= table().shape[1]])) == len(member.derived) > 0
