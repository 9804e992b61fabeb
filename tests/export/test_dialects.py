"""Each engine's own column types give in SQL what their fetched values give in Python."""

import datetime as dt
import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from skstump.export import to_sql
from tests.export.databases import connect, in_engine, run, select
from tests.export.test_sql import numbered_steps

BLIND = (
    "CREATE COLLATION pg_temp.blind "
    "(provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
)
TENTHS = [0.1, 0.3, 0.7, 1.14, -2.6, 16777217, 1e-5, 123456.789]
INTERVALS = ["1 year", "365 days", "360 days", "12 months 1 second", "-14 months", "100:00:00.25"]
TIMES = ["09:00:00", "09:00:00.5", "00:00:00", "23:59:59.999999"]
ZONED_TIMES = ["09:00:00+01", "08:30:00+00", "09:00:00-03:30"]
MOMENTS = ["2024-01-01 00:00:00", "2024-01-01 09:00:00.25", "1960-05-05 01:02:03"]
QUANTITIES = {
    "REAL": TENTHS,
    "DECIMAL(38, 18)": TENTHS,
    "DECIMAL(12, 3)": TENTHS,
    "INTERVAL": INTERVALS,
    "TIME": TIMES,
    "TIMETZ": ZONED_TIMES,
    "TIMESTAMP": MOMENTS,
    "TIMESTAMPTZ": MOMENTS,
    "DATE": ["2024-01-01", "1960-05-05"],
    "BOOLEAN": ["true", "false"],
}
CASES = ["a", "A", "b", "B", "é", "É", "e"]
SERVERS = "duckdb", "postgres"
SPACES = [chr(code) for code in range(0x10000) if chr(code).isspace()]


def fill(database, type_, values):
    """Make the table t, and return its column as the driver fetches it."""
    if "blind" in type_:
        database.execute(BLIND)
    database.execute(f"CREATE TEMPORARY TABLE t (x {type_})")
    rows = ", ".join(f"('{value}')" for value in values)
    database.execute(f"INSERT INTO t VALUES {rows}, (NULL)")
    return pd.DataFrame({"x": pd.Series(select(database, "x"), dtype=object)})


def as_levels(values):
    return numbered_steps(pd.DataFrame({"x": list(values) * 2}), categorical_features=["x"])


@pytest.mark.parametrize(
    ("dialect", "type_"), [in_engine(dialect, type_) for dialect in SERVERS for type_ in QUANTITIES]
)
def test_values_at_a_threshold(dialect, type_):
    with connect(dialect) as database:
        X = fill(database, type_, QUANTITIES[type_])
        values = numbered_steps(X).schema_.read(X)[:-1, 0]
        model = numbered_steps(X, np.unique([values, np.nextafter(values, np.inf)]))
        assert_array_equal(select(database, to_sql(model, dialect)), model.predict(X))


@pytest.mark.filterwarnings("ignore:.*level")
@pytest.mark.parametrize(
    ("dialect", "type_", "values"),
    [
        *(in_engine(dialect, *case) for dialect in SERVERS for case in QUANTITIES.items()),
        *(in_engine(dialect, "CHAR(4)", ["a", "abcd", "", " b", "c"]) for dialect in SERVERS),
        *(in_engine(dialect, "TEXT", ["9:00:00", "10:00:00", "later"]) for dialect in SERVERS),
        *(in_engine(dialect, "TEXT", ["2024-01-01", "2024-01-02", "soon"]) for dialect in SERVERS),
        in_engine("postgres", "TEXT", ["NY ", "CA", "CA ", "TX", "NY"]),
        in_engine("postgres", "TEXT", ["NY ", "CA", "CA "]),
        in_engine("postgres", "TEXT COLLATE pg_temp.blind", CASES),
        in_engine("duckdb", "TEXT COLLATE NOCASE.NOACCENT", CASES),
        in_engine("sqlite", "TEXT COLLATE NOCASE", CASES),
        in_engine("sqlite", "TEXT COLLATE RTRIM", ["a", "a ", "a  "]),
    ],
)
def test_values_as_levels(dialect, type_, values):
    with connect(dialect) as database:
        X = fill(database, type_, values)
        model = as_levels(X.x[:-2])  # the last value is unseen
        assert_array_equal(select(database, to_sql(model, dialect)), model.predict(X))


@pytest.mark.parametrize(
    ("dialect", "type_", "stored", "levels"),
    [
        in_engine("postgres", "CHAR(4)", ["a", "bc"], ["a", "bc"]),
        in_engine("postgres", "CHAR(4)", ["NY ", "CA", "TX"], ["NY ", "CA", "TX"]),
        in_engine("postgres", "CHAR(3)", ["NY ", "CA", "TX"], ["NY ", "CA", "TX"]),
        in_engine("postgres", "REAL", [0.1, 0.7], np.float32([0.1, 0.7])),
        in_engine("sqlite", "", ["09:00:00.000000", "10:30"], [dt.time(9), dt.time(10, 30)]),
        in_engine("sqlite", "", ["09:00:00", "10:30"], ["09:00", "10:30"]),
        *(in_engine(d, "TIME", ["09:00", "10:30"], ["09:00", "10:30"]) for d in SERVERS),
        *(in_engine(d, "TEXT", ["1 day", "2 days"], ["1 day", "2 days"]) for d in SERVERS),
        in_engine("sqlite", "", ["False", "TRUE"], [False, True]),
    ],
)
def test_levels_that_were_fitted_before_they_were_stored(dialect, type_, stored, levels):
    model = as_levels(levels)
    with connect(dialect) as database:
        fill(database, type_, stored)
        scores = select(database, to_sql(model, dialect))
    assert_array_equal(scores[:-1], model.predict(pd.DataFrame({"x": levels})))


