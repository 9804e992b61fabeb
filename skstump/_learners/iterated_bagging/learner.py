"""Stages of trees, each added with the step of least out-of-bag error."""

from collections.abc import Callable

import numpy as np

from skstump._core.chance import evidence
from skstump._core.objective import Objective


class IteratedBagging[Trees]:
    """Lowers the loss of one output from the objective's start.

    `grow(residuals, weights)` returns some trees, and their out-of-bag mean for each row, or NaN.
    A stage is kept if it has the `least_evidence` against chance, and `rate` multiplies its step.
    """

    def __init__(
        self,
        objective: Objective,
        grow: Callable[[np.ndarray, np.ndarray], tuple[Trees, np.ndarray]],
        least_evidence: float,
        rate: float = 1.0,
    ) -> None:
        self.objective, self.grow = objective, grow
        self.least_evidence, self.rate = least_evidence, rate
        self.level = objective.level()
        #: Each stage's trees, its step, and by how much it lowered the mean loss.
        self.stages: list[tuple[Trees, float, float]] = []
        #: Each row's out-of-bag score after the stages, as (1, rows).
        self.scores = objective.start

    def advance(self, n_steps: int) -> np.ndarray:
        objective, before = self.objective, self.scores
        trees, mean = self.grow(*objective.working(before))
        change = np.nan_to_num(mean)[None]
        best = objective.best_step(before, change)
        # A row's own target lowers its neighbours' residuals, so a step back only undoes a leak.
        is_clear = best > 0 and evidence(objective, before, best * change) > self.least_evidence
        step = self.rate * float(best) if is_clear else 0.0
        self.scores = before + step * change
        gain = objective.mean_loss(before) - objective.mean_loss(self.scores)
        self.stages.append((trees, step, gain))
        return np.array([-gain])

    def rewind(self, n_steps: int) -> None:
        """Drop the stages whose step was 0. The others lowered the loss, so all are kept."""
        self.stages = [stage for stage in self.stages if stage[1]]
