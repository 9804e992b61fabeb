"""A value is read the same, however it is written and whatever else is in its batch."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from skstump import StumpBoostRegressor
from tests.input.readers import Classifier, fit

IDS = [2**60 + 1, 2**60 + 2, 2**60 + 3]


def as_levels(values):
    return fit(pd.DataFrame({"x": values}), categorical_features=["x"])


def read(model, values):
    return model._read({"x": values}).ravel().tolist()


def test_long_identifiers_keep_every_digit():
    for fitted in IDS, list(map(Decimal, IDS)):
        model = as_levels(fitted)
        assert read(model, [IDS[0], f" {IDS[1]}", Decimal(IDS[2]), str(2**60)]) == [0, 1, 2, 3]
        assert read(model, [Decimal(IDS[1])]) == [1]
        with pytest.raises(ValueError, match=r"'x'.*too long"):
            read(model, [float(IDS[0]), str(IDS[1])])


def test_identifiers_that_fit_saw_as_floats():
    model = as_levels([2.0**60, 2.0**61])
    assert read(model, [2**61 + 1]) == [1]
    assert read(model, [2**61 + 1, str(2**60 + 1)]) == [1, 0]


@pytest.mark.parametrize("one", [1, 1.0])
def test_numbers_that_fit_saw_in_an_array_of_strings(one):
    model = fit(np.array([[0.1], [one], ["many"]]))
    for value in 1, 1.0, "1", "1.0":
        assert model._read([[value]]).item() == 1
        assert (model._read(np.array([[value]] * 400)) == 1).all()
    assert model._read(np.float32([[0.1], [1], [2]])).ravel().tolist() == [0, 1, 3]
    assert model._read([["01"], ["0.10"]]).ravel().tolist() == [3, 3]
    assert read(as_levels(["1.0", "many"]), "1") == [2]


@pytest.mark.parametrize("n_rows", [1, 400])
@pytest.mark.parametrize(("fitted", "given"), [(np.float64, np.float32), (np.float32, np.float64)])
def test_a_level_that_float32_has_rounded_is_refused(fitted, given, n_rows):
    model = as_levels(fitted([0.1, 0.5]))
    with pytest.raises(ValueError, match=r"'x'.*float32"):
        model._read(pd.DataFrame({"x": given([0.1] * n_rows)}))
    assert read(model, given([0.5, 0.2])) == [1, 2]
    assert read(as_levels([0.1, float(np.float32(0.1))]), [0.1]) == [0]
    assert read(as_levels([2.0**24 + 1, 0.5]), [2**24]) == [2]


@pytest.mark.parametrize("edges", [[0, 5, 9], [0.0, 5.0, 9.0]])
@pytest.mark.parametrize("ordered", [True, False])
def test_bands_with_whole_or_real_edges(edges, ordered):
    bands = pd.cut([1, 7], edges)
    model = as_levels(bands if ordered else bands.as_unordered())
    assert read(model, [pd.Interval(5.0, 9.0), pd.Interval(0, 5), "(0.0,5.0]"]) == [1, 0, 0]
    assert read(model, [pd.Interval(0, 5, "left")]) != [0]


@pytest.mark.parametrize(
    ("seconds", "spellings"),
    [
        (5400, ["PT1H30M", "PT1.5H", "PT1,5H", "P0DT1H30M0S", "01:30", "0 days 01:30:00"]),
        (-90, ["-PT90S", "PT-1M-30S", "P-1DT23H58M30S", "-00:01:30", "-1 days +23:58:30"]),
        (172800, ["2 days", "P2D", "48:00:00"]),
        (32400, ["09:00", "9:00:00", "PT9H"]),
        (604800.25, ["P1WT0.25S", "168:00:00.25", "7 days, 0:00:00.250000"]),
    ],
)
def test_durations(seconds, spellings):
    span = dt.timedelta(seconds=seconds)
    quantity, level = fit(pd.DataFrame({"x": [span]})), as_levels([span])
    for model, expected in (quantity, seconds), (level, 0), (as_levels(spellings[:1]), 0):
        assert set(read(model, [span, *spellings] * 200)) == {expected}
        assert {read(model, value)[0] for value in [span, *spellings]} == {expected}


@pytest.mark.parametrize("value", ["P1M", "P1Y", "PT", "1:99:00", "P9999999999D"])
def test_text_that_is_no_fixed_duration_is_refused(value):
    with pytest.raises(ValueError, match=r"'x'.*PT1H30M"):
        read(fit(pd.DataFrame({"x": [dt.timedelta(1)]})), value)


def test_durations_are_accepted_for_an_unused_column_of_their_text():
    X = pd.DataFrame({"x": np.arange(40) // 20, "term": ["PT1H", "PT2H"] * 20})
    model = StumpBoostRegressor(1).fit(X, X.x)
    assert_array_equal(model.predict(X.assign(term=dt.timedelta(hours=1))), model.predict(X))


def test_slots_of_the_day_are_not_times_in_a_zone():
    assert read(as_levels(["09:00-10:00", "10:00-11:00"]), "08:00-11:00") == [2]


def test_dates_that_were_text_levels_in_fit():
    model = as_levels(["2024-02-01 09:00:00", "2024-02-02 09:00:00+01:00"])
    assert read(model, [dt.datetime(2024, 2, 2, 8), dt.datetime(2024, 2, 1, 9)]) == [1, 0]
    assert read(model, ["2024-02-01T09:00Z", "2024-02-30"]) == [0, 2]


@pytest.mark.parametrize("type_", [pa.string_view(), pa.binary_view()])
def test_arrow_views_in_pandas(type_):
    table = pa.table({"x": pa.array(["a", None, "b"] * 200, type_), "n": np.arange(600)})
    X = table.to_pandas(types_mapper=pd.ArrowDtype)
    model = fit(X)
    for rows in slice(1), slice(1, 2), slice(5):
        assert_array_equal(model._read(X[rows]), model.training_.X[rows])
    labels = pd.Series(pd.arrays.ArrowExtensionArray(pa.array(["a", "b"] * 300, pa.string_view())))
    assert len(Classifier().fit(X, labels, np.arange(600), groups=labels).classes_) == 2
    with pytest.raises(ValueError, match="missing"):
        Classifier().fit(X, X.x)