@pytest.mark.parametrize("day", [dt.date(2024, 1, 1), "2024-01-01"])
@pytest.mark.parametrize("dialect", [in_engine(dialect) for dialect in SERVERS])
def test_endless_dates_lie_beyond_every_threshold(dialect, day):
    model = numbered_steps({"x": [day]}, [0.0])
    with connect(dialect) as database:
        database.execute("CREATE TEMPORARY TABLE t (x DATE)")
        database.execute("INSERT INTO t VALUES ('-infinity'), ('infinity'), (NULL)")
        assert select(database, to_sql(model, dialect)) == [0.5, 1.5, -1.5]


@pytest.mark.parametrize(
    "cells",
    [
        ["True", "false", "TRUE", "", "NA"],
        ["NaN", "nan", "N/A", "null", "", "inf", "-inf", "+Infinity", "0", " 1.5 ", "1e3", ".25"],
    ],
)
def test_sqlite_reads_words_as_a_csv_reader_does(cells):
    X = pd.read_csv(io.StringIO("\n".join(["x", *cells, ""])), skip_blank_lines=False)
    model = numbered_steps(X, [-1e300, 0, 0.1, 0.5, 1.25, 2, np.inf])
    assert_array_equal(run("sqlite", to_sql(model), {"x": cells}), model.predict(X))


@pytest.mark.parametrize("dialect", [in_engine(dialect) for dialect in ("sqlite", *SERVERS)])
def test_dates_as_text_in_any_zone(dialect):
    zones = ["", "Z", "+01", "-01", "+0530", "-03:30", "-00:30", "+23:59", "-04:56:02", "+001932"]
    clocks = ["T10:00:00", " 10:00:07.25", " 10:00:00.123456", " 10:07", "T10:00:00,9999999"]
    cells = [f"2024-01-01{clock}{zone}" for clock in clocks for zone in zones]
    cells += ["2024-01-01 10:00:00 +0100", "2024-01-01 10:07 -01:00", "2024-01-01 10:00:01 Z"]
    cells += [f"{s}{cell}{s}{s}" for s in SPACES for cell in ("2024-01-01", "1960-01-01T10:07-01")]
    X = pd.DataFrame({"x": [*cells, "2024-01-01", "\t", "NaT\r\n"]})
    values = numbered_steps(X).schema_.read(X)[:-2, 0]
    model = numbered_steps(X, np.unique([values, np.nextafter(values, np.inf)]))
    assert_array_equal(run(dialect, to_sql(model, dialect), X.to_dict("list")), model.predict(X))


@pytest.mark.parametrize("dialect", [in_engine(dialect) for dialect in ("sqlite", *SERVERS)])
def test_numbers_as_text_between_any_blanks(dialect):
    model = numbered_steps(pd.DataFrame({"x": [f"{i}.5" for i in range(20)]}), [1, 2])
    data = {"x": [f"{s}{cell}{s}" for s in SPACES for cell in ("1.5", "inf", "")]}
    assert_array_equal(run(dialect, to_sql(model, dialect), data), model.predict(data))


@pytest.mark.parametrize("dialect", [in_engine(dialect) for dialect in ("sqlite", *SERVERS)])
def test_levels_that_are_dates_in_other_spellings(dialect):
    model = as_levels(["2024-01-01", "2024-01-01 09:00:00"])
    cells = ["2024-01-01T00:00Z", "2024-01-01 10:00 +0100\n", "by 2024-01-01", "2024-01-01 x", ""]
    assert model.predict({"x": cells}).tolist() == [0.5, 1.5, -2.5, -2.5, -2.5]
    assert run(dialect, to_sql(model, dialect), {"x": cells}).tolist() == [0.5, 1.5, *[-2.5] * 3]


@pytest.mark.parametrize("type_", ["TIMESTAMPTZ", "TIMESTAMP", "DATE"])
@pytest.mark.parametrize(
    ("dialect", "style"),
    [in_engine("postgres", style) for style in ("SQL, DMY", "SQL, MDY", "German", "Postgres")],
)
def test_dates_do_not_depend_on_how_a_session_prints_them(dialect, style, type_):
    with connect(dialect) as database:
        database.execute("SET TimeZone = 'Asia/Kolkata'")  # printed as IST, which is also Israel's
        X = fill(database, type_, ["2024-02-01 09:00:00.25", "2024-01-02", "1900-05-05 01:02:03"])
        written = pd.DataFrame({"x": [moment.isoformat() for moment in X.x[:-1]]})
        values = numbered_steps(written).schema_.read(written)[:, 0]
        cuts = np.unique([values, np.nextafter(values, np.inf)])
        database.execute(f"SET DateStyle = '{style}'")
        for model in numbered_steps(written, cuts), as_levels(written.x):
            assert_array_equal(select(database, to_sql(model, dialect)), model.predict(X))


@pytest.mark.parametrize("dialect", [in_engine(dialect) for dialect in ("sqlite", *SERVERS)])
def test_numbers_that_were_levels_among_text(dialect):
    model = as_levels([1, "2.0", "many"])
    for cells in [1, 2], [1.0, 2.0], ["1.0", "2"]:
        assert run(dialect, to_sql(model, dialect), {"x": cells}).tolist() == [0.5, 1.5]
