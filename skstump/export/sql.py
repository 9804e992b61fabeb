"""A booster or a scorecard as one SQL expression: a lookup for each feature and pair, added up."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from skstump._estimators.wrappers import find_steps, unwrap
from skstump._input import Column, Schema
from skstump._input.cells import first_microsecond
from skstump._input.names import find_columns
from skstump._input.parameters import check_choice, check_integer
from skstump._model.names import column_names, name_functions, name_sources
from skstump.export._derived import find_calendars
from skstump.export._dialects import Dialect, DuckDB, Postgres, Reading
from skstump.export._sql_calendar import bind_calendars, name_derived
from skstump.export._sqlite import SQLite
from skstump.inspection import Scorecard
from skstump.steps import PairFunction, StepFunction

DIALECTS = {"sqlite": SQLite(), "duckdb": DuckDB(), "postgres": Postgres()}
#: Engines limit the length of a chain of operators, so a long sum is written in groups.
_SUMMANDS = 32


def to_sql(
    model: Any,
    dialect: str = "sqlite",
    *,
    feature_names: Sequence[str] | None = None,
    class_label: Any = None,
    feature: str | int | None = None,
    reason: int | None = None,
) -> str:
    """Write a booster's raw score, or a scorecard's points, as one SQL expression.

    Parameters
    ----------
    model : StumpBoostClassifier, StumpBoostRegressor or Scorecard
        Fitted on a table's own columns, without a feature extractor or a score of words.
    dialect : {"sqlite", "duckdb", "postgres"}, default="sqlite"
    feature_names : list of str, default=None
        The database's name for every column of X. By default the names seen in fit, or else
        x0, x1, and so on.
    class_label : label, default=None
        With more than two classes, the class whose score is written.
    feature : str or int, default=None
        Write only this column's points, or its contribution, with what is derived from it. By its
        name in fit, or its index.
    reason : int, default=None
        Write a scorecard's first, second or later reason, counting from 1: a feature's name as in
        `Scorecard.reasons`, or NULL.

    Returns
    -------
    str
        An expression for use as in `SELECT {expression} FROM table`. It is NULL only for a reason,
        or where an exposure or an offset is not valid. Under a log link the mean is its `exp`.

    Examples
    --------
    >>> import sqlite3
    >>> from skstump import StumpBoostRegressor
    >>> from skstump.export import to_sql
    >>> model = StumpBoostRegressor(300, learning_rate=0.5)
    >>> model = model.fit([[1]] * 50 + [[9]] * 50, [10] * 50 + [30] * 50)
    >>> query = f"SELECT round({to_sql(model)}) FROM (SELECT 7 AS x0)"
    >>> sqlite3.connect(":memory:").execute(query).fetchone()
    (30.0,)
    """
    sql = DIALECTS[check_choice("dialect", dialect, DIALECTS)]
    model = unwrap(model)
    card = model if isinstance(model, Scorecard) else None
    fitted, steps = find_steps(card.estimator if card else model, "to_sql")
    steps, divisor = (card.table, 10 ** (card.decimals or 0)) if card else (steps, 1)
    if (schema := fitted.schema) is None:
        raise ValueError("to_sql cannot export a feature extractor, because that is Python code.")
    terms = name_functions(fitted, steps)
    pairs, intercept = steps.pairs_by_columns(), steps.intercept
    if fitted.link.n_classes > 2:
        k = fitted.link.find_class(class_label, "With more than two classes, class_label")
        terms = [t._replace(function=t.function.map_scores(lambda s: s[:, k])) for t in terms]
        pairs = {key: PairFunction(pair.axes, pair.scores[..., k]) for key, pair in pairs.items()}
        intercept = intercept[k]
    elif class_label is not None:
        raise ValueError("class_label must be None unless the model has more than two classes.")

    starts = fitted.starts.columns if fitted.starts else []
    if feature is not None:
        (j,) = find_columns("feature", [feature], column_names(schema), len(schema.columns))
        terms, intercept = [term for term in terms if schema.sources[term.column] == j], 0.0
        starts = [j] if j in starts else []
        shares = {key: (schema.sources[list(key)] == j).mean() for key in pairs}
        pairs = {
            k: PairFunction(p.axes, p.scores * shares[k]) for k, p in pairs.items() if shares[k]
        }
    used = sorted({term.column for term in terms}.union(*pairs))
    calendars = find_calendars(schema, used, "to_sql")
    names = _name_columns(schema, [*schema.sources[used].tolist(), *starts], feature_names, sql)
    dates = {c: _read_date(names[c.column], schema.columns[c.column], sql) for c in calendars}

    def write(j: int, function: StepFunction) -> str:
        if j < len(schema.columns):
            return _write_function(function, names[j], schema.columns[j], sql)
        return _write_derived(function, name_derived(j, sql), sql)

    parts: dict[tuple, str] = {(term.column,): write(term.column, term.function) for term in terms}
    if reason is not None:
        if card is None or feature is not None:
            raise ValueError("reason needs a Scorecard, and cannot be given with feature.")
        rank = check_integer("reason", reason, 1)
        sources = name_sources(fitted, terms)
        points = {name: _add([parts[term.column,] for term in own]) for name, own in sources}
        return bind_calendars(_write_reason(points, rank, sql), dates, schema, sql)
    for key, pair in pairs.items():
        row, column = (write(j, axis.numbering) for j, axis in zip(key, pair.axes, strict=True))
        position = f"CAST({row} * {pair.scores.shape[1]} + {column} AS INTEGER)"
        parts[key] = sql.item(pair.scores.ravel().tolist(), position)
    for j in starts:
        is_exposure = bool(fitted.starts and j == fitted.starts.exposure)
        parts[j,] = _write_start(names[j], schema.columns[j], is_exposure, sql)
    # Only what needs a calendar goes into the subquery, which engines run more slowly.
    dated = [parts.pop(key) for key in list(parts) if max(key) >= len(schema.columns)]
    bound = [bind_calendars(_add(dated), dates, schema, sql)] if dated else []
    total = _add([sql.as_real(sql.score(float(intercept))), *parts.values(), *bound])
    return total if divisor == 1 else f"({total} / {divisor})"


def _write_reason(points: dict[str, str], rank: int, sql: Dialect) -> str:
    """Sort a small table of the columns' points, for each row."""
    rows = [
        f"({place}, {sql.string(name)}, {sql.as_real(points[name])})"
        for place, name in enumerate(points)
    ]
    if not rows:
        return "CAST(NULL AS TEXT)"
    table = "WITH reasons(place, name, points) AS (VALUES " + ",\n".join(rows) + ")"
    order = f"ORDER BY points, place LIMIT 1 OFFSET {rank - 1}"
    return f"({table} SELECT name FROM reasons WHERE points < 0 {order})"


