"""Read `max_bins`, `cuts` and `special_values`, column by column."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from skstump._input import Column, Schema, cells
from skstump._input.names import find_columns, label
from skstump._input.parameters import check_integer


class BinSettings(NamedTuple):
    """Values are as the model sees them: seconds for dates, positions for ordered levels."""

    #: One number for every feature, or a number for some.
    max_bins: int | dict[int, int]
    cuts: dict[int, np.ndarray]
    special: dict[int, np.ndarray]

    def most_bins(self, column: int) -> int | None:
        return self.max_bins.get(column) if isinstance(self.max_bins, dict) else self.max_bins


def read_bins(max_bins: Any, cuts: Any, codes: Any, schema: Schema | None) -> BinSettings:
    """Check a booster's three parameters against the columns."""

    def by_column(parameter: str, given: Any, read: Callable[[Any, Column], Any]) -> dict[int, Any]:
        if given is None:
            return {}
        if schema is None:
            raise ValueError(f"{parameter} cannot name columns when there is a feature_extractor.")
        if not isinstance(given, Mapping):
            raise ValueError(f"{parameter} must be None or a dict by column; got {given!r}.")
        columns = find_columns(parameter, list(given), schema.names, len(schema.columns))
        if len(set(columns)) < len(columns):
            raise ValueError(f"{parameter} names a column twice.")
        found = {}
        for j, value in zip(columns, given.values(), strict=True):
            try:
                if schema.columns[j].kind != "empty":
                    found[j] = read(value, schema.columns[j])
            except (TypeError, ValueError) as error:
                where = f"column {label(schema.names, j)}"
                raise ValueError(f"Cannot use {parameter} for {where}: {error}") from None
        return found

    if isinstance(max_bins, Mapping):
        max_bins = by_column("max_bins", max_bins, lambda count, _: check_integer("it", count, 2))
        sources = enumerate(schema.sources.tolist() if schema else ())
        max_bins = {j: max_bins[column] for j, column in sources if column in max_bins}
    else:
        max_bins = check_integer("max_bins", max_bins, 2, also=[None]) or {}

    if codes is None or schema is None or isinstance(codes, Mapping):
        special = by_column("special_values", codes, _read_special)
    else:
        try:
            codes = _read_special(codes, Column("number"))
        except (TypeError, ValueError) as error:
            raise ValueError(f"Cannot use special_values for numeric columns: {error}") from None
        special = {j: codes for j, column in enumerate(schema.columns) if column.kind == "number"}
    special = {j: codes for j, codes in special.items() if len(codes)}
    return BinSettings(max_bins, by_column("cuts", cuts, _read_cuts), special)


def refuse_rounded_codes(codes: np.ndarray, read_column: Callable[[], np.ndarray]) -> None:
    """Refuse a column that has been float32, and so holds a near miss of a special value."""
    with np.errstate(over="ignore"):
        for code, rounded in zip(codes.tolist(), codes.astype(np.float32).tolist(), strict=True):
            if rounded in codes or np.isinf(rounded) or rounded not in (values := read_column()):
                continue
            # A whole number, as 99999999 becomes, may be there in its own right.
            if rounded % 1 or np.array_equal(values, values.astype(np.float32), equal_nan=True):
                raise ValueError(
                    f"special_values has {code!r}, which float32 cannot hold, and X has "
                    f"{rounded!r}. Read X as float64, or list that number."
                )


def _read_cuts(given: Any, column: Column) -> np.ndarray:
    if column.kind == "category":
        raise ValueError("its levels have no order. Make it an ordered categorical.")
    values = _read_values(given, column)
    if np.isnan(values).any():
        raise ValueError(f"each must be a value, or a level that occurs in X; got {given!r}.")
    return values[np.isfinite(values)]  # a list of edges may well run from -inf to inf


def _read_special(given: Any, column: Column) -> np.ndarray:
    if column.levels:
        raise ValueError("it is a category, and special values are for numbers and dates.")
    values = _read_values(given, column)
    if np.isinf(values).any():
        raise ValueError(f"each must be finite; got {given!r}.")
    return values[~np.isnan(values)]  # which has a score of its own in any case


def _read_values(given: Any, column: Column) -> np.ndarray:
    if isinstance(given, str | bytes) or not np.iterable(given):
        raise ValueError(f"it must be a list of values; got {given!r}.")
    values = list(given)
    return np.unique(column.encode(cells.from_objects(values))) if values else np.empty(0)
