"""The contract of a loss, and the line search that serves any."""

from typing import Any, ClassVar

import numpy as np
import scipy
from scipy import special

from skstump._kernels.boosting import losses as compiled
from skstump._kernels.boosting.losses import MAX_EXPONENT, Formula

_DEFINITION = ("link", "loss", "gradient", "hessian", "inverse_link", "adapt", "best_shift")
_LARGEST_EXPONENT = np.log(np.finfo(float).max)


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
        # Each declaration, the methods that it describes, and its value if they are replaced.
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

    def adapt(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> Loss:
        """Return the loss to use for one round, given the current scores. By default, this one."""
        return self

    def best_shift(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> float:
        """Return the number that, added to every score, minimises the weighted loss."""
        return line_search(self, y, score, weights)

    def _formula(self) -> Formula:
        """Return the compiled form of this loss."""
        return Formula(compiled.GIVEN)

    def _acts_as(self, *built_in: type[Loss]) -> bool:
        """Tell whether this is one of those losses, or a subclass that keeps its methods."""
        is_kept = self.link is not None and self._formula().kind != compiled.GIVEN
        return is_kept and isinstance(self, built_in)


def evaluate(loss: Loss, method: str, y: np.ndarray, score: np.ndarray) -> Any:
    """Call a method of a loss, and check that it gives a number for each row."""
    result = getattr(loss, method)(y, score)
    if result is None and method == "hessian":
        return None
    result = np.asarray(result)
    if method == "hessian" and result.dtype.kind in "iuf" and not result.ndim:
        return np.full(y.shape, float(result))
    if result.dtype.kind not in "biuf" or result.shape != y.shape:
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
    weighted_direction = weights * direction
    slopes: dict[float, float] = {}

    def slope(step: float) -> float:
        if step not in slopes:
            with np.errstate(over="ignore", invalid="ignore"):
                gradient = evaluate(loss, "gradient", y, score + step * direction)
                # Not a BLAS dot product, whose rounding depends on its number of threads.
                slopes[step] = float((gradient * weighted_direction).sum())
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
    return float(scipy.optimize.brentq(slope, near, far, xtol=1e-13 * abs(far), disp=False))


def capped_exp(x: np.ndarray) -> np.ndarray:
    """Return e ** x, capped as in the kernels so that products stay finite."""
    return np.exp(np.minimum(x, MAX_EXPONENT))
