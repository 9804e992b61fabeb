"""Tables in real engines, read and written through their usual drivers."""

import datetime as dt
import os
import sqlite3
from contextlib import closing, contextmanager

import duckdb
import numpy as np
import psycopg
import pyarrow as pa
import pytest

_TYPES = {"double": "float8", "int64": "bigint", "string": "text", "bool": "boolean"}
_TYPES |= {"date32[day]": "date", "duration[us]": "interval"}


def quote(name):
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def connect(dialect):
    """Open an empty database, far from UTC. Nothing that is made in it lasts."""
    if dialect == "sqlite":
        database = sqlite3.connect(":memory:")
    elif dialect == "duckdb":
        database = duckdb.connect(config={"threads": 1})
    else:
        database = psycopg.connect(os.environ["SKSTUMP_TEST_POSTGRES"], options="-c jit=off")
    with closing(database):
        if dialect != "sqlite":
            database.execute("SET TimeZone = 'America/Lima'")
        yield database


def select(database, expression, order=None):
    query = f"SELECT {expression} FROM t" + (f" ORDER BY {order}" if order else "")
    return [row[0] for row in database.execute(query).fetchall()]


def run(dialect, expression, data, order=None):
    """Evaluate an expression over a table that is given as a dict of lists."""
    with connect(dialect) as database:
        rows = zip(*data.values(), strict=True)
        if dialect == "duckdb":
            database.register("t", pa.table(data))
        elif dialect == "sqlite":
            database.execute(f"CREATE TABLE t ({', '.join(map(quote, data))})")
            stored = [[str(v) if isinstance(v, dt.date) else v for v in row] for row in rows]
            database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(data))})", stored)
        else:
            columns = (f"{quote(name)} {_column_type(values)}" for name, values in data.items())
            database.execute(f"CREATE TEMPORARY TABLE t ({', '.join(columns)})")
            with database.cursor().copy("COPY t FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        return np.array(select(database, expression, order))


def _column_type(values):
    kind = str(pa.array(values).type)
    if kind.startswith("timestamp"):
        return "timestamptz" if "tz" in kind else "timestamp"
    return _TYPES[kind]


def in_engine(dialect, *values):
    """A test case, which is skipped if its engine is not to be had."""
    absent = dialect == "postgres" and "SKSTUMP_TEST_POSTGRES" not in os.environ
    skip = pytest.mark.skipif(absent, reason="set SKSTUMP_TEST_POSTGRES to the URL of a database")
    return pytest.param(dialect, *values, marks=skip)


DIALECTS = [in_engine(dialect) for dialect in ("sqlite", "duckdb", "postgres")]
