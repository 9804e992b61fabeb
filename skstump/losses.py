"""The losses that boosters minimise, and the contract for your own."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, special

from skstump._input.parameters import check_real

__all__ = ["Exponential", "Huber", "LogLoss", "Loss", "Poisson", "Quantile", "SquaredError"]

_MAX_EXPONENT = 100.0


class Loss:
    """A loss, written in plain NumPy. Define `loss` and `gradient`.

    `y` and `score` are float arrays of shape (n,), and each method returns one number a row. In a
    classifier `y` is 0 or 1, and more than two classes are fitted one against the rest. Methods may
    be called from several threads at once, and must not change their arguments.

    Examples
    --------
    >>> import numpy as np
    >>> from skstump.losses import Loss
    >>> class LogCosh(Loss):
    ...     def loss(self, y, score):
    ...         return np.logaddexp(score - y, y - score) - np.log(2)
    ...     def gradient(self, y, score):
    ...         return np.tanh(score - y)
    >>> y = np.array([1.0, 2.0, 3.0])
    >>> round(LogCosh().best_shift(y, np.zeros(3), np.ones(3)), 6)
    2.0
    """

    def loss(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        """Return each row's loss."""
        raise NotImplementedError(f"{type(self).__name__} must define loss(y, score).")

    def gradient(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        """Return the derivative of each row's loss by its score."""
        raise NotImplementedError(f"{type(self).__name__} must define gradient(y, score).")

    def hessian(self, y: np.ndarray, score: np.ndarray) -> np.ndarray | None:
        """Return the second derivatives, or None to have each side's value found by line search."""
        return None

    def inverse_link(self, score: np.ndarray) -> np.ndarray:
        """Turn scores into predictions, or for a classifier into probabilities.

        Unless this is overridden, a regressor predicts the score and a classifier takes it as
        log-odds.
        """
        return score

    def adapt(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> "Loss":
        """Return the loss to use for one round, given the current scores. By default, this one."""
        return self

    def best_shift(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> float:
        """Return the number that, added to every score, minimises the weighted loss."""
        return line_search(self, y, score, weights)


def evaluate(loss: Loss, method: str, y: np.ndarray, score: np.ndarray) -> Any:
    """Call a method of a loss, and check that it gives a number for each row."""
    result = getattr(loss, method)(y, score)
    if result is None and method == "hessian":
        return None
    result = np.asarray(result)
    if result.dtype.kind not in "biuf" or result.shape != y.shape:
        if method == "hessian" and result.dtype.kind in "iuf" and not result.ndim:
            return np.full(y.shape, float(result))
        raise ValueError(
            f"{type(loss).__name__}.{method} must return one number a row, of shape {y.shape}; "
            f"got shape {result.shape} and dtype {result.dtype}."
        )
    return result.astype(np.float64, copy=False)


def line_search(
    loss: Loss,
    y: np.ndarray,
    score: np.ndarray,
    weights: np.ndarray,
    direction: np.ndarray | float = 1.0,
    guess: float = 1.0,
    limit: float = np.inf,
) -> float:
    """Return the step along `direction` that minimises the weighted loss, within `limit`."""
    pull = weights * direction
    slopes: dict[float, float] = {}

    def slope(step: float) -> float:
        if step not in slopes:
            with np.errstate(over="ignore", invalid="ignore"):
                gradient = evaluate(loss, "gradient", y, score + step * direction)
                # Not a BLAS dot product, whose rounding depends on its number of threads.
                slopes[step] = float((gradient * pull).sum())
        return slopes[step]

    if not np.isfinite(slope(0.0)):
        raise ValueError(f"{type(loss).__name__}.gradient must return finite numbers.")
    if slope(0.0) == 0:
        return 0.0
    downhill = -np.sign(slope(0.0))
    near, far = 0.0, downhill * min(guess, limit)
    while downhill * slope(far) < 0:
        if abs(far) >= limit:
            return float(far)
        near, far = far, downhill * min(4 * abs(far), limit)
        if abs(far) > 1e300:
            raise ValueError(
                f"{type(loss).__name__} falls without end. Check the sign of its gradient."
            )
    while not np.isfinite(slope(far)):  # far enough to overflow
        middle = near / 2 + far / 2
        if middle in (near, far):
            return float(near)
        near, far = (middle, far) if downhill * slope(middle) < 0 else (near, middle)
    while near == 0 and abs(far) > 1e-300 and downhill * slope(far / 1024) > 0:
        far /= 1024  # a guess of the wrong order would cost the result its precision
    return float(optimize.brentq(slope, near, far, xtol=1e-13 * abs(far), disp=False))


def weighted_quantile(values: np.ndarray, weights: np.ndarray, level: float) -> float:
    """Return the lowest value with at least `level` of the weight at or below it."""
    level *= 1 - 1e-12  # so that rounding in the weights does not decide an exact tie
    if weights.min() == weights.max():
        position = int(level * len(values))
        return float(np.partition(values, position)[position])
    order = values.argsort()
    cumulative = weights[order].cumsum()
    return float(values[order[cumulative.searchsorted(level * cumulative[-1])]])


def _exp(x: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(x, _MAX_EXPONENT))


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

    def loss(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return (score - y) ** 2 / 2

    def gradient(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return score - y

    def hessian(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return np.ones_like(score)

    def best_shift(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> float:
        return float(np.average(y - score, weights=weights))


@dataclass(frozen=True)
class Huber(Loss):
    """Squared error for small residuals and absolute error for large ones.

    Parameters
    ----------
    coverage : float, default=0.9
        The share of the residuals that count as small. The width follows them from round to round.

    Examples
    --------
    >>> import numpy as np
    >>> from skstump.losses import Huber
    >>> Huber(coverage=0.6).loss(np.array([0.5, 1.0, 10.0]), np.zeros(3))
    array([0.125, 0.5  , 9.5  ])
    """

    coverage: float = 0.9

    def __post_init__(self) -> None:
        check_real("coverage", self.coverage, 0, 1, closed="right")

    def loss(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return self.adapt(y, score, np.ones_like(y)).loss(y, score)

    def gradient(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return self.adapt(y, score, np.ones_like(y)).gradient(y, score)

    def adapt(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> "_FixedHuber":
        sizes = np.abs(score - y)
        width = weighted_quantile(sizes, weights, self.coverage)
        if not width and sizes.any():  # most rows are fitted exactly; follow the others
            width = weighted_quantile(sizes[sizes > 0], weights[sizes > 0], 0.5)
        return _FixedHuber(width)

    def best_shift(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> float:
        median = weighted_quantile(y - score, weights, 0.5)
        fixed = self.adapt(y - median, score, weights)
        return median + line_search(fixed, y - median, score, weights, guess=fixed.width)


@dataclass(frozen=True)
class _FixedHuber(Loss):
    width: float

    def loss(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        slope = self.gradient(y, score)
        return slope * (score - y - slope / 2)

    def gradient(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return (score - y).clip(-self.width, self.width)

    def hessian(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        """Return ones, an upper bound with which a Newton step never overshoots."""
        return np.ones_like(score)


@dataclass(frozen=True)
class Quantile(Loss):
    """The pinball loss, which estimates a quantile.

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

    def __post_init__(self) -> None:
        check_real("quantile", self.quantile, 0, 1, closed="neither")

    def loss(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        error = score - y
        return np.maximum(error * (1 - self.quantile), error * -self.quantile)

    def gradient(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return (score > y) * (1 - self.quantile) - (score < y) * self.quantile

    def best_shift(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> float:
        return weighted_quantile(y - score, weights, self.quantile)

    def best_step(
        self, y: np.ndarray, score: np.ndarray, weights: np.ndarray, signs: np.ndarray
    ) -> float:
        """Return the exact line search along `signs`, which are +1 and -1."""
        level = 0.5 + (self.quantile - 0.5) * np.average(signs, weights=weights)
        return weighted_quantile((y - score) * signs, weights, level)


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

    def loss(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return _exp(score) - y * score + special.xlogy(y, y) - y

    def gradient(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return _exp(score) - y

    def hessian(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return _exp(score)

    def inverse_link(self, score: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(score, np.log(np.finfo(float).max)))


@dataclass(frozen=True)
class LogLoss(Loss):
    """The logistic loss. The score is the log-odds; with more than two classes, softmax is used.

    Examples
    --------
    >>> import numpy as np
    >>> from skstump.losses import LogLoss
    >>> LogLoss().gradient(np.array([0.0, 1.0]), np.zeros(2))
    array([ 0.5, -0.5])
    """

    def loss(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return np.log1p(np.exp(-np.abs(score))) + (np.maximum(score, 0) - y * score)

    def gradient(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        odds_against = _exp(-score)
        return (1 - y - y * odds_against) / (1 + odds_against)

    def hessian(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        odds = np.exp(-np.abs(score))
        return odds / (1 + odds) ** 2

    def inverse_link(self, score: np.ndarray) -> np.ndarray:
        return special.expit(score)


@dataclass(frozen=True)
class Exponential(Loss):
    """AdaBoost's loss. The score is the log-odds, which is twice AdaBoost's own.

    Examples
    --------
    >>> import numpy as np
    >>> from skstump.losses import Exponential
    >>> Exponential().loss(np.array([0.0, 1.0]), np.log([4.0, 4.0]))
    array([2. , 0.5])
    """

    def loss(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return _exp((0.5 - y) * score)

    def gradient(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return (0.5 - y) * self.loss(y, score)

    def hessian(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return self.loss(y, score) / 4

    def inverse_link(self, score: np.ndarray) -> np.ndarray:
        return special.expit(score)
