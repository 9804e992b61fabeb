"""X for a feature extractor: any sequence of samples, passed on as it is."""

import contextlib
import hashlib
import pickle
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from skstump._input.arrays import (
    REAL_KINDS,
    Matrix,
    as_canonical_csr,
    check_shape,
    check_width,
    refuse_complex,
)
from skstump._input.cells import factorize
from skstump._input.names import Names, check_labels, split_labels
from skstump._input.records import is_records, open_records
from skstump._input.schema import learn_schema
from skstump._input.tables import open_table


def open_samples(X: Any) -> tuple[Any, int]:
    """Return X as something with rows, and their number."""
    if hasattr(X, "__array__") and not hasattr(X, "shape"):
        X = X if hasattr(X, "__len__") else np.asarray(X)
    if isinstance(X, np.ndarray):
        refuse_complex(X.dtype, "X")
    shape = getattr(X, "shape", None)
    is_sequence = hasattr(X, "__len__") and not isinstance(X, str | bytes | dict | set)
    if not (is_sequence if shape is None else len(shape)):
        raise TypeError(f"X must be a sequence of samples; got {type(X).__name__}.")
    n_rows = len(X) if shape is None else shape[0]
    check_shape((n_rows, 1) if _width(X) is None else shape or ())
    return X, n_rows


def describe_samples(X: Any) -> tuple[Names, int | None]:
    """Return the column names and the number of columns, if X is a table."""
    return split_labels(_labels(X))[0], _width(X)


def check_samples(X: Any, names: Names, n_columns: int | None, owner: str) -> Any:
    """Check new samples against what `describe_samples` said of the training ones."""
    if names and is_records(X):
        table = open_records(X, names, ())
        return np.array([list(values) for values in table.data], object).T
    X, _ = open_samples(X)
    if n_columns is not None:
        if isinstance(X, np.ndarray) and X.ndim == 1 and X.dtype.kind in REAL_KINDS:
            check_shape(X.shape)
        check_labels(names, None, X, _labels(X), owner)
        check_width(_width(X) or n_columns, n_columns, owner)
    return X


def as_matrix(X: Any) -> Matrix:
    """Return numbers that are equal for equal samples, and differ for others."""
    if sparse.issparse(X):
        return as_canonical_csr(X)
    if isinstance(X, np.ndarray) and X.dtype.kind in REAL_KINDS and X.size:
        return np.asarray(X).reshape(len(X), -1)
    if _labels(X) is not None:
        with contextlib.suppress(TypeError, ValueError):  # it may hold what only an extractor reads
            return learn_schema(open_table(X), "from_dtype")[1]
        X = nw.from_native(X).iter_rows()
    codes, _ = factorize(list(map(_digest, X)))
    return np.column_stack([codes, codes])  # a sample stands for more than one column


def _digest(sample: Any) -> Any:
    try:
        return hashlib.sha256(pickle.dumps(sample)).digest()
    except Exception:  # pickling can raise anything
        return object()


def _width(X: Any) -> int | None:
    shape: Any = getattr(X, "shape", ())
    return shape[1] if len(shape) == 2 else None


def _labels(X: Any) -> list | None:
    if isinstance(X, np.ndarray):
        return None
    frame = nw.from_native(X, pass_through=True)
    return frame.columns if isinstance(frame, nw.DataFrame) else None
