import numpy as np
import pytest

from skstump._core.driver import Stopping, drive
from skstump._learners.forest import Bagging, ForestSettings, rank_data
from skstump._learners.iterated_bagging import IteratedBagging, fit_debiased
from tests.problems import ignore, pose, read, table


def test_each_step_is_that_of_least_squares_on_what_is_left():
    X, y = table()
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    objective, columns = pose(X, y, weights).objective, [X[:, 0], X[:, 0] * X[:, 2]]
    waiting = iter(columns)
    learner = IteratedBagging(objective, lambda *_: (None, next(waiting)), 2.0, rate=0.8)
    outcome, left = drive(learner, Stopping(2)), objective.targets
    for x, (_, step, _) in zip(columns, learner.stages, strict=True):
        assert step == pytest.approx(0.8 * (weights * x) @ left / ((weights * x) @ x))
        left = left - step * x
    np.testing.assert_allclose(objective.targets - learner.scores[0], left, atol=1e-12)
    assert outcome.curve[-1] == pytest.approx(np.average(left**2, weights=weights) / 2)


@pytest.mark.parametrize("column", ["noise", "backwards", "never out of bag"])
def test_a_stage_that_does_not_clearly_help_is_dropped(column):
    X, y = table()
    mean = {"noise": X[:, 3], "backwards": -y, "never out of bag": y * np.nan}[column]
    learner = IteratedBagging(pose(X, y).objective, lambda *_: (None, mean), 2.0)
    drive(learner, Stopping(5, patience=1))
    assert not learner.stages
    assert not learner.scores.any()


def test_the_debiased_forest_starts_from_the_plain_one_and_errs_less():
    (X, y), (X_new, y_new) = table(), table(seed=1)
    training, settings = read(X, y), ForestSettings(40, 0, 1, 1, 5, max_samples=0.5)
    bagging = Bagging.of(training, rank_data(training, settings), settings)
    plain, (forest, steps, votes) = bagging.grow(), fit_debiased(bagging, 4, ignore)
    assert len(forest.trees) == 40 * len(steps) == 40 * len(votes) > 40
    np.testing.assert_allclose(forest.trees[0].leaves, len(steps) * plain.trees[0].leaves)
    assert np.std(forest.predict(X_new) - y_new) < 0.8 * np.std(plain.predict(X_new) - y_new)
