"""The survival booster's rating table, against Cox's model."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skstump import StumpBoostSurvival
from skstump.inspection import StepFunctionDisplay, rating_table
from tests.survival.tasks import cox, follow

RNG = np.random.default_rng(0)
X = 1.0 * (RNG.random((400, 3)) < 0.3)
Y = follow(X @ [1.5, -1, 0.3], RNG, decimals=1)
WEIGHTS = RNG.integers(1, 4, 400)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("groups", [None, np.arange(400) // 2])
def test_the_limits_are_coxs_whatever_the_booster_shrank(weights, groups):
    model = StumpBoostSurvival(60).fit(X, Y, weights)
    table = rating_table(model, X, Y, sample_weight=weights, groups=groups)[1::2]
    coefficients, errors = cox(X, Y, weights, groups)
    low, high = np.log(table[["low", "high"]].to_numpy()).T
    assert_allclose((low + high) / 2, coefficients, atol=1e-4)
    # With groups, the errors and the quantile allow for how few there are.
    widths = (high - low) / 2 / stats.norm.ppf(0.975)
    assert_allclose(
        widths,
        errors * (1 if groups is None else 1.02),
        rtol=0.008 if groups is not None else 0.001,
    )
    assert_allclose(np.log(table.effect), model.predict(np.eye(3)) - model.predict([[0, 0, 0]]))


def test_the_totals_are_times_and_events_and_the_table_can_be_drawn():
    model = StumpBoostSurvival(50, learning_rate=1).fit(X[:, :1], Y)
    table = rating_table(model, X[:, :1], Y)
    assert_allclose(table.exposure, np.bincount(X[:, 0] > 0, Y.time))
    assert_allclose(table.observed, np.bincount(X[:, 0] > 0, Y.event))
    assert_allclose(table.fitted, table.observed, rtol=1e-5)
    StepFunctionDisplay.from_estimator(model, table=table)


def test_a_level_without_events_has_only_an_upper_limit():
    table, y = pd.DataFrame({"flag": X[:, 0], "ward": ["a"] * 380 + ["b"] * 20}), Y.copy()
    y.event[380:] = False
    rated = rating_table(StumpBoostSurvival(60).fit(table, y), table, y)
    (line,) = rated[rated.observed == 0].itertuples()
    assert line.low == 0 and 0.1 < line.high < 0.7
    coefficient = np.log(rated.low * rated.high + 1e-300).iloc[1] / 2
    assert coefficient == pytest.approx(cox(X[:380, :1], y[:380])[0][0], abs=1e-4)
