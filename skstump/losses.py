"""The losses that boosters minimise, and the contract for your own."""

import copy
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import optimize, special

from skstump._input.parameters import check_real
from skstump._kernels.boosting import losses as compiled
from skstump._kernels.boosting.losses import MAX_EXPONENT, Formula

__all__ = [
    "Exponential",
    "Gamma",
    "Huber",
    "LogLoss",
    "Loss",
    "Poisson",
    "Quantile",
    "SquaredError",
    "Tweedie",
]

_DEFINITION = ("link", "loss", "gradient", "hessian", "inverse_link", "adapt", "best_shift")
_LARGEST_EXPONENT = np.log(np.finfo(float).max)
#: The quantile loss's corner is rounded over this share of a typical residual.
_ROUNDING = 0.2


class Loss:
    """A loss, written in plain NumPy. Define `loss` and `gradient`.

    `y` and `score` are float arrays of shape (n,), and each method returns one number a row. In a
    classifier `y` is 0 or 1, and more than two classes are fitted one against the rest. Methods may
    be called from several threads at once, and must not change their arguments.

    A subclass of a built-in loss behaves as its parent does. If it overrides a method, it runs in
    NumPy and does not inherit `degree` or `robust`, which its own formula may not obey.

    Attributes
    ----------
    link : {"identity", "log", "logit"} or None
        The score is this function of the prediction. None in a class with its own `inverse_link`.
    target_range : (float, float)
        The lowest and highest `y` that the loss has a meaning for.
    degree : float or None
        Multiplying targets and predictions by `c` multiplies the loss by `c ** degree`. With the
        identity link, adding to both must change nothing. The booster then works on targets of
        about 1, whatever their unit. None leaves them as they are.
    robust : bool
        Whether the loss grows only in a straight line far from the target.
    softmax : bool
        Whether more than two classes share one softmax, instead of each facing the rest.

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

    link: ClassVar[str | None] = "identity"
    target_range: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    degree: ClassVar[float | None] = None
    robust: ClassVar[bool] = False
    softmax: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        """Withdraw what a parent declared of methods that this class replaces."""
        super().__init_subclass__(**options)
        for name, methods, unknown in [
            ("link", ["inverse_link"], None),
            ("degree", _DEFINITION, None),
            ("robust", _DEFINITION, False),
            ("_formula", _DEFINITION, Loss._formula),
        ]:
            owner = next(parent for parent in cls.__mro__ if name in vars(parent))
            if any(getattr(cls, m) is not getattr(owner, m, getattr(cls, m)) for m in methods):
                setattr(cls, name, unknown)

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

        By default this undoes `link`. Under the identity link, a classifier takes log-odds.
        """
        if self.link == "log":
            return np.exp(np.minimum(score, _LARGEST_EXPONENT))
        return special.expit(score) if self.link == "logit" else score

    def adapt(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> "Loss":
        """Return the loss to use for one round, given the current scores. By default, this one."""
        return self

    def best_shift(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> float:
        """Return the number that, added to every score, minimises the weighted loss."""
        return line_search(self, y, score, weights)

    def _formula(self) -> Formula:
        """Return the compiled form of this loss."""
        return Formula(compiled.GIVEN)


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
    return np.exp(np.minimum(x, MAX_EXPONENT))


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
        typical = weighted_quantile(np.abs(score - y)[rows], weights[rows], 0.75)
        return self._with_width(_ROUNDING * typical)

    def best_shift(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> float:
        return weighted_quantile(y - score, weights, self.quantile)

    def _formula(self) -> Formula:
        return Formula(compiled.QUANTILE, float(self.quantile), self._width or 0.0)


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
        return _exp(score) - y * score + special.xlogy(y, y) - y

    def gradient(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return _exp(score) - y

    def hessian(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return _exp(score)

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
        return y * _exp(-score) + score - np.log(np.maximum(y, 5e-324)) - 1

    def gradient(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return 1 - y * _exp(-score)

    def hessian(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return y * _exp(-score)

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
        return 2 - self.power

    def loss(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        low, high = self.power - 1, 2 - self.power
        return y * _exp(-low * score) / low + _exp(high * score) / high - y**high / (low * high)

    def gradient(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return _exp((2 - self.power) * score) - y * _exp((1 - self.power) * score)

    def hessian(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        low, high = self.power - 1, 2 - self.power
        return low * y * _exp(-low * score) + high * _exp(high * score)

    def _formula(self) -> Formula:
        return Formula(compiled.TWEEDIE, float(self.power))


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

    link = "logit"
    target_range = (0, 1)
    softmax = True

    def loss(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return np.log1p(np.exp(-np.abs(score))) + (np.maximum(score, 0) - y * score)

    def gradient(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        odds_against = _exp(-score)
        return (1 - y - y * odds_against) / (1 + odds_against)

    def hessian(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        odds = np.exp(-np.abs(score))
        return odds / (1 + odds) ** 2

    def _formula(self) -> Formula:
        return Formula(compiled.LOGISTIC)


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

    link = "logit"
    target_range = (0, 1)

    def loss(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return _exp((0.5 - y) * score)

    def gradient(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return (0.5 - y) * self.loss(y, score)

    def hessian(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return self.loss(y, score) / 4

    def _formula(self) -> Formula:
        return Formula(compiled.EXPONENTIAL)
