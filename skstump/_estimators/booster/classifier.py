"""Boosted stumps for classification."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from skstump._estimators.booster.base import StumpBooster
from skstump._estimators.heads import DecisionMixin
from skstump._estimators.losses import choose_loss
from skstump.losses import Exponential, LogLoss, Loss


class StumpBoostClassifier(DecisionMixin, StumpBooster):
    """Boosted decision stumps for classification: one step function for each feature.

    Parameters
    ----------
    n_estimators : int or "auto", default="auto"
        The number of rounds, each adding one stump, or one a class for more than two classes.
        "auto" stops on `X_val` if `fit` gets one, and otherwise cross-validates and averages the
        folds. On a long table its rounds add several stumps each.
        The other parameters that say "auto" follow this one.
    learning_rate : float or "auto", default="auto"
        Multiplies each stump. "auto" is 0.2 with a number of rounds.
    loss : {"log_loss", "exponential"} or skstump.losses.Loss, default="log_loss"
    algorithm : {"real", "discrete"}, default="real"
        "real" takes the stump with the best Newton gain and gives each side its own value.
        "discrete" takes the stump of `train_stump`, with opposite values from a line search.
    min_samples_leaf : int, float or "auto", default="auto"
        The fewest rows on each side of a stump, among all those given to `fit`, or that share of
        them. With `max_bins`, the fewest in each interval and each group of levels. "auto" is 2,
        or 5 with a number of rounds or with `max_bins`.
    l2_regularization : float or "auto", default="auto"
        Added to each side's sum of hessians, with weights scaled to a mean of 1. "auto" is next to
        nothing with a number of rounds.
    subsample : float or "auto", default="auto"
        The share of rows, drawn afresh each round, that choose the cut. Its values come from all
        rows. "auto" is 1.0 with a number of rounds.
    max_features : int, float, {"auto", "sqrt", "log2"} or None, default="auto"
        How many features compete in a round. "auto" is all of them with a number of rounds.
    max_bins : int, dict or None, default=None
        The most intervals, or groups of levels, for every feature or for each one named. They are
        the best few for the target, and a feature that does not help the held-out rows is left out.
    cuts : dict or None, default=None
        For each column named, the only thresholds that it may use.
    special_values : list, dict or None, default=None
        Codes such as -999, for all numeric columns or for each one named. Each gets a score of its
        own, outside the order, the bins and any constraint.
    interactions : int, "auto" or list of pairs, default=0
        Pairs of features that get a two-way table, fitted after the stumps. "auto" keeps those that
        help the held-out rows, and a number keeps at most so many of them. A list gives them by
        name or index, as in `[("age", "income")]`.
    class_weight : dict, "balanced" or None, default=None
    categorical_features : "from_dtype", or names, indices or a mask, default="from_dtype"
    offset : str or int, default=None
        A column of X that is added to the raw score, such as an earlier model's. It is no feature,
        and needs two classes.
    derive_features : bool, default=True
        Whether a date also gives its weekday, day and time, and free text a score of its words.
    monotonic_cst : array-like, dict or None, default=None
        +1 for a feature that may only raise the probability of `classes_[1]`, -1 only lower it.
    feature_extractor : skstump.extractors.FeatureExtractor or None, default=None
        Draws and computes the features of each round.
    cv : int, splitter, iterable of splits or "auto", default="auto"
        The folds of `n_estimators="auto"`. "auto" is five, or from 80,000 rows two that each hold
        out a tenth. A small table is divided up to three times over.
    n_jobs : int or None, default=-1
        The number of threads. It does not change the result.
    random_state : int, str, RandomState or None, default=0
    verbose : int, default=0
        1 shows a progress bar.

    Attributes
    ----------
    step_functions_ : dict of skstump.steps.StepFunction
    pair_functions_ : dict of skstump.steps.PairFunction
    intercept_ : float or ndarray of shape (n_classes,)
    model_ : skstump.steps.StepModel
        Those three together; this is what predicts.
    stumps_ : skstump.stumps.StumpTable
        A long "auto" fit merges them into about 10,000 at most.
    n_iter_ : int
        The number of rounds kept. All the pairs together count as one last round.
    train_score_, validation_score_ : ndarray of shape (n_iter_,)
        The mean loss after each round; lower is better. The second is empty if no rows were held
        out.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the gain.
    used_features_ : ndarray of shape (n_used, width)
        With an extractor, the features that importances and step functions are about.
    pair_intercept_ : float or ndarray of shape (n_classes,)
        With pairs, the part of `intercept_` that their round added.
    loss_ : skstump.losses.Loss
    classes_, n_features_in_, feature_names_in_, feature_extractor_

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from skstump import StumpBoostClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = StumpBoostClassifier().fit(X[:400], y[:400])
    >>> model.score(X[400:], y[400:]) > 0.95
    True
    """

    def __init__(
        self,
        n_estimators: int | str = "auto",
        *,
        learning_rate: float | str = "auto",
        loss: str | Loss = "log_loss",
        algorithm: str = "real",
        min_samples_leaf: int | float | str = "auto",
        l2_regularization: float | str = "auto",
        subsample: float | str = "auto",
        max_features: int | float | str | None = "auto",
        max_bins: int | dict | None = None,
        cuts: dict | None = None,
        special_values: Any = None,
        interactions: Any = 0,
        class_weight: Any = None,
        categorical_features: Any = "from_dtype",
        derive_features: bool = True,
        offset: str | int | None = None,
        monotonic_cst: Any = None,
        feature_extractor: Any = None,
        cv: Any = "auto",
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
        self.cuts = cuts
        self.special_values = special_values
        self.interactions = interactions
        self.class_weight = class_weight
        self.categorical_features = categorical_features
        self.derive_features = derive_features
        self.offset = offset
        self.monotonic_cst = monotonic_cst
        self.feature_extractor = feature_extractor
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def staged_decision_function(self, X: Any) -> Iterator[np.ndarray]:
        """Yield `decision_function` after each round."""
        fitted = self._snapshot()
        yield from map(fitted.fitted_.link.decide, fitted._staged_scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        """Yield `predict_proba` after each round."""
        fitted = self._snapshot()
        yield from map(fitted.fitted_.link.probabilities, fitted._staged_scores(X))

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield `predict` after each round."""
        fitted = self._snapshot()
        for scores in fitted._staged_scores(X):
            yield fitted.classes_.take(fitted.fitted_.link.choose(scores))

    def _make_loss(self) -> Loss:
        return choose_loss(self.loss, {"log_loss": LogLoss(), "exponential": Exponential()})
