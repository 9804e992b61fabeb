import datetime as dt
import sqlite3

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skstump import BreimanForestRegressor, StumpBoostClassifier, StumpBoostRegressor
from skstump.export import to_sql
from skstump.extractors import LinearCombinations
from skstump.inspection import Scorecard
from skstump.steps import StepFunction, StepModel
from tests.export.databases import DIALECTS, run
from tests.export.models import set_steps

each_dialect = pytest.mark.parametrize("dialect", DIALECTS)
AWKWARD = [
    'a"b',
    "it's",
    "back\\slash",
    "`tick`",
    "--",
    "/*",
    "<b>",
    "$x$",
    "名前",
    "a\nb",
    "select",
    "%s?",
]


def numbered_steps(data, thresholds=(), **parameters):
    """A booster on these columns in which every interval and level has a score of its own."""
    table = pa.table(data) if isinstance(data, dict) else data
    rows = np.arange(len(table))  # no two targets are equal, so no row is taken for a copy
    model = StumpBoostRegressor(1, **parameters).fit(table, rows % 50 + rows / 10**6)
    functions = [
        StepFunction([], 1.0 + np.arange(len(column.levels)), -1.0, column.levels, -2.0)
        if column.levels
        else StepFunction(thresholds, 1.0 + np.arange(len(thresholds) + 1), -1.0)
        for column in model.schema_.columns
    ]
    set_steps(model, StepModel(-0.5, np.arange(len(functions)), functions, len(functions)))
    return model


def assert_agrees(model, data, dialect):
    expected = model.predict(pa.table(data))
    assert len(set(expected)) > 1
    assert_array_equal(run(dialect, to_sql(model, dialect), data), expected)


@each_dialect
def test_thresholds_and_their_neighbours(dialect):
    rng = np.random.default_rng(0)
    any_bits = rng.integers(0, 2**64, 200, np.uint64).view(np.float64)
    special = [0, 5e-324, -2.2e-308, 0.1, 0.15000000000000002, 2.5, 2**53, 1e22, 1.7e308, np.inf]
    thresholds = np.unique(
        np.r_[any_bits, rng.normal(size=100), rng.normal(size=50).round(2), special]
    )
    thresholds = thresholds[~np.isnan(thresholds)]
    near = np.r_[thresholds, np.nextafter(thresholds, -np.inf), np.nextafter(thresholds, np.inf)]
    data = {"x": [*near.tolist(), -0.0, -np.inf, np.nan, None]}
    assert_agrees(numbered_steps(data, thresholds), data, dialect)


@each_dialect
@pytest.mark.parametrize(
    ("values", "thresholds"),
    [
        ([True, False, None], [0.5]),
        ([0.4, 0.5, np.nan, np.inf], [0.5]),
        ([0, 2**54 - 1, None], [2.0**54]),
    ],
)
def test_booleans_and_integers(dialect, values, thresholds):
    assert_agrees(numbered_steps({"x": values}, thresholds), {"x": values}, dialect)


@each_dialect
@pytest.mark.parametrize(
    ("levels", "others"),
    [
        ([*AWKWARD, "", "a", "A", "a ", "'); --", "\\"], ["unseen"]),
        ([3, -1, 10], [7]),
        ([3, -1, 10], [3.0, 0.5, np.nan]),
        ([0.1, 2.5], [0.2]),
        ([True, False], []),
        ([2**60, 2**60 + 1], [2**60 + 2]),
        ([dt.datetime(2024, 1, 1), dt.datetime(2024, 1, 1, 9)], [dt.datetime(2024, 1, 2)]),
        (["2024-01-01", "2024-02-01"], ["2024-03-01"]),
    ],
)
def test_categories(dialect, levels, others):
    model = numbered_steps({"x": levels}, categorical_features=["x"])
    assert_agrees(model, {"x": [*levels, *others, None]}, dialect)


@each_dialect
@pytest.mark.parametrize("zone", [None, dt.UTC, dt.timezone(dt.timedelta(hours=9))])
@pytest.mark.parametrize("as_text", [False, True])
def test_dates_to_the_microsecond(dialect, zone, as_text):
    cuts = [
        dt.datetime(1969, 7, 20, 20, 17, 40, 250000, zone),
        dt.datetime(2024, 3, 1, tzinfo=zone),
    ]
    moments = [cut + dt.timedelta(microseconds=step) for cut in cuts for step in (-1, 0, 1)]
    data = {"x": [*(map(dt.datetime.isoformat, moments) if as_text else moments), None]}
    seconds = numbered_steps(data).schema_.read(pa.table(data))[:-1, 0]
    thresholds = np.unique(np.r_[seconds[[1, 4]], np.nextafter(seconds[[1, 4]], np.inf)])
    assert_agrees(numbered_steps(data, thresholds), data, dialect)


@each_dialect
def test_days_and_durations(dialect):
    data = {"x": [dt.date(1970, 1, 1), dt.date(1970, 1, 2), dt.date(1970, 1, 3), None]}
    assert_agrees(numbered_steps(data, [86400, 86401]), data, dialect)
    data = {"x": [dt.timedelta(seconds=s) for s in (1.499999, 1.5, 86400)] + [None]}
    model = numbered_steps(data, [1.5, 86400])
    if dialect == "sqlite":
        with pytest.raises(ValueError, match="durations"):
            to_sql(model)
    else:
        assert_agrees(model, data, dialect)


@each_dialect
def test_awkward_names_stay_names(dialect):
    data = {name: [0.0, 2.0 * (i % 2), None] for i, name in enumerate(AWKWARD)}
    assert_agrees(numbered_steps(data, [1]), data, dialect)


