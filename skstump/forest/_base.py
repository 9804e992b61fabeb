"""What the forest estimators share: fitting, warm starts and the fitted attributes."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skstump._base import Estimator
from skstump._input import TrainingSet
from skstump._input.parameters import check_flag
from skstump._input.samples import open_samples
from skstump._input.tables import take_rows
from skstump._parallel import progress
from skstump.forest._bagging import Bagging
from skstump.forest._fingerprint import fingerprint_data
from skstump.forest._intervals import calibrate
from skstump.forest._out_of_bag import (
    OutOfBag,
    Votes,
    add_votes,
    unit_of,
    vote_out_of_bag,
)
from skstump.forest._parameters import Parameters
from skstump.forest._ranked_data import rank_data
from skstump.forest._sampling import Sampling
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
        X = self._read(X)
        return self.forest_._apply(X, self.n_jobs)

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
        return fitted.forest_._explainer.contributions(X, self.n_jobs, self.verbose)

    @property
    def intercept_(self) -> Any:
        """The mean leaf by training weight: a float, or one for each output or class."""
        check_is_fitted(self)
        return self.forest_.intercept

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the decrease in impurity, averaged over the trees."""
        check_is_fitted(self)
        gains = self.forest_._batch.gains
        return gains / max(gains.sum(), 1)

    @property
    def used_features_(self) -> np.ndarray:
        """With a feature extractor, the distinct features that the trees test."""
        check_is_fitted(self)
        if self.forest_.used_features is None:
            raise AttributeError("used_features_ exists only with a feature_extractor.")
        return self.forest_.used_features

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """Each tree's rows, sorted, with a row repeated as often as it was drawn."""
        check_is_fitted(self)
        runs = [run for run in self.sampling_ for _ in range(run.n_trees)]
        return [run.rows(tree) for tree, run in enumerate(runs)]

    @property
    def oob_score_(self) -> float:
        """R² or accuracy on the rows that were ever out of bag, by their weight."""
        return self._out_of_bag("oob_score_").score

    @property
    def oob_counts_(self) -> np.ndarray:
        """For each training row, how many trees left it out."""
        return self._for_given_rows(self._out_of_bag("oob_counts_").counts.astype(np.int64), 0)

    def _out_of_bag(self, wanted: str, error: type[Exception] = AttributeError) -> OutOfBag:
        check_is_fitted(self)
        if isinstance(self.out_of_bag_, str):
            raise error(f"{wanted} is not available, because {self.out_of_bag_}.")
        return self.out_of_bag_

    def _read_kept(self, X: Any, kept: np.ndarray | None) -> Any:
        """Read training rows again, without those of zero weight."""
        if kept is None:
            return self._read(X)
        if self.schema_ is None:
            return self._read(take_rows(open_samples(X)[0], kept))
        return self._read(X)[kept]

    def _for_given_rows(self, values: np.ndarray, fill: float) -> np.ndarray:
        sampling = self.sampling_[0]
        if sampling.kept is None:
            return values
        full = np.full((sampling.n_given, *values.shape[1:]), fill, values.dtype)
        full[sampling.kept] = values
        return full

    def _score_rows(
        self, y: np.ndarray, prediction: np.ndarray, weights: np.ndarray | None
    ) -> float:
        raise NotImplementedError

    def _summarise(self, bagging: Bagging, stages: list[Votes]) -> OutOfBag:
        """Score the sum of some stages, and calibrate intervals on it."""
        training = bagging.training
        votes, weights = add_votes(stages), training.weights
        seen, score, calibration = votes.counts > 0, np.nan, None
        if seen.any():
            rows = slice(None) if seen.all() else seen
            seen_weights = None if weights is None else weights[rows]
            score = self._score_rows(training.y[rows], votes.mean[rows], seen_weights)
        if votes.unit:
            calibration = calibrate(bagging, stages)
        return OutOfBag(votes.mean, votes.counts, score, calibration)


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
            Multiplies each row's loss. Rows are drawn uniformly whatever their weight.
        groups : array-like of shape (n_samples,), optional
            Rows with the same label are drawn together.

        Returns
        -------
        self
        """
        parameters = Parameters.of(self)
        wants_score = check_flag("oob_score", self.oob_score)
        resuming = check_flag("warm_start", self.warm_start) and hasattr(self, "forest_")

        training = self._read_training(X, y, sample_weight, groups)
        if resuming:
            training = self._resume(training, X, parameters)
        earlier, n_earlier = (self.forest_, len(self.forest_.trees)) if resuming else (None, 0)
        sampling = Sampling.of(training, parameters)
        runs = self._join_runs(training, sampling) if resuming else (sampling,)
        bagging = Bagging(training, rank_data(training, parameters), parameters, runs[-1])
        with progress(parameters.n_estimators - n_earlier, parameters.verbose, "tree") as report:
            forest = bagging.grow(report, earlier=earlier)
        out_of_bag = (
            self._test_out_of_bag(bagging, forest, runs) if wants_score else "oob_score=False"
        )
        self._adopt(
            training,
            forest_=forest,
            sampling_=runs,
            constraints_=training.constraints,
            out_of_bag_=out_of_bag,
            fingerprint_=fingerprint_data(training.X, training.y, forest.used_features),
        )
        return self

    def _test_out_of_bag(
        self, bagging: Bagging, forest: Forest, runs: tuple[Sampling, ...]
    ) -> OutOfBag | str:
        if len(runs) > 1:
            return "the data or the sampling changed between warm starts"
        if runs[0].draws_all:
            return "no rows are left out with bootstrap=False, unless max_samples is set"
        y = bagging.training.y
        unit = unit_of(y) if bagging.training.classes is None and y.ndim == 1 else 0.0
        return self._summarise(bagging, [vote_out_of_bag(bagging, forest, unit)])

    def _resume(self, training: TrainingSet, X: Any, parameters: Parameters) -> TrainingSet:
        """Return the training set as the earlier trees' schema or extractor reads it."""
        earlier = self.forest_
        if parameters.n_estimators < len(earlier.trees):
            raise ValueError(
                f"n_estimators must be at least the {len(earlier.trees)} trees already grown when "
                f"warm_start=True; got {parameters.n_estimators}."
            )
        n_outputs = training.y.shape[1] if training.y.ndim == 2 else 0
        if training.classes is not None:
            same_targets = np.array_equal(training.classes, self.classes_)
        else:
            same_targets = (n_outputs or 1) == (earlier._batch.trees.n_outputs or 1)
        if not same_targets or type(training.extractor) is not type(self.feature_extractor_):
            raise ValueError(
                "warm_start=True needs the classes, outputs and feature_extractor of the first fit."
            )
        rows = self._read_kept(X, training.kept)
        wanted, obeyed = training.constraints, self.constraints_
        if wanted is not None and (obeyed is None or (wanted != obeyed)[wanted != 0].any()):
            raise ValueError(
                "warm_start=True cannot add to monotonic_cst: the trees already grown need not "
                "obey it. Fit with warm_start=False."
            )
        return replace(training, X=rows, schema=self.schema_, extractor=self.feature_extractor_)

    def _join_runs(self, training: TrainingSet, new: Sampling) -> tuple[Sampling, ...]:
        """Extend the last run of trees if the new ones see the same rows, drawn the same way."""
        *earlier, last = self.sampling_
        new = replace(new, n_trees=new.n_trees - len(self.forest_.trees))
        same = (
            self.fingerprint_
            == fingerprint_data(training.X, training.y, self.forest_.used_features)
            and (last.n_draws, last.replace, last.n_given)
            == (new.n_draws, new.replace, new.n_given)
            and np.array_equal(last.kept, new.kept)  # type: ignore[arg-type]
            and np.array_equal(last.groups, new.groups)  # type: ignore[arg-type]
            and np.array_equal(last.weights, new.weights)  # type: ignore[arg-type]
        )
        if not same:
            return *earlier, last, new
        return *earlier, replace(last, n_trees=last.n_trees + new.n_trees)
