"""The step function of one feature."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from skstump._record import CheckedRecord, Numbers
from skstump.steps.lookup import Lookup


@dataclass(frozen=True, eq=False)
class StepFunction(CheckedRecord):
    """What one feature adds to the score.

    Parameters
    ----------
    thresholds : ndarray of shape (n_intervals - 1,)
        Increasing. Interval `i` holds `thresholds[i - 1] <= x < thresholds[i]`. The first threshold
        is above -inf, and the last may be +inf. Empty for a category.
    scores : ndarray of shape (n_intervals,) or (n_intervals, n_classes)
        The score of each interval, or of each level.
    missing : float or ndarray of shape (n_classes,)
        The score of a missing value.
    levels : tuple or None
        A category's levels, ordered or not, in the order of `scores`.
    unseen : float, ndarray of shape (n_classes,) or None
        The score of any other level, whose position is `len(levels)`. By default, `missing`.
    special : dict
        The score of each special value: a code, such as -999, that belongs to no interval.

    Examples
    --------
    >>> from skstump.steps import StepFunction
    >>> StepFunction([0.5], [-1.0, 2.0], missing=0.0)([0.0, 0.5, float("nan")])
    array([-1.,  2.,  0.])
    """

    thresholds: np.ndarray
    scores: np.ndarray
    missing: Numbers
    levels: tuple | None = None
    unseen: Numbers = None
    special: dict[float, Numbers] = field(default_factory=dict)

    def __post_init__(self) -> None:
        thresholds = self._keep_array("thresholds", np.float64, 1)
        scores = self._keep_array("scores", np.float64, 1, 2)
        missing = self._keep_array("missing", np.float64, 0, 1)
        if self.unseen is None:
            object.__setattr__(self, "unseen", self.missing)
        else:
            unseen = self._keep_array("unseen", np.float64, missing.ndim)
            if unseen.shape != missing.shape or not np.isfinite(unseen).all():
                raise ValueError("unseen must be finite, and shaped like missing.")
        if len(thresholds) and not (
            thresholds[0] > -np.inf and (thresholds[1:] > thresholds[:-1]).all()
        ):
            raise ValueError("thresholds must increase, from above -inf.")
        if self.levels is not None:
            object.__setattr__(self, "levels", tuple(self.levels))
            if len(thresholds):
                raise ValueError("A step function has thresholds or levels, not both.")
        n_steps = len(thresholds) + 1 if self.levels is None else len(self.levels)
        if not scores.size or scores.shape != (n_steps, *missing.shape):
            raise ValueError(
                f"scores must have a row shaped like missing for each of the {n_steps} intervals "
                f"or levels; got shapes {scores.shape} and {missing.shape}."
            )
        if not (np.isfinite(scores).all() and np.isfinite(missing).all()):
            raise ValueError("scores and missing must be finite.")
        self._keep_special(missing.shape)

    def __call__(self, values: Any) -> np.ndarray:
        """Return the scores of numbers, or of positions in `levels`. NaN is missing."""
        return self._lookup.scores(np.asarray(values, np.float64).reshape(-1, 1))

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(np.zeros_like(self.missing), {0: self}, {})

    def as_intervals(self) -> tuple[np.ndarray, np.ndarray]:
        """Return scores and thresholds in which every value that is not missing has its interval.

        Each level's position gets one, and then `unseen`. A special value gets one a float wide.
        """
        if self.levels is not None:
            return np.concatenate([self.scores, [self.unseen]]), np.arange(
                1.0, len(self.scores) + 1
            )
        if not self.special:
            return self.scores, self.thresholds
        codes = np.array(list(self.special))
        thresholds = np.union1d(self.thresholds, [codes, np.nextafter(codes, np.inf)])
        scores = self.scores[self.thresholds.searchsorted(np.append(-np.inf, thresholds), "right")]
        scores[thresholds.searchsorted(codes, "right")] = list(self.special.values())
        return scores, thresholds

    @property
    def all_scores(self) -> np.ndarray:
        """Every score in one array: `scores`, then the special values', `unseen` and `missing`."""
        return np.array([*self.scores, *self.special.values(), self.unseen, self.missing])

    def with_scores(self, all_scores: np.ndarray) -> StepFunction:
        """Return a function with the same steps, and other `all_scores`."""
        scores, (*special, unseen, missing) = np.split(all_scores, [len(self.scores)])
        by_code = dict(zip(self.special, special, strict=True))
        return StepFunction(self.thresholds, scores, missing, self.levels, unseen, by_code)

    def map_scores(self, change: Callable[[np.ndarray], np.ndarray]) -> StepFunction:
        """Return this function with `change` applied to `all_scores`."""
        return self.with_scores(change(self.all_scores))

    def count(self, values: Any, weights: np.ndarray | None = None) -> np.ndarray:
        """Return how many of the values, or how much of their weight, each of `all_scores` gets."""
        size = len(self.all_scores)
        return np.bincount(self.with_scores(np.arange(size))(values).astype(np.intp), weights, size)

    def _keep_special(self, shape: tuple[int, ...]) -> None:
        special = {}
        for code in sorted(self.special):
            score = np.array(self.special[code], np.float64)
            if not (np.isfinite(code) and score.shape == shape and np.isfinite(score).all()):
                raise ValueError("special must map finite numbers to scores shaped like missing.")
            score.flags.writeable = False
            special[float(code)] = score if shape else score.item()
        if special and self.levels is not None:
            raise ValueError("A step function has special values or levels, not both.")
        object.__setattr__(self, "special", special)
