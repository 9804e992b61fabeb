"""One fold's sequence of rounds, run in the kernel."""

import time
from typing import NamedTuple

import numpy as np

from skstump._core.objective import Objective
from skstump._kernels.boosting.state import HELD_OUT, TRAINING, Record, RoundRules
from skstump._parallel import stop_if_cancelled
from skstump._rules import BOOSTER
from skstump.stumps.buckets import Buckets
from skstump.stumps.search import StumpSearch

_ROUNDS_FOR_A_TRIAL = 150
_TOO_SLOW = 1.15  # above 1, since the trial also pays for starting the threads


class RoundsDone(NamedTuple):
    record: Record
    n_done: int
    #: After each round asked for, and level once they have ended: the mean training loss, the mean
    #: held-out loss, and the change in the curve that decides when to stop.
    losses: np.ndarray


class StumpRounds:
    """Rounds of a compiled loss. `roles` says which rows train and which are held out."""

    def __init__(
        self,
        objective: Objective,
        rules: RoundRules,
        roles: np.ndarray,
        given_weights: np.ndarray,
        rng: np.random.Generator,
        first_share: float,
    ) -> None:
        n_rows, targets = len(roles), objective.targets
        self.objective, self.roles = objective, roles
        self.weights = objective.weights
        weights = None if (self.weights == 1).all() else self.weights
        self.search = StumpSearch(rules, n_rows, rng, weights, first_share)
        if weights is not None:
            self.search.rows.given_weights[:n_rows] = given_weights
        self.search.rows.targets[:n_rows] = targets
        self.search.rows.roles[:n_rows] = roles
        self.search.scores[:] = objective.start
        held_out = np.flatnonzero(roles == HELD_OUT)
        self.search.rows.targets[held_out] = objective.near_targets[held_out]
        self.totals = self._by_role(self.weights)
        self.totals[self.totals == 0] = 1.0
        self.last_losses, self.left_out = np.zeros(3), np.zeros(2)
        self.n_done, self.next_width = 0, 0.0

    def advance(self, buckets: Buckets, n_rounds: int, n_threads: int) -> RoundsDone:
        """Run a batch of rounds."""
        stop_if_cancelled()
        record = self.search.start(buckets, n_rounds)
        losses = np.empty((n_rounds, 3))
        n_done = self._fill(record, losses, buckets, n_threads)
        self.search.finish()
        self.last_losses[:2] = losses[n_done - 1, :2] if n_done else self.last_losses[:2]
        losses[n_done:] = self.last_losses
        return RoundsDone(record, n_done, losses)

    def _fill(self, record: Record, losses: np.ndarray, buckets: Buckets, n_threads: int) -> int:
        """Fill the record and the losses, and return how many rounds that took.

        Every round passes all gradients between the cores. Where those are far apart or busy, one
        thread is faster, so a long batch first times both ways. The stumps are the same either way.
        """
        paces: list[float] = []
        stages, n_done = [], 0
        if n_threads > 1 and record.n_rounds >= _ROUNDS_FOR_A_TRIAL:
            stages = [(2, 1), (6, 1), (18, n_threads)]  # the first warms the caches
        for goal, threads in [*stages, (record.n_rounds, n_threads)]:
            if len(paces) == 3 and paces[2] > _TOO_SLOW * paces[1]:
                threads = 1
            started, first = time.perf_counter(), n_done
            n_done = self._run_until(record, losses, first, goal, threads)
            if n_done < goal:
                break
            paces.append((time.perf_counter() - started) / (goal - first))
        return n_done

    def _run_until(
        self, record: Record, losses: np.ndarray, first: int, goal: int, n_threads: int
    ) -> int:
        while first < goal:
            true_sums = self._adapt() if self.n_done >= self.next_width else None
            stop = int(min(goal, first + self.next_width - self.n_done))
            record.losses[2 * first : 2 * first + 2] = 0  # the kernel adds these up again
            end = self.search.run(record._replace(n_rounds=stop), first, n_threads)
            sums = record.losses.reshape(-1, 2)[first : end + 1]
            if true_sums is not None:  # the kernel leaves out what does not depend on the scores
                self.left_out = true_sums - sums[0]
            means = np.maximum(sums + self.left_out, 0) / self.totals
            losses[first:end, :2], self.last_losses[:2] = means[1:], means[-1]
            losses[first:end, 2] = np.diff(sums[:, 1]) / self.totals[1]
            first, self.n_done = end, self.n_done + end - first
            if end < stop:
                break
        return first

    def _adapt(self) -> np.ndarray | None:
        """Give the kernel the loss for the coming rounds, and return a regressor's true losses."""
        objective, scores, self.next_width = self.objective, self.search.scores, np.inf
        if objective.loss.robust:
            rows = np.flatnonzero(self.roles == TRAINING)
            objective = objective.take(rows).adapt(scores[:, rows])
            self.search.rules = self.search.rules._replace(formula=objective.formula)
            self.next_width = 1 + int(BOOSTER.width_lasts * self.n_done)
        if objective.classify:
            return None
        return self._by_role(self.weights * objective.loss.loss(self.objective.targets, scores[0]))

    def _by_role(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.roles, values, 3)[[TRAINING, HELD_OUT]]