def _name_columns(schema: Schema, used: list[int], given: Any, sql: Dialect) -> dict[int, str]:
    n_columns = len(schema.columns)
    if given is None:
        given = column_names(schema)
    given = [] if isinstance(given, str) else list(given)
    if len(given) != n_columns or not all(isinstance(name, str) for name in given):
        raise ValueError(f"feature_names must be a list of {n_columns} strings.")
    names = {j: given[j] for j in used}
    seen: dict[bytes, str] = {}
    for name in names.values():
        if not name or "\0" in name:
            raise ValueError(f"{name!r} cannot name a SQL column. Pass feature_names.")
        if (identity := sql.identity(name)) in seen:
            raise ValueError(
                f"{seen[identity]!r} and {name!r} are one column to this database. "
                "Pass feature_names."
            )
        seen[identity] = name
    return {j: sql.identifier(name) for j, name in names.items()}


def _read_date(name: str, column: Column, sql: Dialect) -> Reading:
    if column.date_order:
        raise ValueError(
            f"{name} was fitted on dates as text that is not ISO 8601, which a database may read "
            "in another order. Convert the column with pandas.to_datetime and fit again, which "
            "gives the same model. Then store it as dates, or as ISO 8601 text."
        )
    return sql.as_date(name, column.spelled)


