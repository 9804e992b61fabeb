"""Rows as a web service has them: a dict, a list of dicts or a dict of lists, matched by key."""

import contextlib
from collections.abc import Collection, Mapping, Sequence
from operator import itemgetter
from typing import Any

from scipy import sparse

from skstump._input import cells
from skstump._input.arrays import as_array, check_shape
from skstump._input.cells import Cells
from skstump._input.series import is_series, read_series
from skstump._input.tables import Table


class RecordTable(Table):
    """A sequence of values for each key."""

    def __init__(self, data: list, labels: list) -> None:
        self.data, self.labels, self.shape = data, labels, (len(data[0]), len(data))
        check_shape(self.shape)

    def cells(self, column: int) -> Cells:
        values = self.data[column]
        if isinstance(values, list | tuple):
            return cells.from_objects(list(values))
        return read_series(values) if is_series(values) else cells.from_array(as_array(values, "X"))

    def rows(self) -> list | None:
        are_lists = all(isinstance(values, list | tuple) for values in self.data)
        return list(zip(*self.data, strict=True)) if are_lists else None


def is_records(X: Any) -> bool:
    first = X[0] if isinstance(X, list | tuple) and X else X
    return isinstance(first, Mapping) and not sparse.issparse(first)  # one format is a dict


def open_records(X: Any, keys: Sequence[str] | None, optional: Collection[int]) -> RecordTable:
    """Pick `keys` from records. Those at the `optional` positions are missing where absent."""
    if not keys:
        raise ValueError("X is matched by key, but the model was fitted without column names.")
    if not isinstance(X, Mapping):
        if set(map(type, X)) == {dict}:
            with contextlib.suppress(KeyError):  # the usual case, with its loops in C
                return RecordTable([list(map(itemgetter(key), X)) for key in keys], list(keys))
        if not all(isinstance(record, Mapping) for record in X):
            raise TypeError("X mixes dicts with rows of another type.")
        rows = [_pick(record, keys, optional, f"Row {i} of X") for i, record in enumerate(X)]
        return RecordTable(list(zip(*rows, strict=True)), list(keys))

    values = _pick(X, keys, optional, "X")
    lengths = {key: len(v) for key, v in zip(keys, values, strict=True) if is_column(v)}
    if not lengths:
        return RecordTable([[value] for value in values], list(keys))
    first, n_rows = next(iter(lengths.items()))
    for key, value in zip(keys, values, strict=True):
        if value is not None and lengths.get(key) != n_rows:
            raise ValueError(
                f"X must hold one value for each key, or lists of one length, but {first!r} has a "
                f"list of {n_rows} and {key!r} has {lengths.get(key, 'a single value')}."
            )
    return RecordTable([[None] * n_rows if v is None else v for v in values], list(keys))


def _pick(record: Mapping, keys: Sequence[str], optional: Collection[int], place: str) -> list:
    if not all(map(record.__contains__, keys)):
        record = {str(key): value for key, value in record.items()}  # labels may be numbers
        absent = [key for j, key in enumerate(keys) if key not in record and j not in optional]
        if absent:
            raise ValueError(
                f"{place} lacks {', '.join(map(repr, absent[:10]))}. A key may be left out only "
                "if its column had missing values in fit. Pass None to score it as missing."
            )
    return list(map(record.get, keys))


def is_column(value: Any) -> bool:
    is_sized = hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0
    return is_sized and not isinstance(value, str | bytes | Mapping | set)
