"""Breiman's random forest for regression."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from skstump._estimators.forest.base import BreimanForest, FittedForest
from skstump._estimators.out_of_bag import r_squared
from skstump._input.parameters import check_real
from skstump._learners.forest.bagging import Bagging
from skstump._learners.forest.calibration import calibrate
from skstump._learners.forest.settings import check_levels
from skstump._model.votes import Votes


class QuantileMixin(RegressorMixin):
    """The methods of a regressor that has `_mean` and `_quantiles`, for rows that are read."""

    # Under metadata routing, a Pipeline would otherwise refuse the keyword.
    __metadata_request__predict: ClassVar = {"quantiles": True}

    quantiles: Any
    _snapshot: Callable[[], Any]

    def predict(self, X: Any, quantiles: Any = None) -> np.ndarray:
        """Predict the mean of the target, or its quantiles.

        Parameters
        ----------
        X : table or sequence of samples
        quantiles : float or array-like of float, optional
            Levels strictly between 0 and 1. They are calibrated on out-of-bag rows and never cross.
            By default, those given to the constructor.

        Returns
        -------
        ndarray of shape (n_samples,), (n_samples, n_outputs) or (n_samples, n_quantiles)
        """
        fitted = self._snapshot()
        X = fitted._read(X)
        quantiles = self.quantiles if quantiles is None else quantiles
        if quantiles is None:
            return fitted._mean(X)
        levels = check_levels(quantiles)
        predicted = fitted._quantiles(X, levels.ravel())
        return predicted if levels.ndim else predicted[:, 0]

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Predict a range for each target, wider where the noise is larger.

        Parameters
        ----------
        X : table or sequence of samples
        coverage : float, default=0.9
            The share of new targets that should fall inside. As many fall below as above.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and upper ends.
        """
        tail = (1 - check_real("coverage", coverage, 0, 1, closed="neither")) / 2
        return self.predict(X, quantiles=[tail, 1 - tail])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the R² of `predict`, or of the mean if `quantiles` lists several."""
        if np.size(self.quantiles) == 1:
            return super().score(X, y, sample_weight)
        fitted = self._snapshot()
        return r2_score(y, fitted._mean(fitted._read(X)), sample_weight=sample_weight)


class ForestRegressor(QuantileMixin, FittedForest):
    """What both regression forests predict."""

    @property
    def oob_prediction_(self) -> np.ndarray:
        """Each training row's prediction by the trees that left it out; NaN if none did."""
        fitted = self._snapshot()
        return fitted._for_given_rows(fitted._out_of_bag("oob_prediction_").prediction, np.nan)

    def _mean(self, X: Any) -> np.ndarray:
        return self.forest_.walker.mean(X, self.n_jobs)

    def _quantiles(self, X: Any, levels: np.ndarray) -> np.ndarray:
        calibration = self._out_of_bag("A quantile or interval", ValueError).calibration
        if calibration is None:
            raise ValueError("Quantiles and intervals need a target of one column.")
        mean = self._mean(X) if calibration.outer_tail else None
        return calibration.predict(self.forest_, X, levels, self.n_jobs, mean)

    def _calibrate(
        self, bagging: Bagging, stages: list[Votes], prediction: np.ndarray | None
    ) -> Any:
        return calibrate(bagging, stages, prediction) if bagging.training.y.ndim == 1 else None

    def _score_rows(
        self, y: np.ndarray, prediction: np.ndarray, weights: np.ndarray | None
    ) -> float:
        return r_squared(y, prediction, weights)


class BreimanForestRegressor(ForestRegressor, BreimanForest):
    """A random forest for regression, with exact splits and Breiman's defaults.

    Each tree is grown on a bootstrap sample. Each node draws features afresh and takes the split of
    least squared error among them. The prediction is the mean of the trees. Several outputs
    count alike, whatever their units.

    Parameters
    ----------
    n_estimators : int, default=1000
        The number of trees.
    max_features : int, float, "sqrt", "log2" or None, default=1/3
        How many features a node draws. A fraction rounds to nearest; None is all. If none of them
        can split the node, it keeps drawing.
    min_samples_leaf : int or float, default=5
        The fewest draws in a leaf; a row that was drawn twice counts twice. A float is a fraction
        of the rows.
    min_samples_split : int or float, default=2
        The fewest draws in a node that is split.
    min_weight_fraction_leaf : float, default=0.0
        The least share of a tree's weight in a leaf.
    max_depth : int, optional
    bootstrap : bool, default=True
        Whether rows are drawn with replacement.
    max_samples : int or float, optional
        How many rows, or groups, a tree draws; by default as many as there are.
    oob_score : bool, default=True
        Whether to predict the training rows out of bag. Intervals and quantiles need this.
    quantiles : float or array-like of float, optional
        What `predict` gives in place of the mean, for searches and `cross_val_predict`.
    categorical_features : "from_dtype", or names, indices or a mask, default="from_dtype"
        Columns to split as unordered categories, besides strings and categorical types.
    monotonic_cst : array-like or dict, optional
        For each column, +1 if the prediction may only rise with it, -1 if it may only fall, else 0.
    feature_extractor : FeatureExtractor, optional
        Computes features on demand, in place of X's columns.
    warm_start : bool, default=False
        Whether `fit` keeps the trees it has and grows only the rest.
    n_jobs : int or None, default=-1
        The number of threads; -1 is all cores. It never changes the result.
    random_state : int, str, RandomState or None, default=0
    verbose : int, default=0
        1 shows a progress bar.

    Attributes
    ----------
    forest_ : skstump.trees.Forest
    oob_prediction_ : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        The mean of the trees that did not draw each row; NaN if there are none.
    oob_score_ : float
        Its R².
    oob_counts_ : ndarray of shape (n_samples,)
        The number of those trees.
    feature_importances_ : ndarray of shape (n_features,)
        Shares of the decrease in squared error, on out-of-bag rows if there are any. With an
        extractor, one for each of `used_features_`.
    estimators_samples_ : sequence of ndarray
        Each tree's rows, drawn again on request.
    feature_extractor_ : FeatureExtractor
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skstump import BreimanForestRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> forest = BreimanForestRegressor().fit(X, y)
    >>> round(forest.oob_score_, 1)
    0.5
    >>> forest.predict_interval(X[:3], coverage=0.9).shape
    (3, 2)
    """

    def __init__(
        self,
        n_estimators: int = 1000,
        *,
        max_features: float | str | None = 1 / 3,
        min_samples_leaf: float = 5,
        min_samples_split: float = 2,
        min_weight_fraction_leaf: float = 0.0,
        max_depth: int | None = None,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool = True,
        quantiles: Any = None,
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
        self.quantiles = quantiles
        self.categorical_features = categorical_features
        self.monotonic_cst = monotonic_cst
        self.feature_extractor = feature_extractor
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
