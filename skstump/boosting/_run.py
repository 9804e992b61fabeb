"""One sequence of rounds on one set of training rows."""

import numpy as np
from scipy import special

from skstump._buckets import Buckets
from skstump._kernels.boosting import state
from skstump._kernels.boosting.state import Record, Rules
from skstump._stump_search import StumpSearch
from skstump.boosting._objective import Objective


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
        self.weights = np.ones(n_rows) if weights is None else weights
        self.totals = np.bincount(roles, self.weights, 3)[1:]
        self.totals[self.totals == 0] = 1.0
        self.constants: np.ndarray = np.zeros(2)
        if rules.loss == state.POISSON:  # the kernel leaves out what does not depend on the score
            y = objective.targets
            self.constants = np.bincount(roles, self.weights * (special.xlogy(y, y) - y), 3)[1:]

    def advance(self, buckets: Buckets, n_rounds: int, n_threads: int) -> tuple[Record, int]:
        """Run a batch. Return its record and how many rounds were done.

        The record's losses are means, and stay level after the last round done.
        """
        record = self.search.start(buckets, n_rounds)
        n_done = self._fill(record, buckets, n_threads)
        losses = record.losses.reshape(-1, 2)
        losses[:] = (losses + self.constants) / self.totals
        losses[n_done + 1 :] = losses[n_done]
        return record, n_done

    def _fill(self, record: Record, buckets: Buckets, n_threads: int) -> int:
        return self.search.run(record, n_threads=n_threads)
