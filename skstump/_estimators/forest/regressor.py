"""Breiman's random forest for regression."""

from typing import Any

from sklearn.utils import Tags

from skstump._estimators.forest.base import BreimanForest
from skstump._estimators.heads import QuantileMixin


class BreimanForestRegressor(QuantileMixin, BreimanForest):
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
        of the rows. From 5 up, no row is drawn often enough to fill a leaf alone.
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
    derive_features : bool, default=True
        Whether a date also gives its weekday, day and time, and free text a score of its words.
    time_feature : str, int or None, default="auto"
        The column of dates or numbers that tells the time; "auto" is the date that runs latest. A
        few small fits on the past then give `forward_score_`, and calibrate for later rows.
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
    forward_score_ : float
        With a `time_feature`, the score to expect on later rows.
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
        derive_features: bool = True,
        time_feature: str | int | None = "auto",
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
        self.derive_features = derive_features
        self.time_feature = time_feature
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
