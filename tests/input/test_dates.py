"""Dates as text in other forms than ISO 8601, and text that only looks like them."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import skstump
from skstump import StumpBoostRegressor
from skstump.export import to_sql
from tests.input.readers import fit

SECONDS = np.random.default_rng(0).integers(-(10**7), 18 * 10**8, 80)
MOMENTS = pd.to_datetime(SECONDS, unit="s")
DAYS = MOMENTS[SECONDS > 0].normalize()


def frame(values):
    return pd.DataFrame({"x": list(values) * 2})


def boost(values, **parameters):
    X = frame(values)
    return StumpBoostRegressor(30, **parameters).fit(X, np.arange(len(X)) % len(values))


@pytest.mark.parametrize(
    "form",
    [
        *("%Y/%m/%d", "%d-%b-%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%Y.%m.%d", "%d%b%Y"),
        *("%Y-%m", "%b-%Y", "%B %Y", "%m/%Y", "%Y-%b", "%A, %B %d, %Y", "%Y-%b-%d"),
        *("%a, %d %b %Y %H:%M:%S", "%Y-%m-%d %H:%M:%S UTC", "%d %b %Y %H:%M GMT", "%Y-%m-%d UTC"),
        *("%m/%d/%Y %I:%M:%S %p", "%b %d, %Y, %I:%M%p", "%d/%m/%Y %H:%M:%S.25", "%d/%b/%Y:%H:%M"),
        *("%a %b %d %H:%M:%S %Y", "%a %b %d %H:%M:%S UTC %Y", "%B %d, %Y at %I:%M %p"),
        *("%d-%b-%Y %I.%M.%S.25 %p", "%Y-%m-%d-%H.%M.%S", "%Y%m%dT%H%M%SZ", "%d\xa0%b  %Y"),
        "%d/%m/%Y - %H:%M",
    ],
)
def test_one_reading_gives_the_features_of_real_dates(form):
    written = MOMENTS.strftime(form)
    real = pd.to_datetime(written, format=form.replace(".25", ".%f"))
    model, expected = fit(frame([*written, " ", None])), fit(frame([*real, None, None]))
    assert model.schema_.derived == expected.schema_.derived
    assert_array_equal(model.training_.X, expected.training_.X)
    for rows in written, real, real.strftime("%Y-%m-%dT%H:%M:%S.%f"):
        assert_array_equal(model._read(frame(rows)), expected._read(frame(real)))
        assert_array_equal(model._read({"x": rows[0]}), expected._read({"x": real[0]}))


@pytest.mark.parametrize("form", ["%m/%d/%y", "%d-%b-%y", "%y/%m/%d"])
def test_years_of_two_digits(form):
    assert_array_equal(fit(frame(DAYS.strftime(form))).training_.X, fit(frame(DAYS)).training_.X)


@pytest.mark.parametrize(
    ("written", "real"),
    [
        ("Sun Jan  2 09:30:00 2022", "2022-01-02T09:30"),
        ("Jan  2 2022  9:30PM", "2022-01-02T21:30"),
        ("Jan. 2, 2022, 9:30 p.m.", "2022-01-02T21:30"),
        ("2022/01/02 9:30:00\u202fAM GMT+1", "2022-01-02T08:30"),
        ("2022-01-02 09:30 UTC-3:30", "2022-01-02T13:00"),
    ],
)
def test_padding_and_short_offsets(written, real):
    model = fit(frame(DAYS.strftime("%d %b %Y")))
    assert model._read({"x": written})[0, 0] == pd.Timestamp(real).timestamp()


def test_a_spreadsheet_drops_zeros_and_midnight():
    written = ["12/26/2021", "1/2/2022 9:05", "1/2/2022 12:30 AM", "2nd Jan. 2022 12:30 pm"]
    real = ["2021-12-26", "2022-01-02 09:05", "2022-01-02 00:30", "2022-01-02 12:30"]
    assert_array_equal(fit(frame(written)).training_.X, fit(frame(real)).training_.X)


@pytest.mark.parametrize(
    "form",
    [
        "%d/%m/%Y %H:%M:%S %z",
        "%d %b %Y %I:%M:%S %p GMT%z",
        "%Y-%m-%d %H:%M:%S.000 %z",  # database clients
        "%Y-%m-%d %H:%M:%S %z %Z",  # Go
        "%Y-%m-%dT%H:%M%z[America/St_Johns]",  # Java
        "%a %b %d %Y %H:%M:%S GMT%z (Newfoundland Time)",  # JavaScript
        "%a %b %d %H:%M:%S %z %Y",  # Ruby
        "%a %b %d %H:%M:%S %Y %z",  # git
        "[%d/%b/%Y:%H:%M:%S %z]",  # Apache
    ],
)
def test_offsets_give_the_zone(form):
    real = pd.date_range("2023-01-01", periods=300, freq="31h", tz="America/St_Johns")
    model, expected = boost(real.strftime(form)), boost(real)
    assert model.schema_.derived
    assert_array_equal(model.schema_.read(frame(real)), expected.schema_.read(frame(real)))


def test_a_zone_that_gave_up_summer_time_is_not_taken_for_its_neighbour():
    real = pd.date_range("2016", "2019", freq="131h", tz="Europe/Istanbul")
    model = boost(real.astype(str))
    assert_array_equal(model.schema_.read(frame(real)), boost(real).schema_.read(frame(real)))
    assert model.schema_.derived


@pytest.mark.parametrize(
    ("form", "meant"), [("%d/%m/%Y", "2022-02-01"), ("%m/%d/%Y", "2022-01-02")]
)
@pytest.mark.parametrize("days", [DAYS, DAYS[DAYS.day > 12]])
def test_the_order_is_kept(form, meant, days):
    model, file = boost(days.strftime(form)), io.BytesIO()
    skstump.save(model, file)
    for copy in model, skstump.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(model)):
        assert copy.schema_.read({"x": "01/02/2022"})[0, 0] == pd.Timestamp(meant).timestamp()
    with pytest.raises(ValueError, match=r"`x`.*to_datetime"):
        to_sql(model)


@pytest.mark.parametrize(
    ("form", "later"),
    [("%d %b %Y", "01/02/2022"), ("%d/%m/%Y", "12/26/2021"), ("%d/%m/%Y", "1/2/2022 13:00 PM")],
)
def test_a_later_date_that_does_not_fit_is_named(form, later):
    with pytest.raises(ValueError, match=f"column 'x'.*{later}"):
        fit(frame(DAYS.strftime(form)))._read({"x": later})


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (pd.date_range("2020", periods=30, freq="MS").strftime("%d/%m/%Y"), "two readings"),
        (pd.date_range("2021", periods=30).strftime("%d-%b-%y"), "two readings"),
        (pd.date_range("1955", periods=30).strftime("%m/%d/%y"), "century"),
        ([*DAYS.strftime("%d/%m/%Y"), "12/26/2021"], "12/26/2021"),
        ([*DAYS.strftime("%b-%Y"), "never"], "never"),
        (DAYS.strftime("%a %b %d %H:%M:%S CST %Y"), "CST"),
        ([*DAYS.strftime("%d/%m/%Y"), "26/12/2021 9:30 +99:99"], "99:99"),
        ([*DAYS.strftime("%d/%m/%Y"), "26/12/2021 9:00-9:30"], "9:00-9:30"),
        ([*DAYS.strftime("%d/%m/%Y"), "26/12/2021 14:00-15:00"], "14:00-15:00"),
    ],
)
def test_two_readings_or_none_are_refused(values, reason):
    with pytest.raises(ValueError, match=f"column 'x'.*{reason}.*to_datetime"):
        fit(frame(values))
    assert fit(frame(values), categorical_features=["x"]).schema_.columns[0].kind == "category"


SEATS = [f"{row}{letter}" for row in range(1, 13) for letter in "ABC"]


@pytest.mark.parametrize(
    "values",
    [
        ["1.2.10", "1.2.11", "1.13.20"],
        ["10-20-30", "10-26-26"],
        [f"{year}-{(year + 1) % 100:02}" for year in range(2000, 2014)],
        ["2010/11", "2011/12"],
        [f"{4700 + i}-03" for i in range(20)],
        ["Dec-21", "Jan-22", "May"],
        ["01/02/2024", "02/03/2024"],
        [*SEATS, "standing"],
    ],
)
def test_lookalikes_are_levels(values):
    assert fit(frame(values)).schema_.columns[0].levels == tuple(sorted(values))


@pytest.mark.parametrize("forms", [["{}K"], ["{}K", "{}M", "{}B"], ["{} kg"], ["1.2.{}"]])
def test_amounts_and_long_lists_of_versions_are_still_refused(forms):
    with pytest.raises(ValueError, match="column 'x'"):
        fit(frame(form.format(i) for form in forms for i in range(10, 30)))


def test_without_derived_features_only_iso_dates_are_read():
    assert (
        boost(DAYS.strftime("%Y-%m"), derive_features=False).schema_.columns[0].kind == "category"
    )
    with pytest.raises(ValueError, match="column 'x'"):
        boost(SEATS, derive_features=False)
