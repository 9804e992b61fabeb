"""Bring a loss's targets to a scale on which no sum overflows or vanishes, and find its start."""

import math
from dataclasses import replace

import numpy as np

from skstump._core.objective import MAX_STEP, Objective
from skstump._input import TrainingSet
from skstump._input.names import label
from skstump._kernels.boosting.losses import MAX_EXPONENT
from skstump._model.links import CERTAINTY
from skstump.losses.base import Loss, line_search

#: This leaves room for steps that overshoot, and for sums and differences of steps.
LARGEST_TARGET = 1e300
#: A target may be this many times the unit, so that its square is finite.
_LARGEST_RATIO = 1e100


def make_objective(
    loss: Loss, training: TrainingSet, offsets: np.ndarray | None = None
) -> Objective:
    """`offsets` are added to the user's raw scores. They are the sum of `training.starts`."""
    _check_starts(loss, training, offsets)
    y = training.y.astype(np.float64, copy=False)
    weights = np.broadcast_to(1.0, len(y)) if training.weights is None else training.weights
    y, offsets = _without_offsets(loss, y, offsets)
    plain = Objective(loss, y, weights, training.groups, np.zeros(1), offsets)
    if training.classes is not None:
        if loss.degree is not None:  # classes have no unit
            raise ValueError(f"loss must be for classification; got {loss!r}.")
        return replace(plain, constant=_start_classes(plain, len(training.classes)), classify=True)
    _check_range(loss, y, "y")
    if loss.degree is not None and loss.link == "log":
        return _divide_by_mean(plain)
    if loss.degree is not None and loss.link == "identity":
        return _standardise(plain)
    if plain.is_compiled:  # a classifier's loss, on shares
        return replace(plain, constant=np.array([_best_log_odds(plain, y)]))
    constant = loss.best_shift(y, plain.start[0], weights)
    return replace(plain, constant=np.array([constant]), max_step=np.inf)


def with_more_rows(
    objective: Objective, y: np.ndarray, weights: np.ndarray, offsets: np.ndarray | None = None
) -> Objective:
    """Return the objective with the rows of `X_val` after its own, each a group by itself."""
    y, offsets = _without_offsets(objective.loss, y, offsets)
    if not objective.classify:
        check_size(y, "y_val")
        _check_range(objective.loss, y, "y_val")
    with np.errstate(over="ignore"):
        y = (y - objective.target_origin) / objective.target_unit
    if np.abs(y).max() / _LARGEST_RATIO > max(np.abs(objective.targets).max(), 1.0):
        raise ValueError("y_val must be on the scale of y; got values far beyond it.")
    groups, earlier = objective.groups, objective.offsets
    return replace(
        objective,
        targets=np.append(objective.targets, y),
        weights=np.append(objective.weights, weights),
        groups=None if groups is None else np.append(groups, len(groups) + np.arange(len(y))),
        offsets=None if earlier is None or offsets is None else np.hstack([earlier, offsets]),
    )


def check_size(y: np.ndarray, name: str = "y") -> None:
    """Refuse targets that leave no room for a model that adds up its parts in their own unit."""
    if np.abs(y).max() > LARGEST_TARGET:
        raise ValueError(
            f"{name} must be at most {LARGEST_TARGET} in size; got {y.min()} to {y.max()}. "
            "Rescale it."
        )


def _check_starts(loss: Loss, training: TrainingSet, offsets: np.ndarray | None) -> None:
    starts, classes = training.starts, training.classes
    if starts and starts.exposure is not None and loss.link != "log":
        raise ValueError(
            "exposure needs a loss with a log link, such as 'poisson', 'gamma' or 'tweedie'; "
            f"got {type(loss).__name__}."
        )
    if starts and classes is not None and len(classes) != 2:
        raise ValueError(f"offset needs two classes, but y has {len(classes)}.")
    if starts and offsets is not None and loss.link == "log" and np.ptp(offsets) > MAX_EXPONENT:
        columns = " and ".join(label(training.names, j) for j in starts.columns)
        raise ValueError(
            f"Column {columns} would make some means e ** {np.ptp(offsets):.0f} times others. "
            "Under a log link an offset is a logarithm; pass a plain amount as exposure."
        )


def _without_offsets(
    loss: Loss, y: np.ndarray, offsets: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """A loss of the residual alone takes them off its targets. Others keep them, as (1, rows)."""
    if offsets is None:
        return y, None
    if loss.degree is not None and loss.link == "identity":
        return y - offsets, None
    return y, offsets[None]


def _start_classes(plain: Objective, n_classes: int) -> np.ndarray:
    y = plain.targets
    totals = np.bincount(y.astype(np.int64), plain.weights, n_classes)
    totals[totals == 0] = totals.sum() * np.exp(-CERTAINTY)  # a class of zero weight
    if n_classes == 1:
        return np.array([-CERTAINTY])
    if plain.loss.softmax and n_classes > 2:
        return np.log(totals) - np.log(totals).mean()
    scored = range(n_classes == 2, n_classes)
    if not plain.is_compiled or plain.offsets is not None:
        return np.array([_best_log_odds(plain, 1.0 * (y == k)) for k in scored])
    rest = totals.sum() - totals
    rest[totals.argmax()] = np.delete(totals, totals.argmax()).sum()  # too fine to subtract
    return (np.log(totals) - np.log(rest))[scored]


def _best_log_odds(plain: Objective, y: np.ndarray) -> float:
    centre = float(np.median(plain.start))  # offsets may be far from 0
    scores = plain.start[0] - centre
    return line_search(plain.loss, y, scores, plain.weights, limit=CERTAINTY) - centre


def _divide_by_mean(plain: Objective) -> Objective:
    loss, y, weights = plain.loss, plain.targets, plain.weights
    if not y.any():
        raise ValueError(f"The {_name(loss)} loss needs at least one positive value in y.")
    mean = float(np.average(y / y.max(), weights=weights) * y.max())
    mean = max(mean, y.max() / _LARGEST_RATIO, math.ulp(0.0))  # weights can make it underflow
    constant = np.array([loss.best_shift(y / mean, plain.start[0], weights)])
    return replace(
        plain, targets=y / mean, constant=constant, origin=np.log(mean), target_unit=mean
    )


def _standardise(plain: Objective) -> Objective:
    loss, y, weights = plain.loss, plain.targets, plain.weights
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
    return replace(
        plain,
        targets=y / spread,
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


def _check_range(loss: Loss, y: np.ndarray, name: str) -> None:
    """Refuse a regressor's targets where the loss has no meaning."""
    low, high = loss.target_range
    if y.min() < low or y.max() > high:
        floor = "above 0" if low == math.ulp(0.0) else f"of at least {low}"
        wanted = floor if high == np.inf else f"from {low} to {high}"
        raise ValueError(
            f"The {_name(loss)} loss needs {name} {wanted}; got {y.min()} to {y.max()}."
        )
