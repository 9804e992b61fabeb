"""The smallest estimators that the base class can carry, so that input is tested on its own."""

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import pairwise_distances_argmin

from skstump._estimators.base import Estimator


class Nearest(Estimator):
    """Predicts the target of the nearest training row."""

    def __init__(
        self,
        categorical_features="from_dtype",
        monotonic_cst=None,
        feature_extractor=None,
    ):
        self.categorical_features = categorical_features
        self.monotonic_cst = monotonic_cst
        self.feature_extractor = feature_extractor

    def fit(self, X, y, sample_weight=None, groups=None):
        training = self._read_training(X, y, sample_weight, groups)
        self._adopt(training, training_=training)
        return self

    def predict(self, X):
        rows = np.nan_to_num(dense(self._read(X)))
        known = np.nan_to_num(dense(self.training_.X))
        y = self.training_.y[pairwise_distances_argmin(rows, known)]
        return y if self.training_.classes is None else self.classes_[y]


class Regressor(RegressorMixin, Nearest):
    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class Classifier(ClassifierMixin, Nearest):
    pass


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def fit(X, sample_weight=None, **parameters):
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    return Regressor(**parameters).fit(X, np.zeros(n_rows), sample_weight)
