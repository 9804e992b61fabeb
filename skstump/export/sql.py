"""A booster or a scorecard as one SQL expression: a CASE for each feature, added up."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from skstump._input import Column, text
from skstump._input.cells import first_microsecond
from skstump._input.parameters import check_choice
from skstump.export._dialects import DIALECTS, Dialect
from skstump.inspection._boosters import Term, find_class, list_terms
from skstump.inspection.scorecard import Scorecard
from skstump.steps import StepFunction

# Engines limit both the length of a chain of operators and the depth of nesting, so searches and
# sums are written as shallow, bushy trees.
_BRANCHES = 8
_SUMMANDS = 32


def to_sql(
    model: Any,
    dialect: str = "sqlite",
    *,
    feature_names: Sequence[str] | None = None,
    class_label: Any = None,
) -> str:
    """Write a booster's raw score, or a scorecard's points, as one SQL expression.

    Parameters
    ----------
    model : StumpBoostClassifier, StumpBoostRegressor or Scorecard
        Fitted on a table's own columns, without a feature extractor.
    dialect : {"sqlite", "duckdb", "postgres"}, default="sqlite"
    feature_names : list of str, default=None
        The database's name for every column of X. By default the names seen in fit, or else
        x0, x1, and so on.
    class_label : label, default=None
        With more than two classes, the class whose score is written.

    Returns
    -------
    str
        An expression that is never NULL, for use as in `SELECT {expression} FROM table`.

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
    if isinstance(model, Scorecard):
        terms, intercept, divisor = model._terms, model._steps.intercept, model._units_a_point
        model = model._model
    else:
        terms, intercept, divisor = list_terms(model, "to_sql"), model.model_.intercept, 1
    if model.schema_ is None:
        raise ValueError("to_sql cannot export a feature extractor, because that is Python code.")
    if len(getattr(model, "classes_", ())) > 2:
        k = find_class(model, class_label, "With more than two classes, class_label")
        terms = [term._replace(function=_for_class(term.function, k)) for term in terms]
        intercept = intercept[k]
    elif class_label is not None:
        raise ValueError("class_label must be None unless the model has more than two classes.")

    names = _name_columns(terms, feature_names, len(model.schema_.columns), sql)
    parts = [f"CAST({sql.score(float(intercept))} AS {sql.real})"]
    for term, name in zip(terms, names, strict=True):
        write = _write_intervals if term.function.levels is None else _write_levels
        parts.append(write(term.function, name, model.schema_.columns[term.column], sql))
    return _add(parts) if divisor == 1 else f"({_add(parts)} / {divisor})"


def _for_class(function: StepFunction, k: int) -> StepFunction:
    scores, missing, unseen = function.scores[:, k], function.missing[k], function.unseen[k]
    return replace(function, scores=scores, missing=missing, unseen=unseen)


def _name_columns(terms: list[Term], given: Any, n_columns: int, sql: Dialect) -> list[str]:
    if given is None:
        names = [term.name for term in terms]
    else:
        given = [] if isinstance(given, str) else list(given)
        if len(given) != n_columns or not all(isinstance(name, str) for name in given):
            raise ValueError(f"feature_names must be a list of {n_columns} strings.")
        names = [given[term.column] for term in terms]
    seen: dict[bytes, str] = {}
    for name in names:
        if not name or "\0" in name:
            raise ValueError(f"{name!r} cannot name a SQL column. Pass feature_names.")
        if (identity := sql.identity(name)) in seen:
            raise ValueError(
                f"{seen[identity]!r} and {name!r} are one column to this database. "
                "Pass feature_names."
            )
        seen[identity] = name
    return [sql.identifier(name) for name in names]


def _write_intervals(function: StepFunction, name: str, column: Column, sql: Dialect) -> str:
    thresholds = function.thresholds.tolist()
    if column.kind in ("date", "duration"):
        value = sql.as_microseconds(name, column.kind, may_be_text=column.spelled)
        is_missing = f"{value} IS NULL"
        bounds = [str(first_microsecond(threshold)) for threshold in thresholds]
    else:
        value = sql.as_number(name, may_be_boolean=set(thresholds) <= {0.5, math.inf})
        is_missing = sql.is_missing(value)
        bounds = [sql.exact(threshold) for threshold in thresholds]
    scores = [sql.score(score) for score in function.scores.tolist()]

    def branches(start: int, stop: int) -> str:
        """Choose among the intervals from `start` up to `stop`."""
        width = math.ceil((stop - start) / _BRANCHES)
        clauses = []
        for low in range(start, stop, width):
            high = min(low + width, stop)
            result = scores[low] if high == low + 1 else f"CASE {branches(low, high)} END"
            test = "ELSE" if high == stop else f"WHEN {value} < {bounds[high - 1]} THEN"
            clauses.append(f"{test} {result}")
        return " ".join(clauses)

    missing = sql.score(function.missing)
    return f"CASE WHEN {is_missing} THEN {missing} {branches(0, len(scores))} END"


def _write_levels(function: StepFunction, name: str, column: Column, sql: Dialect) -> str:
    value, constants = _match_levels(name, column, sql)
    by_score: dict[float, list[str]] = {}
    for constant, score in zip(constants, function.scores.tolist(), strict=True):
        by_score.setdefault(score, []).append(constant)
    by_score.pop(function.unseen, None)
    is_number = not (column.has_text_levels or column.has_long_integers)
    is_missing = sql.is_missing(value) if is_number else f"{value} IS NULL"
    clauses = [f"WHEN {is_missing} THEN {sql.score(function.missing)}"] + [
        f"WHEN {value} IN ({', '.join(group)}) THEN {sql.score(score)}"
        for score, group in by_score.items()
    ]
    return f"CASE {' '.join(clauses)} ELSE {sql.score(function.unseen)} END"


def _match_levels(name: str, column: Column, sql: Dialect) -> tuple[str, list[str]]:
    """Return an expression for the column, and the constant that it equals at each level."""
    levels = list(column.levels)
    if not column.has_text_levels:
        if column.has_long_integers:
            return name, list(map(str, levels))
        value = sql.as_number(name, may_be_boolean=set(levels) <= {0, 1})
        return value, [sql.exact(float(level)) for level in levels]
    if all(map(text.is_date, levels)):  # a database has its own ways to write one instant
        instants = [str(round(seconds * 10**6)) for seconds in text.parse(levels, "date")]
        if len(set(instants)) == len(levels):
            return sql.as_microseconds(name, "date", may_be_text=True), instants
    if any("\0" in level for level in levels):
        raise ValueError(f"A level of column {name} holds a NUL character, which SQL cannot write.")
    return sql.as_text(name), list(map(sql.string, levels))


def _add(parts: list[str]) -> str:
    if len(parts) > _SUMMANDS:
        return _add([_add(parts[i : i + _SUMMANDS]) for i in range(0, len(parts), _SUMMANDS)])
    return "(" + "\n + ".join(parts) + ")"
