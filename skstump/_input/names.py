"""Column names: checking them at predict time, and finding the columns that parameters name."""

import reprlib
from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from narwhals import dependencies
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

Names = tuple[str, ...] | None


def split_labels(labels: list | None) -> tuple[Names, Names]:
    """Return column labels as (names, None) if all are strings, and as (None, text) otherwise."""
    if labels is None:
        return None, None
    if not all(issubclass(kind, str) for kind in set(map(type, labels))):
        return None, tuple(map(str, labels))
    if len(set(labels)) < len(labels):
        repeated = Counter(labels).most_common(1)[0][0]
        raise ValueError(f"X has more than one column named {repeated!r}. Names must be unique.")
    return tuple(map(str, labels)), None


def check_labels(names: Names, other_labels: Names, X: Any, given: list | None, owner: str) -> None:
    """Compare `given`, the column labels of X, with those seen in fit."""
    if names == (None if given is None else tuple(given)):
        return
    given_names, given_others = split_labels(given)
    fitted, now = names or other_labels, given_names or given_others
    if fitted == now:
        return
    # scikit-learn words the errors and warnings, about an estimator of the owner's name.
    estimator = type(owner, (BaseEstimator,), {})()
    if names:
        estimator.feature_names_in_ = np.array(names, object)
    if names or given_names:
        frame = X if given_names else None
        validate_data(estimator, frame, reset=False, skip_check_array=True)
    # It compares only strings. Labels that count from 0 say no more than an array does.
    if fitted and now and not (bool(names) != bool(given_names) and _counts(fitted, now)):
        raise ValueError(
            "X must have the columns that it had in fit, in the same order: "
            f"{reprlib.repr(fitted)}; got {reprlib.repr(now)}."
        )


def _counts(*labels: tuple[str, ...]) -> bool:
    return any(each == tuple(map(str, range(len(each)))) for each in labels)


def mark_categorical(value: Any, names: Names, n_columns: int) -> np.ndarray:
    """Return `categorical_features` as a mask."""
    mask = np.zeros(n_columns, bool)
    if value is None or (isinstance(value, str) and value == "from_dtype"):
        return mask
    if isinstance(value, str | Mapping) or not np.iterable(value):
        raise ValueError(
            "categorical_features must be 'from_dtype', or a list of column names, of column "
            f"indices or of booleans; got {value!r}."
        )
    items = list(value)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        _check_length("categorical_features", items, n_columns)
        return np.array(items)
    mask[find_columns("categorical_features", items, names, n_columns)] = True
    return mask


def read_constraints(value: Any, names: Names, n_levels: np.ndarray) -> np.ndarray | None:
    """Return `monotonic_cst` as int8 for each column, or None if nothing is constrained."""
    if value is None:
        return None
    n_columns = len(n_levels)
    if dependencies.is_pandas_series(value):
        value = value.to_dict()
    if isinstance(value, Mapping):
        signs = list(value.values())
        columns = find_columns("monotonic_cst", list(value), names, n_columns)
    elif np.iterable(value) and not isinstance(value, str):
        signs, columns = list(value), list(range(n_columns))
        _check_length("monotonic_cst", signs, n_columns)
    else:
        raise ValueError(f"monotonic_cst must be None, a list or a dict; got {value!r}.")
    for sign in signs:
        if not isinstance(sign, Real) or sign not in (-1, 0, 1):
            raise ValueError(f"monotonic_cst must hold only -1, 0 and 1; got {sign!r}.")
    constraints = np.zeros(n_columns, np.int8)
    constraints[columns] = signs
    unordered = np.flatnonzero((constraints != 0) & (n_levels > 0))
    if len(unordered):
        raise ValueError(
            f"monotonic_cst constrains column {label(names, unordered[0])}, whose categories have "
            "no order. Make it an ordered categorical, or leave it unconstrained."
        )
    return constraints if constraints.any() else None


def label(names: Sequence | None, column: Any) -> str:
    """Name a column in a message."""
    return repr(names[column]) if names else str(column)


def _check_length(parameter: str, items: list, n_columns: int) -> None:
    if len(items) != n_columns:
        raise ValueError(f"{parameter} has {len(items)} entries, but X has {n_columns} columns.")


def find_columns(parameter: str, keys: list, names: Names, n_columns: int) -> list[int]:
    """Return the positions of the columns that a parameter gives by name or by index."""
    by_name = {name: position for position, name in enumerate(names or ())}
    positions = []
    for key in keys:
        if isinstance(key, str):
            if key not in by_name:
                reason = "is not a column of X" if names else "needs X to have column names"
                raise ValueError(f"{parameter} names {key!r}, which {reason}.")
            positions.append(by_name[key])
        elif isinstance(key, Integral) and not isinstance(key, bool) and 0 <= int(key) < n_columns:
            positions.append(int(key))
        else:
            raise ValueError(
                f"{parameter} must refer to columns by name or by an index from 0 to "
                f"{n_columns - 1}; got {key!r}."
            )
    return positions
