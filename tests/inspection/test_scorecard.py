import io
import pickle
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV

import skstump
from skstump import StumpBoostClassifier, StumpBoostRegressor
from skstump.export import to_sql
from skstump.extractors import LinearCombinations
from skstump.inspection import Scorecard
from skstump.inspection._card_metrics import count_in_deciles
from skstump.losses import LogLoss


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(0)
    income, debt, job = rng.normal(size=500), rng.normal(size=500), rng.integers(4, size=500)
    y = np.where(income - debt + (job == 1) + rng.logistic(size=500) > 0, "repaid", "lost")
    job = np.array(["cook", "clerk", None, "missing"])[job]
    X = pd.DataFrame({"income": np.where(income < -1, np.nan, income), "debt": debt, "job": job})
    X.loc[::25, "debt"] = -999
    return StumpBoostClassifier(150, max_bins=6, special_values={"debt": [-999]}).fit(X, y), X, y


def find_rows(table, X):
    """The row of the table for each cell, found as a reader would find it."""

    def find(rows, x):
        if pd.isna(x):
            return rows.index[rows.value == "missing"].item()
        if (rows.level == x).any():
            return rows.index[rows.level == x].item()
        fits = rows.value == "other" if isinstance(x, str) else (rows.lower <= x) & (x < rows.upper)
        return rows.index[fits].item()

    features = table[1:].groupby("feature", sort=False)
    return pd.DataFrame({name: X[name].map(partial(find, rows)) for name, rows in features})


def look_up(table, X):
    return find_rows(table, X).map(table.points.get)


@pytest.mark.parametrize("decimals", [0, 1])
def test_points_are_the_table_added_up(loans, decimals):
    model, X, _ = loans
    card = Scorecard.from_estimator(model, "repaid", decimals=decimals)
    table, X = card.to_frame(), X[:40].copy()
    edges = table.upper[table.feature == "debt"].dropna().to_numpy()[:-1]
    X.loc[: len(edges) - 1, "debt"], X.loc[0, "job"], X.loc[39, "debt"] = edges, "new", np.nan
    total = table.points[0] + look_up(table, X).sum(axis=1)
    assert_array_equal(card.points(X), total.round(decimals))
    assert_array_equal(card.feature_points(X), look_up(table, X))
    assert_array_equal(table.points, table.points.round(decimals))
    assert len(table) <= 1 + 3 * 8 and len(str(card).splitlines()) == 1 + len(table)


@pytest.mark.parametrize("good_class", ["lost", "repaid"])
def test_points_follow_the_odds_of_the_good_class(loans, good_class):
    model, X, _ = loans
    card = Scorecard.from_estimator(model, good_class, 500, 10, 40, decimals=None)
    p = model.predict_proba(X)[:, list(model.classes_).index(good_class)]
    assert_allclose(card.points(X), 500 + 40 * np.log2(p / (1 - p) / 10))
    rounded = Scorecard.from_estimator(model, good_class, 500, 10, 40)
    assert_allclose(rounded.points(X), card.points(X), atol=4 * 0.5)


def test_reasons_are_the_largest_shortfalls(loans):
    model, X, _ = loans
    card = Scorecard.from_estimator(model, "repaid")
    table = card.to_frame()
    points = look_up(table, X[:40])
    unrounded = Scorecard.from_estimator(model, "repaid", decimals=None)
    shortfalls = unrounded.feature_points(X).mean(axis=0).round(9) - points
    for reasons, (_, row) in zip(card.reasons(X[:40], 4), shortfalls.iterrows(), strict=True):
        expected = sorted(row.index[row > 0], key=lambda name: -row[name])
        assert reasons.tolist() == expected + [None] * (4 - len(expected))
    assert card.reasons(X, top=1).shape == (500, 1)


