"""Partial dependence, on values that are lent by rows of X.

A row lends its value with all that is derived from it. So every point is a value that occurs, be
it a whole number, a level, a date with its calendar, a text with its score, or a gap.
"""

from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from skstump._input import Schema
from skstump._input.schema import learn_schema
from skstump._input.tables import Table, open_table, take_rows
from skstump._input.words import Words
from skstump._model import Model
from skstump.inspection._panels import MOST_LEVELS

_MOST_ROWS, _MOST_POINTS = 1000, 50


class Effect(NamedTuple):
    """The mean prediction at some values of one feature."""

    name: str
    #: As in `Column.kind`.
    kind: str
    #: Numbers as the model reads them, or a list of levels.
    values: Any
    #: (values, outputs)
    average: np.ndarray
    #: (outputs,), for a gap. None if X has none.
    missing: np.ndarray | None
    #: How many values X has.
    n_distinct: int


class Dependence:
    def __init__(self, model: Model, X: Any, owner: str, n_jobs: int | None) -> None:
        self.model, self.n_jobs = model, n_jobs
        self.rows: Any = model.read(X, owner)
        self.schema: Schema
        self.table: Table
        if model.schema is not None:
            self.schema, self.table = model.schema, model.schema.open(X, owner)
        elif model.n_columns is not None:
            self.table = open_table(X)
            self.schema, self.rows = learn_schema(self.table, None)
        else:
            raise ValueError("This model was not fitted on a table, so it has no columns to vary.")
        n_rows = self.table.shape[0]
        self.sample = np.sort(np.random.default_rng(0).permutation(n_rows)[:_MOST_ROWS])

    def measure(self, j: int) -> Effect:
        """Vary a column with what is derived from it, or else one derived feature alone."""
        schema, numbers = self.schema, open_table(self.rows).cells(j).values
        name, column = schema.feature_names[j], schema.features[j]
        places = np.flatnonzero(schema.sources == j) if j < len(schema.columns) else np.array([j])
        values: Any
        if column.levels and j < len(schema.columns):
            cells = self.table.cells(j).coded()
            codes, levels = cells.values, cells.levels or []
            is_gap, n_distinct = codes < 0, len(levels)
            if any(isinstance(each, Words) and each.column == j for each in schema.derived):
                lenders = _spread(self.rows[:, places[1]], MOST_LEVELS // 2)
            else:
                lenders = _commonest(codes)
                lenders = lenders[np.argsort(numbers[lenders], kind="stable")]
            lenders = lenders[~is_gap[lenders]]
            values = [levels[code] for code in codes[lenders]]
        else:
            is_gap, lenders = np.isnan(numbers), _spread(numbers, _MOST_POINTS)
            values, n_distinct = numbers[lenders], len(np.unique(numbers[np.isfinite(numbers)]))
            values = [column.levels[int(code)] for code in values] if column.levels else values
        if not len(lenders):
            raise ValueError(f"X has no values of {name!r} that the model can read.")
        loans = [np.full(len(self.sample), lender) for lender in lenders]
        if column.kind == "date" and len(places) > 1 and len(lenders) < n_distinct:
            loans = _draw_nearby(numbers, values, len(self.sample))
        average = np.array([self._average(loan, j, places) for loan in loans])
        gaps = np.full(len(self.sample), is_gap.argmax())
        missing = self._average(gaps, j, places) if is_gap.any() else None
        return Effect(name, column.kind, values, average, missing, n_distinct)

    def _average(self, lenders: np.ndarray, j: int, places: np.ndarray) -> np.ndarray:
        """Return the mean prediction when each row of the sample takes its lender's values."""
        link = self.model.link
        scores = self.model.scores(self._lend(lenders, j, places), self.n_jobs)
        answers = link.probabilities(scores) if link.n_classes else link.predict(scores)
        return np.atleast_1d(answers.mean(axis=0))

    def _lend(self, lenders: np.ndarray, j: int, places: np.ndarray) -> Any:
        if self.model.schema is not None:
            return _with_values(self.rows[self.sample], places, self.rows[lenders])
        # An extractor reads the table as it was given.
        X, lent = take_rows(self.table.data, self.sample), take_rows(self.table.data, lenders)
        if isinstance(frame := nw.from_native(X, pass_through=True), nw.DataFrame):
            return self.model.read(frame.with_columns(nw.from_native(lent)[:, j]).to_native())
        return self.model.read(_with_values(X, places, lent))


def _with_values(rows: Any, places: np.ndarray, lent: Any) -> Any:
    if not sparse.issparse(rows):
        rows[:, places] = lent[:, places]
        return rows
    (j,) = places  # a sparse table has nothing derived
    return sparse.hstack([rows[:, :j], lent[:, [j]], rows[:, j + 1 :]], format="csr")


def _spread(numbers: np.ndarray, most: int) -> np.ndarray:
    """Return a row for each value, or if there are too many, for some of their quantiles."""
    finite = np.flatnonzero(np.isfinite(numbers))
    distinct, firsts = np.unique(numbers[finite], return_index=True)
    if len(distinct) > most:
        levels = (np.arange(most) + 0.5) / most
        points = np.quantile(numbers[finite], levels, method="lower")
        firsts = firsts[np.unique(np.searchsorted(distinct, points))]
    return finite[firsts]


def _commonest(codes: np.ndarray) -> np.ndarray:
    """Return a row for each of the commonest levels."""
    distinct, firsts, counts = np.unique(codes, return_index=True, return_counts=True)
    firsts, counts = firsts[distinct >= 0], counts[distinct >= 0]
    return firsts[np.argsort(-counts, kind="stable")[:MOST_LEVELS]]


def _draw_nearby(dates: np.ndarray, points: np.ndarray, size: int) -> list[np.ndarray]:
    """Return rows whose dates are nearest each point. One date's weekday would hide the trend."""
    rng, known = np.random.default_rng(0), np.flatnonzero(np.isfinite(dates))
    nearest = np.searchsorted((points[:-1] + points[1:]) / 2, dates[known])
    return [rng.choice(known[nearest == k], size) for k in range(len(points))]
