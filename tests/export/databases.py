"""Evaluate an expression over a table in a real engine. Each returns one number a row."""

import datetime as dt
import os
import sqlite3
import subprocess
from contextlib import closing

import duckdb
import numpy as np
import pyarrow as pa
import pytest


def quote(name):
    return '"' + name.replace('"', '""') + '"'


def run_sqlite(expression, data):
    def store(value):
        return str(value) if isinstance(value, dt.date) else value

    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE t ({', '.join(map(quote, data))})")
        rows = [tuple(map(store, row)) for row in zip(*data.values(), strict=True)]
        database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(data))})", rows)
        return np.ravel(database.execute(f"SELECT {expression} FROM t").fetchall())


def run_duckdb(expression, data):
    with duckdb.connect(config={"threads": 1}) as database:
        database.execute("SET TimeZone = 'America/Lima'")
        database.register("t", pa.table(data))
        return np.ravel(database.execute(f"SELECT {expression} FROM t").fetchall())


def run_postgres(expression, data):
    def constant(value):
        return "NULL" if value is None else "'" + str(value).replace("'", "''") + "'"

    def column_type(values):
        kind = str(pa.array(values).type)
        if kind.startswith("timestamp"):
            return "timestamptz" if "tz" in kind else "timestamp"
        known = {"double": "float8", "int64": "bigint", "string": "text", "bool": "boolean"}
        return (known | {"date32[day]": "date", "duration[us]": "interval"})[kind]

    columns = ", ".join(f"{quote(name)} {column_type(values)}" for name, values in data.items())
    rows = (f"({', '.join(map(constant, row))})" for row in zip(*data.values(), strict=True))
    script = (
        f"SET TimeZone = 'America/Lima'; CREATE TEMPORARY TABLE t ({columns});"
        f"INSERT INTO t VALUES {', '.join(rows)}; SELECT {expression} FROM t;"
    )
    command = ["psql", "-XAtq", "-vON_ERROR_STOP=1", os.environ["SKSTUMP_TEST_POSTGRES"]]
    result = subprocess.run(command, input=script, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr[:500]
    return np.array(result.stdout.split(), float)


RUN = {"sqlite": run_sqlite, "duckdb": run_duckdb, "postgres": run_postgres}
DIALECTS = [
    "sqlite",
    "duckdb",
    pytest.param(
        "postgres",
        marks=pytest.mark.skipif(
            "SKSTUMP_TEST_POSTGRES" not in os.environ,
            reason="set SKSTUMP_TEST_POSTGRES to the URL of a database",
        ),
    ),
]
