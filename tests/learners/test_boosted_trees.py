from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from skstump import BreimanForestRegressor
from skstump._learners.boosted_trees import _find_leaves, boost_trees
from skstump._learners.forest import ForestSettings, rank_data
from tests.problems import ignore, pose, table


def boost(problem):
    return boost_trees(problem, rank_data(problem.training, ForestSettings(1, 0, 1)), 40, ignore)


@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_a_folds_held_out_scores_are_those_of_its_trees(n_classes):
    X, y = table(n_classes=n_classes)
    problem = pose(X, y)
    problem = replace(problem, folds=problem.folds[:1])
    (rows,) = problem.held_out_rows
    member = boost(problem)
    scores = member.term.factor * member.term.scores(X[rows], 1).reshape(len(rows), -1)
    np.testing.assert_allclose(member.held_out[:, rows], scores.T, atol=1e-12)


def test_held_out_scores_of_noise_are_no_better_than_a_constant():
    X, y = table()[0], np.random.default_rng(1).normal(size=600)
    problem = pose(X, y)
    objective = problem.objective
    assert objective.mean_loss(objective.start + boost(problem).held_out) > objective.level()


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
