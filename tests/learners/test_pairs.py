import numpy as np
import pytest

from skstump._learners.bins import BinSettings
from skstump._learners.pairs import PairSettings, fit_pairs
from skstump._learners.stumps import StumpSettings, fit_stumps
from tests.problems import pose, table


def search(problem, wanted=None):
    stumps, wanted = fit_stumps(problem, StumpSettings()), wanted or PairSettings()
    return fit_pairs(problem, stumps, StumpSettings(), wanted, BinSettings({}, {}, {}))


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_the_model_is_the_mean_of_the_folds_and_finds_the_product(n_classes):
    X, y = table(1500, n_classes)
    problem = pose(X, y)
    fit, objective = search(problem), problem.objective
    scores = objective.start + np.mean([fit.changes(fold) for fold in range(3)], axis=0)
    model = fit.finish().model
    expected = objective.origin + objective.unit * scores.T
    np.testing.assert_allclose(model.predict(X).reshape(expected.shape), expected, atol=1e-9)
    assert model.pair_features[0].tolist() == [0, 2]


def test_a_limit_keeps_the_strongest():
    fit = search(pose(*table(1500)), PairSettings(limit=1))
    assert fit.finish().model.pair_features.tolist() == [[0, 2]]


def test_groups_count_once_against_chance():
    n_kept, groups = 0, np.repeat(np.arange(50), 20)
    for rng in map(np.random.default_rng, range(20, 30)):
        X = rng.normal(size=(50, 5))[groups] + 0.01 * rng.normal(size=(1000, 5))
        n_kept += bool(search(pose(X, rng.normal(size=50)[groups], None, groups)).pairs)
    assert n_kept <= 2


def test_held_out_scores_include_the_pairs():
    X, y = table(1500)
    problem = pose(X, 100 * y)
    fit, objective = search(problem), problem.objective
    held_out = problem.by_row(fit.changes(k)[:, r] for k, r in enumerate(problem.held_out_rows))
    error = objective.unit * np.std(held_out - objective.targets)
    assert np.std(fit.finish().model.predict(X) - 100 * y) < error < 50  # 105 without them
