import warnings

import numpy as np
import pytest

from skstump import BlendedForestRegressor, StumpBoostRegressor
from skstump._learners.wild_targets import tame_wild_targets
from tests.problems import read, table


@pytest.mark.parametrize("make", [BlendedForestRegressor, StumpBoostRegressor])
@pytest.mark.parametrize("factor", [100, -100, 1e12])
def test_a_typing_error_is_named_and_does_no_harm(make, factor):
    X, y = table(1200)
    y = y + 30
    typed = np.where(np.arange(600) == 11, factor, 1) * y[:600]
    with pytest.warns(UserWarning, match="in row 11"):
        model = make().fit(X[:600], typed)
    assert (
        model.score(X[600:], y[600:]) > make().fit(X[:600], y[:600]).score(X[600:], y[600:]) - 0.1
    )


def test_copies_of_a_wild_row_do_not_vouch_for_each_other():
    X, y = table(300)
    y[5], rows = 500, np.arange(300).repeat(6)
    with pytest.warns(UserWarning, match="6 value"):
        assert tame_wild_targets(read(X[rows], y[rows]), 0).y.max() == np.delete(y, 5).max()


@pytest.mark.parametrize("kind", ["flagged", "long tail", "mostly zeros"])
def test_real_extremes_are_left_alone(kind):
    rng = np.random.default_rng(0)
    X, y = table(1000)
    X[:, 3] = np.arange(1000) < 4
    y = {
        "flagged": y + 300 * X[:, 3],
        "long tail": rng.lognormal(0, 1.5, 1000),
        "mostly zeros": rng.gamma(2, 500, 1000) * (rng.random(1000) < 0.01),
    }[kind]
    with warnings.catch_warnings(action="error"):
        assert (tame_wild_targets(read(X, y), 0).y == y).all()


@pytest.mark.parametrize("seed", range(6))
def test_a_dozen_typing_errors_are_all_moved(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(600, 5))
    y = (50 + 10 * X[:, 0] + rng.normal(0, 2, 600)) * np.where(np.arange(600) < 12, 100, 1)
    with pytest.warns(UserWarning, match="far from all others"):
        tame = tame_wild_targets(read(X, y), 0).y
    assert np.sum(tame > y[12:].max()) in (0, 2)  # two neighbours may vouch for each other


def test_a_typing_error_is_moved_beside_larger_targets_that_are_real():
    X, y = table(1000)
    X[:, 3] = np.arange(1000) < 4
    y = np.where(np.arange(1000) == 9, 200, y + 300 * X[:, 3])
    with pytest.warns(UserWarning, match="1 value.*row 9"):
        tame = tame_wild_targets(read(X, y), 0).y
    assert np.flatnonzero(tame != y).tolist() == [9]
    assert tame[9] == np.delete(y, [0, 1, 2, 3, 9]).max()


@pytest.mark.parametrize("factor", [100, -100])
def test_a_typing_error_among_the_validation_targets_does_not_stop_the_fit(factor):
    X, y = table(600)
    y = y + 30
    clean = StumpBoostRegressor().fit(X[:300], y[:300], X_val=X[300:], y_val=y[300:])
    typed = np.where(np.arange(300) == 3, factor, 1) * y[300:]
    with pytest.warns(UserWarning, match="y_val has 1 value.*row 3"):
        model = StumpBoostRegressor().fit(X[:300], y[:300], X_val=X[300:], y_val=typed)
    assert model.score(X[300:], y[300:]) > clean.score(X[300:], y[300:]) - 0.05
