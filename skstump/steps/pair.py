"""The table of a pair of features, and its two axes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from skstump._record import CheckedRecord, Numbers
from skstump.steps.function import StepFunction
from skstump.steps.lookup import Lookup


@dataclass(frozen=True)
class Axis(CheckedRecord):
    """How a pair's table divides one feature into bins. The last bin holds the missing values.

    Parameters
    ----------
    thresholds : ndarray of shape (n_bins - 2,)
        As in `StepFunction`: bin `i` holds `thresholds[i - 1] <= x < thresholds[i]`. Empty for a
        category.
    levels : tuple or None
        A category's levels, ordered or not.
    level_bins : ndarray of shape (n_levels + 1,), optional
        The bin of each level, and then that of any other level. Levels may share a bin.
    special : tuple of float, optional
        Special values, which go in the bin of the missing ones.

    Examples
    --------
    >>> from skstump.steps import Axis
    >>> Axis([0.5])([0.0, 0.5, float("nan")])
    array([0, 1, 2])
    >>> Axis([], levels=("a", "b", "c"), level_bins=[0, 1, 0, 2]).n_bins
    4
    """

    thresholds: np.ndarray
    levels: tuple | None = None
    level_bins: Numbers = ()
    special: tuple = ()

    def __post_init__(self) -> None:
        self._keep_array("thresholds", np.float64, 1)
        bins = self._keep_array("level_bins", np.int64, 1)
        n_codes = 0 if self.levels is None else len(self.levels) + 1
        if len(bins) != n_codes or (bins < 0).any():
            raise ValueError("level_bins must give a bin to each level, and to any other level.")
        object.__setattr__(self, "levels", self.numbering.levels)
        object.__setattr__(self, "special", tuple(self.numbering.special))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Axis) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __call__(self, values: Any) -> np.ndarray:
        """Return the bins of numbers, or of positions in `levels`. NaN is missing."""
        return self.numbering(values).astype(np.int64)

    @property
    def n_bins(self) -> int:
        """The number of bins, with that of the missing values."""
        return int(self.numbering.missing) + 1

    @cached_property
    def numbering(self) -> StepFunction:
        """The step function whose scores are the numbers of the bins."""
        if self.levels is None:
            n_intervals = len(self.thresholds) + 1
            special = dict.fromkeys(self.special, n_intervals)
            return StepFunction(
                self.thresholds, np.arange(n_intervals), n_intervals, special=special
            )
        bins = self.level_bins
        return StepFunction(self.thresholds, bins[:-1], bins.max() + 1, self.levels, bins[-1])

    @cached_property
    def _key(self) -> tuple:
        return self.thresholds.tobytes(), self.levels, self.level_bins.tobytes(), self.special


@dataclass(frozen=True, eq=False)
class PairFunction(CheckedRecord):
    """What two features add to the score together, beyond their own step functions.

    Parameters
    ----------
    axes : tuple of two Axis
    scores : ndarray of shape (axes[0].n_bins, axes[1].n_bins), or that and n_classes
        The last row and the last column are for missing values.

    Examples
    --------
    >>> from skstump.steps import Axis, PairFunction
    >>> pair = PairFunction((Axis([0.5]), Axis([10.0])), [[1, -1, 0], [-1, 1, 0], [0, 0, 0]])
    >>> pair([0, 0, 1], [5, 20, float("nan")])
    array([ 1., -1.,  0.])
    """

    axes: tuple[Axis, Axis]
    scores: np.ndarray

    def __post_init__(self) -> None:
        scores = self._keep_array("scores", np.float64, 2, 3)
        object.__setattr__(self, "axes", tuple(self.axes))
        if len(self.axes) != 2 or not all(isinstance(axis, Axis) for axis in self.axes):
            raise ValueError("axes must hold two Axis objects.")
        shape = tuple(axis.n_bins for axis in self.axes)
        if scores.shape[:2] != shape or not (scores.size and np.isfinite(scores).all()):
            raise ValueError(f"scores must be finite and of shape {shape}; got {scores.shape}.")

    def __call__(self, first: Any, second: Any) -> np.ndarray:
        """Return the scores of the two features' values, which are broadcast together.

        A category's values are positions in its axis's `levels`. NaN is missing.
        """
        values = np.array(np.broadcast_arrays(first, second), np.float64)
        scores = self._lookup.scores(values.reshape(2, -1).T)
        return scores.reshape(values.shape[1:] + self.scores.shape[2:])

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(np.zeros(self.scores.shape[2:]), {}, {(0, 1): self})
