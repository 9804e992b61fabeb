"""How much less sure a model is of rows that are later than its training rows.

Their quantiles move out by a margin that would have been enough for earlier models on the rows that
followed them. This is conformalised quantile regression (Romano, Patterson and Candès, 2019).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from skstump._model.intervals import Calibration
from skstump._model.sets import SetCalibration
from skstump._record import CheckedRecord, require

QUARTILES = np.array([0.25, 0.75])


@dataclass(frozen=True, eq=False)
class Margins(CheckedRecord):
    """A margin counts in a row's interquartile range plus `floor`, since that range may be 0."""

    #: The share of the rows beyond each end of some intervals, falling from under a half.
    tails: np.ndarray
    #: What each of those intervals needs at both ends.
    sizes: np.ndarray
    floor: float
    #: The lowest and the highest value that a later target can have.
    limits: np.ndarray

    def __post_init__(self) -> None:
        tails, sizes, limits = (self._keep_array(n, float, 1) for n in ("tails", "sizes", "limits"))
        require(len(tails) == len(sizes) > 0 and (np.diff(np.r_[0.5, tails, 0]) < 0).all(), "tail")
        require(np.isfinite(sizes).all() and 0 <= self.floor < np.inf, "margin")
        require(len(limits) == 2 and limits[0] <= limits[1], "range")

    def widen(self, quantiles: Callable[[np.ndarray], np.ndarray], levels: np.ndarray) -> Any:
        """Return (rows, levels), given a function that returns the rows' usual quantiles."""
        usual = quantiles(np.append(levels, QUARTILES))
        # Between the tails that were measured, and beyond them, drift is taken to be normal.
        depths, known = ndtri(levels), -ndtri(self.tails)
        sizes = np.interp(np.abs(depths), np.r_[0, known], np.r_[0, self.sizes])
        sizes *= np.sign(depths) * np.maximum(np.abs(depths) / known[-1], 1)
        units = usual[:, -1:] - usual[:, -2:-1] + self.floor
        return np.clip(usual[:, :-2] + sizes * units, *self.limits)


@dataclass(frozen=True, eq=False)
class Forward(CheckedRecord):
    """What models that were fitted on the past showed on the rows that followed."""

    column: int
    #: The last training time.
    last: float
    #: The first time beyond it that only stands for "never", such as 9999-12-31. Or infinity.
    never: float
    score: float
    #: None for several outputs.
    calibration: Margins | SetCalibration | None

    def is_later(self, rows: Any) -> np.ndarray:
        times = read_times(rows, self.column)
        return (self.last < times) & (times < self.never)


def read_times(X: Any, column: int) -> np.ndarray:
    return (X[:, [column]].toarray()[:, 0] if sparse.issparse(X) else X[:, column]).astype(float)


def for_later_rows(calibration: Calibration, limits: np.ndarray) -> Calibration:
    """Return the calibration with these limits, and without its warning about dates."""
    lowest, highest = limits.tolist()
    is_closed = (lowest, highest) == (calibration.lowest, calibration.highest)
    grades = calibration.grades if is_closed else np.zeros(0)
    dates = np.zeros((0, 3))
    return replace(calibration, lowest=lowest, highest=highest, grades=grades, dates=dates)
