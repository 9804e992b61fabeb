"""Breiman's random forest for classification."""

from typing import Any

from skstump._estimators.forest.base import BreimanForest
from skstump._estimators.heads import SetMixin


class BreimanForestClassifier(SetMixin, BreimanForest):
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
        self.class_weight = class_weight
        self.categorical_features = categorical_features
        self.derive_features = derive_features
        self.time_feature = time_feature
        self.monotonic_cst = monotonic_cst
        self.feature_extractor = feature_extractor
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
