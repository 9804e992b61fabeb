"""Columns that a CSV reader leaves as text."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from skstump import StumpBoostRegressor
from tests.input.readers import fit

AMOUNTS = [f"{i * 37.5}" for i in range(30)]
COUNTS = [str(i * 37) for i in range(30)]
DAYS = pd.date_range("2024-01-01", periods=30)


def column(values):
    return pd.DataFrame({"x": list(values) * 3})


@pytest.mark.parametrize("numbers", [AMOUNTS, COUNTS, [i * 1.5 for i in range(30)]])
@pytest.mark.parametrize(
    "stray", ["n/a", "?", "-", "#DIV/0!", "unknown", "<5", "50K", "about 7", "1,234", "3 kg"]
)
def test_a_stray_value_among_numbers_is_named(numbers, stray):
    X = column([*numbers, stray])
    with pytest.raises(ValueError, match=f"column 'x'.*{re.escape(repr(stray))}"):
        fit(X)
    assert fit(X, categorical_features=["x"]).schema_.n_levels == [32]
    assert fit(X.astype("category")).schema_.n_levels == [32]


@pytest.mark.parametrize("values", [COUNTS, [str(94100 + i) for i in range(30)], [" 1", *COUNTS]])
@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_whole_numbers_as_text_are_refused_with_both_remedies(values, library):
    with pytest.raises(ValueError, match=r"column 'x'.*convert it.*categorical_features"):
        fit(library({"x": values}))


def test_a_stray_value_of_zero_weight_is_not_read():
    model = fit(pd.DataFrame({"x": [*AMOUNTS, "?"]}), sample_weight=[1] * 30 + [0])
    assert_array_equal(model.training_.X.ravel(), np.arange(30) * 37.5)


@pytest.mark.parametrize(
    "form",
    ["1,2{:02}", "{},5", "${}", "{} €", "{}%", "1 2{:02}", "1.2{:02},50", "({}.00)", "{}.5 kg"],
)
def test_formatted_numbers_are_refused(form):
    with pytest.raises(ValueError, match=r"column 'x'.*convert it.*categorical_features"):
        fit(column(map(form.format, range(30))))


@pytest.mark.parametrize(
    "form", ["%d/%m/%Y", "%m/%d/%y %H:%M", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"]
)
def test_dates_in_local_forms_are_refused_if_nothing_is_derived(form):
    with pytest.raises(ValueError, match=r"column 'x'.*dates"):
        StumpBoostRegressor(derive_features=False).fit(column(DAYS.strftime(form)), range(90))


def test_an_identifier_may_be_dropped():
    with pytest.raises(ValueError, match=r"column 'x'.*Drop it if it is an identifier"):
        fit(column(f"{i:04}-ABC" for i in range(30)))


@pytest.mark.parametrize("stray", ["never", "2024-02-30"])
def test_a_stray_value_among_dates_is_named(stray):
    with pytest.raises(ValueError, match=f"column 'x'.*{stray}"):
        fit(column([*DAYS.strftime("%Y-%m-%d"), stray]))


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT09:00:00+09:00"])
def test_iso_dates_are_dates(form):
    text, clean = column(DAYS.strftime(form)), column(DAYS)
    expected = fit(clean).training_.X
    assert_array_equal(fit(text).training_.X, expected)
    assert_array_equal(fit(text)._read(clean), expected)
    assert_array_equal(fit(clean)._read(text), expected)


@pytest.mark.parametrize("numbers", [AMOUNTS, [f" {amount} " for amount in AMOUNTS]])
def test_plain_numbers_are_numbers(numbers):
    text, clean = column([*numbers, " "]), column([*map(float, numbers), np.nan])
    model = fit(text)
    for matrix in model.training_.X, model._read(text), model._read(clean):
        assert_array_equal(matrix, clean)
    with pytest.raises(ValueError, match=r"column 'x'.*'\?'"):
        model._read(column(["?"]))


@pytest.mark.parametrize(
    "levels",
    [
        [f"{i * 37:05}" for i in range(30)],
        [f"V{i}" for i in range(30)],
        [f"{i} High Street" for i in range(30)],
        [f"({i}, {i + 10}]" for i in range(0, 200, 10)],
        ["1.5", "2", "7", "?"],
        ["1", "2", "3"],
        ["2", "3", "4", "5more"],
        ["0", "1", "?"],
        ["$5", "$10"],
        [f"{i}-{i + 9}" for i in range(0, 200, 10)],
        ["nan", "inf", "None", ""],
        [f"level {i}" for i in range(1000)],
    ],
)
def test_codes_and_short_lists_are_categories(levels):
    assert fit(column(levels)).schema_.columns[0].levels == tuple(sorted(levels))
