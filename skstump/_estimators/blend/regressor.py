"""The blend for regression."""

from typing import Any

import numpy as np

from skstump._estimators.base import view
from skstump._estimators.blend.base import BlendedForest
from skstump._estimators.heads import QuantileMixin
from skstump._estimators.out_of_bag import OutOfBag
from skstump._input import TrainingSet
from skstump._learners.blend import Blended, BlendSettings, calibrate_blend
from skstump._model import Link
from skstump._model.intervals import check_levels


class BlendedForestRegressor(QuantileMixin, BlendedForest):
    """The most accurate regressor here, with nothing to tune.

    It fits boosted stumps, boosted trees and two forests whose trees also split on sums of columns.
    It weighs them by how well they predict rows that they left out, so no rows are held back.
    Predictions stay within the range of the training targets.

    Parameters
    ----------
    n_estimators : int, default=120
        The most trees in each fold of the boosted trees. The other members, the time and the size
        grow in proportion. More may help a little where the target has little noise.
    quantiles : float or array-like of float, optional
        What `predict` gives in place of the mean, for searches and `cross_val_predict`.
    categorical_features : "from_dtype", or names, indices or a mask, default="from_dtype"
        Columns to split as unordered categories, besides strings and categorical types.
    derive_features : bool, default=True
        Whether a date also gives its weekday, day and time, and free text a score of its words.
    time_feature : str, int or None, default="auto"
        The column of dates or numbers that tells the time; "auto" is the date that runs latest. A
        few small fits on the past then give `forward_score_`, and calibrate for later rows.
    monotonic_cst : array-like or dict, optional
        For each column, +1 if the prediction may only rise with it, -1 if it may only fall, else 0.
    cv : int, splitter, iterable of splits or "auto", default="auto"
        The folds that decide the rounds and the members' weights. "auto" is five, or three from
        10,000 rows. Every row trains the model, whatever the splits.
    n_jobs : int or None, default=-1
        The number of threads; -1 is all cores. It never changes the result.
    random_state : int, str, RandomState or None, default=0
    verbose : int, default=0
        1 shows progress.

    Attributes
    ----------
    members_ : dict of str to float
        The weight of each member that was kept.
    oob_prediction_ : ndarray of shape (n_samples,)
        Each training row's prediction by the trees that left it out; NaN if its weight is 0.
    oob_score_ : float
        Its R².
    forward_score_ : float
        With a `time_feature`, the score to expect on later rows.
    feature_importances_ : ndarray of shape (n_features,)
        Shares of the decrease in that squared error.
    intercept_ : float
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from skstump import BlendedForestRegressor
    >>> X, y = make_friedman1(1000, noise=1, random_state=0)
    >>> model = BlendedForestRegressor().fit(X, y)
    >>> round(model.oob_score_, 1)
    0.9
    >>> model.predict_interval(X[:3], coverage=0.9).shape
    (3, 2)
    """

    target_range_ = view("fitted_.link.bounds")

    def __init__(
        self,
        n_estimators: int = 120,
        *,
        quantiles: Any = None,
        categorical_features: Any = "from_dtype",
        derive_features: bool = True,
        time_feature: str | int | None = "auto",
        monotonic_cst: Any = None,
        cv: Any = "auto",
        n_jobs: int | None = -1,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.quantiles = quantiles
        self.categorical_features = categorical_features
        self.derive_features = derive_features
        self.time_feature = time_feature
        self.monotonic_cst = monotonic_cst
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _read_settings(self) -> BlendSettings:
        if self.quantiles is not None:
            check_levels(self.quantiles)
        return super()._read_settings()

    def _make_link(self, training: TrainingSet) -> Link:
        return Link(bounds=np.array([training.y.min(), training.y.max()]))

    def _calibrate(
        self, training: TrainingSet, link: Link, settings: BlendSettings, blended: Blended
    ) -> OutOfBag:
        prediction = link.predict(blended.held_out)
        forest, intervals = calibrate_blend(training, settings, blended, prediction)
        return OutOfBag.of(training, prediction, intervals=intervals, spread=forest)
