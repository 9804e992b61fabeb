"""The blend for classification."""

from typing import Any

import numpy as np
from scipy import special
from sklearn.base import ClassifierMixin

from skstump._estimators.blend.base import BlendedForest, Result, drop_single_output
from skstump._estimators.out_of_bag import spread_over
from skstump._input import TrainingSet
from skstump._model.sets import SetCalibration, calibrate_sets

#: No class's score counts as further below the best, so no probability rounds to 0 or 1.
WIDEST_GAP = 35.0


class BlendedForestClassifier(ClassifierMixin, BlendedForest):
    """The most accurate classifier here, with calibrated probabilities and nothing to tune.

    It fits boosted stumps, boosted trees and a forest whose trees also split on sums of columns.
    It weighs them by how well they predict rows that they left out, so no rows are held back.

    Parameters
    ----------
    n_estimators : int, default=120
        The most trees in each fold of the boosted trees. The other members, the time and the size
        grow in proportion. More may help a little where the classes hardly overlap.
    class_weight : dict or "balanced", optional
        Multiplies the loss of each class's rows. The probabilities are then those of a population
        with the classes in these proportions.
    categorical_features : "from_dtype", or names, indices or a mask, default="from_dtype"
        Columns to split as unordered categories, besides strings and categorical types.
    monotonic_cst : array-like or dict, optional
        For two classes. For each column, +1 if the probability of the second may only rise with it,
        -1 if it may only fall, else 0.
    n_jobs : int or None, default=-1
        The number of threads; -1 is all cores. It never changes the result.
    random_state : int, str, RandomState or None, default=0
    verbose : int, default=0
        1 shows progress.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    members_ : dict of str to float
        The weight of each member that was kept.
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)
        Each training row's probabilities from the trees that left it out; NaN if its weight is 0.
    oob_score_ : float
        Their accuracy.
    feature_importances_ : ndarray of shape (n_features,)
        Shares of the decrease in their log loss.
    intercept_ : float or ndarray of shape (n_classes,)
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skstump import BlendedForestClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = BlendedForestClassifier().fit(X, y)
    >>> model.oob_score_ > 0.9
    True
    >>> model.predict_set(X[:1], coverage=0.95)
    array([[ True, False, False]])
    """

    oob_decision_function_: np.ndarray
    calibration_: SetCalibration

    def __init__(
        self,
        n_estimators: int = 120,
        *,
        class_weight: Any = None,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.class_weight = class_weight
        self.categorical_features = categorical_features
        self.monotonic_cst = monotonic_cst
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def decision_function(self, X: Any) -> np.ndarray:
        """Return raw scores: the log-odds of the second of two classes, or one for each class.

        Returns
        -------
        ndarray of shape (n_samples,), or (n_samples, n_classes) for more than two classes
        """
        return drop_single_output(self._snapshot()._raw_scores(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class, which is never 0.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        fitted = self._snapshot()
        return _to_probabilities(fitted._raw_scores(X), len(fitted.classes_))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's most probable class."""
        fitted = self._snapshot()
        best = fitted.predict_proba(X).argmax(axis=1)
        return fitted.classes_[best]

    def predict_set(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Return the smallest sets of classes that hold the true one as often as asked.

        A set always has the most probable class. So if that alone is right more often than
        `coverage`, the sets are too. They are calibrated on out-of-bag rows.

        Parameters
        ----------
        X : table
        coverage : float, default=0.9
            The share of new rows whose set should hold their class.

        Returns
        -------
        ndarray of bool, shape (n_samples, n_classes)
        """
        fitted = self._snapshot()
        probabilities = fitted.predict_proba(X)
        return fitted.calibration_.predict(probabilities, coverage)

    def _calibrate(self, training: TrainingSet, result: Result) -> dict[str, Any]:
        assert training.classes is not None
        y, weights = training.y, training.sample_weights
        probabilities = _to_probabilities(result.held_out, len(training.classes))
        by_given_row = spread_over(probabilities, training.kept, training.n_given, np.nan)
        return {
            "oob_decision_function_": by_given_row,
            "oob_score_": float(np.average(probabilities.argmax(axis=1) == y, weights=weights)),
            "calibration_": calibrate_sets(probabilities, y, weights),
        }


def _to_probabilities(scores: np.ndarray, n_classes: int) -> np.ndarray:
    if n_classes == 2:
        scores = scores * [0.0, 1.0]
    floor = scores.max(axis=1, keepdims=True) - WIDEST_GAP
    return special.softmax(np.maximum(scores, floor), axis=1)
