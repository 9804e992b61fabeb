"""A loss with its targets, brought to a scale on which no sum overflows or vanishes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from skstump._kernels.boosting.losses import GIVEN, LOGISTIC, SOFTMAX, Formula
from skstump._kernels.jit import frozen
from skstump._model.links import CERTAINTY
from skstump.losses.base import Loss, evaluate, line_search

#: No stump moves a log-odds, a log-mean or a scaled target by more. Newton steps have no such limit
#: of their own where the hessian is nearly zero.
MAX_STEP = 4.0
#: This leaves room for steps that overshoot, and for sums and differences of steps.
LARGEST_TARGET = 1e300
#: A target may be this many times the unit, so that its square is finite.
_LARGEST_RATIO = 1e100


class Output(NamedTuple):
    """One score of some rows, as a `Loss` sees it."""

    loss: Loss
    y: np.ndarray
    score: np.ndarray
    weights: np.ndarray

    def derivatives(self) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the weighted gradients, and the weighted hessians if the loss has any."""
        loss, y, score, weights = self
        gradient, hessian = (evaluate(loss, name, y, score) for name in ("gradient", "hessian"))
        name = type(loss).__name__
        if not np.isfinite(gradient).all():
            raise ValueError(
                f"{name}.gradient must return finite numbers; try a lower learning_rate."
            )
        if hessian is None or not hessian.any():
            return gradient * weights, None
        if not 0 <= hessian.min() <= hessian.max() < np.inf:
            raise ValueError(f"{name}.hessian must return finite numbers of at least 0.")
        return gradient * weights, hessian * weights


