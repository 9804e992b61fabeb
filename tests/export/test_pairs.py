"""Pairs on every kind of axis, through each way out of the package."""

import functools
import io
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shap
from numpy.testing import assert_allclose, assert_array_equal

import skstump
from skstump import StumpBoostClassifier, StumpBoostRegressor
from skstump.export import to_shap, to_sql
from skstump.inspection import Scorecard
from skstump.steps import Axis, PairFunction
from tests.export import models, test_onnx
from tests.export.databases import DIALECTS, run

PAIRS = [("label", "day"), ("number", "many"), ("size", "code"), ("many", "label")]


@functools.cache
def fitted(n_classes):
    """A model in which every cell of every table has a score of its own."""
    frame, y = models.table()
    estimator = StumpBoostClassifier if n_classes else StumpBoostRegressor
    y = np.digitize(y, [3, 5][: n_classes - 1]) if n_classes else y
    model = estimator(3, interactions=PAIRS, cv=2).fit(frame, y)
    rng = np.random.default_rng(0)
    pairs = [PairFunction(p.axes, rng.normal(size=p.scores.shape)) for p in model.model_.pairs]
    models.set_steps(model, replace(model.model_, pairs=pairs))
    return model


def new_rows():
    rows = models.table(500, seed=1)[0]
    rows.loc[:20, "label"] = "unseen"
    edges = fitted(0).pair_functions_["number", "many"].axes[0].thresholds
    near = np.r_[edges, np.nextafter(edges, -np.inf), np.inf, -np.inf]
    rows.loc[: len(near) - 1, "number"] = near
    return rows


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("n_classes", [0, 3])
def test_sql(dialect, n_classes):
    model, rows = fitted(n_classes), new_rows()
    data = rows.drop(columns=["wait", "empty"]).astype(object)
    data = data.where(data.notna(), None).to_dict("list")
    data["day"] = [day and day.to_pydatetime() for day in data["day"]]
    expected = model.decision_function(rows)[:, 1] if n_classes else model.predict(rows)
    expression = to_sql(model, dialect, class_label=1 if n_classes else None)
    assert_allclose(run(dialect, expression, data), expected, atol=1e-13)


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16le", "UTF-16be"])
def test_sqlite_in_any_encoding(encoding):
    model, row = models.fitted("pairs"), [0.5, -0.5, 0.0, 4.0]
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"PRAGMA encoding = '{encoding}'")
        database.execute("CREATE TABLE t (x0, x1, x2, x3)")
        database.execute("INSERT INTO t VALUES (?, ?, ?, ?)", row)
        result = database.execute(f"SELECT {to_sql(model)} FROM t").fetchone()
    assert_allclose(result, model.predict([row]), atol=1e-13)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_onnx_runtime(n_classes):
    test_onnx.assert_agrees(fitted(n_classes), new_rows(), test_onnx.as_inputs(new_rows()))


@pytest.mark.parametrize("name", ["pairs", "pairs of classes"])
def test_shap_gives_half_of_a_pair_to_each_feature(name):
    model = models.fitted(name)
    assert all(pair.scores.any() for pair in model.pair_functions_.values())
    values = shap.TreeExplainer(to_shap(model)).shap_values(models.X)
    assert_allclose(values, model.contributions(models.X), atol=1e-12)


def reloaded(model):
    skstump.save(model, file := io.BytesIO())
    return skstump.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("n_classes", [0, 3])
def test_a_saved_model_keeps_its_pairs(n_classes):
    model, rows = fitted(n_classes), new_rows()
    loaded = reloaded(model)
    assert list(loaded.pair_functions_) == loaded.interactions == PAIRS
    assert_array_equal(loaded.contributions(rows), model.contributions(rows))
    assert_array_equal(list(loaded._staged_scores(rows)), list(model._staged_scores(rows)))


def test_an_axis_with_another_columns_levels_is_refused():
    model = StumpBoostRegressor(1, interactions=[("a", "b")])
    model.fit(pd.DataFrame({"a": ["x", "y"] * 20, "b": range(40)}), np.arange(40))
    (pair,) = model.model_.pairs
    axes = Axis([], ("p", "q"), pair.axes[0].level_bins), pair.axes[1]
    with pytest.raises(ValueError, match="levels"):
        models.set_steps(model, replace(model.model_, pairs=[replace(pair, axes=axes)]))


def test_a_scorecard_refuses_pairs():
    with pytest.raises(ValueError, match="cannot hold pairs"):
        Scorecard.from_estimator(fitted(2), good_class=1)


def test_sql_takes_a_new_level_of_an_ordered_axis_for_missing():
    rng = np.random.default_rng(0)
    codes, u = rng.integers(3, size=600), rng.normal(size=600)
    X = pd.DataFrame({"size": pd.Categorical.from_codes(codes, [*"SML"], ordered=True), "u": u})
    model = StumpBoostRegressor(20, interactions=[(0, 1)]).fit(X, (codes - 1) * (1 + 3 * u))
    new = pd.DataFrame({"size": ["S", "L", None, "XL"], "u": 1.0})
    with closing(sqlite3.connect(":memory:")) as database:
        new.to_sql("t", database)
        scores = database.execute(f"SELECT {to_sql(model)} FROM t").fetchall()
    assert_allclose(np.ravel(scores), model.predict(new), atol=1e-9)
