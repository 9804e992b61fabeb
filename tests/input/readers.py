"""The smallest estimators that the base class can carry, so that input is tested on its own."""

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import pairwise_distances_argmin

from skstump._estimators.base import Estimator, view
from skstump._model import Link, Model, Term
from skstump.steps import StepModel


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
        link = Link(classes=training.classes)
        offset = np.zeros(link.n_classes if link.n_classes > 2 else 1)
        if training.schema is None:  # a model without a schema has exactly one term
            term = Term(StepModel(offset.squeeze(), [], (), 0))
            model = Model.of(training, [term], link, features=np.zeros((0, 1)))
        else:
            model = Model.of(training, [], link, offset=offset)
        self._adopt(model, training)
        return self

    @property
    def training_(self):
        return self.history_

    def _read(self, X):
        return self.fitted_.read(X, type(self).__name__)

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
    classes_ = view("fitted_.link.classes")


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def fit(X, sample_weight=None, **parameters):
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    return Regressor(**parameters).fit(X, np.zeros(n_rows), sample_weight)
