"""Random linear combinations of columns, for oblique splits."""

from typing import Any, Self

import numpy as np

from skstump._input.arrays import check_width
from skstump._input.parameters import check_integer
from skstump._kernels.jit import kernel
from skstump.extractors._numbers import read_columns
from skstump.extractors.base import NumbaFeatureExtractor


class LinearCombinations(NumbaFeatureExtractor):
    """Weighted sums of a few standardised columns: Breiman's Forest-RC.

    A feature is its columns and then their weights, which are uniform between -1 and 1. Columns are
    centred and scaled first, so their units do not matter; those that were constant or empty in
    training are never drawn. A sum is missing where any of its columns is. X must be dense and
    numeric.

    Parameters
    ----------
    n_inputs : int, default=2
        The columns in each sum, if X has that many.

    Attributes
    ----------
    n_features_ : int
        Stands for an endless space. Unless the estimator's `max_features` is an int, it draws
        `max_candidates` sums at a time: 25, or a third of the columns if that is more.
    center_, scale_ : ndarray of shape (n_columns,)
        Each column's median and standard deviation, over its finite values.
    columns_ : ndarray of int
        The columns that can be drawn.
    names_ : ndarray of str, of shape (n_columns,)

    Examples
    --------
    >>> from skstump.extractors import LinearCombinations
    >>> sums = LinearCombinations().fit([[1, 10], [2, 30], [4, 20]])
    >>> sums.describe([1, 0, 0.5, -0.25])
    '0.5 z(x1) - 0.25 z(x0)'
    """

    center_: np.ndarray
    scale_: np.ndarray
    columns_: np.ndarray
    names_: np.ndarray

    def __init__(self, n_inputs: int = 2) -> None:
        self.n_inputs = n_inputs

    @property
    def max_candidates(self) -> int:  # type: ignore[override]
        """The number of sums drawn at a time."""
        return max(25, len(getattr(self, "columns_", ())) // 3)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's centre and scale."""
        check_integer("n_inputs", self.n_inputs, 1)
        columns, names = read_columns(X, type(self).__name__)
        self.center_, spread = np.array([_center_and_spread(c) for c in columns]).T.copy()
        self.scale_ = np.where(spread > 0, spread, 1.0)
        varies = np.fmin.reduce(columns, axis=1) < np.fmax.reduce(columns, axis=1)
        varies |= np.isnan(columns).any(axis=1) & ~np.isnan(columns).all(axis=1)
        self.columns_ = np.flatnonzero(varies) if varies.any() else np.arange(len(columns))
        self.names_ = np.array(names or [f"x{j}" for j in range(len(columns))])
        self.n_features_ = 2**31 - 1
        return self

    def sample_features(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Draw distinct columns for each sum, and their weights."""
        n_columns = len(self.columns_)
        n_inputs = min(self.n_inputs, n_columns)
        chosen = np.empty((count, n_inputs), np.int64)
        # Floyd's sampling: a draw that repeats an earlier one becomes the largest allowed.
        for k, largest in enumerate(range(n_columns - n_inputs, n_columns)):
            drawn = rng.integers(largest + 1, size=count)
            chosen[:, k] = np.where((chosen[:, :k] == drawn[:, None]).any(axis=1), largest, drawn)
        return np.hstack([self.columns_[chosen], rng.uniform(-1, 1, chosen.shape)])

    def prepare(self, X: Any) -> np.ndarray:
        """Return standardised float64 of shape (columns, rows)."""
        columns, _ = read_columns(X, type(self).__name__)
        check_width(len(columns), len(self.center_), type(self).__name__)
        with np.errstate(over="ignore"):  # what overflows is an extreme value like any other
            columns -= self.center_[:, None]
            columns /= self.scale_[:, None]
        return columns

    @staticmethod
    @kernel
    def extract(data: np.ndarray, rows: np.ndarray, feature: np.ndarray, out: np.ndarray) -> None:  # type: ignore[override]
        """Add up the weighted columns."""
        n_inputs = len(feature) // 2
        for i in range(len(rows)):
            out[i] = 0.0
        for k in range(n_inputs):
            if not 0 <= feature[k] < len(data):
                raise ValueError("A feature names a column that X does not have.")
            column, weight = data[int(feature[k])], feature[n_inputs + k]
            for i in range(len(rows)):
                out[i] += weight * column[np.uint64(rows[i])]

    def describe(self, feature: np.ndarray) -> str:
        """Write out the sum, with z() around each standardised column."""
        terms = (
            f"{'-' if weight < 0 else '+'} {abs(weight):.3g} z({self.names_[int(column)]})"
            for column, weight in np.reshape(feature, (2, -1)).T
        )
        return " ".join(terms).removeprefix("+ ")

    def check_features(self, features: np.ndarray) -> None:
        """Refuse columns that do not exist, and scales that do not match them."""
        shapes = {np.shape(array) for array in (self.center_, self.scale_, self.names_)}
        if len(shapes) != 1 or np.ndim(self.center_) != 1:
            raise ValueError("LinearCombinations needs a centre, scale and name for each column.")
        if features.ndim != 2 or features.shape[1] % 2 or not np.isfinite(features).all():
            raise ValueError("A feature of LinearCombinations is columns and as many weights.")
        if not np.isin(features[:, : features.shape[1] // 2], np.arange(len(self.center_))).all():
            raise ValueError(f"A feature is outside the {len(self.center_)} columns.")


def _center_and_spread(column: np.ndarray) -> tuple[float, float]:
    finite = column[np.isfinite(column)]
    if not finite.any():
        return 0.0, 0.0
    center = np.quantile(finite, 0.5, method="lower")
    # In units of a power of two near the largest value, squares neither overflow nor vanish.
    unit = np.ldexp(0.5, np.frexp(np.abs(finite).max())[1])
    return center, unit * np.std(finite / unit - center / unit)
