"""Take columns out of a user's table, and make a copy of it that has others in their place."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from narwhals import dependencies

from skstump._input.records import RecordTable, is_column
from skstump._input.tables import ArrowTable, PandasTable, PolarsTable, SparseTable, Table


def take_column(table: Table, j: int) -> Any:
    """Return a library's series, an array or a list."""
    match table:
        case PandasTable():
            return table.data.iloc[:, j]
        case PolarsTable():
            return table.data.to_series(j)
        case ArrowTable():
            return table.data.column(j)
        case SparseTable():
            return table.cells(j).values
        case RecordTable():
            return table.data[j]
    return table.data[:, j]


def with_columns(X: Any, table: Table, new: dict[int, Any]) -> Any:
    """Return a copy of X, from which `table` was opened, with `new` columns by position."""
    data = table.data
    match table:
        case PandasTable():
            data = data.copy()
            for j, series in new.items():
                data.isetitem(j, series.set_axis(data.index))
            return data
        case PolarsTable():
            return type(data)([new.get(j, series) for j, series in enumerate(data.get_columns())])
        case ArrowTable():
            for j, series in new.items():
                data = data.set_column(j, data.field(j).with_type(series.type), series)
            is_batch = isinstance(X, dependencies.get_pyarrow().RecordBatch)
            return data.combine_chunks().to_batches()[0] if is_batch else data
        case SparseTable():  # a gap is a stored NaN, so the structure stays
            copy = X.tocoo(copy=True)
            for j, values in new.items():
                is_gap = (copy.col == j) & np.isnan(copy.data)
                copy.data[is_gap] = values[copy.row[is_gap]]
            return copy.asformat(X.format)
        case RecordTable():
            return _with_keys(X, table.labels or [], new)
    dtypes = {data.dtype, *(values.dtype for values in new.values())}
    is_text = data.dtype.kind in "US"  # it may need to be wider
    data = data.astype(np.result_type(*dtypes) if is_text or len(dtypes) == 1 else object)
    for j, values in new.items():
        data[:, j] = values
    return data


def _with_keys(X: Any, labels: list[str], columns: dict[int, Any]) -> Any:
    new = {labels[j]: values for j, values in columns.items()}

    def updated(record: Mapping, values: dict[str, Any]) -> dict:
        keys = {str(key): key for key in record}  # labels may be numbers
        return {**record, **{keys.get(key, key): value for key, value in values.items()}}

    if not isinstance(X, Mapping):
        return [updated(row, {key: new[key][i] for key in new}) for i, row in enumerate(X)]
    if any(is_column(value) for key, value in X.items() if str(key) in labels):
        return updated(X, new)
    return updated(X, {key: values[0] for key, values in new.items()})
