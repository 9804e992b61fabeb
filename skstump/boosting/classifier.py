"""Boosted stumps for classification."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special
from sklearn.base import ClassifierMixin

from skstump._input import TrainingSet
from skstump._kernels.boosting.lookup import softmax
from skstump.boosting._booster import StumpBooster
from skstump.boosting._objective import CERTAINTY, Objective, classification
from skstump.losses import Exponential, Huber, LogLoss, Loss, Poisson, Quantile, SquaredError

#: Links under which the score is already the log-odds.
_LOG_ODDS_LINKS = (LogLoss.inverse_link, Exponential.inverse_link, Loss.inverse_link)


class StumpBoostClassifier(ClassifierMixin, StumpBooster):
    """Boosted decision stumps for classification."""

    def __init__(
        self,
        n_estimators: int | str = "auto",
        *,
        learning_rate: float | str = "auto",
        loss: str | Loss = "log_loss",
        algorithm: str = "real",
        min_samples_leaf: int = 5,
        l2_regularization: float | str = "auto",
        subsample: float | str = "auto",
        max_features: int | float | str | None = "auto",
        max_bins: int | None = None,
        class_weight: Any = None,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        feature_extractor: Any = None,
        cv: Any = 5,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.loss = loss
        self.algorithm = algorithm
        self.min_samples_leaf = min_samples_leaf
        self.l2_regularization = l2_regularization
        self.subsample = subsample
        self.max_features = max_features
        self.max_bins = max_bins
        self.class_weight = class_weight
        self.categorical_features = categorical_features
        self.monotonic_cst = monotonic_cst
        self.feature_extractor = feature_extractor
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the log-odds of `classes_[1]`, or a score for each of more than two classes."""
        return self._decide(self._raw_scores(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class, in the order of `classes_`."""
        return self._probabilities(self._raw_scores(X))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class."""
        return self._labels(self._raw_scores(X))

    def staged_decision_function(self, X: Any) -> Iterator[np.ndarray]:
        """Yield `decision_function` after each round."""
        yield from map(self._decide, self._staged_scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        """Yield `predict_proba` after each round."""
        yield from map(self._probabilities, self._staged_scores(X))

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield `predict` after each round."""
        yield from map(self._labels, self._staged_scores(X))

    def _decide(self, scores: np.ndarray) -> np.ndarray:
        if type(self.loss_).inverse_link in _LOG_ODDS_LINKS or len(self.classes_) == 1:
            return scores
        shares = np.asarray(self.loss_.inverse_link(scores.ravel()), np.float64)
        if shares.shape != (scores.size,) or np.isnan(shares).any():
            name = type(self.loss_).__name__
            raise ValueError(f"{name}.inverse_link must return one probability a row.")
        return special.logit(shares.clip(0, 1)).clip(-CERTAINTY, CERTAINTY).reshape(scores.shape)

    def _probabilities(self, scores: np.ndarray) -> np.ndarray:
        n_classes = len(self.classes_)
        if n_classes == 1:
            return np.ones((len(scores), 1))
        if type(self.loss_) is not LogLoss:
            scores = self._decide(scores)
            if n_classes > 2:  # each class was fitted against the rest
                scores = special.log_expit(scores)
        shares = np.empty((len(scores), n_classes))
        softmax(scores.ravel(), shares)
        return shares

    def _labels(self, scores: np.ndarray) -> np.ndarray:
        scores = self._decide(scores)
        return self.classes_.take(scores > 0.0 if scores.ndim == 1 else scores.argmax(axis=1))

    def _make_loss(self) -> Loss:
        if type(self.loss) in (SquaredError, Huber, Quantile, Poisson):
            raise ValueError(f"loss must be for classification; got {self.loss!r}.")
        return self._choose_loss({"log_loss": LogLoss, "exponential": Exponential})

    def _make_objective(self, loss: Loss, training: TrainingSet, weights: np.ndarray) -> Objective:
        assert training.classes is not None
        return classification(loss, training.y, weights, len(training.classes))
