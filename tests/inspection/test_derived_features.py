"""Calendars and words, as plots, trees, cards and importances show them."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import skstump
from skstump import BreimanForestRegressor, StumpBoostClassifier, StumpBoostRegressor
from skstump.inspection import (
    Scorecard,
    StepFunctionDisplay,
    explain,
    oob_permutation_importance,
    tree_to_text,
    word_scores,
)
from skstump.inspection._text import shorten_name, write_between, write_value
from tests.forest.reference import apply_tree
from tests.learners.test_derived import CLASSIFIERS, REGRESSORS, reviews, saved


@pytest.fixture(scope="module")
def orders():
    """Return orders on the half hour, and a target of their date and their words."""
    X, kinds, _ = reviews(3000)
    rng = np.random.default_rng(1)
    X["when"] += pd.to_timedelta(30 * rng.integers(48, size=3000), "min")
    when = X.when.dt
    is_early = 60 * when.hour + when.minute < 510
    y = 2 * kinds + 3 * (when.day_of_week == 5) + 3 * (when.month >= 7) + 3 * is_early
    return X, y + 0.3 * rng.normal(size=3000)


@pytest.mark.parametrize(
    ("value", "kind", "text"),
    [
        (32 * 12 + 24.5, "day of year", "25 Dec"),
        (32 * 2 + 28.5, "day of year", "29 Feb"),
        (32 * 2 + 31, "day of year", "1 Mar"),
        (30599.5, "time of day", "08:30"),
        (30600.5, "time of day", "08:30:01"),
    ],
)
def test_a_threshold_is_written_as_the_first_value_that_reaches_it(value, kind, text):
    assert write_value(value, kind) == text


def test_intervals_and_long_names():
    assert write_between(32 * 12 + 25, 32 * 12 + 26, "day of year") == "25 Dec"
    assert write_between(32 + 5, 32 * 5 + 1, "day of year") == "5 Jan to 30 Apr"
    assert shorten_name("pickup_datetime: weekday", 18) == "pickup_d…: weekday"


@pytest.mark.parametrize("model", REGRESSORS, ids=lambda model: type(model).__name__)
def test_word_scores_add_up_to_the_feature(model):
    X, _, y = reviews(400)
    model = type(model)(10).fit(X, y)
    scores = word_scores(model, "remark")
    assert (scores.index[0], scores.index[-1]) == ("bad", "good")
    assert scores.is_monotonic_decreasing
    assert scores.equals(word_scores(model, 1))
    feature = model.schema_.read(X[:1].assign(remark="bad box"))[0, -1]
    assert feature == pytest.approx((scores["bad"] + scores["box"]) / 2**0.5)


@pytest.mark.parametrize("model", CLASSIFIERS, ids=lambda model: type(model).__name__)
def test_word_scores_by_class(model):
    X, kinds, _ = reviews(400, n_kinds=3)
    model = type(model)(10).fit(X, np.array(["z", "y", "x"])[kinds])
    assert word_scores(model, "remark").idxmax().to_dict() == {"x": "so", "y": "bad", "z": "good"}


def test_word_scores_say_why_there_are_none():
    X, kinds, _ = reviews()
    model = StumpBoostRegressor(1).fit(X, 9 * (X["size"] > 0) + kinds)
    for column, message in [("remark", "forgotten"), ("when", "not hold free"), ("no", "'no'")]:
        with pytest.raises(ValueError, match=message):
            word_scores(model, column)
    with pytest.raises(ValueError, match="derive_features"):
        word_scores(model.set_params(derive_features=False).fit(X, kinds), "remark")
    with pytest.raises(TypeError, match="fitted skstump estimator"):
        word_scores(X, "remark")


def test_a_card_names_days_and_times_and_credits_columns(orders):
    X, y = orders
    model = StumpBoostClassifier(200, max_bins=2, learning_rate=0.3).fit(X, y > 4.5)
    card = Scorecard.from_estimator(model, good_class=True)
    frame = card.report(X, y > 4.5).set_index(["feature", "value"])
    assert frame.loc[("when: time of day", "before 08:30"), "upper"] == 30600
    assert frame.loc[("when: day of year", "from 1 Jul"), "count"] == (X.when.dt.month >= 7).sum()
    assert model.step_functions_["when: time of day"].thresholds.tolist() == [30600]
    assert "Saturday" in str(card)
    points = card.feature_points(X)
    assert points.shape == X.shape
    assert (points.sum(axis=1) + card.table.intercept == card.points(X)).all()
    worst = np.where(points.min(axis=1) < 0, X.columns.to_numpy()[points.argmin(axis=1)], None)
    assert card.reasons(X, 1)[:, 0].tolist() == worst.tolist()
    assert card.stability(X, X[X.when.dt.day_of_week == 5])["when: weekday"] > 1
    assert str(skstump.load(io.BytesIO(saved(card)))) == str(card)


def test_a_card_without_bins_keeps_every_score(orders):
    X, y = orders
    model = StumpBoostClassifier(200).fit(X[:200], y[:200] > 4.5)
    card = Scorecard.from_estimator(model, True, 0, 1, np.log(2), decimals=None)
    np.testing.assert_allclose(card.points(X), model.decision_function(X), atol=1e-9)


def test_plots(orders):
    X, y = orders
    pair = ("when: weekday", "when: day of year")
    model = StumpBoostRegressor(60, learning_rate=0.3, interactions=[pair]).fit(X, y)
    assert "remark: words" in [
        a.get_title() for a in StepFunctionDisplay.from_estimator(model).axes_
    ]
    features = ["when: day of year", "when: time of day", "remark", pair, "when: day of month"]
    year, day, words, heat_map, _ = StepFunctionDisplay.from_estimator(model, features).axes_
    plt.close("all")
    assert [tick.get_text() for tick in year.get_xticklabels()][:4] == ["Jan", "Mar", "May", "Jul"]
    edges, heights = year.lines[1].get_data()
    assert edges[np.diff(heights).argmax() + 1] == year.get_xticks()[3]
    assert day.get_xlim() == (0, 86400)
    assert words.get_title() == "remark: words"
    assert all(tick.get_text()[-3:].isalpha() for tick in heat_map.get_yticklabels())


def test_a_printed_tree(orders):
    model = BreimanForestRegressor(1, max_features=1.0, bootstrap=False).fit(*orders)
    text = tree_to_text(model, max_depth=5)
    assert "when: day of year from 1 Jul" in text
    assert "when: time of day before 08:15" in text
    assert "'Saturday'" in text


def test_an_explanation_has_the_columns_of_the_table():
    X, _, y = reviews()
    model = StumpBoostRegressor(30).fit(X, y)
    new = X[:2].assign(remark=["$5\nor $6 " + "bad " * 99, None])
    explanation = explain(model, new)
    assert explanation.values.shape == explanation.data.shape == explanation.display_data.shape
    text, missing = explanation.display_data[:, 1]
    assert (text[:14], text[-1], missing) == (r"\$5\nor \$6 ba", "…", "missing")
    assert explanation.data[:, 1].tolist() == [word_scores(model, "remark")["bad"], 0]


def test_a_column_is_shuffled_with_its_derived_features():
    X, _, y = reviews(300)
    y = y.to_numpy()
    model = BreimanForestRegressor(4, min_samples_leaf=3).fit(X, y)
    read = model.history_.recall(model.fitted_, model.schema_.read(X), y)
    rises, n_walks = np.zeros(3), 0
    for tree, drawn in zip(model.forest_.trees, model.estimators_samples_, strict=True):
        mask = ~np.isin(np.arange(300), drawn)
        rows, donors = np.nonzero(np.outer(mask, mask) & ~np.eye(300, dtype=bool))
        before = (tree.leaves[apply_tree(tree, read[rows])] - y[rows]) ** 2
        for j, name in enumerate(X):
            together = [each.startswith(name) for each in model.schema_.feature_names]
            swapped = np.where(together, read[donors], read[rows])
            after = (tree.leaves[apply_tree(tree, swapped)] - y[rows]) ** 2
            rises[j] += (after - before).sum() / (mask.sum() - 1)
        n_walks += mask.sum()
    result = oob_permutation_importance(model, X, y, n_repeats=2000)
    assert result.importances.shape == (3, 2000)
    error = np.abs(result.importances_mean - rises / n_walks)
    assert (error <= 4 * result.importances.std(axis=1) / np.sqrt(2000)).all()


def test_a_round_time_moves_no_row_to_another_bin():
    seconds = np.random.default_rng(0).integers(86400, size=3000)
    X = pd.DataFrame({"when": pd.to_datetime(seconds + 86400 * np.arange(3000), unit="s")})
    is_early = seconds < 8 * 3600 - 70
    model = StumpBoostRegressor(20, max_bins=2).fit(X, 1.0 * is_early)
    (cut,) = model.step_functions_["when: time of day"].thresholds
    assert ((seconds < cut) == is_early).all()


def test_a_text_whose_absence_counts_shows_its_words_and_no_placeholder():
    X, _, y = reviews(1000)
    X.loc[::5, "remark"] = None
    y = y + 4 * X.remark.isna() > y.median()
    model = StumpBoostClassifier(40).fit(X, y)
    (asked,) = StepFunctionDisplay.from_estimator(model, ["remark"]).axes_
    panels = {ax.get_title(): ax for ax in StepFunctionDisplay.from_estimator(model).axes_}
    plt.close("all")
    assert asked.get_title() == "remark: words"
    assert [tick.get_text() for tick in panels["remark"].get_xticklabels()] == ["any value"]
    report = Scorecard.from_estimator(model, good_class=True).report(X, y)
    counts = report[report.feature == "remark"].set_index("value")["count"]
    assert counts.to_dict() == {"other": 800, "missing": 200}
    with pytest.raises(ValueError, match="fitted on text, but now holds numbers"):
        model.predict(X.assign(remark=5))