@dataclass(frozen=True)
class Objective:
    """What the rounds minimise. The user's score is `origin + unit * score`.

    Methods take some rows' targets and weights, and their scores as (outputs, rows).
    """

    loss: Loss
    #: Numbers, or class codes.
    targets: np.ndarray
    #: Each output's best constant.
    start: np.ndarray
    classify: bool = False
    max_step: float = MAX_STEP
    origin: float = 0.0
    unit: float = 1.0
    #: Targets were shifted by the first and divided by the second.
    target_origin: float = 0.0
    target_unit: float = 1.0
    #: Under a robust loss, a target further than this from zero is an outlier.
    fence: float = np.inf

    @property
    def is_softmax(self) -> bool:
        return self.loss.softmax and len(self.start) > 1

    @property
    def formula(self) -> Formula:
        """The loss's compiled form. That of a robust loss needs `adapt` first."""
        formula = self.loss._formula()
        if self.is_softmax:
            return Formula(SOFTMAX if formula.kind == LOGISTIC else GIVEN)
        return formula

    def adapt(self, targets: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> "Objective":
        """Return this objective with a compiled loss's width set from these rows."""
        return replace(self, loss=self.loss.adapt(targets, scores[0], weights))

    def outputs(
        self, targets: np.ndarray, scores: np.ndarray, weights: np.ndarray
    ) -> Iterator[Output]:
        """Yield each output. Under softmax, its score is the log-odds against the other classes."""
        if self.is_softmax:
            scores = scores - scores.max(axis=0)
            powers = np.exp(scores)
            scores -= np.log(np.maximum(powers.sum(axis=0) - powers, 1e-16))
        weights = frozen(weights)
        for k, score in enumerate(map(frozen, scores)):
            y = frozen(targets if len(scores) == 1 else (targets == k).astype(np.float64))
            yield Output(self.loss.adapt(y, score, weights), y, score, weights)

    def derivatives(
        self, targets: np.ndarray, scores: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Return weighted gradients and hessians, (2, outputs, rows). Weights stand in for None."""
        pairs = [output.derivatives() for output in self.outputs(targets, scores, weights)]
        return np.stack([(g, weights if h is None else h) for g, h in pairs], axis=1)

    def row_losses(
        self, targets: np.ndarray, scores: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Return each row's loss, unweighted. Under softmax only a row's own class counts."""
        total = np.zeros(len(targets))
        for loss, y, score, _ in self.outputs(targets, scores, weights):
            losses = evaluate(loss, "loss", y, score)
            total += losses * y if self.is_softmax else losses
        return total

    def mean_loss(self, targets: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> float:
        if not len(targets):
            return 0.0
        mean = float((self.row_losses(targets, scores, weights) * weights).sum() / weights.sum())
        if math.isnan(mean):
            raise ValueError(f"{type(self.loss).__name__}.loss must not return NaN.")
        return mean

    def rescale(self, y: np.ndarray) -> np.ndarray:
        """Return other rows' targets on the scale of `targets`."""
        if not self.classify:
            _check_targets(self.loss, y, "y_val")
        with np.errstate(over="ignore"):
            y = (y - self.target_origin) / self.target_unit
        if np.abs(y).max() / _LARGEST_RATIO > max(np.abs(self.targets).max(), 1.0):
            raise ValueError("y_val must be on the scale of y; got values far beyond it.")
        return y

    def restore(self, losses: np.ndarray) -> np.ndarray:
        """Return losses on the user's scale, where they may be too large for a float."""
        with np.errstate(over="ignore"):
            unit = np.power(self.target_unit, self.loss.degree or 0)
            return losses * np.where(losses == 0, 0.0, unit)


def classification(loss: Loss, y: np.ndarray, weights: np.ndarray, n_classes: int) -> Objective:
    if loss.degree is not None:  # classes have no unit
        raise ValueError(f"loss must be for classification; got {loss!r}.")
    targets = y.astype(np.float64)
    totals = np.bincount(y, weights, n_classes)
    totals[totals == 0] = totals.sum() * np.exp(-CERTAINTY)  # a class of zero weight
    if n_classes == 1:
        start = np.array([-CERTAINTY])
    elif loss.softmax and n_classes > 2:
        start = np.log(totals) - np.log(totals).mean()
    elif loss._formula().kind != GIVEN:
        rest = totals.sum() - totals
        rest[totals.argmax()] = np.delete(totals, totals.argmax()).sum()  # too fine to subtract
        start = (np.log(totals) - np.log(rest))[int(n_classes == 2) :]
    else:
        zeros, classes = np.zeros(len(y)), range(n_classes == 2, n_classes)
        start = np.array(
            [line_search(loss, 1.0 * (y == k), zeros, weights, limit=CERTAINTY) for k in classes]
        )
    return Objective(loss, targets, start, classify=True)


def regression(loss: Loss, y: np.ndarray, weights: np.ndarray) -> Objective:
    _check_targets(loss, y, "y")
    if loss.degree is not None and loss.link == "log":
        return _divide_by_mean(loss, y, weights)
    if loss.degree is not None and loss.link == "identity":
        return _standardise(loss, y, weights)
    zeros = np.zeros(len(y))
    if loss._formula().kind != GIVEN:  # a classifier's loss, on shares
        return Objective(loss, y, np.array([line_search(loss, y, zeros, weights, limit=CERTAINTY)]))
    return Objective(loss, y, np.array([loss.best_shift(y, zeros, weights)]), max_step=np.inf)


def _divide_by_mean(loss: Loss, y: np.ndarray, weights: np.ndarray) -> Objective:
    if not y.any():
        raise ValueError(f"The {_name(loss)} loss needs at least one positive value in y.")
    mean = float(np.average(y / y.max(), weights=weights) * y.max())
    mean = max(mean, y.max() / _LARGEST_RATIO, math.ulp(0.0))  # weights can make it underflow
    start = loss.best_shift(y / mean, np.zeros(len(y)), weights)
    return Objective(loss, y / mean, np.array([start]), origin=np.log(mean), target_unit=mean)


def _standardise(loss: Loss, y: np.ndarray, weights: np.ndarray) -> Objective:
    size = _power_of_two(np.abs(y).max())
    y = y / size
    centre = float(loss.best_shift(y, np.zeros(len(y)), weights))
    y = y - (centre := min(max(centre, y.min()), y.max()))
    # The kernel takes gains far below the unit for rounding error, so one outlier must not set it.
    reach = min(_power_of_two(np.abs(y).max()), 1.0)
    deviation = np.average(np.abs(y) / reach, weights=weights)
    spread = reach * _power_of_two(np.clip(deviation, 2.0**-30, 1.0))
    fence = np.inf
    if loss.robust and y.any():
        fence = 2 * np.quantile(np.abs(y[y != 0]), 0.95, method="lower")
        spread = _power_of_two(max(fence / 8, reach / _LARGEST_RATIO))
    return Objective(
        loss,
        y / spread,
        np.zeros(1),
        max_step=2 * MAX_STEP * reach / spread,
        origin=centre * size,
        unit=size * spread,
        target_origin=centre * size,
        target_unit=size * spread,
        fence=fence / spread,
    )


def _power_of_two(size: float) -> float:
    """Return the power of two at or below `size`; dividing by it loses no bits."""
    return float(np.ldexp(1.0, np.frexp(size)[1] - 1))


def _name(loss: Loss) -> str:
    return type(loss).__name__.lower()


def _check_targets(loss: Loss, y: np.ndarray, name: str) -> None:
    """Refuse a regressor's targets where the loss has no meaning, or the scores no room."""
    got = f"got {y.min()} to {y.max()}"
    if np.abs(y).max() > LARGEST_TARGET:
        raise ValueError(f"{name} must be at most {LARGEST_TARGET} in size; {got}. Rescale it.")
    low, high = loss.target_range
    if y.min() < low or y.max() > high:
        floor = "above 0" if low == math.ulp(0.0) else f"of at least {low}"
        wanted = floor if high == np.inf else f"from {low} to {high}"
        raise ValueError(f"The {_name(loss)} loss needs {name} {wanted}; {got}.")
