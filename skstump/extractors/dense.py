"""The default extractor: a table's own columns."""

from typing import Any, Self

import numpy as np

from skstump._kernels.jit import kernel
from skstump.extractors.base import NumbaFeatureExtractor


class DenseExtractor(NumbaFeatureExtractor):
    """Plain columns, drawn without replacement. A feature is `[column]`.

    The estimators recognise this extractor and rank each column once, instead of at every node.

    Attributes
    ----------
    n_features_ : int
        The number of columns.

    Examples
    --------
    >>> from skstump.extractors import DenseExtractor
    >>> DenseExtractor().fit([[1, 2, 3], [4, 5, 6]]).n_features_
    3
    """

    max_candidates = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Count the columns."""
        shape = np.shape(X)
        if len(shape) != 2 or shape[1] == 0:
            raise ValueError(f"X must have rows and at least one column; got shape {shape}.")
        self.n_features_ = shape[1]
        return self

    def sample_features(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Draw distinct columns."""
        return rng.choice(self.n_features_, min(count, self.n_features_), replace=False)[:, None]

    def prepare(self, X: Any) -> np.ndarray:
        """Return X as float64, one column after another."""
        data = np.asfortranarray(X, dtype=np.float64)
        if data.ndim != 2 or data.shape[1] != self.n_features_:
            raise ValueError(f"X must have {self.n_features_} columns; got shape {data.shape}.")
        return data

    @staticmethod
    @kernel
    def extract(data: np.ndarray, rows: np.ndarray, feature: np.ndarray, out: np.ndarray) -> None:  # type: ignore[override]
        """Copy a column's values."""
        for i in range(len(rows)):
            out[i] = data[rows[i], feature[0]]

    def describe(self, feature: np.ndarray) -> str:
        """Name a column as scikit-learn does."""
        return f"x{feature[0]}"

    def check_features(self, features: np.ndarray) -> None:
        """Refuse columns that do not exist."""
        if features.dtype.kind not in "iu" or features.shape[1] != 1:
            raise ValueError("A DenseExtractor's feature is one integer.")
        if ((features < 0) | (features >= self.n_features_)).any():
            raise ValueError(f"A feature is outside the {self.n_features_} columns.")
