from dataclasses import replace

import numpy as np
import pytest

from skstump._learners.forest import Bagging, ForestSettings, rank_data, vote_out_of_bag
from tests.problems import read, table

SETTINGS = ForestSettings(12, seed=3, n_jobs=1, max_features=2, min_samples_leaf=3, bootstrap=True)


def plan(training, ranked=None):
    return Bagging.of(training, ranked or rank_data(training, SETTINGS), SETTINGS)


@pytest.mark.parametrize("groups", [None, np.arange(600) // 7])
def test_a_rows_votes_come_from_the_trees_that_did_not_draw_it(groups):
    X, y = table()
    bagging = plan(read(X, y, None, groups))
    forest = bagging.grow()
    leaves = np.array([t.leaves[at] for t, at in zip(forest.trees, forest.apply(X).T, strict=True)])
    drawn = [np.isin(np.arange(600), bagging.sampling.rows(tree)) for tree in range(12)]
    expected, votes = np.ma.array(leaves, mask=drawn), vote_out_of_bag(bagging, forest, unit=1.0)
    assert votes.counts.tolist() == expected.count(axis=0).tolist()
    np.testing.assert_allclose(votes.mean, expected.mean(axis=0).filled(np.nan))
    np.testing.assert_allclose(votes.variance, expected.var(axis=0).filled(np.nan), atol=1e-12)


def test_one_ranking_serves_other_targets():
    X, y = table()
    training = read(X, y)
    other = replace(training, y=X[:, 3] ** 2)
    shared, own = plan(other, rank_data(training, SETTINGS)).grow(), plan(other).grow()
    np.testing.assert_allclose(shared.predict(X), own.predict(X))


def test_a_tree_depends_on_its_number_alone():
    bagging = plan(read(*table()))
    first, later = bagging.grow(), bagging.grow(first_tree=5)
    assert first.trees[7].leaves.tolist() == later.trees[2].leaves.tolist()
