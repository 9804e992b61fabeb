"""One view of every container of features: arrays, sparse matrices and data frames.

Narwhals reads any data frame. pandas and Polars also have shortcuts, for the two cases in which its
cost for each column would dominate: very wide tables and single rows.
"""

from abc import ABC, abstractmethod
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
    as_floats,
    check_shape,
)
from skstump._input.cells import Cells


class Table(ABC):
    def __init__(self, data: Any, labels: list | None = None) -> None:
        self.data: Any = data
        self.labels = labels
        self.shape: tuple[int, int] = data.shape
        check_shape(self.shape)

    @abstractmethod
    def numeric(self) -> np.ndarray:
        """Mark the columns that `numbers` can read together."""

    @abstractmethod
    def numbers(self, columns: np.ndarray | None = None) -> Matrix:
        """Read the given numeric columns, or the whole table, as float64."""

    @abstractmethod
    def cells(self, column: int) -> Cells:
        """Read one column of any type."""

    def take(self, rows: np.ndarray) -> "Table":
        """Return a table of the given rows."""
        return type(self)(take_rows(self.data, rows))

    def rows(self) -> list | None:
        """Return each row as Python objects, where that is quick."""
        return None


class ArrayTable(Table):
    def numeric(self) -> np.ndarray:
        return np.full(self.shape[1], self.data.dtype.kind in REAL_KINDS)

    def numbers(self, columns: np.ndarray | None = None) -> Matrix:
        return as_floats(self.data if columns is None else self.data[:, columns])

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


class PandasTable(Table):
    def __init__(self, data: Any) -> None:
        super().__init__(data, data.columns.tolist())

    def numeric(self) -> np.ndarray:
        codes, dtypes = cells.factorize(self.data.dtypes.tolist())
        return np.array([dtype.kind in REAL_KINDS for dtype in dtypes])[codes]

    def numbers(self, columns: np.ndarray | None = None) -> Matrix:
        frame = self.data if columns is None else self.data.take(columns, axis=1)
        try:
            return as_floats(frame.to_numpy(np.float64))
        except (TypeError, ValueError):  # pd.NA has no float value, but naming one costs a copy
            return as_floats(frame.to_numpy(np.float64, na_value=np.nan))

    def cells(self, column: int) -> Cells:
        pandas = dependencies.get_pandas()
        series = self.data.iloc[:, column]
        dtype, values = series.dtype, series.array
        if isinstance(dtype, np.dtype):
            return cells.from_array(series.to_numpy())
        if isinstance(dtype, pandas.CategoricalDtype):
            kind = "ordered" if dtype.ordered else "category"
            return cells.from_levels(kind, values.codes, dtype.categories.tolist())
        if isinstance(dtype, pandas.StringDtype):
            codes, levels = values.factorize()
            return Cells("text", codes, levels.tolist())
        if isinstance(dtype, pandas.DatetimeTZDtype):
            return cells.from_array(values.tz_convert(None).to_numpy())
        if isinstance(dtype, pandas.ArrowDtype):
            table = dependencies.get_pyarrow().table({"values": values})
            return FrameTable(table).cells(0)
        missing = np.asarray(values.isna())
        return cells.with_gaps(cells.from_array(np.asarray(values[~missing])), missing)

    def rows(self) -> list | None:
        return self.data.to_numpy(object).tolist()


class FrameTable(Table):
    """Any data frame that Narwhals supports."""

    def __init__(self, data: Any) -> None:
        frame = nw.from_native(data, eager_only=True)
        super().__init__(frame, frame.columns)

    def numeric(self) -> np.ndarray:
        return np.array(
            [dtype.is_float() or dtype.is_integer() for dtype in self.data.schema.dtypes()]
        )

    def numbers(self, columns: np.ndarray | None = None) -> Matrix:
        return as_floats((self.data if columns is None else self.data[:, columns]).to_numpy())

    def cells(self, column: int) -> Cells:
        return _read_series(self.data[:, column])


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
        return as_floats((self.data if columns is None else self.data[:, columns]).to_numpy())

    def cells(self, column: int) -> Cells:
        return _read_series(nw.from_native(self.data.to_series(column), series_only=True))

    def rows(self) -> list | None:
        return self.data.rows()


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
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy table. Collect it into memory first.")
    if isinstance(frame, nw.DataFrame):
        return FrameTable(X)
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


def _read_series(series: Any) -> Cells:
    dtype = series.dtype
    if dtype == nw.Categorical and series.implementation.is_pyarrow():
        # Only Arrow has levels that are not strings, which Narwhals cannot list.
        coded = series.to_native().unify_dictionaries().combine_chunks()
        codes = coded.indices.cast("int64").fill_null(-1).to_numpy()
        kind = "ordered" if coded.type.ordered else "category"
        return cells.from_levels(kind, codes, coded.dictionary.to_pylist())
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        kind = "text" if dtype == nw.String else "ordered" if dtype == nw.Enum else "category"
        levels = list(dtype.categories) if kind == "ordered" else None
        series = series.cast(nw.String)
        levels = levels or series.unique().drop_nulls().to_list()
        if not levels:
            return Cells(kind, np.full(len(series), -1), [])
        codes = series.replace_strict(levels, list(range(len(levels))), return_dtype=nw.Int64)
        return Cells(kind, codes.fill_null(-1).to_numpy(), levels)
    if dtype.is_float() or dtype in (nw.Datetime, nw.Date, nw.Duration):
        return cells.from_array(series.to_numpy())
    if dtype == nw.Boolean or (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)):
        if not series.null_count():
            return cells.from_array(series.to_numpy())
        present = cells.from_array(series.drop_nulls().to_numpy())
        return cells.with_gaps(present, series.is_null().to_numpy())
    return cells.from_objects(series.to_list())
