"""Telling equal rows quickly, by a 64-bit hash of each."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from skstump._input.arrays import Matrix

_CELLS_AT_ONCE = 2**15


class Distinct(NamedTuple):
    """The distinct values among some hashes."""

    #: For each row, the number of its value.
    number: np.ndarray
    #: For each value, a row that has it, and how many do.
    row: np.ndarray
    size: np.ndarray
    #: The rows, value by value.
    order: np.ndarray

    @classmethod
    def of(cls, hashes: np.ndarray) -> Distinct:
        order = _stable_order(hashes)
        ordered, number = hashes[order], np.empty_like(order)
        is_first = np.append(True, ordered[1:] != ordered[:-1])
        number[order], starts = np.cumsum(is_first) - 1, np.flatnonzero(is_first)
        return cls(number, order[starts], np.diff(starts, append=len(order)), order)


def _stable_order(hashes: np.ndarray) -> np.ndarray:
    """Arg-sort quickly: sort with the row numbers in the low bits, and then mend near ties."""
    low_bits = np.uint64(2 ** len(hashes).bit_length() - 1)
    packed = hashes & ~low_bits | np.arange(len(hashes), dtype=np.uint64)
    order = (np.sort(packed) & low_bits).view(np.int64)
    return order[np.argsort(hashes[order], kind="stable")]


def hash_rows(X: Matrix) -> np.ndarray:
    """Return a hash of each row, the same for a dense and a sparse matrix."""
    n_rows, n_columns = X.shape
    hashes = np.zeros(n_rows, np.uint64)
    if isinstance(X, sparse.csr_array):
        rows = np.repeat(np.arange(n_rows), np.diff(X.indptr))
        np.add.at(hashes, rows, _hash_values(X.data, X.indices))
        return hashes
    columns, height = np.arange(n_columns)[:, None], 1 + _CELLS_AT_ONCE // n_columns
    for start in range(0, n_rows, height):
        block = slice(start, start + height)
        hashes[block] = _hash_values(X[block].T, columns).sum(axis=0)
    return hashes


def hash_targets(y: np.ndarray) -> np.ndarray:
    """Return hashes that can be added to those of the rows."""
    return hash_rows(y.reshape(len(y), -1)) * np.uint64(0xD6E8FEB86659FD93)


def may_tie(X: Matrix, target: np.ndarray) -> bool:
    """Clear most tables quickly: try four columns, then more for only the rows that still tie."""
    rows, stride = np.arange(len(target)), 1 + X.shape[1] // 4
    while isinstance(X, np.ndarray):
        hashes = hash_rows(X[:, ::stride][rows]) + target[rows]
        ordered, stride = np.sort(hashes), stride // 8
        if not np.any(ordered[1:] == ordered[:-1]):
            return False
        if not stride:
            break
        values = Distinct.of(hashes)
        rows = rows[values.size[values.number] > 1]
    return True


def _hash_values(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Scramble each value in its column's own way. Zero stays zero."""
    numbers = np.add(values, 0.0, dtype=np.float64, order="C")  # -0.0 becomes 0.0
    numbers[np.isnan(numbers)] = np.nan
    bits = numbers.view(np.uint64)
    for factor in (2 * columns.astype(np.uint64) + 1) * 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9:
        bits ^= bits >> 32
        bits *= factor
    bits ^= bits >> 29
    return bits
