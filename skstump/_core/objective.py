"""A loss on some rows, for all outputs at once."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from skstump._kernels.boosting.losses import GIVEN, LOGISTIC, SOFTMAX, Formula, differentiate_rows
from skstump._kernels.jit import frozen
from skstump._kernels.llvm.lanes import WIDTH
from skstump.losses.base import Loss, evaluate, line_search

#: No stump moves a log-odds, a log-mean or a scaled target by more. Newton steps have no such limit
#: of their own where the hessian is nearly zero.
MAX_STEP = 4.0
#: No score goes this many fences out, and a loss of that size still has digits to spare.
_FAR = 2.0**20
#: A row counts for at least this share of the mean hessian, so that its working residual is finite.
_FLATTEST = 0.01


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
    """What a learner minimises. The user's score is `origin + unit * score`.

    Scores are (outputs, rows): an output for each class if there are more than two, else just one.
    """

    loss: Loss
    #: Numbers, or class codes.
    targets: np.ndarray
    weights: np.ndarray
    #: The rows that do not err independently share a number.
    groups: np.ndarray | None
    #: Each output's best constant.
    constant: np.ndarray
    #: What each row's scores start from besides, such as those of an earlier model.
    offsets: np.ndarray | None = None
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
    def start(self) -> np.ndarray:
        """The scores before anything is learnt. They are read-only."""
        scores = self.constant[:, None] + (0.0 if self.offsets is None else self.offsets)
        return np.broadcast_to(scores, (len(self.constant), len(self.targets)))

    @property
    def is_softmax(self) -> bool:
        return self.loss.softmax and len(self.constant) > 1

    @cached_property
    def formula(self) -> Formula:
        """The loss's compiled form. That of a robust loss needs `adapt` first."""
        formula = self.loss._formula()
        if self.is_softmax:
            return Formula(SOFTMAX if formula.kind == LOGISTIC else GIVEN)
        return formula

    @property
    def is_compiled(self) -> bool:
        return self.formula.kind != GIVEN

    @property
    def near_targets(self) -> np.ndarray:
        """The targets with a robust loss's far outliers nearer, lest they round away the others.

        The loss is a straight line out there, so it changes with the scores as it did before.
        """
        return self.targets.clip(-_FAR * self.fence, _FAR * self.fence)

    def take(self, rows: np.ndarray | slice) -> Self:
        """Return the objective of some rows. A row that is listed twice is one group."""
        listed = None if isinstance(rows, slice) else rows
        return replace(
            self,
            targets=self.targets[rows],
            weights=self.weights[rows],
            groups=listed if self.groups is None else self.groups[rows],
            offsets=None if self.offsets is None else self.offsets[:, rows],
        )

    def after(self, changes: np.ndarray) -> Self:
        """Return the objective of what is left to learn, once these are added to the start."""
        return replace(self, offsets=changes if self.offsets is None else self.offsets + changes)

    def adapt(self, scores: np.ndarray) -> Self:
        """Return this objective with a robust loss's width set from the residuals."""
        if not self.loss.robust:
            return self
        return replace(self, loss=self.loss.adapt(self.targets, scores[0], self.weights))

    def outputs(self, scores: np.ndarray) -> Iterator[Output]:
        """Yield each output. Under softmax, its score is the log-odds against the other classes."""
        if self.is_softmax:
            scores = scores - scores.max(axis=0)
            powers = np.exp(scores)
            scores -= np.log(np.maximum(powers.sum(axis=0) - powers, 1e-16))
        weights = frozen(self.weights)
        for k, score in enumerate(map(frozen, scores)):
            y = frozen(self.targets if len(scores) == 1 else (self.targets == k).astype(np.float64))
            yield Output(self.loss.adapt(y, score, weights), y, score, weights)

    def derivatives(self, scores: np.ndarray) -> np.ndarray:
        """Return weighted gradients and hessians, (2, outputs, rows). Weights stand in for None."""
        return self.differentiate(scores)[1]

    def differentiate(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the weighted sum of the losses, up to a constant, and the `derivatives`."""
        if not self.is_compiled:
            pairs = [output.derivatives() for output in self.outputs(scores)]
            derivatives = np.stack([(g, self.weights if h is None else h) for g, h in pairs], 1)
            return self.mean_loss(scores) * self.weights.sum(), derivatives
        (targets, weights), formula = self._padded, self.adapt(scores).formula
        cells = np.empty((len(scores), len(targets), 2))
        total, _ = differentiate_rows(
            formula, padded(scores).ravel(), targets, weights, weights, cells.ravel()
        )
        return total, np.ascontiguousarray(cells.transpose(2, 0, 1)[..., : len(self.targets)])

    def working(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return residuals and weights whose least squares are Newton's step, for one output.

        Under the identity link a hessian tells a row's luck and not its worth, so it is not used.
        """
        (gradients,), (hessians,) = self.derivatives(scores)
        weights = self.weights
        if self.loss.link != "identity" and hessians.any():
            weights = hessians + _FLATTEST * weights * (hessians.sum() / weights.sum())
        return -gradients / np.maximum(weights, 1e-300), weights

    def best_step(self, scores: np.ndarray, change: np.ndarray) -> float:
        """Return the multiple of `change` that lowers the loss most, for one output."""
        ((loss, y, score, weights),) = self.outputs(scores)
        return line_search(loss, y, score, weights, change[0], limit=_FAR)

    def shift_to_total(self, scores: np.ndarray) -> float:
        """Return what to add to a user's raw scores, under a log link, to predict the total."""
        means = np.exp(scores - self.origin)
        return math.log((self.weights * self.targets).sum() / (self.weights * means).sum())

    def row_losses(self, scores: np.ndarray) -> np.ndarray:
        """Return each row's loss, unweighted. Under softmax only a row's own class counts."""
        total = np.zeros(len(self.targets))
        for loss, y, score, _ in self.outputs(scores):
            losses = evaluate(loss, "loss", y, score)
            total += losses * y if self.is_softmax else losses
        return total

    def mean_loss(self, scores: np.ndarray) -> float:
        if not len(self.targets):
            return 0.0
        mean = float((self.row_losses(scores) * self.weights).sum() / self.weights.sum())
        if math.isnan(mean):
            raise ValueError(f"{type(self.loss).__name__}.loss must not return NaN.")
        return mean

    def level(self) -> float:
        """Return the mean loss at the start, without what a robust loss's outliers add to it."""
        fenced = replace(self, targets=self.targets.clip(-self.fence, self.fence))
        return fenced.mean_loss(self.start)

    def restore(self, losses: np.ndarray) -> np.ndarray:
        """Return losses on the user's scale, where they may be too large for a float."""
        with np.errstate(over="ignore"):
            unit = np.power(self.target_unit, self.loss.degree or 0)
            return losses * np.where(losses == 0, 0.0, unit)

    @cached_property
    def _padded(self) -> tuple[np.ndarray, np.ndarray]:
        return padded(self.near_targets), padded(self.weights)


def padded(array: np.ndarray) -> np.ndarray:
    """Return a copy with zeros after the last row, up to a whole number of the kernels' lanes."""
    n_rows = array.shape[-1]
    longer = np.zeros((*array.shape[:-1], -(-n_rows // WIDTH) * WIDTH))
    longer[..., :n_rows] = array
    return longer
