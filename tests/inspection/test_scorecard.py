import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

from skstump import StumpBoostClassifier, StumpBoostRegressor
from skstump.extractors import LinearCombinations
from skstump.inspection import Scorecard
from skstump.losses import LogLoss


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(0)
    income, debt, job = rng.normal(size=500), rng.normal(size=500), rng.integers(4, size=500)
    y = np.where(income - debt + (job == 1) + rng.logistic(size=500) > 0, "repaid", "lost")
    job = np.array(["cook", "clerk", None, "missing"])[job]
    X = pd.DataFrame({"income": np.where(income < -1, np.nan, income), "debt": debt, "job": job})
    return StumpBoostClassifier(150, max_bins=6).fit(X, y), X, y


def look_up(table, X):
    """Each row's points for each feature, found as a reader of the table would find them."""
    points = {}
    for feature, rows in table[1:].groupby("feature", sort=False):
        points[feature] = []
        for x in X[feature]:
            fits = (rows.level == x) if isinstance(x, str) else (rows.lower <= x) & (x < rows.upper)
            row = rows[fits] if fits.any() else rows[rows.value == "missing"]
            points[feature].append(row.points.item())
    return pd.DataFrame(points)


@pytest.mark.parametrize("decimals", [0, 1])
def test_points_are_the_table_added_up(loans, decimals):
    model, X, _ = loans
    card = Scorecard.from_estimator(model, "repaid", decimals=decimals)
    table, X = card.to_frame(), X[:40].copy()
    edges = table.upper[table.feature == "debt"].to_numpy()[:-2]
    X.loc[: len(edges) - 1, "debt"], X.loc[0, "job"], X.loc[39, "debt"] = edges, "new", np.nan
    total = table.points[0] + look_up(table, X).sum(axis=1)
    assert_array_equal(card.points(X), total.round(decimals))
    assert_array_equal(table.points, table.points.round(decimals))
    assert len(table) <= 1 + 3 * 7 and len(str(card).splitlines()) == 1 + len(table)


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
    shortfalls = table.groupby("feature").points.max()[points.columns] - points
    for reasons, (_, row) in zip(card.reasons(X[:40], 4), shortfalls.iterrows(), strict=True):
        expected = sorted(row.index[row > 0], key=lambda name: -row[name])
        assert reasons.tolist() == expected + [None] * (4 - len(expected))
    assert card.reasons(X, top=1).shape == (500, 1)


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
        (0.1, 0.2, "0.15000000000000002"),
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