@pytest.mark.parametrize("good_class", ["lost", "repaid"])
@pytest.mark.parametrize("points_to_double", [1, 2, 20])
def test_rounding_is_never_a_reason(loans, good_class, points_to_double):
    model, X, _ = loans
    X = pd.concat([X, X[:5].assign(debt=np.nan, job="new")])  # which get 0 points
    card = Scorecard.from_estimator(model, good_class, points_to_double=points_to_double)
    for reasons, points in zip(card.reasons(X), card.feature_points(X), strict=True):
        assert set(reasons) - {None} == set(X.columns[points < 0])


@pytest.mark.parametrize("max_bins", [None, 5])
@pytest.mark.parametrize("class_weight", ["balanced", {False: 9}])
def test_class_weight_changes_neither_the_odds_nor_the_averages(class_weight, max_bins):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(4000, 2)), rng.integers(1, 4, 4000)
    good = 2.5 + X @ [1.5, 0.5] + rng.logistic(size=4000) > 0
    model = StumpBoostClassifier(100, class_weight=class_weight, max_bins=max_bins)
    card = Scorecard.from_estimator(model.fit(X, good, weights), True, decimals=None)
    risk = 1 / (1 + 50 * 2 ** ((card.points(X) - 600) / 20))
    assert np.average(risk - ~good, weights=weights) == pytest.approx(0, abs=0.012)
    assert_allclose(np.average(card.feature_points(X), 0, weights), 0, atol=1e-9)
    assert card.feature_points([[np.nan, np.nan]]).tolist() == [[0, 0]]
    model.history_ = replace(model.history_, population=None)  # as in a file of version 1
    with pytest.raises(ValueError, match="class_weight"):
        Scorecard.from_estimator(model, True)


def test_the_report_counts_each_row_of_the_table(loans):
    model, X, y = loans
    card = Scorecard.from_estimator(model, "repaid")
    X, is_bad = X[:200], y[:200] == "lost"
    report = card.report(X, y[:200])
    pd.testing.assert_frame_equal(report.iloc[:, :6], card.to_frame())
    found = find_rows(report, X).assign(base=0).to_numpy()
    for i, row in report.iterrows():
        inside = (found == i).any(axis=1)
        assert (row["count"], row.share) == (inside.sum(), inside.mean())
        if not inside.any():
            assert np.isnan(row.bad_rate) and row.woe == row.iv == 0
            continue
        good, bad = (max(side[inside].sum(), 0.5) / side.sum() for side in (~is_bad, is_bad))
        expected = is_bad[inside].mean(), np.log(good / bad), (good - bad) * np.log(good / bad)
        assert_allclose(row[["bad_rate", "woe", "iv"]].astype(float), expected)
    weights = np.arange(200) % 3
    repeated = card.report(X.loc[X.index.repeat(weights)], y[:200].repeat(weights))
    weighted = card.report(X, y[:200], weights)
    pd.testing.assert_frame_equal(weighted, repeated, check_dtype=False, atol=0.01)
    with pytest.raises(ValueError, match="both"):
        card.report(X[is_bad], y[:200][is_bad])


def test_stability_finds_the_feature_that_moved(loans):
    model, X, y = loans
    card = Scorecard.from_estimator(model, "repaid")
    assert card.stability(X, X[::-1]).to_dict() == dict.fromkeys([*X, "points"], 0)
    later = X.assign(income=X.income + X.index % 2, job=X.job.mask(X.index < 50, "pilot"))
    reports = [card.report(rows, y).query("feature == 'income'").share for rows in (X, later)]
    index = card.stability(X, later)
    assert index.income == pytest.approx(
        np.sum(np.subtract(*reports) * np.log(np.divide(*reports)))
    )
    assert index.debt == 0 and index.job > 0.25 and 0 < index.points < np.inf


