"""Following the loss of held-out rows, and deciding when to stop.

Stopping looks at a curve: a starting level, plus each round's change in the held-out loss. For most
losses that is simply the loss. For a robust one it leaves out what has nothing to do with the
stumps: the size of the outliers, and the narrowing of Huber's width.
"""

from typing import NamedTuple

import numpy as np

from skstump.boosting._objective import Objective
from skstump.losses.base import evaluate

MAX_ROUNDS = 10_000
#: Rounds that try every column, or an extractor's many features, are worth this many others.
COSTLY = 4
#: Rounds go on while the last `_PATIENCE_SHARE` of them, and at least `_PATIENCE`, still helped.
_PATIENCE = 300
_PATIENCE_SHARE = 0.25
_FEWEST_TURNS = 4
_PRICE_OF_A_SWEEP = 1.2e-8
#: Helping is lowering the loss by this share of itself, plus a little of all that it has fallen.
_TOLERANCE = 2e-4
_TOLERANCE_OF_FALL = 1e-5
#: The loss counts for at most this many times its fall, since an outlier can make it any size.
_MOST_PER_FALL = 50
#: No score goes this many fences out, and a loss of that size still has digits to spare.
_FAR = 2.0**20


def patience(n_rounds: int, cost: float = 1) -> int:
    return int(max(_PATIENCE / cost, _PATIENCE_SHARE * n_rounds))


def pace_of(n_stumps: int, n_turns: float) -> tuple[float, float]:
    """Return the `cost` and `price` of rounds of `n_stumps`, if `n_turns` visit every column.

    Such a round is worth several plain ones, so patience is shorter, though each column still gets
    a few turns. They are used on long tables, where the last traces of gain would take minutes.
    """
    cost = max(min(n_stumps**0.5, _PATIENCE / (_FEWEST_TURNS * n_turns)), 1)
    return cost, _PRICE_OF_A_SWEEP * n_stumps**2 / n_turns


def has_converged(curve: np.ndarray, cost: float = 1, price: float = 0.0) -> bool:
    """`curve` starts with the loss of the constant model.

    `price` is a further share of the loss that each round must gain.
    """
    window = patience(len(curve) - 1, cost)
    if len(curve) <= window:
        return False
    earlier, recent = curve[:-window].min(), curve[-window:].min()
    fall = curve[0] - earlier
    tolerance = _TOLERANCE + price * window
    enough = tolerance * min(abs(earlier), _MOST_PER_FALL * fall) + _TOLERANCE_OF_FALL * fall
    return not recent < earlier - enough


class Goal(NamedTuple):
    """What a rival recipe must reach to go on."""

    loss: float
    #: It must be there after this many rounds.
    deadline: float

    def is_hopeless(self, curve: np.ndarray) -> bool:
        """Tell whether time is up, or a long run at the last half's pace would still fall short."""
        n_rounds, half = len(curve) - 1, len(curve) // 2
        pace = (curve[: half + 1].min() - curve.min()) / max(n_rounds - half, 1)
        n_left = min(max(n_rounds, _PATIENCE - n_rounds), max(self.deadline - n_rounds, 0))
        return bool(curve.min() - pace * n_left > self.loss)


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
