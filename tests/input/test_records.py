"""Dicts give the numbers that a data frame of the same values gives."""

import json
from collections import defaultdict

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import skstump
from skstump import BreimanForestRegressor, StumpBoostRegressor
from skstump.extractors import LinearCombinations
from tests.input.readers import fit

FRAME = pd.DataFrame(
    {
        "area": [48.5, np.nan, 95.0],
        "rooms": [2, 3, 4],
        "town": ["Ely", "Bath", None],
        "garden": [True, False, True],
        "zone": pd.Categorical([30, 10, 20]),
        "state": pd.Categorical(["good", "poor", "good"], ["poor", "good"], ordered=True),
        "listed": pd.to_datetime(["2024-01-01", "2024-02-01T09:30:00.250", None], format="ISO8601"),
        "commute": pd.to_timedelta([90, 1500, 2.5], "min"),
    }
)
RECORDS = json.loads(FRAME.to_json(orient="records", date_format="iso"))


@pytest.fixture(scope="module")
def model():
    return fit(FRAME)


@pytest.mark.parametrize("records", [RECORDS, FRAME.to_dict("records")])
@pytest.mark.parametrize("repeats", [1, 200])
def test_every_form_of_record(model, records, repeats):
    expected = np.tile(model.training_.X, (repeats, 1))
    records = [{"id": [1, 2]} | dict(reversed(record.items())) for record in records] * repeats
    assert_array_equal(model._read(records), expected)
    for column in list, tuple, pd.Series:
        lists = {key: column([record[key] for record in records]) for key in FRAME}
        assert_array_equal(model._read(lists | {"id": 7}), expected)
    for i in range(3):
        assert_array_equal(model._read(records[i]), expected[i : i + 1])


def test_a_dict_of_arrays(model):
    for columns in {key: FRAME[key].to_numpy() for key in FRAME}, pl.from_pandas(FRAME).to_dict():
        assert_array_equal(model._read(columns), model.training_.X)


@pytest.mark.parametrize("key", FRAME)
def test_an_absent_key_is_missing_only_where_training_had_gaps(model, key):
    record = {name: value for name, value in RECORDS[0].items() if name != key}
    expected = np.where(FRAME.columns == key, np.nan, model.training_.X[:1])
    assert_array_equal(model._read(record | {key: None}), expected)
    lists = {name: [value] for name, value in record.items()}
    for X in record, [record], lists, defaultdict(int, record):
        if FRAME[key].hasnans:
            assert_array_equal(model._read(X), expected)
        else:
            with pytest.raises(ValueError, match=f"lacks '{key}'"):
                model._read(X)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("area", "big"),
        ("area", "48.5"),
        ("area", {"value": 1}),
        ("area", [1, 2]),
        ("rooms", 10**400),
        ("town", 3),
        ("zone", "10"),
        ("listed", "01/02/2024"),
        ("listed", 1704067200),
        ("commute", "soon"),
    ],
)
def test_a_bad_value_names_its_key(model, key, value):
    for X in RECORDS[0] | {key: value}, [RECORDS[0] | {key: value}]:
        with pytest.raises((TypeError, ValueError), match=f"'{key}'"):
            model._read(X)


def test_keys_need_labelled_columns():
    with pytest.raises(ValueError, match="without column names"):
        fit(np.eye(2))._read({"x0": 1, "x1": 2})
    for record in {1: 5, 0: 4}, {"1": 5, "0": 4}:
        assert_array_equal(fit(pd.DataFrame(np.eye(2)))._read(record), [[4, 5]])


@pytest.mark.parametrize("estimator", [BreimanForestRegressor, StumpBoostRegressor])
@pytest.mark.parametrize("extractor", [None, LinearCombinations()])
def test_estimators_predict_from_records(estimator, extractor):
    X = pd.DataFrame(np.random.default_rng(0).random((50, 2)), columns=["a", "b"])
    model = estimator(10, feature_extractor=extractor).fit(X, X.a)
    for records in X[["b", "a"]].to_dict("records"), X.to_dict("list"):
        assert_array_equal(model.predict(records), model.predict(X))
    assert_array_equal(model.predict(X.iloc[3].to_dict()), model.predict(X[3:4]))


def test_a_saved_model_remembers_which_keys_may_be_absent(tmp_path):
    model = StumpBoostRegressor(5, min_samples_leaf=1).fit(FRAME[["area", "rooms"]], [1, 5, 2])
    skstump.save(model, tmp_path / "model")
    loaded = skstump.load(tmp_path / "model")
    assert_array_equal(loaded.predict({"rooms": 3}), model.predict(FRAME[["area", "rooms"]][1:2]))
    with pytest.raises(ValueError, match="lacks 'rooms'"):
        loaded.predict({"area": 50})
