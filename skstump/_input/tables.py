"""One view of every container of features: arrays, sparse matrices and data frames.

Narwhals recognises the frames. Each library is then asked directly, because a layer in between
costs more for each column than a very wide table or a single row can afford.
"""

from abc import ABC, abstractmethod
from operator import attrgetter
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies
from scipy import sparse

from skstump._input import cells
from skstump._input.arrays import (
    REAL_KINDS,
    Matrix,
    as_array,
    as_canonical_csr,
    as_dense_matrix,
    check_shape,
)
from skstump._input.cells import Cells
from skstump._input.series import read_series


class Table(ABC):
    """Rows and columns that have not been read yet."""

    def __init__(self, data: Any, labels: list | None = None) -> None:
        self.data: Any = data
        self.labels = labels
        self.shape: tuple[int, int] = data.shape
        check_shape(self.shape)

    def numeric(self) -> np.ndarray:
        """Mark the columns that `numbers` can read together."""
        return np.zeros(self.shape[1], bool)

    def numbers(self, columns: np.ndarray | None = None) -> Matrix:
        """Read the given numeric columns, or the whole table, as floats."""
        raise NotImplementedError

    @abstractmethod
    def cells(self, column: int) -> Cells:
        """Read one column of any type."""

    def take(self, rows: np.ndarray) -> Table:
        """Return a table of the given rows."""
        return SomeRows(self, rows)

    def rows(self) -> list | None:
        """Return each row as Python objects, where that is quick."""
        return None


class SomeRows(Table):
    """Rows are picked after reading, because libraries cannot pick from every type of column."""

    def __init__(self, table: Table, picked: np.ndarray) -> None:
        self.data, self.picked = table, picked
        self.labels, self.shape = table.labels, (len(picked), table.shape[1])

    def numeric(self) -> np.ndarray:
        return self.data.numeric()

    def numbers(self, columns: np.ndarray | None = None) -> Matrix:
        return self.data.numbers(columns)[self.picked]

    def cells(self, column: int) -> Cells:
        every = self.data.cells(column)
        return every._replace(values=every.values[self.picked])


class ArrayTable(Table):
    def numeric(self) -> np.ndarray:
        return np.full(self.shape[1], self.data.dtype.kind in REAL_KINDS)

    def numbers(self, columns: np.ndarray | None = None) -> Matrix:
        return as_dense_matrix(self.data if columns is None else self.data[:, columns])

    def cells(self, column: int) -> Cells:
        return cells.from_array(self.data[:, column])

    def rows(self) -> list | None:
        return self.data.tolist() if self.data.dtype.kind in REAL_KINDS + "O" else None


class SparseTable(Table):
    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self.data = as_canonical_csr(data)

    def numeric(self) -> np.ndarray:
        return np.ones(self.shape[1], bool)

    def numbers(self, columns: np.ndarray | None = None) -> Matrix:
        return self.data if columns is None else self.data[:, columns]

    def cells(self, column: int) -> Cells:
        return cells.from_array(self.data[:, [column]].toarray().ravel())

    def take(self, rows: np.ndarray) -> Table:
        return SparseTable(self.data[rows])


class PandasTable(Table):
    def __init__(self, data: Any) -> None:
        super().__init__(data, data.columns.tolist())

    def numeric(self) -> np.ndarray:
        codes, dtypes = cells.factorize(self.data.dtypes.tolist())
        return np.array([dtype.kind in REAL_KINDS for dtype in dtypes])[codes]

    def numbers(self, columns: np.ndarray | None = None) -> Matrix:
        frame = self.data if columns is None else self.data.take(columns, axis=1)
        dtype = np.float32 if set(frame.dtypes.tolist()) == {np.dtype(np.float32)} else np.float64
        try:
            return as_dense_matrix(frame.to_numpy(dtype))
        except TypeError, ValueError:  # pd.NA has no float value, but naming one costs a copy
            return as_dense_matrix(frame.to_numpy(np.float64, na_value=np.nan))

    def cells(self, column: int) -> Cells:
        return read_series(self.data.iloc[:, column])

    def rows(self) -> list | None:
        try:
            # Picking one row is several times quicker, but only text keeps it from casting values.
            if self.shape[0] == 1 and any(map(_holds_objects, self.data.dtypes.tolist())):
                return [self.data.iloc[0].tolist()]
            return self.data.to_numpy(object).tolist()
        except NotImplementedError:  # pandas cannot convert every type of Arrow's
            return None


