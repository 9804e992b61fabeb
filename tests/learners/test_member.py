import numpy as np
import pytest

from skstump._core.holdout import HELD_OUT
from skstump._learners.member import variance_of_folds
from tests.problems import pose, table


@pytest.mark.parametrize("n_folds", [3, 5])
@pytest.mark.parametrize("pull", [0.0, 0.8])
def test_the_variance_of_folds_is_what_they_would_show_on_new_rows(n_folds, pull):
    problem = pose(*table(5000), n_folds=n_folds)
    rng, wanted = np.random.default_rng(0), problem.objective.targets - problem.objective.start[0]
    errors = rng.normal(size=5000) + 0.5 * rng.normal(size=(n_folds, 5000))
    changes = wanted - errors * np.where(np.array(problem.folds) == HELD_OUT, 1, 1 - pull)
    expected = errors.var(axis=0).mean()
    assert variance_of_folds(problem, changes).mean() == pytest.approx(expected, rel=0.05)
