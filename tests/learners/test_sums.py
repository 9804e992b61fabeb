import numpy as np
import pytest

from skstump._learners.forest import ForestSettings, rank_data
from skstump._learners.sums import TreeRows
from tests.problems import pose, table


def lay_out(X, y, is_held_out):
    problem = pose(X, y)
    ranked = rank_data(problem.training, ForestSettings(1, 0, 1))
    return TreeRows(problem.training, problem.objective, ranked, is_held_out, problem.rng)


def test_the_first_sum_is_the_linear_predictor():
    X = table()[0]
    sums = lay_out(X, X @ [3, -1, 0, 0], np.zeros(600, bool)).pool.draw(1)
    assert np.corrcoef(sums.widen(X)[:, 4], X @ [3, -1, 0, 0])[0, 1] > 0.999


def test_held_out_targets_have_no_say_in_the_sums():
    (X, y), is_held_out = table(), np.arange(600) % 3 == 0
    one, other = (
        lay_out(X, np.where(is_held_out, 9 * X[:, column], y), is_held_out).pool.draw(2)
        for column in (1, 3)
    )
    np.testing.assert_allclose(one.coefficients, other.coefficients, atol=1e-3)


@pytest.mark.parametrize("n_held_out", [0, 200])
def test_ranks_are_in_the_order_of_the_values(n_held_out):
    rows = lay_out(*table(), np.arange(600) < n_held_out)
    _, training, ranked = rows.widen(rows.pool.draw(2))
    for values, ranks in zip(
        training.X.T, ranked.dense.ranks.reshape(-1, 600 - n_held_out), strict=True
    ):
        order = values.argsort()
        assert (np.sign(np.diff(values[order])) == np.sign(np.diff(ranks[order]))).all()
