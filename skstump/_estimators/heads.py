"""What classifiers and regressors predict, whatever their family.

Every estimator but those of survival has `Classifier` or `Regressor`. The mixins add what only some
families can offer.
"""

from typing import Any, ClassVar

import numpy as np
import sklearn
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from skstump._estimators.base import Estimator, view
from skstump._estimators.out_of_bag import OutOfBag
from skstump._input.parameters import check_flag, check_real
from skstump._model.intervals import check_levels


class Classifier(ClassifierMixin, Estimator):
    classes_ = view("fitted_.link.classes")

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each sample; of several, the first."""
        model = self.fitted_
        link: Any = model.link
        scores = model.scores(model.read(X, type(self).__name__), self.n_jobs)
        return link.classes.take(link.choose(scores))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class, in the order of `classes_`.

        A booster's or a blend's is never 0.

        Parameters
        ----------
        X : table or sequence of samples

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        model = self.fitted_
        scores = model.scores(model.read(X, type(self).__name__), self.n_jobs)
        return model.link.probabilities(scores, self.n_jobs)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of `predict_proba`."""
        probabilities = self.predict_proba(X)
        if self.fitted_.link.loss is not None:  # none is 0, and one row would notice `errstate`
            return np.log(probabilities)
        with np.errstate(divide="ignore"):
            return np.log(probabilities)


class Regressor(RegressorMixin, Estimator):
    def predict(self, X: Any) -> np.ndarray:
        """Return the predicted targets."""
        model = self.fitted_
        return model.link.predict(model.scores(model.read(X, type(self).__name__), self.n_jobs))

    def __sklearn_tags__(self) -> Tags:
        tags, loss = super().__sklearn_tags__(), getattr(self, "loss", None)
        is_named = isinstance(loss, str) and loss in ("poisson", "gamma", "tweedie")
        tags.target_tags.positive_only = is_named or getattr(loss, "link", None) == "log"
        return tags


class DecisionMixin(Classifier):
    """For a classifier whose scores come from a loss, and not from votes."""

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the log-odds of `classes_[1]`, or a score for each of more than two classes.

        Returns
        -------
        ndarray of shape (n_samples,), or (n_samples, n_classes) for more than two classes
        """
        model = self.fitted_
        return model.link.decide(model.scores(model.read(X, type(self).__name__), self.n_jobs))


class OutOfBagMixin(Estimator):
    """For an estimator whose history has `out_of_bag` results, or the reason why there are none."""

    time_feature: Any

    @property
    def forward_score_(self) -> float:
        """R² or accuracy of a few small fits on the rows that followed theirs in `time_feature`."""
        if isinstance(forward := self._out_of_bag("forward_score_").forward, str):
            raise AttributeError(f"forward_score_ is not available, because {forward}.")
        return forward.score

    @property
    def oob_score_(self) -> float:
        """R² or accuracy on the rows that were ever out of bag, by their `sample_weight`."""
        return self._out_of_bag("oob_score_").score

    def _out_of_bag(self, wanted: str, error: type[Exception] = AttributeError) -> OutOfBag:
        if isinstance(results := self.history_.out_of_bag, str):
            raise error(f"{wanted} is not available, because {results}.")
        return results


class SetMixin(OutOfBagMixin, Classifier):
    """Sets of classes, calibrated out of bag."""

    def predict_set(self, X: Any, coverage: float = 0.9, by_class: bool = True) -> np.ndarray:
        """Return sets of classes that hold the true one as often as asked, within each class.

        They are calibrated on out-of-bag rows. None is empty, so where the most probable class is
        nearly always right, they cover more than asked. Rows that are later than the training rows
        get the classes that forward tests call for too.

        Parameters
        ----------
        X : table or sequence of samples
        coverage : float, default=0.9
            The share of new rows whose set should hold their class.
        by_class : bool, default=True
            If True, that share holds within each class that has enough rows, such as 9 for 0.9,
            and a set may lack the most probable class. False gives the smallest sets. They always
            have that class, but cover only on average, and may never hold a rare one. A file saved
            by 0.2.0 gives only those.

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
        rows, by_class = (
            fitted.fitted_.read(X, type(self).__name__),
            check_flag("by_class", by_class),
        )
        results = fitted._out_of_bag("predict_set", ValueError)
        return results.sets(fitted.fitted_, rows, coverage, by_class, self.n_jobs)

    @property
    def oob_decision_function_(self) -> np.ndarray:
        """Each training row's probabilities by the trees that left it out; NaN if none did."""
        results = self._out_of_bag("oob_decision_function_")
        return results.for_given_rows(results.prediction)


class QuantileMixin(OutOfBagMixin, Regressor):
    """Quantiles and intervals, calibrated out of bag."""

    # Under metadata routing, a Pipeline would otherwise refuse the keyword.
    __metadata_request__predict: ClassVar = {"quantiles": True}

    quantiles: Any

    def predict(self, X: Any, quantiles: Any = None) -> np.ndarray:
        """Predict the mean of the target, or its quantiles.

        Parameters
        ----------
        X : table or sequence of samples
        quantiles : float or array-like of float, optional
            Levels strictly between 0 and 1. They are calibrated on out-of-bag rows, or for later
            rows on forward tests, and never cross. By default, those given to the constructor.

        Returns
        -------
        ndarray of shape (n_samples,), (n_samples, n_outputs) or (n_samples, n_quantiles)
        """
        quantiles = self.quantiles if quantiles is None else quantiles
        if quantiles is None:
            return Regressor.predict(self, X)
        fitted = self._snapshot()
        rows, levels = fitted.fitted_.read(X, type(self).__name__), check_levels(quantiles)
        results = fitted._out_of_bag("A quantile or interval", ValueError)
        predicted = results.quantiles(fitted.fitted_, rows, levels.ravel(), self.n_jobs)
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
        predicted = Regressor.predict(self, X)
        return sklearn.metrics.r2_score(y, predicted, sample_weight=sample_weight)

    @property
    def oob_prediction_(self) -> np.ndarray:
        """Each training row's prediction by the trees that left it out; NaN if none did."""
        results = self._out_of_bag("oob_prediction_")
        return results.for_given_rows(results.prediction)
