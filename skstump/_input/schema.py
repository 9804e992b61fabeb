"""The columns that a model was fitted on, and the reading of whole tables."""

import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from skstump._input.arrays import (
    FLOAT64,
    REAL_KINDS,
    Matrix,
    as_canonical_csr,
    as_dense_matrix,
    check_width,
)
from skstump._input.calendar import Calendar
from skstump._input.columns import EMPTY, NUMBER, Column, learn_column
from skstump._input.names import Names, check_labels, label, mark_categorical, split_labels
from skstump._input.records import is_records, open_records
from skstump._input.tables import SparseTable, Table, open_table
from skstump._input.words import Words

_PLAIN_NUMBERS = frozenset({float, int, bool, np.float64, np.float32, np.int64, np.int32, np.bool_})
#: Python reads about this many cells in the time that a library takes to hand over one column.
_CELLS_FOR_A_CALL = 200
#: Numeric columns of a mixed table are copied in blocks of about this many cells.
_BLOCK_CELLS = 2**20


@dataclass(frozen=True)
class Schema:
    """The names and kinds of the training columns.

    Attributes
    ----------
    names : tuple of str, or None
        The column names, if all were strings.
    columns : tuple of Column
    other_labels : tuple of str, or None
        Labels that were not all strings, as text. They serve only to notice moved columns.
    had_missing : tuple of int
        The columns that had missing values. A dict may leave out their keys.
    derived : tuple
        What is computed from dates and free text. The model reads it after the columns.
    """

    names: Names
    columns: tuple[Column, ...]
    other_labels: Names = None
    had_missing: tuple[int, ...] = field(default=(), compare=False)
    derived: tuple[Calendar | Words, ...] = ()

    def __reduce__(self) -> tuple:
        return Schema, (self.names, self.columns, self.other_labels, self.had_missing, self.derived)

    @cached_property
    def features(self) -> tuple[Column, ...]:
        """The columns, and then the derived features: all that `read` returns."""
        return self.columns + tuple(c for each in self.derived for c in each.features.values())

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        """A column without a name is called x0, x1 and so on, as in scikit-learn."""
        names = self.names or tuple(f"x{j}" for j in range(len(self.columns)))
        return names + tuple(f"{names[d.column]}: {part}" for d in self.derived for part in d.parts)

    @cached_property
    def sources(self) -> np.ndarray:
        """The column that each feature is, or comes from."""
        later = [each.column for each in self.derived for _ in each.parts]
        return np.array([*range(len(self.columns)), *later])

    @cached_property
    def flat(self) -> Schema:
        """The schema of rows that have been read, in which derived features are plain columns."""
        return Schema(self.names and self.feature_names, self.features) if self.derived else self

    def places_of(self, derived: Calendar | Words) -> np.ndarray:
        """Return the positions of its features."""
        return np.flatnonzero(self.sources == derived.column)[1:]

    def credit(self, amounts: np.ndarray, axis: int = 0) -> np.ndarray:
        """Add each derived feature's amount to that of its column, and leave only the columns."""
        if not self.derived:
            return amounts
        amounts, n_columns = amounts.swapaxes(0, axis), len(self.columns)
        total = amounts[:n_columns].copy()
        for column, amount in zip(self.sources[n_columns:], amounts[n_columns:], strict=True):
            total[column] += amount
        return np.ascontiguousarray(total.swapaxes(0, axis))

    @cached_property
    def n_levels(self) -> np.ndarray:
        """The number of codes of each unordered category, "other" included; else 0."""
        counts = [len(c.levels) + 1 if c.kind == "category" else 0 for c in self.features]
        return np.array(counts, np.int64)

    @cached_property
    def _takes_numbers(self) -> np.ndarray:
        return np.array([column.kind in ("number", "empty") for column in self.columns])

    @cached_property
    def _n_special(self) -> int:
        return int((~self._takes_numbers).sum())

    @cached_property
    def _plain_row(self) -> tuple[int] | None:
        """The shape of a row, if an array of numbers needs no other check."""
        return None if self._n_special or self.names else (len(self.columns),)

    @cached_property
    def _worded(self) -> frozenset[int]:
        return frozenset(each.column for each in self.derived if isinstance(each, Words))

    @cached_property
    def _optional(self) -> frozenset[int]:
        return frozenset(self.had_missing)

    @cached_property
    def _required(self) -> frozenset[str]:
        return frozenset(n for j, n in enumerate(self.names or ()) if j not in self._optional)

    def read(self, X: Any, owner: str = "the model") -> Matrix:
        """Return new rows as the numbers that `owner` was fitted on."""
        if type(X) is np.ndarray and X.shape[1:] == self._plain_row and len(X):
            if X.dtype == FLOAT64 and X.flags.carray:  # saves one row two calls
                return X
            if X.dtype.kind in REAL_KINDS:
                return as_dense_matrix(X)
        if type(X) is dict and self.names and (row := self._read_dict(X)) is not None:
            return row
        return self.read_table(self.open(X, owner))

    def read_table(self, table: Table) -> Matrix:
        """Do what `read` does, for rows that `open` has returned."""
        is_small = table.shape[0] * table.shape[1] <= _CELLS_FOR_A_CALL * (self._n_special + 0.5)
        if not is_small or (matrix := self._read_rows(table)) is None:
            together = table.numeric() & self._takes_numbers
            apart = ((j, self._encode(table, j)) for j in np.flatnonzero(~together).tolist())
            matrix = assemble(table, together, apart)
        return self._derive(table, matrix) if self.derived else matrix

    def open(self, X: Any, owner: str) -> Table:
        """Return new rows as a table of these columns."""
        if is_records(X):
            return open_records(X, self.names or self.other_labels, self._optional)
        table = open_table(X)
        check_labels(self.names, self.other_labels, table.data, table.labels, owner)
        check_width(table.shape[1], len(self.columns), owner)
        return table

    def filled_from(self, later: Schema, used: Collection[int]) -> Schema:
        """Take the empty columns, and the categories not `used` so far, from a later table."""
        columns = list(self.columns)
        for j, column in enumerate(self.columns):
            is_free = j not in used and all(j != each.column for each in self.derived)
            if column.kind == "empty" or (column.kind == "category" and is_free):
                columns[j] = later.columns[j]
        return replace(
            self,
            columns=tuple(columns),
            had_missing=tuple(sorted({*self.had_missing, *later.had_missing})),
        )

    def _derive(self, table: Table, matrix: Any) -> np.ndarray:
        matrix = (
            matrix.toarray() if sparse.issparse(matrix) else matrix
        )  # it holds no dates or text
        parts = [
            d.of_rows(table.cells(d.column))
            if isinstance(d, Words)
            else d.of_rows(matrix[:, d.column])
            for d in self.derived
        ]
        return np.concatenate([matrix.T, *parts]).T

    def _encode(self, table: Table, j: int) -> np.ndarray:
        labels, column = self.names or table.labels, self.columns[j]
        with naming_column(labels, j):
            cells = table.cells(j)
            values = column.encode(cells)
        if j not in self._worded and (misspelt := column.find_misspelt(cells)):
            warnings.warn(
                f"Column {label(labels, j)} of X holds {misspelt[0]!r}, which is scored as a new "
                f"level. Levels must match exactly; did you mean {misspelt[1]!r}?",
                stacklevel=2,
            )
        return values

    def _read_dict(self, record: dict) -> np.ndarray | None:
        """Read one row of plain values, or return None."""
        assert self.names is not None
        values = list(map(record.get, self.names))
        if self._settle(values) or not record.keys() >= self._required:
            return None
        for each in self.derived:
            value: Any = values[each.column]
            if type(each) is Words:
                value = str(record[self.names[each.column]]) if value == value else ""
            values += each.of_one(value)
        return _as_matrix([values])

    def _read_rows(self, table: Table) -> np.ndarray | None:
        """Read a few rows value by value, or return None."""
        rows = list(map(list, table.rows() or ()))
        unsettled = {j for row in rows for j in self._settle(row)}
        if not rows or (matrix := _as_matrix(rows)) is None:
            return None
        for j in sorted(unsettled):
            matrix[:, j] = self._encode(table, j)
        return matrix

    def _settle(self, row: list) -> list[int]:
        """Replace plain values with their numbers, and return the columns left to `_encode`."""
        unsettled = []
        for j, column in enumerate(self.columns):
            value = row[j]
            if column.kind == "number" and type(value) in _PLAIN_NUMBERS:
                continue
            if type(value) is not str or (number := column.codes.get(value)) is None:
                number = column.read_one(value)
            if number is None:
                unsettled.append(j)
            row[j] = number
        return unsettled


