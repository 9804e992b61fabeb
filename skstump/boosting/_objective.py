"""A loss with its targets, brought to a scale on which no sum overflows or vanishes."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from skstump._kernels.boosting import state
from skstump.losses import (
    Exponential,
    Huber,
    LogLoss,
    Loss,
    Poisson,
    Quantile,
    SquaredError,
    evaluate,
    line_search,
)

#: No stump moves a log-odds, a log-mean or a scaled target by more. Newton steps have no such limit
#: of their own where the hessian is nearly zero.
MAX_STEP = 4.0
#: Log-odds beyond which a probability rounds to 0 or 1.
CERTAINTY = 36.0
#: This leaves room for steps that overshoot, and for sums and differences of steps.
LARGEST_TARGET = 1e300
#: A target may be this many times the unit, so that its square is finite.
_LARGEST_RATIO = 1e100


@dataclass(frozen=True)
class Objective:
    """What the rounds minimise. The user's score is `origin + unit * score`."""

    loss: Loss
    #: The kernel's name for the loss; GIVEN if it is differentiated in NumPy.
    code: int
    #: Numbers, or class codes.
    targets: np.ndarray
    #: Each output's best constant.
    start: np.ndarray
    classify: bool = False
    max_step: float = MAX_STEP
    origin: float = 0.0
    unit: float = 1.0
    #: The factors by which targets and losses were divided.
    target_unit: float = 1.0
    loss_unit: float = 1.0

    def rescale(self, y: np.ndarray) -> np.ndarray:
        """Return other rows' targets on the scale of `targets`."""
        if not self.classify:
            _check_targets(self.loss, y, "y_val")
        with np.errstate(over="ignore"):
            y = y / self.target_unit if self.code == state.POISSON else y - self.origin
            y = y / self.unit
        if np.abs(y).max() / _LARGEST_RATIO > max(np.abs(self.targets).max(), 1.0):
            raise ValueError("y_val must be on the scale of y; got values far beyond it.")
        return y

    def restore(self, losses: np.ndarray) -> np.ndarray:
        """Return losses on the user's scale, where they may be too large for a float."""
        with np.errstate(over="ignore"):
            return losses * np.where(losses == 0, 0.0, self.loss_unit)

    def split(self, targets: np.ndarray) -> np.ndarray:
        """Return the `y` that the loss sees for each output."""
        if len(self.start) == 1:
            return targets[None]
        return (targets == np.arange(len(self.start))[:, None]).astype(np.float64)

    def mean_loss(self, y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> float:
        """Return the weighted mean loss. `y` and `scores` are (outputs, rows)."""
        if self.code == state.SOFTMAX:
            losses = special.logsumexp(scores, axis=0) - (y * scores).sum(axis=0)
        else:
            losses = sum(
                evaluate(self.loss.adapt(*rows, weights), "loss", *rows)
                for rows in zip(y, scores, strict=True)
            )
        mean = float((losses * weights).sum() / weights.sum())
        if np.isnan(mean):
            raise ValueError(f"{type(self.loss).__name__}.loss must not return NaN.")
        return mean


def classification(loss: Loss, y: np.ndarray, weights: np.ndarray, n_classes: int) -> Objective:
    totals = np.bincount(y, weights, n_classes)
    totals[totals == 0] = totals.sum() * np.exp(-CERTAINTY)  # a class of zero weight
    targets = y.astype(np.float64)
    if n_classes == 1:
        return Objective(loss, state.GIVEN, targets, np.array([-CERTAINTY]), classify=True)
    rest = np.array([np.delete(totals, k).sum() for k in range(n_classes)])
    log_odds = (np.log(totals) - np.log(rest))[int(n_classes == 2) :]
    if type(loss) is LogLoss and n_classes > 2:
        start = np.log(totals) - np.log(totals).mean()
        return Objective(loss, state.SOFTMAX, targets, start, classify=True)
    codes: dict[type, int] = {LogLoss: state.LOGISTIC, Exponential: state.EXPONENTIAL}
    objective = Objective(loss, codes.get(type(loss), state.GIVEN), targets, log_odds, True)
    if objective.code != state.GIVEN:
        return objective
    zeros = np.zeros(len(y))
    constants = [
        line_search(loss, y, zeros, weights, limit=CERTAINTY) for y in objective.split(targets)
    ]
    return replace(objective, start=np.array(constants))


def regression(loss: Loss, y: np.ndarray, weights: np.ndarray) -> Objective:
    zeros, start = np.zeros(len(y)), np.zeros(1)
    _check_targets(loss, y, "y")
    if type(loss) is Poisson:
        if not y.any():
            raise ValueError("loss='poisson' needs at least one positive value in y.")
        mean = float(np.average(y / y.max(), weights=weights) * y.max())
        mean = max(mean, y.max() / _LARGEST_RATIO, math.ulp(0.0))  # weights can make it underflow
        units = {"origin": np.log(mean), "target_unit": mean, "loss_unit": mean}
        return Objective(loss, state.POISSON, y / mean, start, **units)
    if type(loss) not in (SquaredError, Huber, Quantile):
        start[0] = loss.best_shift(y, zeros, weights)
        return Objective(loss, state.GIVEN, y, start, max_step=np.inf)

    # These losses do not care about the target's origin or unit.
    size = _power_of_two(np.abs(y).max())
    y = y / size
    centre = float(np.clip(loss.best_shift(y, zeros, weights), y.min(), y.max()))
    # The kernel takes gains far below the unit for rounding error, so one outlier must not set it.
    reach = min(_power_of_two(np.abs(y - centre).max()), 1.0)
    deviation = np.average(np.abs(y - centre) / reach, weights=weights)
    spread = reach * _power_of_two(np.clip(deviation, 2.0**-30, 1.0))
    unit = size * spread
    return Objective(
        loss,
        state.SQUARED if type(loss) is SquaredError else state.GIVEN,
        (y - centre) / spread,
        start,
        max_step=2 * MAX_STEP * reach / spread,
        origin=centre * size,
        unit=unit,
        loss_unit=unit if type(loss) is Quantile else unit * unit,
    )


def _power_of_two(size: float) -> float:
    """Return the power of two at or below `size`; dividing by it loses no bits."""
    return float(np.ldexp(1.0, np.frexp(size)[1] - 1))


def _check_targets(loss: Loss, y: np.ndarray, name: str) -> None:
    """Refuse a regressor's targets where the loss has no meaning, or the scores no room."""
    low, high = y.min(), y.max()
    if max(-low, high) > LARGEST_TARGET:
        raise ValueError(
            f"{name} must be at most {LARGEST_TARGET} in size; got {low} to {high}. Rescale it."
        )
    if type(loss) is Poisson and low < 0:
        raise ValueError(f"loss='poisson' needs {name} of at least 0; got {low}.")
    if type(loss) in (LogLoss, Exponential) and (low < 0 or high > 1):
        raise ValueError(f"loss={loss!r} needs {name} from 0 to 1; got {low} to {high}.")
