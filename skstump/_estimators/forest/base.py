"""What the forest estimators share: the stages of a fit, and the fitted attributes."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skstump._core.holdout.bags import DrawnRows, Sampling
from skstump._estimators.base import Estimator
from skstump._estimators.forest.fingerprint import fingerprint_data
from skstump._estimators.forest.warm_start import resume
from skstump._estimators.out_of_bag import OutOfBag, spread_over
from skstump._input.levels import forget_unused_levels
from skstump._input.parameters import check_flag
from skstump._input.samples import open_samples
from skstump._input.tables import take_rows
from skstump._learners.forest.bagging import Bagging
from skstump._learners.forest.importance import measure_importances
from skstump._learners.forest.out_of_bag import vote_out_of_bag
from skstump._learners.forest.ranked_data import rank_data
from skstump._learners.forest.settings import Parameters
from skstump._model.votes import Votes, add_votes, unit_of
from skstump._parallel import progress
from skstump.trees import Forest


class FittedForest(Estimator):
    """An estimator whose model is one `Forest`."""

    n_jobs: int | None
    verbose: int

    forest_: Forest
    sampling_: tuple[Sampling, ...]  # one for each run of trees that saw other data or settings
    out_of_bag_: OutOfBag | str  # or why there are no such results
    fingerprint_: int

    def apply(self, X: Any) -> np.ndarray:
        """Return the leaf that each sample reaches in each tree.

        Parameters
        ----------
        X : table or sequence of samples

        Returns
        -------
        ndarray of shape (n_samples, n_trees)
            Indices into each `forest_.trees[t].leaves`.
        """
        fitted = self._snapshot()
        X = fitted._read(X)
        return fitted.forest_.leaves(X, self.n_jobs)

    def contributions(self, X: Any) -> np.ndarray:
        """Return what each feature adds to `intercept_` to make the mean of the trees.

        These are exact Shapley values in TreeSHAP's path-dependent sense: where a feature is left
        out, a tree goes both ways in proportion to its training weight. For two classes they add up
        to the probability of `classes_[1]`.

        Parameters
        ----------
        X : table or sequence of samples

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            With a last axis for several outputs, or more than two classes. With an extractor the
            features are `used_features_`, except that each of `LinearCombinations` shares its
            credit equally among its columns.

        Examples
        --------
        >>> from skstump import BreimanForestRegressor
        >>> X, y = [[0, 5], [1, 5]] * 10, [2, 8] * 10
        >>> forest = BreimanForestRegressor(3, bootstrap=False).fit(X, y)
        >>> forest.intercept_, forest.contributions([[1, 5]])
        (5.0, array([[3., 0.]]))
        """
        fitted = self._snapshot()
        X = fitted._read(X)
        return fitted.forest_.explainer.contributions(X, self.n_jobs, self.verbose)

    @property
    def intercept_(self) -> Any:
        """The mean leaf by training weight: a float, or one for each output or class."""
        check_is_fitted(self)
        return self.forest_.intercept

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the gain of the splits, on out-of-bag rows if there are any."""
        check_is_fitted(self)
        return self.forest_.importances

    @property
    def used_features_(self) -> np.ndarray:
        """With a feature extractor, the distinct features that the trees test."""
        check_is_fitted(self)
        if self.forest_.used_features is None:
            raise AttributeError("used_features_ exists only with a feature_extractor.")
        return self.forest_.used_features

    @property
    def estimators_samples_(self) -> Sequence[np.ndarray]:
        """Each tree's rows, sorted, with a row repeated as often as it was drawn."""
        check_is_fitted(self)
        return DrawnRows(self.sampling_)

    @property
    def oob_score_(self) -> float:
        """R² or accuracy on the rows that were ever out of bag, by their `sample_weight`."""
        return self._out_of_bag("oob_score_").score

    @property
    def oob_counts_(self) -> np.ndarray:
        """For each training row, how many trees left it out."""
        fitted = self._snapshot()
        return fitted._for_given_rows(fitted._out_of_bag("oob_counts_").counts.astype(np.int64), 0)

    def _out_of_bag(self, wanted: str, error: type[Exception] = AttributeError) -> OutOfBag:
        check_is_fitted(self)
        if isinstance(self.out_of_bag_, str):
            raise error(f"{wanted} is not available, because {self.out_of_bag_}.")
        return self.out_of_bag_

    @staticmethod
    def _forget_unused_levels(bagging: Bagging, forest: Forest) -> tuple[Bagging, Forest]:
        schema = bagging.training.schema
        if schema is None or forest.packed.gains[schema.n_levels > 0].all():
            return bagging, forest
        training = forget_unused_levels(bagging.training, forest.tested_columns(), recode=True)
        ranked = rank_data(training, bagging.parameters)
        forest = Forest.from_packed(forest.packed, training.extractor, training.schema)
        return Bagging(training, ranked, bagging.parameters, bagging.sampling), forest

    def _knows(self, X: Any, y: np.ndarray) -> bool:
        """Tell whether these are the rows and targets, as read, of the last fit."""
        return fingerprint_data(X, y, self.forest_.used_features) == self.fingerprint_

    def _read_kept(self, X: Any, kept: np.ndarray | None) -> Any:
        """Read training rows again, without those of zero weight."""
        if kept is None:
            return self._read(X)
        if self.schema_ is None:
            return self._read(take_rows(open_samples(X)[0], kept))
        return self._read(X)[kept]

    def _for_given_rows(self, values: np.ndarray, fill: float) -> np.ndarray:
        return spread_over(values, self.sampling_[0].kept, self.sampling_[0].n_given, fill)

    def _score_rows(
        self, y: np.ndarray, prediction: np.ndarray, weights: np.ndarray | None
    ) -> float:
        raise NotImplementedError

    def _calibrate(
        self, bagging: Bagging, stages: list[Votes], prediction: np.ndarray | None
    ) -> Any:
        raise NotImplementedError

    def _summarise(
        self, bagging: Bagging, stages: list[Votes], prediction: np.ndarray | None = None
    ) -> OutOfBag:
        """Score the sum of some stages, or a `prediction` made from it, and calibrate on it."""
        training, votes = bagging.training, add_votes(stages)
        mean = votes.mean if prediction is None else prediction
        seen, score = votes.counts > 0, np.nan
        if seen.any():
            rows = slice(None) if seen.all() else seen
            weights = None if training.sample_weights is None else training.sample_weights[rows]
            score = self._score_rows(training.y[rows], mean[rows], weights)
        return OutOfBag(mean, votes.counts, score, self._calibrate(bagging, stages, prediction))


