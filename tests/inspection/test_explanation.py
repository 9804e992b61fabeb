import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import shap
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skstump import (
    BreimanForestClassifier,
    BreimanForestRegressor,
    StumpBoostClassifier,
    StumpBoostRegressor,
)
from skstump.extractors import LinearCombinations
from skstump.inspection import explain
from tests.export import models

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "band": rng.choice(np.array(["$5_-$10", "low", None], object), 90),
        "size": pd.Categorical.from_codes(np.arange(90) % 3, ["s", "m", "l"], ordered=True),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(90), "D"),
        "$_ and $": rng.normal(size=90),
    }
)
Y = (FRAME["band"] == "low") + np.arange(90) / 30 + FRAME["$_ and $"]


@pytest.fixture(scope="module")
def forest():
    return BreimanForestRegressor(5).fit(FRAME, Y)


def drawn_text(plot, explanation):
    figure = plt.figure()
    try:
        plot(explanation, show=False)
        plt.gcf().canvas.draw()
        return " ".join(text.get_text() for text in plt.gcf().findobj(plt.Text))
    finally:
        plt.close(plt.gcf())
        plt.close(figure)


def test_shaps_plots_show_names_levels_and_dates(forest):
    explanation, row = explain(forest, FRAME), int(FRAME["band"].eq("$5_-$10").idxmax())
    assert "band" in drawn_text(shap.plots.beeswarm, explanation)
    waterfall = drawn_text(shap.plots.waterfall, explanation[row])
    assert r"\$5_-\$10 = band" in waterfall
    assert f"{FRAME['day'][row].date()} = day" in waterfall
    assert "low" in drawn_text(shap.plots.scatter, explanation[:, "band"])
    assert "2020-01" not in drawn_text(shap.plots.scatter, explanation[:, "day"])  # a tick a day
    assert "= day" in drawn_text(shap.plots.bar, explanation[row])


def test_a_name_with_dollar_signs_finds_its_column_and_is_drawn_as_it_is(forest):
    explanation = pickle.loads(pickle.dumps(explain(forest, FRAME)))
    assert explanation.feature_names == list(FRAME)
    column = explanation[:50][:, "$_ and $"]
    assert_array_equal(column.values, forest.contributions(FRAME)[:50, 3])
    assert_array_equal(explanation[:50, ["day", "$_ and $"]].values[:, 1], column.values)
    assert r"\$_ and \$" in drawn_text(shap.plots.scatter, column)


def test_a_new_level_in_a_dict_keeps_its_name(forest):
    record = {"day": "2021-03-04", "band": "new", "size": "l", "$_ and $": 1.5}
    explanation = pickle.loads(pickle.dumps(explain(forest, record)))
    assert list(map(str, explanation.display_data[0])) == ["new", "l", "2021-03-04", "1.5"]
    assert_allclose(explanation.data[0], [0, 2, 2021.17, 1.5], atol=0.01)


@pytest.mark.parametrize(
    ("estimator", "method"),
    [(BreimanForestClassifier, "predict_proba"), (StumpBoostClassifier, "decision_function")],
)
def test_each_class_has_its_name_and_adds_up(estimator, method):
    model = estimator(5).fit(FRAME, np.array(["a", "b", "c"])[np.digitize(Y, [1, 2])])
    explanation = explain(model, FRAME)[:, :, "b"]
    total = explanation.base_values + explanation.values.sum(axis=1)
    assert_allclose(total, getattr(model, method)(FRAME)[:, 1], atol=1e-12)
    assert "= size" in drawn_text(shap.plots.waterfall, explanation[0])


def test_sparse_rows_and_extracted_features():
    X = np.nan_to_num(models.X)
    plain = BreimanForestRegressor(2).fit(X, models.SIGNAL)
    assert_array_equal(explain(plain, sparse.csr_array(X)).data, X)
    oblique = plain.set_params(feature_extractor=LinearCombinations()).fit(X, models.SIGNAL)
    assert explain(oblique, X).feature_names == ["x0", "x1", "x2", "x3"]
    assert_array_equal(explain(oblique, X).data, X)
    stumps = StumpBoostRegressor(3, feature_extractor=LinearCombinations()).fit(X, models.SIGNAL)
    explanation = explain(stumps, X)
    assert explanation.data.shape == explanation.values.shape
    assert all("z(" in name for name in explanation.feature_names)


def test_other_models_are_refused():
    with pytest.raises(TypeError, match="got list"):
        explain([], FRAME)
