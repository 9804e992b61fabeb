"""Write values into the gaps of one column, in its own library and type.

Libraries cannot assign to every type, so the new values are appended and the rows picked in order.
"""

import datetime as dt
from numbers import Number
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies


def find_example(series: Any, gaps: np.ndarray) -> Any:
    """Return a value of the type that the column holds, or None if nothing shows that."""
    if not gaps.all():
        row = int(gaps.argmin())
        value = series.iloc[row] if dependencies.is_pandas_series(series) else series[row]
        return value.as_py() if hasattr(value, "as_py") else value
    dtype = _dtype_of(series)
    if dtype is not None and dtype.is_integer():
        return 0
    return {nw.Boolean: False, nw.Date: dt.date.min}.get(type(dtype))


def is_typed(series: Any) -> bool:
    """Tell whether all values must have one type. In a list, a 1 may stand beside a 1.5."""
    dtype = getattr(series, "dtype", None)
    is_object = isinstance(dtype, np.dtype) and dtype.kind == "O"
    return not (is_object or isinstance(series, list | tuple))


def fill_series(series: Any, gaps: np.ndarray, values: list) -> Any:
    """Return a copy with `values` in its gaps. A column of only gaps may have to change type."""
    if isinstance(series, list | tuple):
        new = iter(values)
        return [next(new) if is_gap else old for old, is_gap in zip(series, gaps, strict=True)]
    if isinstance(series, np.ndarray):
        return _fill_array(series, gaps, values)
    picks = np.where(gaps, len(gaps) - 1 + np.cumsum(gaps), np.arange(len(gaps)))
    keeps_type = not gaps.all() or _can_hold(series, values[0])
    if dependencies.is_pandas_series(series):
        if not keeps_type:
            return type(series)(values, series.index, name=series.name)
        return _fill_pandas(series, picks, values)
    if dependencies.is_polars_series(series):
        return (
            _fill_polars(series, picks, values) if keeps_type else type(series)(series.name, values)
        )
    if not keeps_type:
        return dependencies.get_pyarrow().chunked_array([values])
    return _fill_arrow(series, picks, values)


def _dtype_of(series: Any) -> Any:
    if not is_typed(series) or isinstance(series, np.ndarray):
        return None
    unnamed = series.alias("") if dependencies.is_polars_series(series) else series
    return nw.from_native(unnamed, series_only=True).dtype


def _can_hold(series: Any, value: Any) -> bool:
    dtype = _dtype_of(series)
    if dtype is None or dtype in (nw.Categorical, nw.Enum, nw.Unknown):
        is_text = isinstance(value, str) and dtype != nw.Unknown
        return is_text or dependencies.is_pandas_series(series)
    if isinstance(value, str):
        return dtype == nw.String
    if isinstance(value, Number):
        return dtype.is_numeric() or dtype == nw.Boolean
    if isinstance(value, dt.date):
        return dtype in (nw.Date, nw.Datetime)
    return dtype == (nw.Time if isinstance(value, dt.time) else nw.Duration)


def _fill_array(array: np.ndarray, gaps: np.ndarray, values: list) -> np.ndarray:
    kind = array.dtype.kind
    if kind in "US":
        return _fill_array(array.astype(object), gaps, values).astype(kind)
    array = array.astype(
        object if kind in "biuf" and not isinstance(values[0], Number) else array.dtype
    )
    array[gaps] = values
    return array


def _fill_pandas(series: Any, picks: np.ndarray, values: list) -> Any:
    pandas, dtype = dependencies.get_pandas(), series.dtype
    if isinstance(dtype, pandas.ArrowDtype):
        arrow = dependencies.get_pyarrow()
        filled = _fill_arrow(arrow.chunked_array(arrow.table([series], ["x"])[0]), picks, values)
        return pandas.Series(pandas.arrays.ArrowExtensionArray(filled), series.index)
    if isinstance(dtype, pandas.CategoricalDtype):
        known = {key: level for level in dtype.categories for key in (str(level), level)}
        series = series.cat.add_categories([v for v in dict.fromkeys(values) if v not in known])
        values = [known.get(value, value) for value in values]
    if dtype.kind == "M":  # the values are in UTC, unless they name a zone
        new = pandas.Series(pandas.to_datetime(values, utc=True).tz_convert(series.dt.tz))
    else:
        new = pandas.Series(values, dtype=object if dtype.kind == "O" else None)
    both = pandas.concat([series, new.astype(series.dtype)], ignore_index=True)
    return both.take(picks).set_axis(series.index)


def _fill_polars(series: Any, picks: np.ndarray, values: list) -> Any:
    polars, name, series = dependencies.get_polars(), series.name, series.alias("")
    if series.dtype == polars.Enum:
        levels = dict.fromkeys([*series.dtype.categories, *values])
        series = series.cast(polars.Enum(list(levels)))
    new = polars.Series(values).cast(series.dtype)
    return polars.concat([series, new]).gather(picks).alias(name)  # "^a$" would be a pattern


def _fill_arrow(column: Any, picks: np.ndarray, values: list) -> Any:
    arrow, kind = dependencies.get_pyarrow(), column.type
    if arrow.types.is_dictionary(kind):
        whole = column.unify_dictionaries().combine_chunks()
        levels = list(dict.fromkeys([*whole.dictionary.to_pylist(), *values]))
        position = {level: code for code, level in enumerate(levels)}
        codes = arrow.chunked_array([whole.indices])
        codes = _fill_arrow(codes, picks, [position[value] for value in values]).combine_chunks()
        dictionary = arrow.array(levels, kind.value_type)
        return arrow.chunked_array(
            [arrow.DictionaryArray.from_arrays(codes, dictionary, ordered=kind.ordered)]
        )
    plain = arrow.large_string() if str(kind) == "string_view" else kind  # views cannot be picked
    new = arrow.array(values).cast(plain, safe=not arrow.types.is_temporal(plain))
    return arrow.chunked_array([*column.cast(plain).chunks, new]).take(picks).cast(kind)
