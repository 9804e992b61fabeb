"""Breiman's random forest for classification."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from skstump.forest._base import BreimanForest


class BreimanForestClassifier(ClassifierMixin, BreimanForest):
    """A random forest for classification, with exact Gini splits.

    It grows trees as `BreimanForestRegressor` does, and shares its parameters and attributes but
    for those below. A probability is the mean, over the trees, of the class's share of the leaf.

    Parameters
    ----------
    max_features : int, float, "sqrt", "log2" or None, default="sqrt"
    min_samples_leaf : int or float, default=1
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows.
    monotonic_cst : array-like or dict, optional
        For two classes: +1 if the probability of `classes_[1]` may only rise with a column.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)
        Probabilities from the trees that did not draw each row; NaN if there are none.
    oob_score_ : float
        Their accuracy.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skstump import BreimanForestClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> forest = BreimanForestClassifier().fit(X, y)
    >>> forest.oob_score_ > 0.95
    True
    """

    def __init__(
        self,
        n_estimators: int = 1000,
        *,
        max_features: float | str | None = "sqrt",
        min_samples_leaf: float = 1,
        min_samples_split: float = 2,
        min_weight_fraction_leaf: float = 0.0,
        max_depth: int | None = None,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool = True,
        class_weight: Any = None,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        feature_extractor: Any = None,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.min_samples_split = min_samples_split
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_depth = max_depth
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.oob_score = oob_score
        self.class_weight = class_weight
        self.categorical_features = categorical_features
        self.monotonic_cst = monotonic_cst
        self.feature_extractor = feature_extractor
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class.

        Parameters
        ----------
        X : table or sequence of samples

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        X = self._read(X)
        return self._probabilities(self.forest_._walker.mean(X, self.n_jobs))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each sample; of several, the first."""
        X = self._read(X)
        return self.classes_.take(most_probable(self.forest_._walker.mean(X, self.n_jobs)))

    @property
    def oob_decision_function_(self) -> np.ndarray:
        """Each training row's probabilities by the trees that left it out; NaN if none did."""
        prediction = self._out_of_bag("oob_decision_function_").prediction
        return self._for_given_rows(self._probabilities(prediction), np.nan)

    def _probabilities(self, prediction: np.ndarray) -> np.ndarray:
        if prediction.ndim == 2:
            return prediction
        both = np.empty((len(prediction), 2))
        both[:, 0], both[:, 1] = 1.0 - prediction, prediction
        return both[:, : len(self.classes_)]

    def _score_rows(
        self, y: np.ndarray, prediction: np.ndarray, weights: np.ndarray | None
    ) -> float:
        return float(np.average(most_probable(prediction) == y, weights=weights))


def most_probable(prediction: np.ndarray) -> np.ndarray:
    """Return class codes from a forest's output, which for two classes is one probability."""
    return prediction.argmax(axis=1) if prediction.ndim == 2 else (prediction > 0.5).view(np.int8)
