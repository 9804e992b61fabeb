"""Losses that outliers cannot drag far."""

import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from skstump._input.parameters import check_real
from skstump._kernels.boosting import losses as compiled
from skstump._kernels.boosting.losses import Formula
from skstump.losses.base import Loss, line_search

#: The quantile loss's corner is rounded over this share of a typical residual, and over more of it
#: in the tails, where few rows are near the corner.
_ROUNDING, _TAIL_ROUNDING = 0.1, 0.3


def weighted_quantile(values: np.ndarray, weights: np.ndarray, level: float) -> float:
    """Return the lowest value with at least `level` of the weight at or below it."""
    level *= 1 - 1e-12  # so that rounding in the weights does not decide an exact tie
    if weights.min() == weights.max():
        position = int(level * len(values))
        return float(np.partition(values, position)[position])
    order = values.argsort()
    cumulative = weights[order].cumsum()
    return float(values[order[cumulative.searchsorted(level * cumulative[-1])]])


class _Rounded(Loss):
    """Two straight lines joined by a parabola, whose width `adapt` sets from the residuals."""

    _width: float | None = None

    def _with_width(self, width: float) -> Self:
        adapted = copy.copy(self)
        object.__setattr__(adapted, "_width", width)
        return adapted


@dataclass(frozen=True)
class Huber(_Rounded):
    """Squared error for small residuals and absolute error for large ones.

    Parameters
    ----------
    coverage : float, default=0.9
        The share of the residuals that count as small. The width follows them as the rounds go on.

    Examples
    --------
    >>> import numpy as np
    >>> from skstump.losses import Huber
    >>> Huber(coverage=0.6).loss(np.array([0.5, 1.0, 10.0]), np.zeros(3))
    array([0.125, 0.5  , 9.5  ])
    """

    coverage: float = 0.9
    degree = 2
    robust = True

    def __post_init__(self) -> None:
        check_real("coverage", self.coverage, 0, 1, closed="right")

    def loss(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        slope = Huber.gradient(self, y, score)
        return slope * (score - y - slope / 2)

    def gradient(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        width = self._find_width(y, score, np.ones_like(y)) if self._width is None else self._width
        return (score - y).clip(-width, width)

    def hessian(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        """Return ones, an upper bound with which a Newton step never overshoots."""
        return np.ones_like(score)

    def adapt(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> Self:
        return self._with_width(self._find_width(y, score, weights))

    def best_shift(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> float:
        median = weighted_quantile(y - score, weights, 0.5)
        width = self._width or self._find_width(y - median, score, weights)
        return median + line_search(self._with_width(width), y - median, score, weights, 1, width)

    def _find_width(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> float:
        sizes = np.abs(score - y)
        width = weighted_quantile(sizes, weights, self.coverage)
        if not width and sizes.any():  # most rows are fitted exactly; follow the others
            width = weighted_quantile(sizes[sizes > 0], weights[sizes > 0], 0.5)
        return width

    def _formula(self) -> Formula:
        return Formula(compiled.HUBER, width=self._width or 0.0)


@dataclass(frozen=True)
class Quantile(_Rounded):
    """The pinball loss, which estimates a quantile.

    No single stump can move tied targets past the loss's corner. So the loss that `adapt` returns
    has the gradient of a slightly rounded corner, and a hessian. Its value is still the pinball's.

    Parameters
    ----------
    quantile : float, default=0.5

    Examples
    --------
    >>> import numpy as np
    >>> from skstump.losses import Quantile
    >>> Quantile(0.75).loss(np.array([4.0, -4.0]), np.zeros(2))
    array([3., 1.])
    """

    quantile: float = 0.5
    degree = 1
    robust = True

    def __post_init__(self) -> None:
        check_real("quantile", self.quantile, 0, 1, closed="neither")

    def loss(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        error = score - y
        return np.maximum(error * (1 - self.quantile), error * -self.quantile)

    def gradient(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        if not self._width:
            return (score > y) * (1 - self.quantile) - (score < y) * self.quantile
        return ((score - y) / self._width + 0.5).clip(0, 1) - self.quantile

    def hessian(self, y: np.ndarray, score: np.ndarray) -> np.ndarray | None:
        """Return the gradient over the distance to its zero, so that steps follow the residuals."""
        if not self._width:
            return None
        distance = score - y + self._width * (0.5 - self.quantile)
        reach = np.maximum(distance / (1 - self.quantile), distance / -self.quantile)
        return 1 / np.maximum(reach, self._width)

    def adapt(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> Self:
        # If most targets tie, their residuals vanish while the others still have far to go.
        rows = (y != weighted_quantile(y, weights, 0.5)) & (y != score)
        if not rows.any():
            return self
        share = _ROUNDING + _TAIL_ROUNDING * (2 * self.quantile - 1) ** 2
        typical = weighted_quantile(np.abs(score - y)[rows], weights[rows], 0.75)
        return self._with_width(share * typical)

    def best_shift(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> float:
        return weighted_quantile(y - score, weights, self.quantile)

    def _formula(self) -> Formula:
        return Formula(compiled.QUANTILE, float(self.quantile), self._width or 0.0)
