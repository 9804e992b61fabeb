import numpy as np
import pytest

from skstump._core.chance import evidence
from tests.problems import pose


def beats_chance(*given):
    return evidence(*given) > 2


def objective_of(y, weights=None, groups=None):
    return pose(np.arange(len(y))[:, None], y, weights, groups, n_folds=0).objective


@pytest.mark.parametrize("seed", range(5))
def test_the_evidence_is_that_of_a_regression_with_clustered_errors(seed):
    rng = np.random.default_rng(seed)
    x, weights, groups = rng.normal(size=200), rng.uniform(0.2, 2, 200), rng.integers(30, size=200)
    objective = objective_of(0.2 * x + rng.normal(size=200), weights, groups)
    y = objective.targets
    slope = (weights * x) @ y / ((weights * x) @ x)
    scores = [(weights * x * (y - slope * x))[groups == group].sum() for group in range(30)]
    means = [np.average((y - slope * x)[groups == g], 0, weights[groups == g]) for g in set(groups)]
    typical = np.sqrt(np.mean(np.square(means))) * np.linalg.norm(np.bincount(groups, weights * x))
    error = max(np.linalg.norm(scores), typical) / ((weights * x) @ x)
    assert evidence(objective, objective.start, slope * x[None]) == pytest.approx(
        abs(slope) / error
    )


@pytest.mark.parametrize("trait", ["plain", "groups", "weights", "classes", "held out thrice"])
def test_noise_seldom_beats_chance_and_a_signal_does(trait):
    rng, passed = np.random.default_rng(0), np.zeros(2)
    rows = np.repeat(np.arange(300), 6 if trait == "groups" else 1)
    for _ in range(100):
        y, noise = rng.normal(size=(2, 300))[:, rows]
        weights = rng.lognormal(0, 1, 300) if trait == "weights" else None
        objective = objective_of(y > 0 if trait == "classes" else y, weights, rows)
        taken = np.tile(np.arange(len(y)), 3 if trait == "held out thrice" else 1)
        objective = objective.take(taken)
        changes = 0.05 * noise[None, taken], 0.3 * (y + noise)[None, taken]
        passed += [beats_chance(objective, objective.start, change) for change in changes]
    assert passed[0] <= 6
    assert passed[1] == 100


def test_a_perfect_change_is_clear_and_none_is_not():
    objective = objective_of(np.array([1.0, 2.0, 6.0]))
    assert beats_chance(objective, objective.start, objective.targets[None])
    assert evidence(objective, objective.start, np.zeros((1, 3))) == 0


def test_a_change_that_was_fitted_to_a_few_heavy_rows_seldom_beats_chance():
    rng, n_passed = np.random.default_rng(0), 0
    for _ in range(200):
        (x, y), weights = rng.normal(size=(2, 120)), rng.lognormal(0, 3, 120)
        objective = objective_of(y, weights)
        step = max((weights * x) @ objective.targets / ((weights * x) @ x), 0)
        n_passed += beats_chance(objective, objective.start, step * x[None])
    assert n_passed <= 10
