from dataclasses import replace

import numpy as np
import pytest

from skstump._core.holdout import HELD_OUT, TRAINING, Validation
from skstump._learners.stumps import StumpSettings, fit_stumps
from tests.problems import pose, table


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("has_validation", [False, True])
def test_the_recorded_losses_are_those_of_the_kept_stumps(n_classes, has_validation):
    X, y = table(n_classes=n_classes)
    validation = Validation(*table(200, n_classes, seed=1), np.ones(200))
    problem = pose(X, y, validation=validation if has_validation else None)
    fit, objective, losses = fit_stumps(problem, StumpSettings()), problem.objective, []
    for fold, roles in enumerate(problem.folds):
        scores = objective.start + fit.changes(fold)
        parts = (np.flatnonzero(roles == role) for role in (TRAINING, HELD_OUT))
        losses.append([objective.take(rows).mean_loss(scores[:, rows]) for rows in parts])
    np.testing.assert_allclose(fit.losses[:, -1], np.mean(losses, axis=0))
    assert fit.losses[1].argmin() == fit.n_rounds - 1 > 5


def test_the_model_is_the_mean_of_the_folds():
    X, y = table()
    problem = pose(X, y)
    fit, objective = fit_stumps(problem, StumpSettings()), problem.objective
    mean = np.mean([fit.changes(fold)[0] for fold in range(3)], axis=0)
    np.testing.assert_allclose(
        fit.finish().model.predict(X), objective.origin + objective.unit * mean
    )


def test_validation_rows_have_no_say_in_the_cuts():
    X, y = table()
    validation = Validation(*table(200, seed=1), np.ones(200))
    alone, beside = (
        fit_stumps(pose(X, y, n_folds=0, validation=rows), StumpSettings(30)).finish().stumps
        for rows in (None, validation)
    )
    assert list(alone) == list(beside)


def test_rows_may_start_from_scores_of_their_own():
    X, y = table()
    problem = pose(X, y, n_folds=0)
    known = (X[:, 0] + X[:, 0] * X[:, 2])[None] / problem.objective.unit
    problem = replace(problem, objective=problem.objective.after(known))
    model = fit_stumps(problem, StumpSettings(1, learning_rate=1.0)).finish().model
    np.testing.assert_allclose(model.predict(X), X[:, 1] > 0, atol=0.05)


def test_a_budget_limits_the_rounds_and_says_so():
    fit = fit_stumps(pose(*table()), StumpSettings(most_rounds=4))
    assert (fit.n_rounds, fit.is_cut_short) == (4, True)
