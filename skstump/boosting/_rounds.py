"""One sequence of rounds on one set of training rows."""

import time
from typing import NamedTuple

import numpy as np
from scipy import special

from skstump._kernels.boosting import state
from skstump._kernels.boosting.state import Record, Rules
from skstump.boosting._objective import Objective
from skstump.stumps._buckets import Buckets
from skstump.stumps._search import StumpSearch

_ROUNDS_FOR_A_TRIAL = 150
_TOO_SLOW = 1.15  # above 1, since the trial also pays for starting the threads


class Batch(NamedTuple):
    record: Record
    n_done: int
    #: By round, from before the first and level after the last one done: the mean training loss,
    #: the mean held-out loss, and the held-out loss that decides when to stop.
    losses: np.ndarray


class Run:
    """Rounds that run whole in the kernel. `roles` says which rows train and which are held out."""

    def __init__(
        self,
        objective: Objective,
        rules: Rules,
        weights: np.ndarray | None,
        roles: np.ndarray,
        rng: np.random.Generator,
        first_share: float,
    ) -> None:
        n_rows = len(roles)
        self.objective = objective
        self.search = StumpSearch(rules, n_rows, rng, weights, first_share)
        self.search.rows.targets[:n_rows] = objective.targets
        self.search.rows.roles[:n_rows] = roles
        self.search.scores[:] = objective.start[:, None]
        self.weights = np.broadcast_to(1.0, n_rows) if weights is None else weights
        self.totals = np.array(
            [self.weights.sum(where=roles == role) for role in (state.TRAINING, state.HELD_OUT)]
        )
        self.totals[self.totals == 0] = 1.0
        self.constants: np.ndarray = np.zeros(2)
        if rules.loss == state.POISSON:  # the kernel leaves out what does not depend on the score
            y = objective.targets
            self.constants = np.bincount(roles, self.weights * (special.xlogy(y, y) - y), 3)[1:]

    def advance(self, buckets: Buckets, n_rounds: int, n_threads: int) -> Batch:
        """Run a batch of rounds."""
        record = self.search.start(buckets, n_rounds)
        losses = self._fill(record, buckets, n_threads)
        n_done = len(losses) - 1
        return Batch(record, n_done, losses[np.arange(n_rounds + 1).clip(max=n_done)])

    def _fill(self, record: Record, buckets: Buckets, n_threads: int) -> np.ndarray:
        """Fill the record, and return the losses up to the last round done."""
        n_done = 0
        if n_threads > 1 and record.n_rounds >= _ROUNDS_FOR_A_TRIAL:
            n_done, n_threads = self._try_team(record, n_threads)
        if n_threads:
            n_done = self._resume(record, n_done, record.n_rounds, n_threads)
        means = (record.losses.reshape(-1, 2)[: n_done + 1] + self.constants) / self.totals
        return means[:, [0, 1, 1]]

    def _try_team(self, record: Record, n_threads: int) -> tuple[int, int]:
        """Time a few rounds alone and a few in a team. The stumps are the same either way.

        Every round passes all gradients between the cores. Where those are far apart or busy, one
        thread is faster. Returns the rounds done, and the threads to go on with or 0 to stop.
        """
        n_done, paces = 0, []
        for count, threads in [(2, 1), (4, 1), (12, n_threads)]:  # the first warms the caches
            started, goal = time.perf_counter(), n_done + count
            n_done = self._resume(record, n_done, goal, threads)
            if n_done < goal:
                return n_done, 0
            paces.append((time.perf_counter() - started) / count)
        return n_done, n_threads if paces[2] < _TOO_SLOW * paces[1] else 1

    def _resume(self, record: Record, first: int, stop: int, n_threads: int) -> int:
        record.losses[2 * first : 2 * first + 2] = 0  # the kernel adds these up again
        return self.search.run(record._replace(n_rounds=stop), first, n_threads)
