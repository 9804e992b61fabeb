"""The one best stump for given weights."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skstump._input.arrays import as_array
from skstump._input.parameters import check_integer
from skstump._input.schema import learn_schema
from skstump._input.tables import open_table
from skstump._input.targets import read_numbers
from skstump._kernels.boosting.losses import GIVEN, Formula
from skstump._kernels.boosting.state import RoundRules
from skstump.stumps.buckets import Buckets
from skstump.stumps.search import StumpSearch


class Cut(NamedTuple):
    """The result of `compute_threshold`.

    Examples
    --------
    >>> from skstump.stumps import compute_threshold
    >>> compute_threshold([0, 1], [-1, 1]).threshold
    0.5
    """

    threshold: float
    polarity: int
    gain: float


@dataclass(frozen=True)
class Stump:
    """Gives `polarity` where `X[:, feature] >= threshold`, and `-polarity` below.

    Examples
    --------
    >>> from skstump.stumps import Stump
    >>> Stump(feature=1, threshold=0.5, polarity=-1).predict([[9, 0], [9, 1]])
    array([ 1., -1.])
    """

    feature: int
    threshold: float
    polarity: int

    def __post_init__(self) -> None:
        check_integer("feature", self.feature, 0)
        if not isinstance(self.threshold, Real) or np.isnan(self.threshold):
            raise ValueError(f"threshold must be a number; got {self.threshold!r}.")
        if self.polarity not in (-1, 1):
            raise ValueError(f"polarity must be -1 or 1; got {self.polarity!r}.")

    def predict(self, X: Any) -> np.ndarray:
        """Return +1 or -1 for each row of X."""
        X = _read_numbers(X, "X")
        if self.feature >= X.shape[1]:
            raise ValueError(f"X has {X.shape[1]} columns, but the stump reads {self.feature}.")
        column = X[:, [self.feature]]
        above = (column.toarray() if sparse.issparse(X) else column).ravel() >= self.threshold
        return np.where(above, 1.0, -1.0) * self.polarity


def compute_threshold(values: Any, weights: Any) -> Cut:
    """Return the threshold and polarity that maximise `sum(weights * output)`.

    The output is `polarity` for a value at or above the threshold, and `-polarity` below it. Only
    cuts between distinct values compete. Ties go to the lowest threshold, then to polarity +1.

    Parameters
    ----------
    values : array-like of shape (n,)
        One feature, with no missing values.
    weights : array-like of shape (n,)
        Finite, of either sign.

    Returns
    -------
    Cut
        `(threshold, polarity, gain)`, which is `(0.0, 1, 0.0)` for a constant feature.

    Examples
    --------
    >>> from skstump.stumps import compute_threshold
    >>> compute_threshold([0, 1, 2], [1, 3, -1])
    Cut(threshold=1.5, polarity=-1, gain=5.0)
    """
    values = np.asanyarray(values)
    if values.ndim != 1:
        raise ValueError(f"values must have one dimension; got shape {values.shape}.")
    X = _read_numbers(values[:, None], "values")
    return _best_cut(X, _read_weights(weights, "weights", X.shape[0]))[1]


def train_stump(X: Any, loss_gradient: Any) -> Stump:
    """Return the stump that points most steeply down a loss.

    That is the best `compute_threshold(column, -loss_gradient)` over the columns: the lowest one on
    ties, and a constant one only if all are.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, n_features)
        Numbers, with no missing values.
    loss_gradient : array-like of shape (n,)

    Returns
    -------
    Stump

    Examples
    --------
    >>> from skstump.stumps import train_stump
    >>> train_stump([[5, 0], [5, 1], [5, 2]], [-1, -3, 1])
    Stump(feature=1, threshold=1.5, polarity=-1)
    """
    X = _read_numbers(X, "X")
    feature, cut = _best_cut(X, -_read_weights(loss_gradient, "loss_gradient", X.shape[0]))
    return Stump(feature, cut.threshold, cut.polarity)


def _best_cut(X: Any, weights: np.ndarray) -> tuple[int, Cut]:
    exponent = np.frexp(np.abs(weights).max())[1]
    weights = np.ldexp(weights, -exponent)  # so that squares neither overflow nor vanish
    buckets = Buckets(X)
    search = StumpSearch(RoundRules(Formula(GIVEN), discrete=True), len(weights))
    record = search.start(buckets, n_rounds=1)
    search.derivatives[0], search.derivatives[1] = -weights, 1.0
    if not search.run(record):
        return 0, Cut(0.0, 1, 0.0)
    is_right = search.marks[0] != bool(record.marked_left[0])
    agreement = np.where(is_right, weights, -weights).sum()
    is_tie = abs(agreement) <= 4 * np.finfo(float).eps * np.abs(weights).sum()
    low, high = (value.item() for value in buckets.neighbours(record.column, record.cut))
    threshold = low / 2 + high / 2 if low < low / 2 + high / 2 else high
    with np.errstate(over="ignore"):  # the cut is right even if its gain is past the largest float
        gain = float(np.ldexp(abs(agreement), exponent))
    return int(record.column[0]), Cut(threshold, 1 if is_tie or agreement > 0 else -1, gain)


def _read_numbers(X: Any, name: str) -> Any:
    schema, X = learn_schema(open_table(X), "from_dtype")
    if any(column.levels for column in schema.columns):
        raise ValueError(f"{name} must hold numbers. StumpBoostClassifier takes categories.")
    if np.isnan(X.data if sparse.issparse(X) else X).any():
        raise ValueError(f"{name} must have no missing values. StumpBoostClassifier takes them.")
    return X.astype(np.float64, copy=False)


def _read_weights(weights: Any, name: str, n_rows: int) -> np.ndarray:
    array = as_array(weights, name)
    if array.shape != (n_rows,):
        raise ValueError(f"{name} must have shape ({n_rows},); got {array.shape}.")
    return read_numbers(array, name)
