"""What the survival estimators read, predict and score."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from skstump._estimators.base import Estimator
from skstump._input import TrainingSet
from skstump._input.arrays import as_array
from skstump._input.follow_up import (
    FollowUp,
    check_follow_up,
    check_times,
    open_follow_up,
    open_times,
)
from skstump._input.matrices import column_reader
from skstump._input.targets import read_weights
from skstump._learners.survival import RiskSets, concordance, residuals_after_offset

_HAIR = 1e-6


class Survival(Estimator):
    """The model's raw score is a risk, and the history has a `baseline`."""

    def predict(self, X: Any) -> np.ndarray:
        """Return each sample's risk: higher means sooner."""
        model = self.fitted_
        return model.scores(model.read(X, type(self).__name__), self.n_jobs)

    def predict_survival(self, X: Any, times: Any) -> np.ndarray:
        """Return the chance that each sample's event comes later than each time.

        Curves never rise, and stay level after the last event of the training rows.

        Parameters
        ----------
        X : table or sequence of samples
        times : array-like of shape (n_times,)
            In any order. Durations if those of `fit` were, and otherwise numbers in their unit.

        Returns
        -------
        ndarray of shape (n_samples, n_times)
        """
        fitted = self._snapshot()
        rows = fitted.fitted_.read(X, type(self).__name__)
        times, are_durations = open_times(times, "times")
        check_times(times, "times")
        if len(times) and are_durations != fitted.history_.baseline.are_durations:
            wanted = "numbers" if are_durations else "durations"
            raise ValueError(f"times must be {wanted}, as the times in y were.")
        return fitted._survival(rows, times)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return Harrell's concordance: how often the higher of two risks has the earlier event.

        Chance gives 0.5. Ties count as in scikit-survival, and a pair counts by the product of its
        weights.
        """
        risk = self.predict(X)
        follow_up, rows, weights = read_weighted(open_follow_up(y, len(risk)), sample_weight)
        if np.isnan(score := concordance(follow_up, risk[rows], weights)):
            raise ValueError("y has no pair to compare: no row outlasts another's event.")
        return score

    def _survival(self, rows: Any, times: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _read_survival(
        self, X: Any, y: Any, sample_weight: Any, groups: Any
    ) -> tuple[TrainingSet, FollowUp, RiskSets]:
        """Return the rows of non-zero weight. Their target is their event less those expected."""
        given = open_follow_up(y)
        if as_array(sample_weight, "sample_weight").size not in (1, len(given.time)):
            self._read_training(X, np.zeros(len(given.time)), sample_weight)  # says which is wrong
        follow_up, rows, weights = read_weighted(given, sample_weight)
        residuals, sets = np.zeros(len(given.time)), RiskSets(follow_up, weights)
        # Equal targets tell copies and tables of counts, so different times must not share one.
        residuals[rows] = sets.residuals() - _HAIR * sets.ranks / len(residuals)
        after_offset = partial(residuals_after_offset, given)
        training = self._read_training(X, residuals, sample_weight, groups, after_offset)
        if weights is not None:  # they are now scaled, and counts may have been divided into parts
            follow_up = given.take(training.kept)
            sets = RiskSets(follow_up, training.weights)
        _refuse_y_in_x(training, follow_up)
        return replace(training, y=sets.residuals()), follow_up, sets


def read_weighted(given: FollowUp, sample_weight: Any) -> tuple[FollowUp, Any, np.ndarray | None]:
    """Check the rows of non-zero weight. Return them, where they are, and their weights."""
    if (weights := read_weights(sample_weight, len(given.time))) is None:
        return check_follow_up(given), slice(None), None
    rows = np.flatnonzero(weights)
    return check_follow_up(given.take(rows)), rows, weights[rows]


def _refuse_y_in_x(training: TrainingSet, follow_up: FollowUp) -> None:
    """R's formulas take these columns out of the table, so its users may not think to."""
    if training.schema is None:
        return
    read = column_reader(training.X)
    for j, name in enumerate(training.names or ()):
        if name in ("event", "time") and (read(j) == getattr(follow_up, name)).all():
            raise ValueError(
                f"Column {name!r} of X is the {name} in y, so it gives the answer away. "
                "Drop it from X."
            )
