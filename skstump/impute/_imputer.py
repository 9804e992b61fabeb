"""The transformer: its parameters, and the stages of fitting and filling."""

import warnings
from typing import Any, Self

from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skstump._estimators.base import describe_input
from skstump._input.names import label
from skstump._input.parameters import check_flag, check_integer, count_features
from skstump._input.tables import open_table
from skstump._learners.forest import ForestSettings
from skstump._parallel import count_threads
from skstump._random import draw_seed
from skstump.impute.fitted import Imputation


class ForestImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fill each gap with a random forest's prediction from the row's other columns (missForest).

    It fills numbers, levels, dates and durations, and returns the container and the dtypes that it
    was given. A value that is present never changes. A column that has no value in `fit` is left as
    it is, with a warning.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees for each column.
    max_features : int, float, "sqrt", "log2" or None, default=0.5
        How many of the other columns a node draws.
    min_samples_leaf : int, default=1
        The fewest draws in a leaf. Raise it for a smaller, quicker model of a long table.
    skip_complete : bool, default=False
        Whether a column without gaps in `fit` goes without a forest, which saves time on a wide
        table. Its gaps in new rows then get its median, or its commonest level.
    categorical_features : "from_dtype", or names, indices or a mask, default="from_dtype"
        Columns to fill with one of their values, besides strings and categorical types.
    n_jobs : int or None, default=-1
        The number of threads; -1 is all cores. It never changes the result.
    random_state : int, str, RandomState or None, default=0

    Attributes
    ----------
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> import pandas as pd
    >>> from skstump.impute import ForestImputer
    >>> pets = pd.DataFrame({"kind": ["cat", "hen"] * 20, "legs": [4, 2] * 20})
    >>> imputer = ForestImputer().fit(pets)
    >>> imputer.transform([{"kind": "hen", "legs": None}, {"kind": None, "legs": 4}])
    [{'kind': 'hen', 'legs': 2}, {'kind': 'cat', 'legs': 4}]
    """

    fitted_: Imputation

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_features: float | str | None = 0.5,
        min_samples_leaf: int = 1,
        skip_complete: bool = False,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = -1,
        random_state: Any = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.skip_complete = skip_complete
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Grow a forest for each column.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        count_features(self.max_features, 1)
        count_threads(self.n_jobs)
        settings = ForestSettings(
            check_integer("n_estimators", self.n_estimators, 1, 2**26),
            draw_seed(self.random_state),
            self.n_jobs,
            self.max_features,
            check_integer("min_samples_leaf", self.min_samples_leaf, 1),
            bootstrap=True,
        )
        skips = check_flag("skip_complete", self.skip_complete)
        fitted = Imputation.of(open_table(X), self.categorical_features, settings, skips)
        columns = fitted.schema.columns
        if empty := [label(fitted.names, j) for j, c in enumerate(columns) if c.kind == "empty"]:
            warnings.warn(
                f"These columns of X have no values, so their gaps stay: {', '.join(empty[:10])}.",
                stacklevel=2,
            )
        state = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        self.__dict__ = state | describe_input(fitted) | {"fitted_": fitted}
        return self

    def transform(self, X: Any) -> Any:
        """Return a copy of X with its gaps filled. A list of lists comes back as an array.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        table of shape (n_samples, n_features)
            A dtype changes only where it cannot hold what is filled in: a categorical may gain a
            level, and a column with no values may get another type.
        """
        check_is_fitted(self)
        return self.fitted_.fill(X, type(self).__name__, self.n_jobs)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
