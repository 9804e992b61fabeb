"""Following the loss of held-out rows, and deciding when to stop.

Stopping looks at a curve: a starting level, plus each round's change in the held-out loss. For most
losses that is simply the loss. For a robust one it leaves out what has nothing to do with the
stumps: the size of the outliers, and the narrowing of Huber's width.
"""

import numpy as np

from skstump.boosting._objective import Objective
from skstump.losses import evaluate

MAX_ROUNDS = 10_000
#: An extractor's rounds try many fresh features, so this many times fewer will do.
COSTLY = 4
#: Rounds go on while the last `_PATIENCE_SHARE` of them, and at least `_PATIENCE`, still helped.
_PATIENCE = 300
_PATIENCE_SHARE = 0.25
#: Helping is lowering the loss by this share of itself, plus a little of all that it has fallen.
_TOLERANCE = 2e-4
_TOLERANCE_OF_FALL = 1e-5
#: The loss counts for at most this many times its fall, since an outlier can make it any size.
_MOST_PER_FALL = 50
#: No score goes this many fences out, and a loss of that size still has digits to spare.
_FAR = 2.0**20


def patience(n_rounds: int, cost: int = 1) -> int:
    return max(_PATIENCE // cost, int(_PATIENCE_SHARE * n_rounds))


def has_converged(curve: np.ndarray, cost: int = 1) -> bool:
    """`curve` starts with the loss of the constant model."""
    window = patience(len(curve) - 1, cost)
    if len(curve) <= window:
        return False
    earlier, recent = curve[:-window].min(), curve[-window:].min()
    fall = curve[0] - earlier
    enough = _TOLERANCE * min(abs(earlier), _MOST_PER_FALL * fall) + _TOLERANCE_OF_FALL * fall
    return not recent < earlier - enough


def is_hopeless(curve: np.ndarray, goal: float) -> bool:
    """Tell whether a long run at the pace of the last half would still not reach `goal`."""
    n_rounds, half = len(curve) - 1, len(curve) // 2
    pace = (curve[: half + 1].min() - curve.min()) / max(n_rounds - half, 1)
    return bool(curve.min() - pace * max(2 * n_rounds, _PATIENCE - n_rounds) > goal)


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
