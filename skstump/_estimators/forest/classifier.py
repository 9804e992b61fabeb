"""Breiman's random forest for classification."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from skstump._estimators.forest.base import BreimanForest
from skstump._learners.forest.bagging import Bagging
from skstump._model.sets import calibrate_sets
from skstump._model.votes import Votes


class BreimanForestClassifier(ClassifierMixin, BreimanForest):
    """A random forest for classification, with exact Gini splits.

    It grows trees as `BreimanForestRegressor` does, and shares its parameters and attributes but
    for those below. A probability is the mean, over the trees, of the class's share of the leaf.

    Parameters
    ----------
    max_features : int, float, "sqrt", "log2" or None, default="sqrt"
    min_samples_leaf : int or float, default=1
    class_weight : dict, "balanced" or "balanced_subsample", optional
        Multiplies the weight of each class's rows. Both words give every class the same total. A
        tree keeps fewer of a light class's rows, so a heavy class is predicted more often.
    monotonic_cst : array-like or dict, optional
        For two classes: +1 if the probability of `classes_[1]` may only rise with a column.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)
        Probabilities from the trees that did not draw each row; NaN if there are none.
    oob_score_ : float
        Their accuracy. Like `score`, it takes no account of `class_weight`.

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
        fitted = self._snapshot()
        X = fitted._read(X)
        return _probabilities(fitted.forest_.walker.mean(X, self.n_jobs), fitted.classes_)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each sample; of several, the first."""
        fitted = self._snapshot()
        X = fitted._read(X)
        return fitted.classes_.take(most_probable(fitted.forest_.walker.mean(X, self.n_jobs)))

    def predict_set(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Return the smallest sets of classes that hold the true one as often as asked.

        A set always has the most probable class. So if that alone is right more often than
        `coverage`, the sets are too. They are calibrated on out-of-bag rows.

        Parameters
        ----------
        X : table or sequence of samples
        coverage : float, default=0.9
            The share of new rows whose set should hold their class.

        Returns
        -------
        ndarray of bool, shape (n_samples, n_classes)

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from skstump import BreimanForestClassifier
        >>> X, y = load_iris(return_X_y=True)
        >>> BreimanForestClassifier(200).fit(X, y).predict_set(X[:1], coverage=0.95)
        array([[ True, False, False]])
        """
        fitted = self._snapshot()
        probabilities = fitted.predict_proba(X)
        calibration = fitted._out_of_bag("predict_set", ValueError).calibration
        if calibration is None:
            raise ValueError("This forest was saved before it could predict sets. Fit it again.")
        return calibration.predict(probabilities, coverage)

    @property
    def oob_decision_function_(self) -> np.ndarray:
        """Each training row's probabilities by the trees that left it out; NaN if none did."""
        fitted = self._snapshot()
        prediction = fitted._out_of_bag("oob_decision_function_").prediction
        return fitted._for_given_rows(_probabilities(prediction, fitted.classes_), np.nan)

    def _calibrate(
        self, bagging: Bagging, stages: list[Votes], prediction: np.ndarray | None
    ) -> Any:
        training = bagging.training
        probabilities = _probabilities(stages[0].mean, training.classes)
        return calibrate_sets(probabilities, training.y, training.sample_weights)

    def _score_rows(
        self, y: np.ndarray, prediction: np.ndarray, weights: np.ndarray | None
    ) -> float:
        return float(np.average(most_probable(prediction) == y, weights=weights))


def _probabilities(prediction: np.ndarray, classes: Any) -> np.ndarray:
    if prediction.ndim == 2:
        return prediction
    both = np.empty((len(prediction), 2))
    both[:, 0], both[:, 1] = 1.0 - prediction, prediction
    return both[:, : len(classes)]


def most_probable(prediction: np.ndarray) -> np.ndarray:
    """Return class codes from a forest's output, which for two classes is one probability."""
    return prediction.argmax(axis=1) if prediction.ndim == 2 else (prediction > 0.5).view(np.int8)
