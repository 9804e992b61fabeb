import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from skstump import (
    BreimanForestClassifier,
    BreimanForestRegressor,
    BreimanForestSurvival,
    DebiasedForestRegressor,
)
from skstump.extractors import LinearCombinations
from skstump.inspection import oob_drop_importance

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 4))
X[:, 2] = 0.9 * X[:, 0] + 0.44 * X[:, 2]
Y = 2 * X[:, 0] + X[:, 1] + 0.5 * RNG.normal(size=600)


@pytest.mark.parametrize(
    ("forest", "rows", "y"),
    [
        (BreimanForestRegressor(60, max_features=2, monotonic_cst=[1, 0, 0, 0]), X, Y * 1e100),
        (BreimanForestRegressor(60, max_features=2, oob_score=False), X, np.c_[Y, -Y]),
        (BreimanForestRegressor(60, max_features=2), sparse.csr_array(X), Y),
        (DebiasedForestRegressor(30), X, Y),
        (BreimanForestSurvival(60), X, pd.DataFrame({"event": Y > -3, "time": np.exp(-Y)})),
        (BreimanForestClassifier(60, class_weight={"up": 2}), X, np.where(Y > 0, "up", "down")),
    ],
)
def test_causes_are_chosen_and_a_bystander_and_noise_are_not(forest, rows, y):
    result = oob_drop_importance(forest.fit(rows, y), rows, y)
    assert (result.p_values < 0.05).tolist() == [True, True, False, False]


def test_the_rise_is_that_of_a_second_fit():
    weights, groups = np.arange(600) % 4, np.arange(600) // 5
    forest = BreimanForestRegressor(60, max_features=None).fit(X, Y, weights, groups)
    result = oob_drop_importance(forest, X, Y, features=[1])
    errors = []
    forest.set_params(random_state=forest.history_.runs[0].seed)
    for rows in X, X[:, [0, 2, 3]]:
        squares = (forest.fit(rows, Y, weights, groups).oob_prediction_ - Y) ** 2
        errors.append(np.average(np.nan_to_num(squares), weights=weights))
    assert result.importances_mean[0] == pytest.approx(errors[1] - errors[0])


def test_noise_is_not_chosen_for_making_the_trees_differ():
    rng = np.random.default_rng(1)
    rows, y = rng.normal(size=(3000, 2)), rng.normal(size=3000)
    result = oob_drop_importance(BreimanForestRegressor(60).fit(rows, y), rows, y)
    assert (result.importances_mean > 2 * result.importances_std).all()
    assert (result.p_values > 0.05).all()


def test_the_rows_of_a_group_count_as_one():
    rows, y = np.repeat(X[:150], 9, axis=0), np.repeat(Y[:150], 9)
    forest = BreimanForestRegressor(80, min_samples_leaf=1)
    single = oob_drop_importance(forest.fit(X[:150], Y[:150]), X[:150], Y[:150], features=[0])
    grouped = oob_drop_importance(forest.fit(rows, y, groups=np.arange(1350) // 9), rows, y)
    assert grouped.importances_std[0] == pytest.approx(single.importances_std[0], rel=0.3)


def test_a_date_goes_with_its_calendar_and_copies_go_together():
    days = pd.date_range("2024-01-01", periods=600)
    table = pd.DataFrame({"day": days, "sign": np.where(Y > 0, "+", "-"), "copy": Y > 0})
    y = 3.0 * (days.day_of_week >= 5) + 3 * (Y > 0) + X[:, 3]
    forest = BreimanForestRegressor(50, max_features=0.7, time_feature="day").fit(table, y)
    features = ["day", "sign", ["sign", "copy"], [0, 1, 2]]
    result = oob_drop_importance(forest, table, y, features=features)
    np.testing.assert_allclose(result.importances_mean, [2.2, 0, 2.4, 4], atol=0.7)
    assert len(oob_drop_importance(forest, table, y).p_values) == 3


def test_misuse_is_named():
    forest = BreimanForestRegressor(5).fit(X, Y)
    with pytest.raises(ValueError, match="the data that the forest was fitted on"):
        oob_drop_importance(forest, X, -Y)
    with pytest.raises(ValueError, match="at least one column"):
        oob_drop_importance(forest, X, Y, features=[[]])
    with pytest.raises(ValueError, match="from 0 to 3"):
        oob_drop_importance(forest, X, Y, features=[4])
    forest.set_params(feature_extractor=LinearCombinations()).fit(X, Y)
    with pytest.raises(ValueError, match="no columns to drop"):
        oob_drop_importance(forest, X, Y)