@each_dialect
def test_large_models_stay_within_the_engine_limits(dialect):
    rng = np.random.default_rng(0)
    data = {"x": rng.random(200).tolist()}
    assert_agrees(numbered_steps(data, np.sort(rng.random(5000))), data, dialect)
    data = {f"x{j}": [None if (i + j) % 2 else rng.random() for i in range(6)] for j in range(1200)}
    assert_agrees(numbered_steps(data, [0.25]), data, dialect)
    data = {"x": [f"level {i}" for i in range(2500)] * 2}
    assert_agrees(numbered_steps(data), {"x": data["x"][::50]}, dialect)


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(0)
    income, debt, job = rng.normal(size=400), rng.normal(size=400), rng.integers(4, size=400)
    risk = debt - income + (job == 2) + rng.normal(size=400) / 2
    data = {  # the missing incomes belong on the left, and the missing debts on the right
        "income": np.where(income < -1, None, income).tolist(),
        "debt": np.where(debt > 1, None, debt).tolist(),
        "job": np.array(["cook", "clerk", None, "pilot"])[job].tolist(),
    }
    return data, pd.DataFrame(data), risk


@each_dialect
def test_fitted_boosters_and_scorecards(dialect, loans):
    data, X, risk = loans
    model = StumpBoostRegressor(60).fit(X, risk)
    assert_allclose(run(dialect, to_sql(model, dialect), data), model.predict(X), atol=1e-12)
    model = StumpBoostClassifier().fit(X, risk > 0)
    scores = run(dialect, to_sql(model, dialect), data)
    assert_allclose(scores, model.decision_function(X), atol=1e-12)
    for decimals in 0, 2:
        card = Scorecard.from_estimator(model, good_class=False, decimals=decimals)
        assert_array_equal(run(dialect, to_sql(card, dialect), data), card.points(X))


@each_dialect
def test_a_card_s_points_and_reasons(dialect, loans):
    data, _, risk = loans
    debt = [-999.0 if i % 9 == 0 else x for i, x in enumerate(data["debt"])]
    data = {"name": data["income"], "it's": debt, "place": data["job"], "unused": [1.0] * 400}
    X = pd.DataFrame(data)
    model = StumpBoostClassifier(60, max_bins=4, special_values=[-999]).fit(X, risk > 0)
    card = Scorecard.from_estimator(model, False, points_to_double=2, decimals=0)  # many ties
    for name, expected in zip(data, card.feature_points(X).T, strict=True):
        assert_array_equal(run(dialect, to_sql(card, dialect, feature=name), data), expected)
    for rank, expected in enumerate(card.reasons(X, 4).T, 1):
        assert_array_equal(run(dialect, to_sql(card, dialect, reason=rank), data), expected)
    for options in {"feature": "nope"}, {"reason": 0}, {"reason": 1, "feature": 0}:
        with pytest.raises(ValueError, match=next(iter(options))):
            to_sql(card, **options)


@each_dialect
def test_special_values_and_their_neighbours(dialect):
    codes = np.array([-999, 0, 0.1, 2.5])
    near = np.r_[codes, np.nextafter(codes, np.inf), np.nextafter(codes, -np.inf)]
    data = {"x": [*near.tolist(), -0.0, None]}
    model = numbered_steps(data)
    function = StepFunction([2.5], [1, 2], -1, special=dict(zip(codes, range(5, 9), strict=True)))
    set_steps(model, StepModel(0.0, [0], [function], 1))
    assert_agrees(model, data, dialect)


def test_a_feature_s_contribution_has_half_of_its_pairs(loans):
    data, X, risk = loans
    model = StumpBoostRegressor(20, interactions=[("income", "job")]).fit(X, risk**2)
    scores = run("sqlite", to_sql(model, feature="job"), data)
    assert_allclose(scores, model.contributions(X)[:, 2], atol=1e-12)


def test_one_class_of_several(loans):
    data, X, risk = loans
    model = StumpBoostClassifier(20).fit(X, np.array(list("abc"))[np.digitize(risk, [-1, 1])])
    scores = run("sqlite", to_sql(model, class_label="b"), data)
    assert_allclose(scores, model.decision_function(X)[:, 1], atol=1e-12)
    with pytest.raises(ValueError, match="class_label"):
        to_sql(model)


def test_sqlite_reads_an_imported_csv_and_reports_an_absent_column():
    expression = to_sql(numbered_steps({"x": [1.0]}, [9.5]))
    assert run("sqlite", expression, {"x": ["9", "10", ""]}).tolist() == [0.5, 1.5, -1.5]
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        run("sqlite", expression, {"y": [1.0]})


def test_names_that_an_engine_cannot_tell_apart():
    model = numbered_steps({"a": [1.0], "A": [1.0]}, [1])
    with pytest.raises(ValueError, match="one column"):
        to_sql(model)
    renamed = to_sql(model, feature_names=["p", "q"])
    assert run("sqlite", renamed, {"p": [0], "q": [1]}).tolist() == [2.5]
    for names in ["p"], ["p", ""], "pq", ["p" * 63 + "a", "p" * 63 + "b"]:
        with pytest.raises(ValueError, match="feature_names"):
            to_sql(model, "postgres", feature_names=names)


def test_refusals():
    X, y = np.arange(40.0).reshape(20, 2), np.arange(20.0)
    with pytest.raises(ValueError, match="dialect"):
        to_sql(StumpBoostRegressor(1).fit(X, y), "oracle")
    with pytest.raises(ValueError, match="not fitted"):
        to_sql(StumpBoostRegressor())
    with pytest.raises(TypeError, match="StumpBoost"):
        to_sql(BreimanForestRegressor(1).fit(X, y))
    with pytest.raises(ValueError, match="extractor"):
        to_sql(StumpBoostRegressor(1, feature_extractor=LinearCombinations()).fit(X, y))
