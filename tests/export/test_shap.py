import numpy as np
import pytest
import shap
from numpy.testing import assert_allclose, assert_array_equal

from skstump import BreimanForestClassifier, BreimanForestRegressor, StumpBoostRegressor
from skstump.export import to_shap
from tests.export import models


def explained(model, rows):
    if isinstance(model, BreimanForestClassifier):
        return model.predict_proba(rows).squeeze()
    return models.raw(model, rows)


def add_up(explainer, rows):
    return explainer.shap_values(rows).sum(axis=1) + explainer.expected_value


@pytest.mark.parametrize("name", models.NUMERIC)
def test_values_add_up_at_thresholds_neighbours_infinities_and_missing_values(name):
    model = models.fitted(name)
    rows = models.probes(model)
    total = add_up(shap.TreeExplainer(to_shap(model)), rows)
    assert_allclose(total, explained(model, rows), atol=1e-11)


@pytest.mark.parametrize("name", models.NUMERIC)
def test_values_add_up_with_background_data(name):
    model = models.fitted(name)
    background = models.X[:8]
    rows = np.vstack([models.X, models.probes(model)])
    explainer = shap.TreeExplainer(to_shap(model), background)
    assert_allclose(add_up(explainer, rows), explained(model, rows), atol=1e-4)
    assert_allclose(explainer.expected_value, explained(model, background).mean(axis=0))


@pytest.mark.parametrize("missing_left", [False, True])
@pytest.mark.parametrize("threshold", [-np.inf, -1.7e308, 0.0, 5e-324, 0.1, np.inf])
def test_extreme_thresholds(threshold, missing_left):
    forest = models.one_split(threshold, missing_left)
    near = np.nextafter(threshold, [-np.inf, np.inf])
    rows = np.r_[threshold, near, -0.0, np.nan, np.inf, -np.inf][:, None]
    assert_allclose(add_up(shap.TreeExplainer(to_shap(forest)), rows), forest.predict(rows))


@pytest.mark.parametrize("name", ["stumps", "stumps of classes"])
def test_a_boosters_values_are_its_contributions(name):
    model = models.fitted(name)
    values = shap.TreeExplainer(to_shap(model)).shap_values(models.X)
    assert_allclose(values, model.contributions(models.X), atol=1e-12)


def test_a_forests_expected_value_is_the_weighted_mean_of_its_target():
    weights = 1.0 + np.arange(len(models.X)) % 5
    model = BreimanForestRegressor(3, bootstrap=False).fit(models.X, models.SIGNAL, weights)
    expected = np.average(models.SIGNAL, weights=weights)
    assert_allclose(shap.TreeExplainer(to_shap(model)).expected_value, expected, rtol=1e-6)


def test_a_boosters_probability_can_be_explained():
    model = models.fitted("stumps of two classes")
    explainer = shap.TreeExplainer(to_shap(model), models.X[:8], model_output="probability")
    assert_allclose(add_up(explainer, models.X), model.predict_proba(models.X)[:, 1], atol=1e-5)


def test_one_explainer_does_not_spoil_the_next():
    exported, rows = to_shap(models.fitted("forest")), models.probes(models.fitted("forest"))
    before = shap.TreeExplainer(exported).shap_values(rows)
    shap.TreeExplainer(exported, models.X[:8])
    assert_array_equal(shap.TreeExplainer(exported).shap_values(rows), before)


def test_a_very_deep_tree():
    model, rows = models.deep_tree()
    total = add_up(shap.TreeExplainer(to_shap(model)), rows[::49])
    assert_allclose(total, model.predict(rows[::49]), atol=1e-9)


@pytest.mark.parametrize("estimator", [BreimanForestRegressor, StumpBoostRegressor])
@pytest.mark.parametrize("column", ["label", "size", "code", "day"])
def test_categories_and_dates_are_refused(estimator, column):
    frame, y = models.table()
    with pytest.raises(ValueError, match=f"cannot read .* column '{column}'"):
        to_shap(estimator(2).fit(frame[["number", column]], y))


def test_a_tree_with_levels_is_refused():
    with pytest.raises(ValueError, match="categories"):
        to_shap(models.one_split(np.nan, levels={0: [1]}))


def test_a_shap_that_rounds_thresholds_is_refused(monkeypatch):
    exact = shap.TreeExplainer

    def rounding(model, background):
        for tree in model["trees"]:
            tree["thresholds"] = tree["thresholds"].astype(np.float32).astype(np.float64)
        return exact(model, background)

    monkeypatch.setattr(shap, "TreeExplainer", rounding)
    with pytest.raises(RuntimeError, match="wrong way"):
        to_shap(models.fitted("forest"))
