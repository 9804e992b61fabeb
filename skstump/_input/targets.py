"""What comes with each row of X: its target or label, its weight and its group."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from skstump._input import cells, text
from skstump._input.arrays import REAL_KINDS, as_array, as_floats
from skstump._input.columns import Column, learn_column
from skstump._input.series import is_series, read_series

#: With more numeric labels than this, y is examined for being a quantity.
_MANY_CLASSES = 50


@dataclass(frozen=True)
class CodedStrings:
    """Strings that their library has coded in bulk, which spares making an object of each."""

    codes: np.ndarray
    levels: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> CodedStrings:
        return CodedStrings(self.codes[rows], self.levels)


def open_labels(y: Any, n_rows: int, name: str = "y") -> np.ndarray | CodedStrings:
    """Return a classifier's y, ready for `read_labels`."""
    if is_series(y) and len(y) == n_rows and isinstance(as_array(y.head(1), name)[0], str):
        column = read_series(y)
        if column.levels and not column.spelled and column.values.min() >= 0:
            return CodedStrings(column.values, np.array(column.levels, object))
    return open_target(y, n_rows, False, name)


def open_target(y: Any, n_rows: int, several_outputs: bool, name: str = "y") -> np.ndarray:
    """Return y as an array of shape (n_rows,), or (n_rows, k) with k > 1 if that is allowed."""
    if y is None:
        raise ValueError(f"fit requires {name} to be passed, but the target {name} is None.")
    if sparse.issparse(y):
        raise TypeError(f"{name} must be dense, not a sparse matrix.")
    array = as_array(y, name)
    if array.shape[1:] == (1,):
        warnings.warn(
            f"A column-vector {name} was passed when a 1d array was expected. "
            f"Give {name} the shape (n_samples,).",
            DataConversionWarning,
            stacklevel=6,
        )
        array = array[:, 0]
    if array.ndim != 1 and not (several_outputs and array.ndim == 2 and array.shape[1]):
        shapes = "a 1d or 2d array" if several_outputs else "a 1d array"
        raise ValueError(f"{name} should be {shapes}; got shape {array.shape}.")
    check_length(name, array, n_rows)
    return array


def read_numbers(array: np.ndarray, name: str) -> np.ndarray:
    """Return finite, C-ordered float64 values."""
    if array.dtype.kind in REAL_KINDS:
        numbers = np.ascontiguousarray(as_floats(array))
    else:
        column = _read_cells(array.ravel(), name)
        try:
            numbers = Column("number", spelled=True).encode(column).reshape(array.shape)
        except ValueError:
            example = text.least_numeric(column.levels) if column.levels else array.flat[0]
            raise ValueError(f"{name} must hold numbers; got {example!r}.") from None
    if not np.isfinite(numbers).all():
        if np.isnan(numbers).any():
            raise _missing_values(name)
        raise ValueError(
            f"Input {name} contains infinity or a value too large for dtype('float64')."
        )
    return numbers


def read_labels(array: np.ndarray | CodedStrings, name: str = "y") -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, of the labels' own type, and each row's position among them."""
    if isinstance(array, CodedStrings):
        used, codes = _numeric_labels(array.codes, name)
        classes, positions = np.unique(array.levels[used], return_inverse=True)
        return classes, positions[codes]
    if np.ma.is_masked(array):
        raise _missing_values(name)
    array = np.asarray(array)
    if array.dtype.kind in REAL_KINDS:
        return _numeric_labels(array, name)
    try:
        codes, labels = cells.factorize(array.tolist())
    except TypeError:
        raise ValueError(f"Unknown label type: {name} must hold one label for each row.") from None
    if all(isinstance(label, str) for label in labels):
        dtype = array.dtype if array.dtype.kind == "U" else object
        classes, positions = np.unique(np.array(labels, dtype), return_inverse=True)
        return classes, positions[codes]
    column = _read_cells(array, name).coded()
    if (column.values < 0).any():
        raise _missing_values(name)
    if any(isinstance(level, str) for level in column.levels or ()):
        types = " and ".join(sorted({type(label).__name__ for label in labels}))
        raise ValueError(
            f"Unknown label type: {name} must be all strings or all whole numbers; got {types}."
        )
    classes, positions = _numeric_labels(np.array(labels), name)
    return classes, positions[codes]


def read_classes(
    array: np.ndarray | CodedStrings, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return `read_labels` of a training target. A row of zero weight may lack its label."""
    if weights is None or weights.all() or isinstance(array, CodedStrings):
        classes, y = read_labels(array)
    else:
        rows = (weights > 0) | (_read_cells(array, "y").coded().values >= 0)
        y = np.zeros(len(weights), np.int64)
        classes, y[rows] = read_labels(array[rows])
    if classes.dtype.kind in REAL_KINDS and len(classes) > _MANY_CLASSES:
        are_numbered = 0 <= classes[0] <= 10 and classes[-1] < 2 * len(classes)
        n_single = int((np.bincount(y) == 1).sum())
        if not are_numbered and 10 * n_single > len(classes):
            raise ValueError(
                f"y looks like a quantity: it has {len(classes)} different numbers, of which "
                f"{n_single} occur once. Use a regressor, or pass strings if they are classes."
            )
    return classes, y


