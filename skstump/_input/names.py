"""Column names: checking them at predict time, and finding the columns that parameters name."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from narwhals import dependencies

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


def check_labels(names: Names, other_labels: Names, given: list | None, owner: str) -> None:
    """Compare a table's labels with those seen in fit, in the words of scikit-learn."""
    if names == (None if given is None else tuple(given)):
        return
    given_names, given_others = split_labels(given)
    if names and given_names:
        raise _different_names(names, given_names)
    if other_labels and given_others and other_labels != given_others:
        raise _different_names(other_labels, given_others)
    if names:
        message = f"X does not have valid feature names, but {owner} was fitted with feature names"
        warnings.warn(message, UserWarning, stacklevel=5)
    elif given_names:
        message = f"X has feature names, but {owner} was fitted without feature names"
        warnings.warn(message, UserWarning, stacklevel=5)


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
    mask[_positions("categorical_features", items, names, n_columns)] = True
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
        columns = _positions("monotonic_cst", list(value), names, n_columns)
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


def _positions(parameter: str, keys: list, names: Names, n_columns: int) -> list[int]:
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


def _different_names(fitted: tuple[str, ...], given: tuple[str, ...]) -> ValueError:
    details = ""
    for heading, names in (
        ("unseen at fit time", sorted(set(given) - set(fitted))),
        ("seen at fit time, yet now missing", sorted(set(fitted) - set(given))),
    ):
        if names:
            shown = names if len(names) <= 5 else [*names[:5], "..."]
            details += f"Feature names {heading}:\n" + "".join(f"- {name}\n" for name in shown)
    return ValueError(
        "The feature names should match those that were passed during fit.\n"
        + (details or "Feature names must be in the same order as they were in fit.\n")
    )
