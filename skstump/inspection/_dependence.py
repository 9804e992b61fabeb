"""Partial dependence, on values that are lent by rows of X.

A row lends its value with all that is derived from it. So every point is a value that occurs, be
it a whole number, a level, a date with its calendar, a text with its score, or a gap.
"""

from collections.abc import Callable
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
        self.model, self.X, self.n_jobs = model, X, n_jobs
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
        schema, numbers = self.schema, self._dense(self.rows[:, [j]])[:, 0]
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
        predict = self._predictor(j, places)
        missing = predict(int(is_gap.argmax())) if is_gap.any() else None
        average = np.array(list(map(predict, lenders.tolist())))
        return Effect(name, column.kind, values, average, missing, n_distinct)

    def _predictor(self, j: int, places: np.ndarray) -> Callable[[int], np.ndarray]:
        """Return a function that gives the mean prediction with one row's values at `places`."""
        model, link = self.model, self.model.link

        def predict(lender: int) -> np.ndarray:
            scores = model.scores(self._lend(lender, j, places), self.n_jobs)
            answers = link.probabilities(scores) if link.n_classes else link.predict(scores)
            return np.atleast_1d(answers.mean(axis=0))

        return predict

    def _lend(self, lender: int, j: int, places: np.ndarray) -> Any:
        copies = np.full(len(self.sample), lender)
        if self.model.schema is None:  # an extractor reads the table as it was given
            X = take_rows(self.table.data, self.sample)
            if isinstance(frame := nw.from_native(X, pass_through=True), nw.DataFrame):
                lent = nw.from_native(take_rows(self.table.data, copies))[:, j]
                return self.model.read(frame.with_columns(lent).to_native())
            return self.model.read(_with_values(X, places, self.table.data[[lender]]))
        return _with_values(self.rows[self.sample], places, self.rows[[lender]])

    @staticmethod
    def _dense(rows: Any) -> np.ndarray:
        return rows.toarray() if sparse.issparse(rows) else rows


def _with_values(rows: Any, places: np.ndarray, lender: Any) -> Any:
    if not sparse.issparse(rows):
        rows[:, places] = lender[:, places]
        return rows
    (j,) = places  # a sparse table has nothing derived
    column = sparse.csr_array(np.full((rows.shape[0], 1), lender[0, j]))
    return sparse.hstack([rows[:, :j], column, rows[:, j + 1 :]], format="csr")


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
