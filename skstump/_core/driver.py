"""When to stop, given the curve of the held-out loss (see `_held_out`)."""

from typing import NamedTuple

import numpy as np

from skstump._core.problem import Problem
from skstump._kernels.boosting.state import RoundRules

MAX_ROUNDS = 10_000
#: Rounds that try every column, or an extractor's many features, are worth this many others.
_COSTLY = 4
#: Rounds go on while the last `_PATIENCE_SHARE` of them, and at least `_PATIENCE`, still helped.
_PATIENCE = 300
_PATIENCE_SHARE = 0.25
#: However much a round does, patience leaves each column this many turns.
_FEWEST_TURNS = 4
#: On a long table the last traces of gain would take minutes. So a turn of all the columns must
#: gain this share of the loss, times the square of the stumps in a round.
_PRICE_OF_A_SWEEP = 1.2e-8
#: A rival recipe is first judged after this many rounds.
_FIRST_JUDGED = 16
#: Helping is lowering the loss by this share of itself, plus a little of all that it has fallen.
_TOLERANCE = 2e-4
_TOLERANCE_OF_FALL = 1e-5
#: Long runs must gain more: (rounds / this) ** 3, which is 0.1% at 5,000 rounds and 0.8% at 10,000.
_TIRING = 50_000
#: The loss counts for at most this many times its fall, since an outlier can make it any size.
_MOST_PER_FALL = 50


def patience(n_rounds: int, cost: float = 1) -> int:
    return int(max(_PATIENCE / cost, _PATIENCE_SHARE * n_rounds))


def has_converged(curve: np.ndarray, cost: float = 1, price: float = 0.0) -> bool:
    """`curve` starts with the loss of the constant model.

    `price` is a further share of the loss that each round must gain.
    """
    window = patience(len(curve) - 1, cost)
    if len(curve) <= window:
        return False
    earlier, recent = curve[:-window].min(), curve[-window:].min()
    fall = curve[0] - earlier
    tolerance = _TOLERANCE + price * window + (len(curve) / _TIRING) ** 3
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


class Stopping:
    """Follows one recipe's curve, and decides how many rounds to do and to keep.

    It judges at set rounds, so that the result does not depend on the size of the batches.
    """

    def __init__(
        self, problem: Problem, rules: RoundRules, level: float, goal: Goal | None
    ) -> None:
        self.curve, self.goal, self.has_ended = np.array([level]), goal, False
        self.is_auto = problem.n_rounds is None
        self.cost, self.price, limit = 1.0, 0.0, MAX_ROUNDS
        n_turns = problem.training.extractor.n_features_ / rules.n_drawn
        if problem.training.schema is None:
            self.cost, limit = _COSTLY, MAX_ROUNDS // _COSTLY
        elif goal is not None and n_turns <= 1:
            self.cost = _COSTLY
        elif rules.n_stumps > 1:
            self.cost = max(min(rules.n_stumps**0.5, _PATIENCE / (_FEWEST_TURNS * n_turns)), 1)
            self.price = _PRICE_OF_A_SWEEP * rules.n_stumps**2 / n_turns
        self.limit = problem.max_rounds or limit if problem.n_rounds is None else problem.n_rounds
        self.next_check = self._wait() if self.is_auto else self.limit

    @property
    def n_done(self) -> int:
        return len(self.curve) - 1

    @property
    def n_wanted(self) -> int:
        """How many rounds to do before the next `add`, at most."""
        return 0 if self.has_ended else min(self.limit, self.next_check) - self.n_done

    @property
    def n_kept(self) -> int:
        return int(self.curve.argmin()) if self.is_auto else self.n_done

    def add(self, changes: np.ndarray, is_exhausted: bool) -> None:
        """Take the changes of some more rounds, after which there may be nothing left to gain."""
        self.curve = np.append(self.curve[:-1], np.append(self.curve[-1], changes).cumsum())
        self.has_ended = is_exhausted
        if self.is_auto and self.n_done == self.next_check:
            self.has_ended |= has_converged(self.curve, self.cost, self.price)
            self.has_ended |= self.goal is not None and self.goal.is_hopeless(self.curve)
            self.next_check += self._wait()

    def _wait(self) -> int:
        wait = patience(self.n_done, self.cost) // 2
        return wait if self.goal is None else min(wait, max(self.n_done // 2, _FIRST_JUDGED))
