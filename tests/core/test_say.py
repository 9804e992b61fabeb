"""No single row decides when to stop, or which model to trust."""

import numpy as np
import pytest
from sklearn.metrics import r2_score

from skstump import (
    BlendedForestClassifier,
    BlendedForestRegressor,
    StumpBoostClassifier,
    StumpBoostRegressor,
)
from skstump._core.say import _cap, as_judge
from tests.problems import pose, table

REGRESSORS = [BlendedForestRegressor, StumpBoostRegressor]


@pytest.mark.parametrize("seed", range(5))
def test_the_cap_is_what_lowering_the_heaviest_again_and_again_gives(seed):
    rng = np.random.default_rng(seed)
    weights, n_shares = rng.lognormal(0, 3, 200), rng.uniform(2, 40)
    expected = weights
    for _ in range(3000):
        expected = np.minimum(expected, expected.sum() / n_shares)
    np.testing.assert_allclose(_cap(weights, np.arange(200), n_shares), expected, rtol=1e-6)


def test_mild_weights_and_those_of_classes_are_judged_as_they_are():
    X, y = table(900, 2)
    weights = np.where(y, 8, 1) * np.random.default_rng(0).uniform(1, 2, 900)
    objective = pose(X, y, weights).objective
    np.testing.assert_allclose(as_judge(objective).weights, objective.weights)


@pytest.mark.parametrize("make", REGRESSORS)
@pytest.mark.parametrize("kind", ["one heavy", "uneven"])
def test_heavy_rows_do_not_make_a_constant(make, kind):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(2000, 4))
    truth = X[:, 0] - X[:, 1]
    weights = rng.lognormal(0, 2.2, 1000) if kind == "uneven" else np.r_[700, np.ones(999)]
    model = make().fit(X[:1000], (truth + rng.normal(size=2000))[:1000], sample_weight=weights)
    assert r2_score(truth[1000:], model.predict(X[1000:])) > 0.7


@pytest.mark.parametrize("make", [BlendedForestClassifier, StumpBoostClassifier])
def test_a_tiny_balanced_class_does_not_stop_the_others(make):
    X = table(2000)[0]
    y = np.digitize(X[:, 0] + X[:, 1], [-1, 1])
    model = make(class_weight="balanced").fit(X[:1000], np.r_[y[:998], 3, 3])
    assert np.mean(model.predict_proba(X[1000:])[:, :3].argmax(axis=1) == y[1000:]) > 0.85
