"""The loss of held-out rows, as it is reported and as the driver judges it.

For most losses those are the same. For a robust one the driver must not see what has nothing to do
with the stumps: the size of the outliers, and the narrowing of Huber's width.
"""

import numpy as np

from skstump._core.objective import Objective


class HeldOutLoss:
    """Follows the loss of some held-out rows in NumPy."""

    def __init__(self, objective: Objective) -> None:
        self.objective, self.scores, self.mean = objective, objective.start, objective.level()

    def follow(self, scores: np.ndarray) -> tuple[float, float]:
        """Return the mean loss at the scores after a round, and its change as it is judged."""
        objective, before = self.objective, self.mean
        self.mean = objective.mean_loss(scores)
        if objective.fence == np.inf or not scores.size:
            return self.mean, self.mean - before
        loss, y = objective.adapt(scores).loss.loss, objective.near_targets
        changes, self.scores = loss(y, scores[0]) - loss(y, self.scores[0]), scores.copy()
        return self.mean, float(np.average(changes, weights=objective.weights))
