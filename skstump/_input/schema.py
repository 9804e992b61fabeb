"""The columns that a model was fitted on, and the reading of whole tables."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from skstump._input.arrays import REAL_KINDS, Matrix, as_canonical_csr, as_floats, check_width
from skstump._input.columns import EMPTY, NUMBER, Column, learn_column
from skstump._input.names import Names, check_labels, label, mark_categorical, split_labels
from skstump._input.tables import SparseTable, Table, open_table

_PLAIN_NUMBERS = frozenset({float, int, bool})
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
    """

    names: Names
    columns: tuple[Column, ...]
    other_labels: Names = None

    def __reduce__(self) -> tuple:
        return Schema, (self.names, self.columns, self.other_labels)

    @cached_property
    def n_levels(self) -> np.ndarray:
        """The number of codes of each unordered category, "other" included; else 0."""
        counts = [len(c.levels) + 1 if c.kind == "category" else 0 for c in self.columns]
        return np.array(counts, np.int64)

    @cached_property
    def _takes_numbers(self) -> np.ndarray:
        return np.array([column.kind in ("number", "empty") for column in self.columns])

    @cached_property
    def _n_special(self) -> int:
        return int((~self._takes_numbers).sum())

    def read(self, X: Any, owner: str = "the model") -> Matrix:
        """Return new rows as the numbers that `owner` was fitted on."""
        if (
            type(X) is np.ndarray
            and X.shape[1:] == (len(self.columns),)
            and X.dtype.kind in REAL_KINDS
            and self._n_special == 0
            and self.names is None
            and len(X)
        ):
            return as_floats(X)
        table = open_table(X)
        check_labels(self.names, self.other_labels, table.labels, owner)
        check_width(table.shape[1], len(self.columns), owner)
        is_small = table.shape[0] * table.shape[1] <= _CELLS_FOR_A_CALL * (self._n_special + 0.5)
        if is_small and (rows := table.rows()):
            return self._read_rows(table, rows)
        together = table.numeric() & self._takes_numbers
        apart = ((j, self._encode(table, j)) for j in np.flatnonzero(~together).tolist())
        return _assemble(table, together, apart)

    def _encode(self, table: Table, j: int) -> np.ndarray:
        with _naming_column(self.names or table.labels, j):
            return self.columns[j].encode(table.cells(j))

    def _read_rows(self, table: Table, rows: list) -> np.ndarray:
        """Settle plain numbers, known levels and None here; leave other columns to `_encode`."""
        values, unsettled = [], set()
        for row in rows:
            for j, (column, value) in enumerate(zip(self.columns, row, strict=True)):
                kind = type(value)
                if value is None or (kind is float and value != value):
                    value = np.nan
                elif not (kind in _PLAIN_NUMBERS and column.kind == "number"):
                    if kind is str and column.has_text_levels:
                        value = column.codes.get(value, column.other_code)
                    elif kind in _PLAIN_NUMBERS and value in column.codes and abs(value) < 2**53:
                        value = column.codes[value]
                    else:
                        value = np.nan
                        unsettled.add(j)
                values.append(value)
        matrix = np.array(values, np.float64).reshape(table.shape)
        for j in sorted(unsettled):
            matrix[:, j] = self._encode(table, j)
        return matrix


def learn_schema(table: Table, categorical_features: Any) -> tuple[Schema, Matrix]:
    """Decide what each training column is; return that, and the table as numbers."""
    names, other_labels = split_labels(table.labels)
    categorical = mark_categorical(categorical_features, names, table.shape[1])
    together = table.numeric() & ~categorical
    columns = [NUMBER] * table.shape[1]

    def learn_the_rest() -> Iterator[tuple[int, np.ndarray]]:
        for j in np.flatnonzero(~together).tolist():
            with _naming_column(table.labels, j):
                columns[j], values = learn_column(table.cells(j), categorical[j])
            yield j, values

    matrix = _assemble(table, together, learn_the_rest())
    if isinstance(matrix, np.ndarray):
        # A reader gives an empty column a numeric type, whatever it may hold another time.
        for j in np.flatnonzero(np.isnan(matrix[0]) & np.isnan(matrix[-1])):
            if np.isnan(matrix[:, j]).all():
                columns[j] = EMPTY
    return Schema(names, tuple(columns), other_labels), matrix


def _assemble(table: Table, together: np.ndarray, apart: Iterator) -> Matrix:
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


@contextmanager
def _naming_column(labels: Sequence | None, j: int) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, OverflowError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"Cannot read column {label(labels, j)} of X: {error}") from None