def read_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    """Return weights scaled to a largest value of 1, so that no sum of them overflows."""
    if sample_weight is None:
        return None
    array = as_array(sample_weight, "sample_weight")
    if array.ndim == 0:
        array = np.full(n_rows, array)
    if array.shape != (n_rows,):
        raise ValueError(
            f"sample_weight must have one value for each row of X, shape ({n_rows},); "
            f"got shape {array.shape}."
        )
    weights = read_numbers(array, "sample_weight")
    if weights.min() < 0:
        raise ValueError(f"sample_weight must not be negative; got {weights.min()}.")
    if weights.max() == 0:
        raise ValueError("sample_weight is zero for every row; at least one must be positive.")
    return weights / weights.max()


def weigh_classes(
    class_weight: Any, classes: np.ndarray, y: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """Return each class's weight, scaled to a largest value of 1."""
    totals = np.bincount(y, weights, len(classes)).astype(np.float64)
    if isinstance(class_weight, str) and class_weight in ("balanced", "balanced_subsample"):
        return np.divide(totals[totals > 0].min(), totals, np.zeros(len(totals)), where=totals > 0)
    if not isinstance(class_weight, Mapping):
        raise ValueError(
            "class_weight must be None, 'balanced', 'balanced_subsample' or a dict from class to "
            f"weight; got {class_weight!r}."
        )
    for weight in class_weight.values():
        if not (isinstance(weight, Real) and 0 <= float(weight) < np.inf):
            raise ValueError(f"class_weight must hold finite weights of 0 or more; got {weight!r}.")
    labels = classes.tolist()
    unknown = set(class_weight) - set(labels)
    # A fold may lack a class, so an extra key is a mistake only if some class has no key.
    if unknown and not set(labels) <= set(class_weight):
        raise ValueError(
            f"class_weight names {sorted(unknown, key=str)}, but the classes are {labels}."
        )
    factors = np.array([class_weight.get(label, 1.0) for label in labels], np.float64)
    if not factors[totals > 0].any():
        raise ValueError("class_weight is zero for every class; at least one must be positive.")
    return factors / factors.max()


def read_groups(groups: Any, n_rows: int, kept: np.ndarray | None) -> np.ndarray | None:
    """Number the groups of the kept rows from 0, in the order of their values."""
    if groups is None:
        return None
    array = as_array(groups, "groups")
    if array.shape[1:] == (1,):
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"groups should be a 1d array; got shape {array.shape}.")
    check_length("groups", array, n_rows)
    _, codes = learn_column(_read_cells(array if kept is None else array[kept], "groups"), True)
    if np.isnan(codes).any():
        raise _missing_values("groups")
    return codes.astype(np.int64)


def _numeric_labels(array: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
    if array.dtype.kind == "f" and (read_numbers(array, name) != np.floor(array)).any():
        raise ValueError(
            f"Unknown label type: continuous. A classifier needs classes in {name}, such as "
            "strings or whole numbers; use a regressor for a quantity."
        )
    if array.dtype.kind in REAL_KINDS and array.min() >= 0 and array.max() < 2**12:
        small = array.astype(np.int64, copy=False)  # counting is quicker than sorting
        occurs = np.bincount(small) > 0
        return np.flatnonzero(occurs).astype(array.dtype), (np.cumsum(occurs) - 1)[small]
    return np.unique(array, return_inverse=True)


def _read_cells(array: np.ndarray, name: str) -> cells.Cells:
    try:
        return cells.from_array(array)
    except (TypeError, ValueError) as error:
        raise type(error)(f"Cannot read {name}: {error}") from None


def check_length(name: str, array: np.ndarray, n_rows: int) -> None:
    if len(array) != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows} and {name} has {len(array)}."
        )


def _missing_values(name: str) -> ValueError:
    return ValueError(f"Input {name} contains NaN. Fill in or drop the rows where it is missing.")
