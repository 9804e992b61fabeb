"""One sequence of rounds on one set of training rows."""

from typing import NamedTuple

import numpy as np
from scipy import special

from skstump._buckets import Buckets
from skstump._kernels.boosting import state
from skstump._kernels.boosting.state import Record, Rules
from skstump._stump_search import StumpSearch
from skstump.boosting._objective import Objective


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
        n_done = self.search.run(record, n_threads=n_threads)
        means = (record.losses.reshape(-1, 2)[: n_done + 1] + self.constants) / self.totals
        return means[:, [0, 1, 1]]
