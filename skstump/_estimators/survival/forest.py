"""A random survival forest."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from skstump._estimators.forest.base import (
    FittedForest,
    explain_no_out_of_bag,
    without_unused_levels,
)
from skstump._estimators.forest.history import fingerprint_data, word_scores_of
from skstump._estimators.forest.parameters import read_settings
from skstump._estimators.forest.regressor import BreimanForestRegressor
from skstump._estimators.forest.warm_start import resume
from skstump._estimators.out_of_bag import OutOfBag
from skstump._estimators.survival.base import Survival
from skstump._estimators.survival.history import SurvivalForestHistory
from skstump._input.follow_up import FollowUp, check_follow_up, open_follow_up
from skstump._input.parameters import check_flag
from skstump._learners.forest import Bagging, vote_out_of_bag
from skstump._learners.survival import (
    RiskSets,
    concordance,
    grow_survival_forest,
    with_residual_leaves,
)
from skstump._model import Link, Model, Term
from skstump._model.survival import LeafHazards
from skstump._parallel import progress
from skstump.trees import Forest
from skstump.trees.packed import Joiner


class BreimanForestSurvival(Survival, FittedForest):
    """A random forest for the time to an event, where some rows are censored.

    Its curves may cross. A risk is the trees' mean of their leaf's events over those expected of
    average rows, shrunk towards the leaf's parent. About 1 is average. The other parameters and
    attributes are those of `BreimanForestRegressor`, without quantiles and `time_feature`.

    Parameters
    ----------
    min_samples_split : int or float, default=40
        The fewest draws in a node that is split. A curve needs more rows than a mean does.
    monotonic_cst : array-like or dict, optional
        +1 if the risk may only rise with a column, -1 if it may only fall. It does not bind the
        curves.
    warm_start : bool, default=False
        Whether `fit` keeps the trees it has and grows only the rest. It needs the same data.

    Attributes
    ----------
    oob_prediction_ : ndarray of shape (n_samples,)
        The risk by the trees that did not draw each row; NaN if there are none.
    oob_score_ : float
        Its concordance.

    Examples
    --------
    >>> from skstump import BreimanForestSurvival
    >>> X = [["frail"]] * 50 + [["fit"]] * 50
    >>> y = {"time": range(1, 101), "event": [True] * 90 + [False] * 10}
    >>> forest = BreimanForestSurvival(100).fit(X, y)
    >>> forest.predict_survival([["frail"], ["fit"]], [0, 70]).round(1)
    array([[1. , 0. ],
           [1. , 0.6]])
    """

    history_: SurvivalForestHistory

    def __init__(
        self,
        n_estimators: int = 1000,
        *,
        max_features: float | str | None = 1 / 3,
        min_samples_leaf: float = 5,
        min_samples_split: float = 40,
        min_weight_fraction_leaf: float = 0.0,
        max_depth: int | None = None,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool = True,
        categorical_features: Any = "from_dtype",
        derive_features: bool = True,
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
        self.categorical_features = categorical_features
        self.derive_features = derive_features
        self.monotonic_cst = monotonic_cst
        self.feature_extractor = feature_extractor
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the trees.

        Parameters
        ----------
        X : table of shape (n_samples, n_features), or sequence of samples
        y : table or structured array of shape (n_samples,)
            The columns `event` and `time`, or a boolean and a time under any names. An event is
            False where the row was censored. Times are numbers or durations, and may tie or be 0.
        sample_weight : array-like of shape (n_samples,), optional
        groups : array-like of shape (n_samples,), optional
            Rows with the same label are drawn together.

        Returns
        -------
        self
        """
        settings = read_settings(self)
        check_flag("oob_score", self.oob_score)
        resuming = check_flag("warm_start", self.warm_start) and hasattr(self, "fitted_")
        earlier = self._snapshot() if resuming else None

        training, follow_up, sets = self._read_survival(X, y, sample_weight, groups)
        runs: Any = (settings.sample(training),)
        n_grown = len(earlier.forest_.trees) if earlier else 0
        if earlier:
            training, runs, _ = resume(earlier, training, X, settings)
            if len(runs) > 1:  # the old leaves counted their events against another baseline
                raise ValueError("warm_start=True needs the data and sampling of the first fit.")
            if settings.n_estimators == n_grown:
                return self
        settings = replace(settings, n_estimators=settings.n_estimators - n_grown)
        with progress(settings.n_estimators, settings.verbose, "tree") as report:
            bagging, forest, hazards = grow_survival_forest(
                training, sets, settings, runs[0], report, n_grown
            )
        if earlier:
            forest, hazards = earlier._followed_by(forest, hazards)
        model = Model.of(training, [Term(forest)], Link())
        if not self.warm_start:
            bagging, model = without_unused_levels(bagging, model)
        history = SurvivalForestHistory(
            runs,
            fingerprint_data(bagging.training.X, training.y, model.used_features),
            self._test_out_of_bag(bagging, model, follow_up),
            training.constraints,
            word_scores=word_scores_of(training),
            baseline=sets.baseline(),
            hazards=hazards,
        )
        self._adopt(model, history)
        return self

    @property
    def oob_prediction_(self) -> np.ndarray:
        """Each training row's risk by the trees that left it out; NaN if none did."""
        results = self._out_of_bag("oob_prediction_")
        return results.for_given_rows(results.prediction)

    @property
    def oob_score_(self) -> float:
        """The concordance of the rows that were ever out of bag."""
        return super().oob_score_

    def _survival(self, rows: Any, times: np.ndarray) -> np.ndarray:
        hazards = self.history_.baseline.at(times)
        return self.history_.hazards.survival(self.forest_, rows, hazards, self.n_jobs)

    def _as_regression(self, y: Any) -> tuple[FittedForest, np.ndarray]:
        (sampling,) = self.history_.runs
        follow_up = check_follow_up(open_follow_up(y, sampling.n_given).take(sampling.kept))
        residuals, rows = np.zeros(sampling.n_given), sampling.kept
        residuals[... if rows is None else rows] = RiskSets(follow_up, sampling.weights).residuals()
        regression = BreimanForestRegressor(time_feature=None)
        regression.set_params(**self.get_params(deep=False))
        forest = with_residual_leaves(self.forest_, self.history_.hazards)
        regression._adopt(replace(self.fitted_, terms=(Term(forest),)), self.history_)
        return regression, residuals

    def _followed_by(self, new: Forest, hazards: LeafHazards) -> tuple[Forest, LeafHazards]:
        joiner = Joiner(len(self.forest_.trees) + len(new.trees))
        joiner.add(self.forest_.packed)
        joiner.add(new.packed)
        forest = Forest.from_packed(joiner.finish(), new.feature_extractor, new.fitted_schema)
        table = np.concatenate([self.history_.hazards.table, hazards.table])
        return forest, replace(hazards, table=table)

    def _test_out_of_bag(
        self, bagging: Bagging, model: Model, follow_up: FollowUp
    ) -> OutOfBag | str:
        if reason := explain_no_out_of_bag(self.oob_score, (bagging.sampling,)):
            return reason
        assert model.forest is not None
        training, votes = bagging.training, vote_out_of_bag(bagging, model.forest)
        seen = np.flatnonzero(votes.counts)
        weights = None if training.weights is None else training.weights[seen]
        score = concordance(follow_up.take(seen), votes.mean[seen], weights)
        return OutOfBag(votes.mean, score, training.kept, training.n_given, votes.counts, None)