class BreimanForest(FittedForest):
    """Breiman's algorithm, for any kind of target."""

    oob_score: bool
    warm_start: bool

    constraints_: np.ndarray | None = None  # those that every tree obeys

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the trees.

        Parameters
        ----------
        X : table of shape (n_samples, n_features), or sequence of samples
            An array, a sparse matrix, or a pandas, Polars or Arrow table, with missing values,
            strings and dates as they are. With a feature extractor, whatever that takes.
        y : array-like of shape (n_samples,)
            A regressor also takes (n_samples, n_outputs).
        sample_weight : array-like of shape (n_samples,), optional
            Multiplies each row's loss. Every row is out of bag equally often, whatever its weight.
        groups : array-like of shape (n_samples,), optional
            Rows with the same label are drawn together. So are copies of a row, unasked.

        Returns
        -------
        self
        """
        parameters = Parameters.of(self)
        check_flag("oob_score", self.oob_score)
        resuming = check_flag("warm_start", self.warm_start) and hasattr(self, "forest_")
        earlier = self.forest_ if resuming else None

        training = self._read_training(X, y, sample_weight, groups)
        if earlier:
            training, runs, known_hash = resume(self._snapshot(), training, X, parameters)
            if not runs[-1].n_trees:
                return self
        else:
            runs, known_hash = (Sampling.of(training, parameters),), None
        bagging = Bagging(training, rank_data(training, parameters), parameters, runs[-1])
        n_new = parameters.n_estimators - (len(earlier.trees) if earlier else 0)
        with progress(n_new, parameters.verbose, "tree") as report:
            forest = bagging.grow(report, earlier=earlier)
        if not self.warm_start:
            bagging, forest = self._forget_unused_levels(bagging, forest)
            training = bagging.training
        if len(runs) == 1:
            forest = measure_importances(bagging, forest)
        self._adopt(
            training,
            forest_=forest,
            sampling_=runs,
            constraints_=training.constraints,
            out_of_bag_=self._test_out_of_bag(bagging, forest, runs),
            fingerprint_=known_hash
            or fingerprint_data(training.X, training.y, forest.used_features),
        )
        return self

    def _test_out_of_bag(
        self, bagging: Bagging, forest: Forest, runs: tuple[Sampling, ...]
    ) -> OutOfBag | str:
        if not self.oob_score:
            return "oob_score=False"
        if len(runs) > 1:
            return "the data or the sampling changed between warm starts"
        if runs[0].draws_all:
            return "no rows are left out with bootstrap=False, unless max_samples is set"
        y = bagging.training.y
        unit = unit_of(y) if bagging.training.classes is None and y.ndim == 1 else 0.0
        return self._summarise(bagging, [vote_out_of_bag(bagging, forest, unit)])
