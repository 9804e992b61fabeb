"""A date's calendar, beside pandas and Python's own."""

import datetime as dt
import io
import zoneinfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skstump import StumpBoostRegressor
from skstump._input.calendar import PARTS, Calendar
from skstump._input.zones import Zone, _tabulate_named

ZONES = ["UTC", "Europe/Berlin", "America/St_Johns", "Australia/Lord_Howe", "Africa/Casablanca"]


def expected(when):
    clock = 3600 * when.hour + 60 * when.minute + when.second
    return [when.weekday(), 32 * when.month + when.day, when.day, clock]


@given(st.datetimes())
def test_any_date_as_python_reads_it(when):
    seconds = (when.replace(microsecond=0) - dt.datetime(1970, 1, 1)).total_seconds() + 0.75
    calendar = Calendar(0, tuple(PARTS), Zone())
    assert calendar.of_one(seconds) == expected(when)
    assert calendar.of_rows(np.array([seconds]))[:, 0].tolist() == expected(when)


@pytest.mark.parametrize("name", ZONES)
def test_local_time_around_every_change_of_the_clocks(name):
    zone = _tabulate_named(name)
    anywhere = np.random.default_rng(0).integers(-(10**9), 4 * 10**9, 500)
    instants = np.r_[anywhere, zone.changes, np.array(zone.changes) - 1].astype(float)
    local = [expected(dt.datetime.fromtimestamp(t, zoneinfo.ZoneInfo(name))) for t in instants]
    calendar = Calendar(0, tuple(PARTS), zone)
    assert calendar.of_rows(instants).T.tolist() == local == list(map(calendar.of_one, instants))


def through_csv(X):
    return pd.read_csv(io.StringIO(X.to_csv(index=False)))


@pytest.mark.parametrize("zone", ["America/Chicago", "+05:30", None])
@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pl.from_pandas, pa.table, through_csv, lambda X: X.astype(object)]
)
def test_every_container_gives_the_time_on_the_wall(convert, zone):
    if convert is pl.from_pandas and zone == "+05:30":
        zone = "Asia/Kolkata"  # Polars has only named zones
    when = pd.Series(pd.date_range("2023-01-01", periods=600, freq="19h", tz=zone))
    X = pd.DataFrame({"when": when.mask(when.index == 3), "one": 1.0})
    model = StumpBoostRegressor(5).fit(convert(X), when.dt.hour)
    parts = np.array(list(map(expected, when)), float)
    parts[3] = np.nan
    np.testing.assert_array_equal(model.schema_.read(convert(X))[:, 2:], parts)
    in_utc = when[5].tz_convert("UTC") if zone else when[5]
    assert (model.schema_.read({"when": in_utc.isoformat(), "one": 1})[0, 2:] == parts[5]).all()


def test_rows_of_several_zones_are_read_in_utc():
    text = [f"2024-01-{1 + i % 28:02}T{i % 24:02}:00{'+-'[i % 2]}03:00" for i in range(200)]
    model = StumpBoostRegressor(5).fit(pd.DataFrame({"when": text}), np.arange(200) % 24)
    assert model.schema_.derived[0].zone == Zone()
