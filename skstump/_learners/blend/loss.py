"""The loss that all members share: squared error, or log loss on log-odds or softmax scores.

Targets and scores have the shape (rows, outputs). A regressor, and a classifier of two classes,
have one output.

The boosters' `skstump.losses` see one output at a time. This sees all classes at once, which the
weights' hessian needs, and which is quicker for the boosted trees.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from skstump._input import TrainingSet
from skstump._model.votes import votes_to_scores


@dataclass(frozen=True)
class Loss:
    """The loss of some rows."""

    #: Numbers, or 1 for a row's class and 0 for the others.
    targets: np.ndarray
    weights: np.ndarray
    classify: bool
    groups: np.ndarray | None

    @classmethod
    def of(cls, training: TrainingSet) -> Self:
        y, classes = training.y, training.classes
        weights = np.ones(len(y)) if training.weights is None else training.weights
        targets = y[:, None]
        if classes is not None and len(classes) > 2:
            targets = targets == np.arange(len(classes))
        return cls(targets.astype(np.float64), weights, classes is not None, training.groups)

    def take(self, rows: np.ndarray | slice) -> Self:
        groups = None if self.groups is None else self.groups[rows]
        return type(self)(self.targets[rows], self.weights[rows], self.classify, groups)

    def best_constant(self) -> np.ndarray:
        mean = np.average(self.targets, axis=0, weights=self.weights)
        return votes_to_scores(mean[None], 1e-12)[0] if self.classify else mean

    def _by_row(self, scores: np.ndarray) -> np.ndarray:
        if not self.classify:
            return (scores[:, 0] - self.targets[:, 0]) ** 2 / 2
        if scores.shape[1] == 1:
            return np.logaddexp(0, scores[:, 0]) - self.targets[:, 0] * scores[:, 0]
        scores = scores - scores.max(axis=1, keepdims=True)
        return np.log(np.exp(scores).sum(axis=1)) - (self.targets * scores).sum(axis=1)

    def total(self, scores: np.ndarray) -> float:
        return float((self._by_row(scores) * self.weights).sum())

    def mean(self, scores: np.ndarray) -> float:
        return self.total(scores) / float(self.weights.sum())

    def fall(self, scores: np.ndarray, change: np.ndarray) -> float:
        """Return by how much the total falls if `change` is added to `scores`."""
        return self.total(np.broadcast_to(scores, change.shape)) - self.total(scores + change)

    def derivatives(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the residuals, which are the negative gradients, and the weighted hessians."""
        weights = self.weights[:, None]
        if not self.classify:
            return self.targets - scores, weights
        mean = special.expit(scores) if scores.shape[1] == 1 else special.softmax(scores, axis=1)
        return self.targets - mean, mean * (1 - mean) * weights

    def along(self, directions: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the total's gradient and hessian along `directions`, (m, rows, outputs)."""
        residuals, hessians = self.derivatives(scores)
        gradient = -np.einsum("mrk,rk->m", directions, residuals * self.weights[:, None])
        if scores.shape[1] > 1:  # a softmax sees only how each class differs from the expected one
            mean = self.targets - residuals
            directions = directions - np.einsum("mrk,rk->mr", directions, mean)[..., None]
            hessians = mean * self.weights[:, None]
        return gradient, np.einsum("mrk,nrk->mn", directions * hessians, directions)

    def dispersion(self, scores: np.ndarray) -> float:
        """Return what the total must be divided by to be a negative log-likelihood.

        Rows of unequal weight count as fewer rows. So do the rows of a group, if they err alike.
        """
        variance = 1.0 if self.classify else 2 * self.mean(scores)
        if self.groups is not None:
            errors = self.derivatives(scores)[0].T * self.weights
            together = sum(np.square(np.bincount(self.groups, row)).sum() for row in errors)
            variance *= max(together / (np.square(errors).sum() or 1.0), 1.0)
        return float(variance * (self.weights**2).sum() / self.weights.sum())
