"""What the forest estimators share: the stages of a fit, and the fitted attributes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from skstump._core.holdout import DrawnRows, Sampling, find_timeline
from skstump._estimators.base import used_features_of, view
from skstump._estimators.forest.history import ForestHistory, fingerprint_data, word_scores_of
from skstump._estimators.forest.parameters import read_settings, shrink_settings
from skstump._estimators.forest.warm_start import resume
from skstump._estimators.forward import look_forward
from skstump._estimators.heads import OutOfBagMixin
from skstump._estimators.levels import forget_levels
from skstump._estimators.out_of_bag import OutOfBag
from skstump._input import TrainingSet
from skstump._input.parameters import check_flag
from skstump._learners.forest import (
    Bagging,
    calibrate,
    measure_importances,
    rank_data,
    vote_out_of_bag,
)
from skstump._model import Link, Model, Term
from skstump._model.votes import unit_of
from skstump._parallel import progress


class FittedForest(OutOfBagMixin):
    """An estimator whose model is one `Forest`."""

    history_: ForestHistory
    forest_ = view("fitted_.forest")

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
        return fitted.forest_.leaves(fitted.fitted_.read(X, type(self).__name__), self.n_jobs)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the gain of the splits, on out-of-bag rows if there are any."""
        return self.forest_.importances

    @property
    def used_features_(self) -> np.ndarray:
        """With a feature extractor, the distinct features that the trees test."""
        return used_features_of(self.fitted_)

    @property
    def estimators_samples_(self) -> Sequence[np.ndarray]:
        """Each tree's rows, sorted, with a row repeated as often as it was drawn."""
        return DrawnRows(self.history_.runs)

    @property
    def oob_counts_(self) -> np.ndarray:
        """For each training row, how many trees left it out."""
        results = self._out_of_bag("oob_counts_")
        return results.for_given_rows(np.array(results.counts, np.int64), 0)

    def _as_regression(self, y: Any) -> tuple[FittedForest, Any]:
        """Return a forest and a training target such that each leaf is a mean of that target."""
        return self, y


class BreimanForest(FittedForest):
    """Breiman's algorithm, for any kind of target."""

    oob_score: bool
    warm_start: bool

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
        settings = read_settings(self)
        check_flag("oob_score", self.oob_score)
        resuming = check_flag("warm_start", self.warm_start) and hasattr(self, "fitted_")
        earlier = self.forest_ if resuming else None

        training = self._read_training(X, y, sample_weight, groups)
        if earlier:
            training, runs, known_hash = resume(self._snapshot(), training, X, settings)
            if not runs[-1].n_trees:
                return self
        else:
            runs, known_hash = (settings.sample(training),), None
        timeline = find_timeline(self.time_feature, training)
        bagging = Bagging(training, rank_data(training, settings), settings, runs[-1])
        n_new = settings.n_estimators - (len(earlier.trees) if earlier else 0)
        with progress(n_new, settings.verbose, "tree") as report:
            forest = bagging.grow(report, earlier=earlier)
        if len(runs) == 1:
            forest = measure_importances(bagging, forest)
        model = Model.of(training, [Term(forest)], Link(classes=training.classes))
        if not self.warm_start:
            bagging, model = without_unused_levels(bagging, model)
        fingerprint = known_hash or fingerprint_data(
            bagging.training.X, training.y, model.used_features
        )
        out_of_bag = explain_no_out_of_bag(self.oob_score, runs) or _poll_out_of_bag(bagging, model)
        if not isinstance(out_of_bag, str):
            fit_small = partial(_fit_small, bagging)
            forward = look_forward(bagging.training, timeline, out_of_bag, fit_small, self.n_jobs)
            out_of_bag = replace(out_of_bag, forward=forward)
        scores = word_scores_of(training)
        history = ForestHistory(runs, fingerprint, out_of_bag, training.constraints, None, scores)
        self._adopt(model, history)
        return self


def explain_no_out_of_bag(oob_score: bool, runs: tuple[Sampling, ...]) -> str | None:
    """Return why a forest has no out-of-bag results, if it has none."""
    if not oob_score:
        return "oob_score=False"
    if len(runs) > 1:
        return "the data or the sampling changed between warm starts"
    if runs[0].draws_all:
        return "no rows are left out with bootstrap=False, unless max_samples is set"
    return None


def _poll_out_of_bag(bagging: Bagging, model: Model) -> OutOfBag:
    assert model.forest is not None
    training = bagging.training
    has_intervals = training.classes is None and training.y.ndim == 1
    votes = vote_out_of_bag(bagging, model.forest, unit_of(training.y) if has_intervals else 0)
    held_out = votes.mean if training.classes is None else model.link.probabilities(votes.mean)
    intervals = calibrate(bagging, [votes]) if has_intervals else None
    return OutOfBag.of(training, held_out, votes.counts, intervals)


def _fit_small(whole: Bagging, past: TrainingSet) -> tuple[Model, OutOfBag]:
    settings = shrink_settings(whole)
    bagging = Bagging.of(past, rank_data(past, settings), settings)
    model = Model.of(past, [Term(bagging.grow())], Link(classes=past.classes))
    return model, _poll_out_of_bag(bagging, model)


def without_unused_levels(bagging: Bagging, model: Model) -> tuple[Bagging, Model]:
    """Forget them before the intervals are calibrated, which then cannot come to need them."""
    training, model = forget_levels(bagging.training, model)
    if training.schema is not bagging.training.schema:
        ranked = rank_data(training, bagging.settings)
        bagging = Bagging(training, ranked, bagging.settings, bagging.sampling)
    return bagging, model
