"""The canonical matrix, and the way to it from arrays, lists and sparse matrices."""

import copy
from typing import Any

import numpy as np
from scipy import sparse

#: NaN for missing. C or F ordered float64 or float32, or float64 CSR without duplicates or stored
#: zeros. Whatever reads float32 must widen it before any arithmetic or comparison.
type Matrix = np.ndarray | sparse.csr_array

REAL_KINDS = "biuf"
FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


def as_array(values: Any, name: str) -> np.ndarray:
    """Return an array in which every value keeps its type. A masked array keeps its mask."""
    array: np.ndarray
    if isinstance(values, np.ma.MaskedArray):
        array = values
    elif isinstance(values, list) and values and isinstance(values[0], np.ma.MaskedArray):
        array = np.ma.array(values)
    else:
        try:
            array = np.asarray(values)
        except ValueError as error:
            raise ValueError(f"The rows of {name} must all have the same length.") from error
        except NotImplementedError:  # pandas can only list the values of some types of Arrow's
            lists = (
                values.to_list() if values.ndim == 1 else [c.to_list() for _, c in values.items()]
            )
            array = np.array(lists, object).T
        if array.dtype.kind in "USmM" and isinstance(values, list | tuple):
            array = np.array(values, dtype=object)  # NumPy has coerced the numbers among them
    refuse_complex(array.dtype, name)
    return array


def refuse_complex(dtype: np.dtype, name: str) -> None:
    if dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers.")


def as_floats(array: np.ndarray) -> np.ndarray:
    """Return real numbers as contiguous float64, copying only if they are not so already."""
    if isinstance(array, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(array), np.nan, np.asarray(array.data, np.float64))
    if array.dtype == FLOAT64 and (flags := array.flags).forc and flags.aligned:
        return array
    return array.astype(np.float64, order="K")


def as_dense_matrix(array: np.ndarray) -> np.ndarray:
    """Return `as_floats`, except that float32 stays as it is, at half the size."""
    if array.itemsize == 4 and array.dtype == FLOAT32 and not isinstance(array, np.ma.MaskedArray):
        return array if array.flags.forc and array.flags.aligned else array.copy("K")
    return as_floats(array)


def as_canonical_csr(X: Any) -> sparse.csr_array:
    """Return a sparse matrix as a `Matrix`, sharing its arrays if they need no change."""
    refuse_complex(X.dtype, "X")
    if X.format in ("csr", "csc", "bsr"):
        X = copy.copy(X)  # checking rebinds attributes
        try:
            X.check_format(full_check=True)
        except ValueError as error:
            raise ValueError(f"X is not a valid sparse matrix: {error}.") from error
    matrix = sparse.csr_array(X)
    if not (matrix.has_canonical_format and matrix.data.all()):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    parts = as_floats(matrix.data), *map(np.ascontiguousarray, (matrix.indices, matrix.indptr))
    return sparse.csr_array(parts, shape=matrix.shape)


def check_shape(shape: tuple[int, ...]) -> None:
    """Refuse anything but a table with rows and columns, in the words scikit-learn expects."""
    if shape[:1] == (0,):
        raise ValueError(f"X has no rows (shape={shape}), while a minimum of 1 is required.")
    if len(shape) != 2:
        raise ValueError(
            f"X must be a 2D table with a row for each sample; got shape {shape}. Reshape your "
            "data with X.reshape(-1, 1) for one feature or X.reshape(1, -1) for one sample. For "
            "one row of a data frame, pass X.iloc[[i]], or X.iloc[i].to_dict() to score it. Set "
            "feature_extractor for samples such as images and texts."
        )
    if shape[1] == 0:
        raise ValueError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")


def check_width(given: int, expected: int, owner: str) -> None:
    if given != expected:
        raise ValueError(
            f"X has {given} features, but {owner} is expecting {expected} features as input."
        )
