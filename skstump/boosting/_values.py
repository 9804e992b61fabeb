"""The ways to give a chosen cut its two values."""

import numpy as np

from skstump.losses import Loss, Quantile, evaluate, line_search


class Sides:
    """A chosen cut with its sampled rows. Values come as (right, left)."""

    def __init__(
        self,
        loss: Loss,
        y: np.ndarray,
        score: np.ndarray,
        weights: np.ndarray,
        gradient: np.ndarray,
        hessian: np.ndarray,
        is_left: np.ndarray,
    ) -> None:
        self.loss, self.y, self.score, self.weights = loss, y, score, weights
        self.is_left = is_left
        self.on_left = is_left.astype(np.float64)
        self.gradients, self.hessians = self._by_side(gradient), self._by_side(hessian)

    def opposite_values(self, limit: float) -> np.ndarray:
        """Return +step and -step, by a line search that starts a little past Newton's step."""
        signs = np.array([1.0, -1.0])
        rows = self.y, self.score, self.weights, signs.take(self.is_left)
        if type(self.loss) is Quantile:
            return signs * self.loss.best_step(*rows)
        guess = 1.25 * abs(self.gradients[0] - self.gradients[1]) / self.hessians.sum()
        return signs * line_search(self.loss, *rows, guess or 1.0, limit)

    def newton_values(self, l2: float) -> np.ndarray:
        least = 1e-13 * self.hessians.sum()
        return -self.gradients / np.maximum(self.hessians + l2, least)

    def backtrack(self, values: np.ndarray) -> np.ndarray:
        """Halve each side's value until it does not raise that side's loss."""
        before = self._side_losses(np.zeros(2))
        for _ in range(100):
            is_worse = ~(self._side_losses(values) <= before + 1e-9 * np.abs(before))
            if not is_worse.any():
                return values
            values = np.where(is_worse, values / 2, values)
        return values * ~is_worse

    def searched_values(self, l2: float, limit: float | None) -> np.ndarray:
        values = np.zeros(2)
        for side, is_on_side in enumerate((~self.is_left, self.is_left)):
            if len(positions := np.flatnonzero(is_on_side)):
                rows = self.y[positions], self.score[positions], self.weights[positions]
                if limit is None:
                    values[side] = self.loss.best_shift(*rows)
                else:
                    values[side] = line_search(self.loss, *rows, limit=limit)
                values[side] *= self.hessians[side] / (self.hessians[side] + l2)
        return values

    def _side_losses(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            losses = evaluate(self.loss, "loss", self.y, self.score + values.take(self.is_left))
        return np.bincount(self.is_left, losses * self.weights, 2)  # one side may be infinite

    def _by_side(self, numbers: np.ndarray) -> np.ndarray:
        left = numbers * self.on_left
        return np.array([(numbers - left).sum(), left.sum()])


def constrain(values: np.ndarray, kind: int) -> np.ndarray:
    """Level a (right, left) pair that runs against a column's constraint of +1 or -1.

    The search only sees gradients, and a line search on a loss with corners can go the other way.
    """
    right, left = values
    if (kind == 1 and right < left) or (kind == -1 and right > left):
        return np.full(2, np.median([right, left, 0.0]))
    return values