@pytest.mark.parametrize("ordered", [False, True])
def test_a_group_of_levels_is_one_bin(ordered):
    rng, names = np.random.default_rng(0), [f"grade-{i:02}" for i in range(30)]
    level = rng.integers(30, size=3000)
    is_good = rng.random(3000) < np.array([0.2, 0.5, 0.9])[level // 10]
    X = pd.DataFrame({"grade": pd.Categorical.from_codes(level, names, ordered)})
    card = Scorecard.from_estimator(StumpBoostClassifier(100, max_bins=3).fit(X, is_good), True)
    assert card.to_frame().level.dropna().tolist() == names

    assert card.report(X, is_good).value.equals(card.to_frame().value)
    groups = card.report(X, is_good, by_bin=True).dropna(subset="level")
    assert groups.level.tolist() == [tuple(names[i : i + 10]) for i in (0, 10, 20)]
    assert_array_equal(groups["count"], np.bincount(level // 10))
    bad, good = pd.crosstab(is_good, level // 10, normalize="index").to_numpy()
    assert_allclose(groups.iv, (good - bad) * np.log(good / bad))

    printed = " ".join(str(card).split())
    assert printed.count(" is ") == 3 and all(printed.count(name) == 1 for name in names)
    assert max(map(len, str(card).splitlines())) < 80
    moved_within_groups = pd.DataFrame({"grade": np.array(names)[level // 10 * 10]})
    assert card.stability(X, moved_within_groups).grade == 0


def test_ordered_levels_share_a_bin_only_with_their_neighbours():
    X = pd.DataFrame(
        {"x": pd.Categorical.from_codes(np.arange(400) % 4, ["a", "b,c", "d", "e"], True)}
    )
    model = StumpBoostClassifier(200, learning_rate=0.5).fit(X, X.x == "d")
    report = Scorecard.from_estimator(model, True, points_to_double=0.1).report(
        X, X.x == "d", by_bin=True
    )
    assert report.points[1] == report.points[3]
    assert report.value.tolist() == ["", 'is a, "b,c"', "is d", "is e", "missing"]


def test_special_values_that_training_never_saw_share_a_row(loans):
    _, X, y = loans
    model = StumpBoostClassifier(50, max_bins=3, special_values=[-999, -2, -1]).fit(X, y)
    card = Scorecard.from_estimator(model, "repaid")
    X = X.assign(debt=X.debt.mask(X.index < 3, -1).mask(X.index == 3))
    report, table = card.report(X, y, by_bin=True), card.to_frame()
    rows = report[report.lower.isna()].set_index(["feature", "value"])
    assert rows.loc["income"].index.tolist() == ["missing", "is -999, -2, -1"]
    assert rows.loc["debt"].index.tolist() == ["is -999", "is -2, -1 or missing"]
    assert rows.loc["debt"].iloc[1][["points", "count"]].tolist() == [0, 4]
    assert len(str(card).splitlines()) == 1 + len(report)
    assert_array_equal(card.feature_points(X), look_up(table, X))


def test_the_total_s_bands_keep_ties_together():
    assert_array_equal(count_in_deciles(np.arange(50), np.array([-9, 5, 99]))[0], [5] * 10)
    assert_array_equal(count_in_deciles(np.repeat([1, 2], [5, 95]), np.ones(3)), [[5, 95], [3, 0]])


def test_users_text_stays_on_its_own_line():
    levels = ["cook", "x\nincome  >= 5  999", "\x1b[2J", "a\u2028b\u202e", "\r"]
    X = pd.DataFrame({"job\n(base)": levels * 20})
    grouped = Scorecard.from_estimator(StumpBoostClassifier(5).fit(X, X.iloc[:, 0] == "cook"), True)
    lines = str(grouped).split("\n")
    assert sum(line[0] != " " for line in lines) == 3 and all(map(str.isprintable, lines))
    y = np.arange(100) // 5 < np.tile([2, 6, 10, 14, 18], 20)  # so that no levels share a row
    card = Scorecard.from_estimator(StumpBoostClassifier(100).fit(X, y), True)
    lines = str(card).split("\n")
    assert len(lines) == 1 + len(card.to_frame()) and all(map(str.isprintable, lines))
    assert set(card.to_frame().level.dropna()) == set(levels)


def test_a_card_and_its_model_go_through_a_file(loans):
    model, X, y = loans
    card = Scorecard.from_estimator(model, "lost", decimals=1)
    skstump.save(card, file := io.BytesIO())
    loaded = skstump.load(io.BytesIO(file.getvalue()))
    pd.testing.assert_frame_equal(loaded.report(X, y), card.report(X, y))
    assert_array_equal(loaded.reasons(X), card.reasons(X))
    assert_array_equal(
        Scorecard.from_estimator(loaded.estimator, "lost").to_frame().points,
        Scorecard.from_estimator(model, "lost").to_frame().points,
    )


def test_a_search_or_a_frozen_model_stands_for_its_estimator(loans):
    _, X, y = loans
    search = GridSearchCV(StumpBoostClassifier(10), {"max_bins": [2, 3]}, cv=2).fit(X, y)
    card = Scorecard.from_estimator(search.best_estimator_, "repaid")
    for wrapped in search, FrozenEstimator(search):
        assert str(Scorecard.from_estimator(wrapped, "repaid")) == str(card)
        assert to_sql(wrapped) == to_sql(search.best_estimator_)


def test_a_scorecard_outlives_its_model(loans):
    _, X, y = loans
    model = StumpBoostClassifier(20).fit(X, y)
    card = Scorecard.from_estimator(model, "repaid")
    before = card.points(X)
    model.fit(X[["debt"]], y)
    assert_array_equal(pickle.loads(pickle.dumps(card)).points(X), before)


@pytest.mark.parametrize(
    ("low", "high", "text"),
    [
        (0.1, 0.2, "0.15"),
        (pd.Timestamp("2024-01-01"), pd.Timestamp("2024-01-03"), "2024-01-02"),
        (pd.Timedelta("1h"), pd.Timedelta("2h"), "1:30:00"),
    ],
)
def test_thresholds_are_written_exactly(low, high, text):
    model = StumpBoostClassifier(5).fit([[low]] * 50 + [[high]] * 50, [0] * 50 + [1] * 50)
    values = Scorecard.from_estimator(model, 1).to_frame().value.tolist()
    assert values == ["", f"< {text}", f">= {text}", "missing"]


def test_sparse_rows_extractors_and_a_constant_model(loans):
    X, y = loans[1][["debt", "income"]].fillna(0).to_numpy(), loans[2]
    card = Scorecard.from_estimator(StumpBoostClassifier(20).fit(X, y), "lost")
    assert_array_equal(card.reasons(sparse.csr_array(X)), card.reasons(X))
    model = StumpBoostClassifier(5, feature_extractor=LinearCombinations()).fit(X, y)
    card = Scorecard.from_estimator(model, "repaid", 0, 1, np.log(2), None)
    assert_allclose(card.points(X), model.decision_function(X))
    card = Scorecard.from_estimator(StumpBoostClassifier(5).fit(X * 0, y), "lost")
    assert len(card.to_frame()) == 1 and card.reasons(X[:1]).tolist() == [[None] * 3]


class SteepLink(LogLoss):
    def inverse_link(self, score):
        return special.expit(3 * score)


def test_refusals(loans):
    model, X, _ = loans
    for name, value in (
        ("good_class", 1),
        ("base_odds", 0),
        ("points_to_double", -1),
        ("decimals", 0.5),
    ):
        with pytest.raises(ValueError, match=name):
            Scorecard.from_estimator(model, **{"good_class": "lost", name: value})
    for other in StumpBoostRegressor(1), StumpBoostClassifier(1):
        with pytest.raises(ValueError, match="two classes"):
            Scorecard.from_estimator(other.fit(X, np.arange(500) % 3), 1)
    with pytest.raises(ValueError, match="log-odds"):
        Scorecard.from_estimator(StumpBoostClassifier(1, loss=SteepLink()).fit(X, loans[2]), "lost")
