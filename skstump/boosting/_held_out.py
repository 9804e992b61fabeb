"""The loss of held-out rows: as it is reported, and as it decides when to stop."""

import numpy as np

from skstump.boosting._objective import Objective
from skstump.losses import Huber, Quantile

#: The fence stands at this many times this quantile of the targets' distances from the start.
_FENCE, _FENCE_QUANTILE = 2.0, 0.95


class HeldOutLoss:
    """Gives the mean loss of some rows, and the same without what their outliers add to it.

    A far target can make the mean so large that the other rows' progress is lost in it. Huber and
    quantile losses are straight lines out there, so pulling that target in to a fence keeps its
    pull on the score. A score that follows it past the fence is credited with the distance.
    """

    def __init__(self, objective: Objective, y: np.ndarray, weights: np.ndarray) -> None:
        self.objective, self.y, self.weights = objective, y, weights
        self.fence = np.inf
        sizes = np.abs(y[y != 0])  # these losses' targets are centred on the start
        if type(objective.loss) in (Huber, Quantile) and len(sizes):
            fence = _FENCE * np.quantile(sizes, _FENCE_QUANTILE, method="lower")
            self.fence = fence if sizes.max() > fence else np.inf
            self.first_loss = objective.loss.adapt(y[0], np.zeros(len(weights)), weights)

    def __call__(self, scores: np.ndarray) -> tuple[float, float]:
        mean = self.objective.mean_loss(self.y, scores, self.weights) if self.y.size else 0.0
        if self.fence == np.inf:
            return mean, mean
        y, score = self.y[0], scores[0]
        near = y.clip(np.minimum(score, -self.fence), np.maximum(score, self.fence))
        losses = self.objective.loss.adapt(y, score, self.weights).loss(near, score)
        credit = self.first_loss.loss(near, y.clip(-self.fence, self.fence))
        return mean, float((losses - credit) @ self.weights / self.weights.sum())
