"""Reading the columns of a matrix, dense or sparse, one at a time."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from skstump._kernels.jit import frozen

ColumnReader = Callable[[int], np.ndarray]


def column_reader(X: Any) -> ColumnReader:
    """Return a function from a column's number to its values, for reading many columns."""
    if sparse.issparse(X):
        return functools.partial(_read_sparse, X.tocsc())
    return functools.cache(lambda column: frozen(np.ascontiguousarray(X[:, column], float)))


def _read_sparse(X: Any, column: int) -> np.ndarray:
    values, stored = np.zeros(X.shape[0]), slice(*X.indptr[column : column + 2])
    values[X.indices[stored]] = X.data[stored]
    return frozen(values)
