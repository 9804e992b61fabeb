"""The one loop that grows a model: advance it, judge it on held-out rows, and rewind to its best.

It judges by a curve: the held-out loss at the start, and after each step.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from skstump._rules import CORE


class Learner(Protocol):
    """A model that grows in steps, such as rounds of stumps or stages of trees."""

    #: The mean held-out loss before the first step.
    level: float

    def advance(self, n_steps: int) -> np.ndarray:
        """Do up to so many steps, and return each one's change in the held-out loss.

        A learner returns soon, so that Ctrl-C works. No step at all means that none is left.
        """

    def rewind(self, n_steps: int) -> None:
        """Keep only the first steps."""


class Goal(NamedTuple):
    """A held-out loss that a rival of another learner must reach, and by which step."""

    loss: float
    deadline: float


@dataclass(frozen=True)
class Stopping:
    """Steps go on while the last `patience` of them lowered the loss by `tolerance` of itself."""

    limit: int
    #: None does every step up to the limit, and keeps them all.
    patience: float | None = None
    tolerance: float = 0.0
    #: A further share of the loss that each step must gain.
    price: float = 0.0
    goal: Goal | None = None

    def window(self, n_done: int) -> int:
        """Return how many of the last steps are judged."""
        return int(max(self.patience or 0, CORE.patience_share * n_done, 1))

    def wait(self, n_done: int) -> int:
        """Return the steps until the next verdict. They do not depend on a learner's batches."""
        if self.patience is None:
            return self.limit
        wait = max(self.window(n_done) // 2, 1)
        # A rival is judged early and often, since most have no hope.
        return wait if self.goal is None else min(wait, max(n_done // 2, 16))

    def has_converged(self, curve: np.ndarray) -> bool:
        window = self.window(len(curve) - 1)
        if len(curve) <= window:
            return False
        earlier, recent = curve[:-window].min(), curve[-window:].min()
        fall = curve[0] - min(earlier, recent)
        tolerance = self.tolerance + self.price * window + (len(curve) / CORE.tiring_steps) ** 3
        size = min(abs(earlier), CORE.most_loss_per_fall * fall)
        return not recent < earlier - tolerance * size

    def is_hopeless(self, curve: np.ndarray) -> bool:
        """Tell whether time is up, or a long run at the last half's pace would miss the goal."""
        if self.goal is None:
            return False
        n_done, half = len(curve) - 1, len(curve) // 2
        pace = (curve[: half + 1].min() - curve.min()) / max(n_done - half, 1)
        n_left = min(max(n_done, self.window(0) - n_done), max(self.goal.deadline - n_done, 0))
        return bool(curve.min() - pace * n_left > self.goal.loss)


class Outcome(NamedTuple):
    curve: np.ndarray
    #: Whether the loss was still falling at the limit.
    is_cut_short: bool


def drive(learner: Learner, stopping: Stopping) -> Outcome:
    """Advance a learner until it is time to stop, and leave it at its best step."""
    curve, verdict_at, has_ended = np.array([learner.level]), stopping.wait(0), False
    while not has_ended and (n_done := len(curve) - 1) < stopping.limit:
        changes = learner.advance(min(verdict_at, stopping.limit) - n_done)
        curve = np.append(curve[:-1], np.append(curve[-1], changes).cumsum())
        has_ended = not len(changes)
        if len(curve) - 1 == verdict_at:
            has_ended = stopping.has_converged(curve) or stopping.is_hopeless(curve)
            verdict_at += stopping.wait(verdict_at)
    is_judged = stopping.patience is not None
    learner.rewind(int(curve.argmin()) if is_judged else len(curve) - 1)
    return Outcome(curve, is_judged and not (has_ended or stopping.has_converged(curve)))
