"""The loss of held-out rows, as it is reported and as it decides when to stop.

Stopping looks at a curve: a starting level, plus each round's change in the held-out loss. For most
losses that is simply the loss. For a robust one it leaves out what has nothing to do with the
stumps: the size of the outliers, and the narrowing of Huber's width.
"""

import numpy as np

from skstump._core.objective import Objective
from skstump.losses.base import evaluate

#: No score goes this many fences out, and a loss of that size still has digits to spare.
_FAR = 2.0**20


def pull_in(objective: Objective, targets: np.ndarray) -> np.ndarray:
    """Bring a robust loss's far outliers nearer, or the other rows' progress would be rounded away.

    The loss is a straight line out there, so it changes from round to round as it did before.
    """
    return targets.clip(-_FAR * objective.fence, _FAR * objective.fence)


class HeldOutLoss:
    """Follows the loss of some held-out rows in NumPy."""

    def __init__(self, objective: Objective, targets: np.ndarray, weights: np.ndarray) -> None:
        self.objective, self.targets, self.weights = objective, targets, weights
        self.scores = np.broadcast_to(
            objective.start[:, None], (len(objective.start), len(targets))
        )
        fenced = targets.clip(-objective.fence, objective.fence)
        #: Where the curve starts.
        self.level = self.mean = objective.mean_loss(fenced, self.scores, weights)

    def follow(self, scores: np.ndarray) -> tuple[float, float]:
        """Return the mean loss at the scores after a round, and the curve's change."""
        objective, weights, before = self.objective, self.weights, self.mean
        self.mean = objective.mean_loss(self.targets, scores, weights)
        if objective.fence == np.inf or not len(weights):
            return self.mean, self.mean - before
        loss, near = (
            objective.adapt(self.targets, scores, weights).loss,
            pull_in(objective, self.targets),
        )
        changes = evaluate(loss, "loss", near, scores[0]) - evaluate(
            loss, "loss", near, self.scores[0]
        )
        self.scores = scores.copy()
        return self.mean, float(np.average(changes, weights=weights))
