"""Losses that estimate a mean."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from skstump._input.parameters import check_real
from skstump._kernels.boosting import losses as compiled
from skstump._kernels.boosting.losses import Formula
from skstump.losses.base import Loss, capped_exp


@dataclass(frozen=True)
class SquaredError(Loss):
    """Half the squared error, which estimates the mean.

    Examples
    --------
    >>> import numpy as np
    >>> from skstump.losses import SquaredError
    >>> SquaredError().loss(np.array([3.0]), np.array([1.0]))
    array([2.])
    """

    degree = 2

    def loss(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return (score - y) ** 2 / 2

    def gradient(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return score - y

    def hessian(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return np.ones_like(score)

    def best_shift(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> float:
        return float(np.average(y - score, weights=weights))

    def _formula(self) -> Formula:
        return Formula(compiled.SQUARED)


@dataclass(frozen=True)
class Poisson(Loss):
    """Half the Poisson deviance, for counts and rates. The score is the logarithm of the mean.

    Examples
    --------
    >>> import numpy as np
    >>> from skstump.losses import Poisson
    >>> Poisson().loss(np.array([0.0, 1.0]), np.zeros(2))
    array([1., 0.])
    """

    link = "log"
    target_range = (0, np.inf)
    degree = 1

    def loss(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return capped_exp(score) - y * score + special.xlogy(y, y) - y

    def gradient(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return capped_exp(score) - y

    def hessian(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return capped_exp(score)

    def _formula(self) -> Formula:
        return Formula(compiled.POISSON)


@dataclass(frozen=True)
class Gamma(Loss):
    """Half the gamma deviance, for positive amounts. The score is the logarithm of the mean.

    Examples
    --------
    >>> import numpy as np
    >>> from skstump.losses import Gamma
    >>> Gamma().gradient(np.array([1.0, 3.0]), np.zeros(2))
    array([ 0., -2.])
    """

    link = "log"
    target_range = (5e-324, np.inf)
    degree = 0

    def loss(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return y * capped_exp(-score) + score - np.log(np.maximum(y, 5e-324)) - 1

    def gradient(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return 1 - y * capped_exp(-score)

    def hessian(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return y * capped_exp(-score)

    def _formula(self) -> Formula:
        return Formula(compiled.GAMMA)


@dataclass(frozen=True)
class Tweedie(Loss):
    """Half the Tweedie deviance, for amounts that are often zero, such as insurance claims.

    The score is the logarithm of the mean.

    Parameters
    ----------
    power : float, default=1.5
        The variance grows as the mean to this power, between 1 (`Poisson`) and 2 (`Gamma`).

    Examples
    --------
    >>> import numpy as np
    >>> from skstump.losses import Tweedie
    >>> Tweedie().loss(np.array([0.0, 1.0]), np.zeros(2))
    array([2., 0.])
    """

    power: float = 1.5
    link = "log"
    target_range = (0, np.inf)

    def __post_init__(self) -> None:
        check_real("power", self.power, 1, 2, closed="neither")

    @property
    def degree(self) -> float:  # type: ignore[override]
        """The power of the targets' unit by which the loss is multiplied."""
        return 2 - self.power

    def loss(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        low, high = self.power - 1, 2 - self.power
        return (
            y * capped_exp(-low * score) / low
            + capped_exp(high * score) / high
            - y**high / (low * high)
        )

    def gradient(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return capped_exp((2 - self.power) * score) - y * capped_exp((1 - self.power) * score)

    def hessian(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        low, high = self.power - 1, 2 - self.power
        return low * y * capped_exp(-low * score) + high * capped_exp(high * score)

    def _formula(self) -> Formula:
        return Formula(compiled.TWEEDIE, float(self.power))
