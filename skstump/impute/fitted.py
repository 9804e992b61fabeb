"""What a fitted imputer holds, and how a table passes through it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from skstump._input import Schema
from skstump._input.calendar import PARTS, Calendar
from skstump._input.levels import FEW_ROWS, keep_levels
from skstump._input.names import Names
from skstump._input.schema import learn_schema, naming_column
from skstump._input.tables import Table
from skstump._input.zones import find_zone
from skstump._learners.forest import ForestSettings
from skstump._learners.imputation import Filler, fill, grow_fillers
from skstump._record import CheckedRecord, require
from skstump.impute._containers import take_column, with_columns
from skstump.impute._series import fill_series, find_example, is_typed
from skstump.impute.styles import Style


@dataclass(frozen=True, eq=False)
class Imputation(CheckedRecord):
    schema: Schema
    #: In the order in which they fill a row.
    fillers: tuple[Filler, ...]
    #: One for each filler.
    styles: tuple[Style, ...]

    def __post_init__(self) -> None:
        require(len(self.fillers) == len(self.styles), "list of columns")
        for filler in self.fillers:
            filler.check(self.schema)

    @classmethod
    def of(
        cls, table: Table, categorical_features: Any, settings: ForestSettings, skip_complete: bool
    ) -> Self:
        schema, rows = learn_schema(table, categorical_features, derives=True)
        schema = _with_calendars(_without_single_levels(schema, _dense(rows)), table)
        rows = _dense(schema.read_table(table))
        fillers, styles = grow_fillers(schema, rows, settings, skip_complete), []
        for j in (filler.column for filler in fillers):
            example = find_example(take_column(table, j), np.isnan(rows[:, j]))
            styles.append(Style.of(schema.columns[j], table.cells(j), example))
        return cls(schema, fillers, tuple(styles))

    @property
    def names(self) -> Names:
        return self.schema.names

    @property
    def n_columns(self) -> int:
        return len(self.schema.columns)

    def fill(self, X: Any, owner: str, n_jobs: int | None) -> Any:
        table = self.schema.open(X, owner)
        rows, new = _dense(self.schema.read_table(table)), {}
        filled = fill(self.schema, self.fillers, rows, n_jobs)
        for filler, style in zip(self.fillers, self.styles, strict=True):
            j, column = filler.column, self.schema.columns[filler.column]
            gaps = np.isnan(rows[:, j])
            if column.kind == "ordered":  # a new level is read as a gap, but is none
                gaps &= table.cells(j).coded().values < 0
            if gaps.any():
                series = take_column(table, j)
                example = find_example(series, gaps)
                with naming_column(table.labels, j):
                    values = style.write(column, filled[gaps, j], example, is_typed(series))
                    new[j] = fill_series(series, gaps, values)
        return with_columns(X, table, new)


def _dense(rows: Any) -> np.ndarray:
    return np.asarray(rows.toarray() if sparse.issparse(rows) else rows, np.float64)


def _without_single_levels(schema: Schema, rows: np.ndarray) -> Schema:
    """Forget the levels of one row, as every model does, but keep one to fill with."""
    keep = {}
    for j in np.flatnonzero(schema.n_levels).tolist() if len(rows) >= FEW_ROWS else ():
        counts = np.bincount(rows[~np.isnan(rows[:, j]), j].astype(np.intp))
        counts[counts.argmax()] += 1
        # Another spelling of a level that is kept would be warned of as new.
        plain = np.array([str(level).strip().casefold() for level in schema.columns[j].levels], "O")
        keep[j] = np.fromiter(map(set(plain[counts > 1]).__contains__, plain), bool)
    return keep_levels(schema, keep)


def _with_calendars(schema: Schema, table: Table) -> Schema:
    """Let the forests of the other columns read the parts of each date that vary."""
    calendars = []
    for j, column in enumerate(schema.columns):
        if column.kind == "date":
            cells = table.cells(j)
            whole = Calendar(j, tuple(PARTS), find_zone(cells, column))
            values = whole.of_rows(column.encode(cells))
            varies = np.fmin.reduce(values, axis=1) < np.fmax.reduce(values, axis=1)
            if parts := tuple(part for part, kept in zip(PARTS, varies, strict=True) if kept):
                calendars.append(replace(whole, parts=parts))
    return replace(schema, derived=tuple(calendars))
