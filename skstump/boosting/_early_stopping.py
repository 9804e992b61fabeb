"""Following the loss of held-out rows, and deciding when to stop."""

import numpy as np

from skstump.boosting._features import ColumnReader
from skstump.boosting._objective import Objective
from skstump.boosting._table import Stumps, stages
from skstump.losses import Huber, Quantile
from skstump.stumps import StumpTable

MAX_ROUNDS = 10_000
#: Rounds that need NumPy or an extractor try every column, so this many times fewer will do.
COSTLY = 4
#: Rounds go on while the last `_PATIENCE_SHARE` of them, and at least `_PATIENCE`, still helped.
_PATIENCE = 300
_PATIENCE_SHARE = 0.25
#: Helping is lowering the loss by this share of itself, plus a little of where it started.
_TOLERANCE = 2e-4
_TOLERANCE_OF_START = 1e-5
#: The loss counts for at most this many times its fall, since an outlier can make it any size.
_MOST_PER_FALL = 50


def patience(n_rounds: int, cost: int) -> int:
    return max(_PATIENCE // cost, int(_PATIENCE_SHARE * n_rounds))


def has_converged(losses: np.ndarray, cost: int) -> bool:
    """`losses` starts with that of the constant model."""
    window = patience(len(losses) - 1, cost)
    if len(losses) <= window:
        return False
    earlier, recent = losses[:-window].min(), losses[-window:].min()
    fall = losses[0] - earlier
    enough = _TOLERANCE * min(abs(earlier), _MOST_PER_FALL * fall) + _TOLERANCE_OF_START * fall
    return not recent < earlier - enough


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


class ValidationRows:
    """Rows outside the training set, whose loss is followed round by round."""

    def __init__(
        self, objective: Objective, read: ColumnReader, y: np.ndarray, weights: np.ndarray
    ) -> None:
        self.read = read
        self.loss = HeldOutLoss(objective, objective.split(objective.rescale(y)), weights)
        self.scores = np.repeat(objective.start[:, None], len(y), axis=1)

    def follow(self, stumps: Stumps, rounds: range) -> list[tuple[float, float]]:
        """Return the losses before these rounds, and after each."""
        later = stages(StumpTable(**stumps), self.read, self.scores, rounds)
        return [self.loss(self.scores), *map(self.loss, later)]
