"""What the survival estimators read, and the tools that take them."""

import datetime as dt
import io
import pickle
import sqlite3
from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import skstump
from skstump import BreimanForestSurvival, StumpBoostSurvival
from skstump.export import to_onnx, to_sql
from skstump.extractors import LinearCombinations
from skstump.inspection import explain
from tests.survival.tasks import both, follow, make_table, outcome

X, Y = make_table(decimals=1)
COLUMNS = {"event": Y.event.copy(), "time": Y.time.copy()}


class TakesNumbers:
    """scikit-learn's checks know only plain targets, which here are times without censoring."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(X, self.as_outcome(y), sample_weight)

    def score(self, X, y):
        return super().score(X, self.as_outcome(y))

    @staticmethod
    def as_outcome(y):
        return (
            y if y is None else {"time": abs(np.asarray(y)), "event": np.ones(len(np.asarray(y)))}
        )


class PlainForest(TakesNumbers, BreimanForestSurvival):
    pass


class PlainBooster(TakesNumbers, StumpBoostSurvival):
    pass


@parametrize_with_checks(
    [PlainForest(5, min_samples_split=2, n_jobs=1), PlainBooster(5, n_jobs=1)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "a leaf counts rows"
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@both
def test_every_form_of_y_gives_the_same_model(make):
    expected = make().fit(X, Y).predict_survival(X, [0, 1])
    for y in [
        *(form(COLUMNS) for form in (dict, pd.DataFrame, pl.DataFrame, pa.table)),
        np.rec.fromarrays([Y.time, Y.event], names="days,dead"),
        np.array(Y.tolist(), [("status", int), ("days", float)]),
        pd.DataFrame(COLUMNS).astype({"event": "Int64", "time": "Float64"}).assign(other="x"),
        pd.DataFrame(COLUMNS).astype({"event": "category", "time": object}),
    ]:
        assert_array_equal(make().fit(X, y).predict_survival(X, [0, 1]), expected)
    with pytest.raises(ValueError, match="times must be numbers"):
        make().fit(X, Y).predict_survival(X, [dt.timedelta(1)])

    spans = pd.DataFrame(COLUMNS).assign(time=pd.to_timedelta((10 * Y.time).round(), "D"))
    for y in (spans, pl.from_pandas(spans), pa.table(spans), spans.to_records(index=False)):
        model = make().fit(X, y)
        for times in ([dt.timedelta(0), pd.Timedelta("240h")], np.array([0, 10], "m8[D]")):
            assert_array_equal(model.predict_survival(X, times), expected)
    with pytest.raises(ValueError, match="times must be durations"):
        model.predict_survival(X, [10])


@both
@pytest.mark.parametrize(
    ("y", "message"),
    [
        (COLUMNS | {"time": Y.time - 1}, "time in y must be finite and not negative; got -"),
        (COLUMNS | {"time": Y.time + np.inf}, "time in y must be finite"),
        (COLUMNS | {"time": [None, *Y.time[1:]]}, "time in y has missing values"),
        (COLUMNS | {"time": np.full(400, "NaT", "m8[s]")}, "time in y has missing values"),
        (COLUMNS | {"time": np.arange(400).astype("M8[D]")}, "got dates"),
        (COLUMNS | {"time": ["long"] * 400}, "numbers or durations; got the text 'long'"),
        (COLUMNS | {"event": Y.event * 0}, "no events"),
        (COLUMNS | {"event": Y.event + 1}, "event in y must be yes or no.*got 2"),
        (COLUMNS | {"event": ["dead"] * 400}, "True or False; got the text 'dead'"),
        (COLUMNS | {"event": [None, *Y.event[1:]]}, "event in y has missing values"),
        (COLUMNS | {"event": Y.event[1:]}, "399 events but 400 times"),
        (Y[1:], "inconsistent numbers of samples"),
        (Y[:0], "no events"),
        (Y.time, "columns 'event' and 'time'"),
        (pd.DataFrame({"status": Y.event, "time": Y.time}), r"got the columns \['status', 'time'"),
    ],
)
def test_a_bad_y_is_refused_with_its_cause(make, y, message):
    with pytest.raises(ValueError, match=message):
        make().fit(X, y)


@both
@pytest.mark.parametrize("name", ["event", "time"])
def test_a_column_of_y_that_is_left_in_x_is_refused(make, name):
    table = pd.DataFrame({"x": X[:, 0], name: COLUMNS[name]})
    with pytest.raises(ValueError, match=f"'{name}' of X is the {name} in y"):
        make().fit(table, Y, np.arange(400) % 3)
    make(n_estimators=2).fit(table[::-1], Y)  # another column may have that name


@both
def test_rows_of_zero_weight_are_not_read(make):
    weights = 1.0 * (np.arange(400) >= 100)
    y = outcome(Y.event, np.where(weights, Y.time, np.nan))
    model, expected = make().fit(X, y, weights), make().fit(X[100:], Y[100:])
    assert_array_equal(model.predict_survival(X, [1]), expected.predict_survival(X, [1]))
    assert model.score(X, y, weights) == expected.score(X[100:], Y[100:])


@both
def test_a_table_of_dates_words_levels_and_gaps(make):
    rng, n = np.random.default_rng(0), 1500
    words = rng.choice(["calm", "pale", "weak", "tall", "old", "new", "dry", "tired"], (n, 5))
    table = pd.DataFrame(
        {
            "when": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n), "D"),
            "remark": [" ".join(row) for row in words],
            "ward": rng.choice(["a", "b", None], n),
        }
    )
    is_weekend, is_weak = table.when.dt.day_of_week > 4, (words == "weak").any(axis=1)
    y = follow(1.5 * is_weekend.to_numpy() + 1.5 * is_weak + table.ward.isna().to_numpy(), rng)
    model = make().fit(table[:1000], y[:1000])
    assert {"when: weekday", "remark: words"} <= set(model.schema_.feature_names)
    assert model.score(table[1000:], y[1000:]) > 0.7
    parts = model.contributions(table[:50])
    assert parts.shape == (50, 3) == explain(model, table[:50]).shape
    assert_allclose(model.intercept_ + parts.sum(axis=1), model.predict(table[:50]), atol=1e-6)

    skstump.save(model, file := io.BytesIO())
    row, curve = table.iloc[0].to_dict(), model.predict_survival(table, [0.2, 1])[:1]
    for copy in (skstump.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict(table), model.predict(table))
        assert_array_equal(copy.predict_survival(row, [0.2, 1]), curve)


@both
def test_sparse_matrices_and_extractors(make):
    for rows, model in [
        (sparse.csr_array(X), make()),
        (X, make(feature_extractor=LinearCombinations(), n_estimators=10)),
    ]:
        assert model.fit(rows, Y).score(rows, Y) > 0.7
        assert model.predict_survival(rows, [1, 2]).shape == (400, 2)


@both
def test_a_search_chooses_by_concordance(make):
    search = GridSearchCV(make(), {"min_samples_leaf": [5, 400]}, cv=3, error_score="raise")
    for y in (Y, pd.DataFrame(COLUMNS)):
        assert search.fit(X, y).best_params_ == {"min_samples_leaf": 5}


@both
def test_onnx_gives_the_risk(make):
    model = make().fit(X, Y)
    session = onnxruntime.InferenceSession(to_onnx(model).SerializeToString())
    assert_allclose(session.run(None, {"X": X})[0], model.predict(X), atol=1e-9)


def test_sql_gives_the_boosters_risk():
    model = StumpBoostSurvival(50).fit(X, Y)
    query = f"SELECT {to_sql(model)} FROM (SELECT ? AS x0, ? AS x1, ? AS x2)"
    (risk,) = sqlite3.connect(":memory:").execute(query, X[0].tolist()).fetchone()
    assert risk == pytest.approx(model.predict(X[:1])[0])


def test_a_file_may_not_have_too_few_leaves():
    forest = BreimanForestSurvival(3).fit(X, Y)
    hazards = forest.history_.hazards
    forest.history_ = replace(forest.history_, hazards=replace(hazards, table=hazards.table[1:]))
    with pytest.raises(ValueError, match="number of leaves"):
        skstump.save(forest, io.BytesIO())
