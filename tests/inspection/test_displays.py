import io
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from skstump import BreimanForestClassifier, StumpBoostClassifier, StumpBoostRegressor, inspection
from skstump.inspection import OOBCurveDisplay, StepFunctionDisplay

NOT_MATHEMATICS = r"$\nope{$ <b>"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    size, days, wait, shop = rng.integers(40, size=(4, 600))
    X = pd.DataFrame(
        {
            NOT_MATHEMATICS: np.where(size == 0, np.nan, size),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
            "wait": pd.to_timedelta(wait, "h"),
            "shop": [f"{NOT_MATHEMATICS} {i}" for i in shop],
            "unused": 1,
        }
    )
    return X, 4.0 * size + days + wait + 50 * (shop % 2)


def render(display):
    with plt.rc_context({"svg.fonttype": "none"}):
        display.figure_.savefig(picture := io.StringIO(), format="svg")
    return picture.getvalue()


def test_panels_show_the_step_functions(table):
    model = StumpBoostRegressor(200).fit(*table)
    display = StepFunctionDisplay.from_estimator(model)
    panels = {ax.get_title(): ax for ax in display.axes_}
    assert list(panels) == list(table[0].columns[np.argsort(-model.feature_importances_)[:4]])

    function = model.step_functions_[NOT_MATHEMATICS]
    _, steps, missing = panels[NOT_MATHEMATICS].lines
    assert_array_equal(steps.get_xdata()[1:-1], function.thresholds)
    assert_array_equal(steps.get_ydata()[:-1], function.scores)
    assert missing.get_ydata()[0] == function.missing

    function = model.step_functions_["shop"]
    scores = dict(zip(function.levels, function.scores, strict=True))
    shown = [scores[label.get_text()] for label in panels["shop"].get_xticklabels()]
    assert_array_equal(panels["shop"].lines[1].get_ydata(), shown)
    assert "16 strongest of 40" in panels["shop"].get_xlabel()
    assert panels["day"].lines[1].get_xdata().dtype.kind == "M"
    assert panels["wait"].get_xlabel() == "hours"
    assert r"$\nope{$ &lt;b&gt;" in render(display)


def test_many_levels_are_drawn_by_group():
    level = np.arange(700) % 35
    X = pd.DataFrame({"grade": [f"g{i:02}" for i in level]})
    model = StumpBoostRegressor(50, max_bins=5).fit(X, level // 7)
    (ax,) = StepFunctionDisplay.from_estimator(model).axes_
    labels = [label.get_text() for label in ax.get_xticklabels()]
    assert labels == [f"g{i:02} and 6 more" for i in range(0, 35, 7)]
    assert_array_equal(ax.lines[1].get_ydata(), model.step_functions_["grade"].scores[::7])
    assert ax.get_xlabel() == "35 levels in 5 groups"


def test_several_classes_on_given_axes(table):
    X, y = table
    model = StumpBoostClassifier(20).fit(
        X, np.array(["_a", "b", NOT_MATHEMATICS])[np.digitize(y, [100, 180])]
    )
    axes = plt.subplots(1, 2)[1]
    display = StepFunctionDisplay.from_estimator(model, [0, "unused"], ax=axes)
    assert list(display.axes_) == list(axes) and not axes[1].lines[1].get_ydata().any()
    assert [text.get_text() for text in axes[0].get_legend().texts] == [*model.classes_, "missing"]
    render(display)
    assert len(display.plot(ax=plt.subplots()[1]).axes_) == 2
    with pytest.raises(ValueError, match="2 axes"):
        display.plot(ax=plt.subplots(3)[1])
    with pytest.raises(ValueError, match="'typo'"):
        StepFunctionDisplay.from_estimator(model, ["typo"])


def test_a_pair_is_a_heat_map(table):
    X, y = table
    pairs = [(NOT_MATHEMATICS, "day"), ("shop", "wait")]
    y = y * (X["day"].dt.day > 15) * (1 + (X["wait"] > pd.Timedelta("20h")))
    model = StumpBoostRegressor(20, interactions=pairs, cv=2).fit(X, y)
    display = StepFunctionDisplay.from_estimator(model)
    first, second = display.axes_[-2:]
    # No day was missing, so that bin has no score and is left out.
    scores = model.pair_functions_[pairs[0]].scores[:, :-1]
    assert_array_equal(first.collections[0].get_array(), scores.T)
    assert first.get_xticklabels()[-1].get_text() == "missing"
    assert first.get_yticklabels()[0].get_text().startswith("2024-01-")
    assert second.get_xlabel() == "shop (16 of 40)"
    assert first.get_ylim() != display.axes_[0].get_ylim() == display.axes_[1].get_ylim()
    assert r"$\nope{$ &lt;b&gt;" in render(display)

    (turned,) = StepFunctionDisplay.from_estimator(model, [("day", 0)]).axes_
    assert_array_equal(turned.collections[0].get_array(), scores)
    with pytest.raises(ValueError, match="not one of the model's pairs"):
        StepFunctionDisplay.from_estimator(model, [("day", "wait")])


def test_a_heat_map_shows_one_of_several_classes(table):
    X, y = table[0][["day", "wait"]], np.digitize(table[1], [100, 180])
    y[(X["day"].dt.day > 15) & (X["wait"] > pd.Timedelta("20h"))] = 0
    model = StumpBoostClassifier(5, interactions=[(0, 1)], cv=2).fit(X, y)
    (ax,) = StepFunctionDisplay.from_estimator(model, [(0, 1)], class_label=2).axes_
    assert_array_equal(ax.collections[0].get_array().T, model.model_.pairs[0].scores[:-1, :-1, 2])
    assert ax.collections[0].colorbar.ax.get_ylabel() == "score of class 2"
    with pytest.raises(ValueError, match="class_label"):
        StepFunctionDisplay.from_estimator(model, class_label=7)


@pytest.mark.parametrize("pair", [(1, np.inf), (-np.inf, 1), (1e308, 1.7e308), (7, np.nan)])
def test_extreme_thresholds_can_be_drawn(pair):
    model = StumpBoostRegressor(3, interactions=[(0, 1)])
    model.fit(np.c_[np.repeat(pair, 50), np.resize(pair, 100)], np.repeat([0, 1], 50))
    display = StepFunctionDisplay.from_estimator(model)
    render(display)
    assert np.isfinite(display.axes_[0].get_xlim()).all()


def test_the_curve_is_the_out_of_bag_error(table):
    X, y = table[0], table[1] > 140
    forest = BreimanForestClassifier(12).fit(X, y)
    display = OOBCurveDisplay.from_estimator(forest, X, y, name=NOT_MATHEMATICS, color="red")
    assert_array_equal(display.line_.get_xdata(), np.arange(1, 13))
    assert_array_equal(display.line_.get_ydata(), inspection.oob_curve(forest, X, y))
    assert "misclassification" in render(display)


def test_the_error_without_matplotlib_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        OOBCurveDisplay([1.0]).plot()


def test_special_values_are_labelled_lines():
    x = np.tile([-999.0, 1, 2, 3], 20)
    model = StumpBoostRegressor(20, special_values=[-999, -2, -1]).fit(x[:, None], x.clip(0) % 3)
    (ax,) = StepFunctionDisplay.from_estimator(model).axes_
    heights = {text.get_text(): text.xy[1] for text in ax.texts}
    assert heights == {"is -999": model.step_functions_[0].special[-999]}  # the one it saw
    assert ax.texts[0].get_bbox_patch() is None  # which would hide the steps behind it
    assert ax.get_xlim()[0] > 0
