"""One column of a data frame library, as `Cells`. Strings are coded by the library, in bulk."""

from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies

from skstump._input import cells
from skstump._input.cells import Cells


def read_series(series: Any) -> Cells:
    """Read a column of pandas, Polars or Arrow."""
    if dependencies.is_pandas_series(series):
        return _read_pandas(series)
    arrow = dependencies.get_pyarrow()
    if arrow is not None and isinstance(series, arrow.Array | arrow.ChunkedArray):
        return _read_arrow(
            arrow.chunked_array([series]) if isinstance(series, arrow.Array) else series
        )
    unnamed = series.alias("")  # Polars takes a name such as "^a$" for a pattern
    return _read_narwhals(nw.from_native(unnamed, series_only=True))


def is_series(values: Any) -> bool:
    return dependencies.is_pandas_series(values) or dependencies.is_polars_series(values)


def _read_pandas(series: Any) -> Cells:
    """Narwhals has no view of object columns, or of levels that are not strings."""
    pandas = dependencies.get_pandas()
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
        return cells.from_array(values.tz_convert(None).to_numpy())._replace(zone=dtype.tz)
    if isinstance(dtype, pandas.ArrowDtype):
        return read_series(dependencies.get_pyarrow().array(values))
    missing = np.asarray(values.isna())
    return cells.with_gaps(cells.from_array(np.asarray(values[~missing])), missing)


def _read_arrow(column: Any) -> Cells:
    types = dependencies.get_pyarrow().types
    if types.is_dictionary(column.type):
        kind = "ordered" if column.type.ordered else "category"
    elif str(column.type) in ("string", "large_string", "string_view"):
        kind, column = "text", column.dictionary_encode()
    else:
        return _read_narwhals(nw.from_native(column, series_only=True))
    return _join_chunks(kind, column.chunks)


def _join_chunks(kind: str, chunks: list) -> Cells:
    """Read Arrow's dictionary arrays, each of which may have its own levels."""
    position: dict = {}
    orders, codes, dictionary = [], [], None
    for chunk in chunks:
        if dictionary is None or not chunk.dictionary.equals(dictionary):
            dictionary = chunk.dictionary
            orders.append([position.setdefault(v, len(position)) for v in dictionary.to_pylist()])
            moved = np.array([*orders[-1], -1], np.intp)
        indices = chunk.indices.cast("int64").fill_null(-1) if chunk.null_count else chunk.indices
        codes.append(moved[indices.to_numpy()])
    values, levels = np.concatenate(codes), list(position)
    if kind == "ordered" and len(orders) > 1:
        if order := _common_order(orders):
            values, levels = np.append(np.argsort(order), -1)[values], [levels[k] for k in order]
        else:
            kind = "category"
    return cells.from_levels(kind, values, levels)


def _common_order(orders: list[list[int]]) -> list[int] | None:
    """Return the one order that agrees with all of these, if there is exactly one."""
    steps = {pair for order in orders for pair in pairwise(order)}
    sorter = TopologicalSorter({level: () for order in orders for level in order})
    for lower, higher in steps:
        sorter.add(higher, lower)
    try:
        order = list(sorter.static_order())
    except CycleError:
        return None
    return order if steps.issuperset(pairwise(order)) else None


def _read_narwhals(series: Any) -> Cells:
    dtype = series.dtype
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return _read_polars_strings(series.to_native())
    if dtype.is_float() or dtype in (nw.Datetime, nw.Date, nw.Duration):
        return cells.from_array(series.to_numpy())._replace(zone=getattr(dtype, "time_zone", None))
    if dtype == nw.Boolean or (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)):
        if not series.null_count():
            return cells.from_array(series.to_numpy())
        present = cells.from_array(series.drop_nulls().to_numpy())
        return cells.with_gaps(present, series.is_null().to_numpy())
    return cells.from_objects(series.to_list())


def _read_polars_strings(series: Any) -> Cells:
    polars = dependencies.get_polars()
    kind = "ordered"
    if series.dtype != polars.Enum:
        kind = "text" if series.dtype == polars.String else "category"
        series = series.cast(polars.Enum(series.unique().drop_nulls().cast(polars.String)))
    codes = series.to_physical()
    codes = codes.cast(polars.Int64).fill_null(-1) if codes.null_count() else codes
    return Cells(kind, codes.to_numpy().astype(np.intp), series.dtype.categories.to_list())