def _write_start(name: str, column: Column, is_exposure: bool, sql: Dialect) -> str:
    """Return an offset or the logarithm of an exposure, and NULL for what Python refuses."""
    reading, lowest = sql.as_number(name, column.spelled), 0.0 if is_exposure else -math.inf
    is_valid = f"{reading.value} > {sql.exact(lowest)} AND {reading.value} < {sql.exact(math.inf)}"
    value = f"CASE WHEN {reading.is_odd} THEN NULL WHEN {is_valid} THEN {reading.value} END"
    return f"ln({value})" if is_exposure else value


def _write_derived(function: StepFunction, name: str, sql: Dialect) -> str:
    """Return an expression for the score of a part of a calendar, which is a whole number."""
    scores, thresholds = function.as_intervals()
    bounds, results = map(sql.exact, np.ceil(thresholds).tolist()), map(sql.score, scores.tolist())
    missing = sql.score(float(function([math.nan])[0]))
    return sql.look_up(Reading(name, f"{name} IS NULL"), [*bounds], [*results], lambda _: missing)


def _write_function(function: StepFunction, name: str, column: Column, sql: Dialect) -> str:
    """Return an expression for the score of the column called `name`."""

    def result_of(value: float) -> str:
        return sql.score(float(function([value])[0]))

    scores, thresholds = (array.tolist() for array in function.as_intervals())
    results = list(map(sql.score, scores))
    if column.levels:
        return _match_levels(name, column, results, result_of(math.nan), sql)
    if column.kind == "number":
        reading, bounds = sql.as_number(name, column.spelled), list(map(sql.exact, thresholds))
    else:
        is_date = column.kind == "date"
        reading = _read_date(name, column, sql) if is_date else sql.as_duration(name)
        bounds = [str(first_microsecond(threshold)) for threshold in thresholds]
    return sql.look_up(reading, bounds, results, result_of)


def _match_levels(name: str, column: Column, results: list[str], missing: str, sql: Dialect) -> str:
    """`results` has one for each level, and then one for any other."""
    levels = column.levels
    other = results[-1] if column.kind == "category" else missing  # as `Column.other_code` says

    def match(value: str, constants: Iterable[str]) -> str:
        return sql.match(value, dict(zip(constants, results, strict=False)), other)

    if column.has_text_levels:
        if any("\0" in level for level in levels):
            raise ValueError(f"A level of {name} holds a NUL character, which SQL cannot write.")
        by_text = dict(zip(levels, results, strict=False))
        by_text |= {alias: by_text[level] for alias, level in column.aliases.items()}
        known = sql.match_text(name, by_text, other)
        kind, values = column.level_kind, column.level_values
        if kind in ("date", "duration") and len(values) == len(levels):
            by_time = {str(time): results[int(column.codes[x])] for time, x in values.items()}
            known = sql.match(sql.as_time_level(name, kind), by_time, known)
    elif column.has_long_integers:
        known = match(name, map(str, levels))
    else:
        reading = sql.as_number(name, column.spelled, levels)
        known = match(reading.value, (sql.exact(float(level)) for level in levels))
        by_value = dict(zip(levels, results, strict=False))
        return sql.guard(reading, known, lambda x: by_value.get(x, other) if x == x else missing)
    return f"CASE WHEN {name} IS NULL THEN {missing} ELSE {known} END"


def _add(parts: list[str]) -> str:
    if len(parts) > _SUMMANDS:
        return _add([_add(parts[i : i + _SUMMANDS]) for i in range(0, len(parts), _SUMMANDS)])
    return "(" + "\n + ".join(parts) + ")"
