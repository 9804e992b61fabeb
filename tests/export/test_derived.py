"""Exports of models that derive a calendar, or a score of words."""

import datetime as dt
import functools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skstump import (
    BlendedForestRegressor,
    BreimanForestRegressor,
    DebiasedForestRegressor,
    StumpBoostClassifier,
    StumpBoostRegressor,
)
from skstump._input import Column, Schema
from skstump._input.calendar import PARTS, Calendar
from skstump._input.zones import _tabulate_named
from skstump.export import sql, to_dlib, to_onnx, to_shap, to_sql
from skstump.export._sql_calendar import bind_calendars, name_derived
from skstump.inspection import Scorecard
from tests.export.databases import DIALECTS, run
from tests.export.test_onnx import assert_agrees

EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
ZONE = "America/St_Johns"


def table():
    rng = np.random.default_rng(0)
    minutes = pd.to_timedelta(rng.integers(10**6, size=(600, 2)).ravel(), "min")
    when, due = (
        pd.Timestamp("2023-01-01", tz=ZONE) + half for half in (minutes[::2], minutes[1::2])
    )
    X = pd.DataFrame({"when": when, "x": rng.normal(size=600), "due": due.tz_localize(None)})
    y = 3 * (when.day_of_week > 4) * (1 + (when.hour > 11)) + when.day / 9 + (when.month > 6)
    y = np.asarray(y + 3 * (due.day_of_week < 2)) + X["x"]
    X.loc[::40, "when"] = pd.NaT
    return X, y


def moments():
    """Both sides of changes of the clock, of midnights and of leap days, and random times."""
    days = ["1900-03-01", "1969-12-31", "1970-01-01", "2000-02-29", "2024-03-01", "2100-03-01"]
    edges = [pd.Timestamp(day, tz=zone).timestamp() for day in days for zone in (ZONE, "UTC")]
    edges += _tabulate_named(ZONE).changes[::9]
    edges += np.random.default_rng(0).integers(-6 * 10**10, 2 * 10**11, 60).tolist()
    near = [EPOCH + dt.timedelta(seconds=s, microseconds=m) for s in edges for m in (-1, 0)]
    return [*near, None]


def new_rows():
    when = moments()
    due = [moment and moment.replace(tzinfo=None) for moment in reversed(when)]
    return {"when": when, "x": np.linspace(-2, 2, len(when)).tolist(), "due": due}


def select(dialect, expression, rows):
    """A subquery may change the order of the rows, which `x` restores."""
    return run(dialect, expression, rows, order="x")


@functools.cache
def booster():
    pairs = [("when: weekday", "when: time of day"), ("x", "due: weekday")]
    return StumpBoostRegressor(150, learning_rate=0.5, interactions=pairs).fit(*table())


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_part_of_the_calendar_in_sql(dialect, as_text):
    calendar, engine = Calendar(0, tuple(PARTS), _tabulate_named(ZONE)), sql.DIALECTS[dialect]
    schema, when = Schema(("t",), (Column("date"),), derived=(calendar,)), moments()
    when = [moment and moment.isoformat() for moment in when] if as_text else when
    digits = " + ".join(f"{name_derived(j + 1, engine)} * {1000**j}" for j in range(4))
    expression = bind_calendars(digits, {calendar: engine.as_date("d", as_text)}, schema, engine)
    found = select(dialect, expression, {"d": when, "x": list(range(len(when)))})
    assert_array_equal(found.astype(float), schema.read({"t": when})[:, 1:] @ 1000 ** np.arange(4))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_booster_with_pairs_in_sql(dialect):
    model, rows = booster(), new_rows()
    assert len(model.model_.pairs) == 2
    assert_allclose(select(dialect, to_sql(model, dialect), rows), model.predict(rows), atol=1e-12)
    renamed = dict(zip(["here", "x", "utc"], rows.values(), strict=True))
    for name, expected in zip(rows, model.contributions(rows).T, strict=True):
        expression = to_sql(model, dialect, feature=name, feature_names=list(renamed))
        assert_allclose(select(dialect, expression, renamed), expected, atol=1e-12)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_scorecard_in_sql(dialect):
    (X, y), rows = table(), new_rows()
    model = StumpBoostClassifier(60, learning_rate=0.5).fit(X, y > y.median())
    card = Scorecard.from_estimator(model, good_class=True)
    assert_array_equal(select(dialect, to_sql(card, dialect), rows), card.points(rows))
    found = select(dialect, to_sql(card, dialect, feature="when"), rows)
    assert_array_equal(found, card.feature_points(rows)[:, 0])
    for rank, expected in enumerate(card.reasons(rows, 2).T, 1):
        assert_array_equal(select(dialect, to_sql(card, dialect, reason=rank), rows), expected)


@pytest.mark.parametrize(
    "make",
    [
        booster,
        lambda: BreimanForestRegressor(5, random_state=0).fit(*table()),
        lambda: BreimanForestRegressor(5, random_state=0).fit(*table()).forest_,
        lambda: DebiasedForestRegressor(5, random_state=0).fit(*table()),
        lambda: BlendedForestRegressor(random_state=0).fit(*(part[:150] for part in table())),
    ],
)
def test_onnx_takes_the_columns_of_x(make):
    model, rows = make(), new_rows()
    inputs = booster().schema_.read(rows)[:, :3]
    assert_agrees(model, rows, np.ascontiguousarray(inputs))


def test_shap_and_dlib_refuse_a_calendar(tmp_path):
    with pytest.raises(ValueError, match="dates"):
        to_shap(booster())
    with pytest.raises(ValueError, match=r"calendar.*derive_features=False"):
        to_dlib(booster(), tmp_path / "forest.dat")


def test_words_are_refused_only_where_they_are_used():
    rng = np.random.default_rng(0)
    moods, x = rng.choice(["good", "bad"], 300), rng.normal(size=300)
    X = pd.DataFrame({"note": [f"order {i} was {mood}" for i, mood in enumerate(moods)], "x": x})
    y = 9 * (x > 0) + (moods == "good")
    model = StumpBoostRegressor(50, learning_rate=0.5).fit(X, y)
    for export in to_sql, to_onnx:
        with pytest.raises(ValueError, match=r"'note: words'.*categorical_features"):
            export(model)
    rows = X.to_dict("list")
    assert_allclose(run("sqlite", to_sql(model, feature="x"), rows), model.contributions(X)[:, 1])

    model = StumpBoostRegressor(1).fit(X, y)
    assert model.schema_.derived
    assert_allclose(run("sqlite", to_sql(model), rows), model.predict(X))
    inputs = {"note": X[["note"]].to_numpy(object), "x": x[:, None]}
    assert_agrees(model, X, inputs)
