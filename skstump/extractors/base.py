"""The contract that every feature extractor follows."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator


class FeatureExtractor(BaseEstimator):
    """A space of features, written in plain Python, over samples of any kind.

    A feature is a short row of numbers, such as two pixel positions. Forests draw candidates at
    each node and boosters at each round, so the space may be far too large to build. Define `fit`,
    `sample_features` and `extract`. The last two may be called from several threads at once and
    must not change the extractor.

    Attributes
    ----------
    n_features_ : int
        The size of the space, at least 1. Set by `fit`.
    max_candidates : int or None
        The most candidates drawn at once, unless the estimator's `max_features` is an int.

    Examples
    --------
    >>> import numpy as np
    >>> from skstump.extractors import FeatureExtractor
    >>> class LetterCounts(FeatureExtractor):
    ...     def fit(self, X, y=None):
    ...         self.n_features_ = 26
    ...         return self
    ...     def sample_features(self, rng, count):
    ...         return rng.permutation(26)[:count, None] + ord("a")
    ...     def extract(self, data, rows, feature):
    ...         return np.array([word.count(chr(feature[0])) for word in data[rows]], float)
    >>> letters = LetterCounts().fit(["banana", "fig"])
    >>> letters.extract(letters.prepare(["banana", "fig"]), np.arange(2), np.array([ord("a")]))
    array([3., 0.])
    """

    n_features_: int
    max_candidates: int | None = 256

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the training samples, set `n_features_`, and return the extractor."""
        raise NotImplementedError(f"{type(self).__name__} must define fit and set n_features_.")

    def sample_features(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Draw features, as a numeric array of shape (min(count, n_features_), width)."""
        raise NotImplementedError(f"{type(self).__name__} must define sample_features.")

    def extract(self, data: Any, rows: np.ndarray, feature: np.ndarray) -> Any:
        """Return one feature's value for `rows` of the prepared data; NaN is missing."""
        raise NotImplementedError(f"{type(self).__name__} must define extract.")

    def prepare(self, X: Any) -> Any:
        """Turn X into the `data` of `extract`, once a fit or prediction.

        The default is an array indexed by position: numeric if X is, else one object a sample.
        """
        if not isinstance(X, list | tuple):
            return np.asarray(X)
        samples = np.fromiter(X, dtype=object, count=len(X))
        if isinstance(X[0], str | bytes):
            return samples
        try:
            stacked = np.asarray(X)
        except ValueError:  # samples of different sizes
            return samples
        return stacked if stacked.dtype.kind in "biuf" else samples

    def describe(self, feature: np.ndarray) -> str:
        """Return a readable name for a feature."""
        return f"{type(self).__name__}({', '.join(map(str, np.asarray(feature).tolist()))})"

    def check_features(self, features: np.ndarray) -> None:
        """Raise ValueError if rows of `features`, read from a saved model, are not in this space.

        Only an extractor that reads memory without bounds checks needs to define this.
        """


class NumbaFeatureExtractor(FeatureExtractor):
    """A feature extractor that runs at native speed, without the GIL.

    `extract(data, rows, feature, out)` is a static, jitted function that writes the value of
    `rows[i]` to `out[i]`. `prepare` must return a numeric array, or a tuple of arrays and numbers.
    Indices are checked, unless the function is compiled with `boundscheck=False`.

    Examples
    --------
    >>> import numba, numpy as np
    >>> from skstump.extractors import NumbaFeatureExtractor
    >>> class Products(NumbaFeatureExtractor):
    ...     def fit(self, X, y=None):
    ...         self.n_columns_ = np.shape(X)[1]
    ...         self.n_features_ = self.n_columns_**2
    ...         return self
    ...     def sample_features(self, rng, count):
    ...         return rng.integers(self.n_columns_, size=(min(count, self.n_features_), 2))
    ...     @staticmethod
    ...     @numba.njit
    ...     def extract(data, rows, feature, out):
    ...         for i, row in enumerate(rows):
    ...             out[i] = data[row, feature[0]] * data[row, feature[1]]
    >>> Products().fit(np.ones((5, 3))).n_features_
    9
    """

    @staticmethod
    def extract(data: Any, rows: np.ndarray, feature: np.ndarray, out: np.ndarray) -> None:  # type: ignore[override]
        """Write one feature's value for `rows` of the prepared data to `out`; NaN is missing."""
        raise NotImplementedError("A NumbaFeatureExtractor must define extract.")