def learn_schema(
    table: Table, categorical_features: Any, derives: bool = False
) -> tuple[Schema, Matrix]:
    """Decide what each training column is; return that, and the table as numbers."""
    names, other_labels = split_labels(table.labels)
    categorical = mark_categorical(categorical_features, names, table.shape[1])
    together = table.numeric() & ~categorical
    columns = [NUMBER] * table.shape[1]

    def learn_the_rest() -> Iterator[tuple[int, np.ndarray]]:
        for j in np.flatnonzero(~together).tolist():
            with naming_column(table.labels, j):
                columns[j], values = learn_column(table.cells(j), categorical[j], derives)
            yield j, values

    matrix = assemble(table, together, learn_the_rest())
    had_missing: tuple[int, ...] = ()
    if isinstance(matrix, np.ndarray):
        if table.labels:
            had_missing = tuple(np.flatnonzero(np.isnan(matrix.min(axis=0))).tolist())
        # A reader gives an empty column a numeric type, whatever it may hold another time.
        for j in np.flatnonzero(np.isnan(matrix[0]) & np.isnan(matrix[-1])):
            if np.isnan(matrix[:, j]).all():
                columns[j] = EMPTY
    return Schema(names, tuple(columns), other_labels, had_missing), matrix


def assemble(table: Table, together: np.ndarray, apart: Iterator) -> Matrix:
    """Join the numeric columns marked `together` and the (position, values) pairs of `apart`."""
    if together.all():
        return table.numbers()
    numeric = np.flatnonzero(together)
    if isinstance(table, SparseTable):
        parts = [sparse.csc_array(values[:, None]) for _, values in apart]
        joined = sparse.hstack([sparse.csc_array(table.numbers(numeric)), *parts], format="csc")
        return as_canonical_csr(joined[:, np.argsort(np.r_[numeric, np.flatnonzero(~together)])])
    matrix = np.empty(table.shape, order="F")
    width = 1 + _BLOCK_CELLS // table.shape[0]
    for start in range(0, len(numeric), width):
        block = numeric[start : start + width]
        matrix[:, block] = table.numbers(block)
    for j, values in apart:
        matrix[:, j] = values
    return matrix


def _as_matrix(rows: list[list]) -> np.ndarray | None:
    try:
        return np.array(rows, np.float64)
    except OverflowError:  # a huge integer; reading by column will name it
        return None


@contextmanager
def naming_column(labels: Sequence | None, j: int) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, OverflowError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"Cannot read column {label(labels, j)} of X: {error}") from None
