"""The objective, beside the losses' own formulas."""

import numpy as np
import pytest
from scipy import special

from skstump import losses
from skstump._core.holdout import Validation
from tests.problems import pose, table

CASES = [
    *((loss, 0) for loss in (losses.SquaredError(), losses.Huber(), losses.Quantile(0.8))),
    *((loss, 0) for loss in (losses.Poisson(), losses.Gamma(), losses.Tweedie(1.3))),
    *((loss, k) for loss in (losses.LogLoss(), losses.Exponential()) for k in (2, 4)),
]


def random_objective(loss, n_classes, n_rows=75):
    rng = np.random.default_rng(0)
    X, y = table(n_rows, n_classes)
    y = np.exp(y) if loss.link == "log" else y
    objective = pose(X, y, rng.uniform(0.1, 3, n_rows), loss=loss).objective
    return objective, objective.start + rng.normal(size=objective.start.shape)


@pytest.mark.parametrize(("loss", "n_classes"), CASES, ids=str)
def test_compiled_derivatives_are_those_of_the_formulas(loss, n_classes):
    objective, scores = random_objective(loss, n_classes)
    expected = np.stack([output.derivatives() for output in objective.outputs(scores)], axis=1)
    np.testing.assert_allclose(objective.derivatives(scores), expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(("loss", "n_classes"), [c for c in CASES if not c[0].robust], ids=str)
def test_the_compiled_total_differs_from_the_mean_loss_by_a_constant(loss, n_classes):
    objective, scores = random_objective(loss, n_classes)
    totals = [objective.differentiate(each)[0] for each in (scores, objective.start)]
    rise = objective.mean_loss(scores) - objective.level()
    assert totals[0] - totals[1] == pytest.approx(rise * objective.weights.sum())


def test_softmax_sees_all_classes_at_once():
    objective, scores = random_objective(losses.LogLoss(), 4)
    own = special.log_softmax(scores, axis=0)[objective.targets.astype(int), np.arange(75)]
    np.testing.assert_allclose(objective.row_losses(scores), -own)


@pytest.mark.parametrize(("loss", "n_classes"), [c for c in CASES if not c[0].robust], ids=str)
def test_no_constant_beats_the_start(loss, n_classes):
    objective, _ = random_objective(loss, n_classes)
    slopes = objective.derivatives(objective.start)[0].sum(axis=1)
    np.testing.assert_allclose(slopes, 0, atol=1e-8)


@pytest.mark.parametrize("size", [1e-300, 1, 1e307])
def test_scores_are_about_one_whatever_the_unit(size):
    X, y = table()
    objective = pose(X, y * size).objective
    assert 1 <= np.abs(objective.targets).mean() <= 2
    restored = objective.origin + objective.unit * objective.targets
    np.testing.assert_allclose(restored / size, y, atol=1e-14)


def test_rows_keep_their_start_scores_and_a_repeated_row_is_one_group():
    objective, scores = random_objective(losses.LogLoss(), 4)
    taken = objective.after(scores).after(scores).take(np.array([5, 9, 5]))
    np.testing.assert_allclose(taken.start, (objective.start + 2 * scores)[:, [5, 9, 5]])
    assert taken.groups[0] == taken.groups[2] != taken.groups[1]


def test_validation_rows_follow_the_training_rows_on_their_scale():
    X, y = table()
    validation = Validation(X[:10], y[:10], np.ones(10))
    problem = pose(X, y, groups=np.arange(600) // 3, validation=validation)
    judges = problem.judges()
    np.testing.assert_allclose(judges.targets, problem.objective.targets[:10], atol=1e-15)
    assert len(set(judges.groups) - set(problem.training.groups)) == 10
    assert (problem.reader()(2) == np.append(X[:, 2], X[:10, 2])).all()