class ArrowTable(Table):
    def __init__(self, data: Any) -> None:
        super().__init__(data, data.schema.names)

    def numeric(self) -> np.ndarray:
        arrow = dependencies.get_pyarrow()
        names = "float64", "float32", "int64", "int32", "int16", "int8", "uint32", "uint16", "uint8"
        plain = {arrow.type_for_alias(name).id for name in names}
        return np.isin(list(map(attrgetter("id"), self.data.schema.types)), list(plain))

    def numbers(self, columns: np.ndarray | None = None) -> Matrix:
        table = self.data if columns is None else self.data.select(columns.tolist())
        return as_dense_matrix(np.array([column.to_numpy() for column in table.columns]).T)

    def cells(self, column: int) -> Cells:
        return read_series(self.data.column(column))

    def rows(self) -> list | None:
        is_temporal = dependencies.get_pyarrow().types.is_temporal
        columns = self.data.columns
        return _zip_rows([_unread(c) if is_temporal(c.type) else c.to_pylist() for c in columns])


class PolarsTable(Table):
    def __init__(self, data: Any) -> None:
        super().__init__(data, data.columns)

    def numeric(self) -> np.ndarray:
        pl = dependencies.get_polars()
        # Types that have a common NumPy type, which rules out UInt64, Int128 and Decimal.
        plain = {pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.Int16, pl.Int8}
        plain |= {pl.UInt32, pl.UInt16, pl.UInt8, pl.Boolean}
        return np.fromiter(map(plain.__contains__, map(type, self.data.dtypes)), bool)

    def numbers(self, columns: np.ndarray | None = None) -> Matrix:
        frame = self.data
        if columns is not None:  # selecting would take a name such as "^a$" for a pattern
            frame = type(frame)(list(map(frame.to_series, columns.tolist())))
        return as_dense_matrix(frame.to_numpy())

    def cells(self, column: int) -> Cells:
        return read_series(self.data.to_series(column))

    def rows(self) -> list | None:
        if not any(dtype.is_temporal() for dtype in self.data.dtypes):
            return self.data.rows()
        columns = self.data.get_columns()
        return _zip_rows([_unread(c) if c.dtype.is_temporal() else c.to_list() for c in columns])


def open_table(X: Any) -> Table:
    """Wrap a user's features, without reading them yet."""
    if isinstance(X, np.ndarray | list):
        return ArrayTable(as_array(X, "X"))
    if dependencies.is_pandas_dataframe(X):
        return PandasTable(X)
    if dependencies.is_polars_dataframe(X):
        return PolarsTable(X)
    if sparse.issparse(X):
        return SparseTable(X)
    arrow = dependencies.get_pyarrow()
    if arrow is not None and isinstance(X, arrow.Table | arrow.RecordBatch):
        return ArrowTable(X if isinstance(X, arrow.Table) else arrow.table(X))
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy table. Collect it into memory first.")
    if isinstance(frame, nw.DataFrame):
        return PandasTable(frame.to_pandas())
    return ArrayTable(as_array(X, "X"))


def take_rows(X: Any, rows: np.ndarray) -> Any:
    """Select samples by position, in a container of the same kind."""
    if isinstance(X, np.ndarray):
        return X[rows]
    if sparse.issparse(X):
        return as_canonical_csr(X)[rows]
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    frame = nw.from_native(X, pass_through=True, allow_series=True)
    if isinstance(frame, nw.DataFrame | nw.Series):
        return frame[rows].to_native()
    return [X[row] for row in rows.tolist()]


def _holds_objects(dtype: Any) -> bool:
    return (dtype.categories.dtype if hasattr(dtype, "categories") else dtype).kind == "O"


def _unread(times: Any) -> list:
    """Python's datetime lacks nanoseconds and far years, so times are left for `cells`."""
    return [...] * len(times)


def _zip_rows(columns: list[list]) -> list:
    return list(zip(*columns, strict=True))
