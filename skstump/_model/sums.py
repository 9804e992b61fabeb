"""Weighted sums of numeric columns, which let trees split at a slant."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from skstump._input import Schema
from skstump._input.columns import NUMBER
from skstump._kernels.jit import aligned_zeros
from skstump._kernels.llvm.lanes import WIDTH
from skstump._kernels.sums.rounded import Addends, add_all
from skstump._record import CheckedRecord

#: A sum is rounded to a whole number of at most this size. It is then its own rank, so it needs no
#: sorting, and an export that adds in another order gets the same value.
LARGEST_SUM = 511
#: A standardised value is clipped to this many standard deviations.
FARTHEST = 8.0
_ROOM = np.zeros(WIDTH)


@dataclass(frozen=True)
class Combinations(CheckedRecord):
    """Sums of standardised columns. A missing value counts as its column's centre."""

    columns: np.ndarray
    centres: np.ndarray
    scales: np.ndarray
    #: (sums, columns)
    coefficients: np.ndarray

    def __post_init__(self) -> None:
        columns = self._keep_array("columns", np.int64, 1)
        centres, scales = (self._keep_array(name, np.float64, 1) for name in ("centres", "scales"))
        coefficients = self._keep_array("coefficients", np.float32, 2)
        sound: Any = len(columns) == len(centres) == len(scales) == coefficients.shape[1]
        sound = sound and all(np.isfinite(part).all() for part in (centres, scales, coefficients))
        if not (sound and (scales > 0).all() and (columns >= 0).all()):
            raise ValueError("The stored combinations of columns are damaged.")

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        """Return the sums of all parts in turn. A column counts once for each way it is scaled."""
        terms = [np.column_stack([part.columns, part.centres, part.scales]) for part in parts]
        distinct, places = np.unique(np.concatenate(terms), axis=0, return_inverse=True)
        coefficients = np.zeros((sum(map(len, parts)), len(distinct)), np.float32)
        row = 0
        for part in parts:
            own, places = np.split(places.ravel(), [len(part.columns)])
            coefficients[row : row + len(part), own] = part.coefficients
            row += len(part)
        used = coefficients.any(axis=0)
        columns, centres, scales = distinct[used].T
        return cls(columns.astype(np.int64), centres, scales, coefficients[:, used])

    def __len__(self) -> int:
        return len(self.coefficients)

    def with_coefficients(self, coefficients: np.ndarray) -> Self:
        return replace(self, coefficients=coefficients.astype(np.float32))

    def standardise(self, X: Any) -> np.ndarray:
        """Return the columns that the sums read, as (columns, rows)."""
        with np.errstate(over="ignore"):
            values = np.subtract(read_columns(X, self.columns), self.centres[:, None], order="C")
            values /= self.scales[:, None]
        values[np.isnan(values)] = 0.0
        return values.clip(-FARTHEST, FARTHEST, out=values)

    def add_up(self, standardised: np.ndarray) -> np.ndarray:
        """Return the sums, as (sums, rows), for a fit. Unlike `widen`, this compiles nothing."""
        sums = self._matrix @ standardised
        return np.rint(sums, out=sums).clip(-LARGEST_SUM, LARGEST_SUM, out=sums)

    def addends(self, X: Any) -> Addends:
        """Return what a kernel needs to add up each sum when it comes to it."""
        # An odd number of cache lines, or the columns would keep evicting each other.
        step = -(-len(X) // WIDTH) * WIDTH + WIDTH // 2
        values = aligned_zeros(len(self.columns) * step)
        values.reshape(-1, step)[:, : len(X)] = self.standardise(X)
        return Addends(*self._terms, values, step)

    def totals(self, X: Any) -> np.ndarray:
        """Return the sums unrounded, as (sums, rows)."""
        return self._matrix @ self.standardise(X)

    def widen(self, X: Any) -> Any:
        """Return X with the sums as further columns."""
        n_sums, n_rows = len(self), X.shape[0]
        if not n_sums:
            return X
        n_before = X.shape[1] if isinstance(X, np.ndarray) else 0  # which saves copying the sums
        cells = np.empty((n_before + n_sums) * n_rows + WIDTH)
        values = np.concatenate((self.standardise(X), _ROOM), axis=None)
        add_all((*self._terms, values, n_rows), cells[n_before * n_rows :])
        lines = cells[:-WIDTH].reshape(n_before + n_sums, n_rows)
        if not n_before:
            return append_columns(X, lines)
        lines[:n_before] = X.T
        return lines.T

    def share_out(self, credits: np.ndarray) -> np.ndarray:
        """Hand each sum's credit to its columns, in proportion to the size of their coefficients.

        `credits` has the shape (rows, columns of the wide table, ...). The result lacks the sums.
        """
        n_columns = credits.shape[1] - len(self)
        sizes = np.abs(self.coefficients.astype(np.float64))
        sizes /= np.maximum(sizes.sum(axis=1, keepdims=True), 1e-300)
        plain = credits[:, :n_columns].copy()
        shared = np.einsum("rs...,sc->cr...", credits[:, n_columns:], sizes)
        np.add.at(plain.swapaxes(0, 1), self.columns, shared)
        return plain

    @cached_property
    def _terms(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        return self._matrix.indptr, self._matrix.indices, self._matrix.data, float(LARGEST_SUM)

    @cached_property
    def _matrix(self) -> sparse.csr_array:
        """Most sums have few terms. And unlike BLAS, this adds in one order for any batch."""
        return sparse.csr_array(self.coefficients.astype(np.float64))


def read_columns(X: Any, columns: np.ndarray) -> np.ndarray:
    """Return some columns of a dense or sparse matrix, as (columns, rows)."""
    return X[:, columns].toarray().T if sparse.issparse(X) else X.T[columns]


def append_columns(X: Any, columns: np.ndarray) -> Any:
    if sparse.issparse(X):
        return sparse.hstack([X, sparse.csr_array(columns.T)], format="csr")
    wide = np.empty((X.shape[1] + len(columns), len(X)))
    return np.concatenate([X.T, columns], out=wide).T


def widen_schema(schema: Schema | None, n_sums: int) -> Schema:
    assert schema is not None
    return Schema(None, schema.features + (NUMBER,) * n_sums)
