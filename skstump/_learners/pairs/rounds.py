"""One fold's pair rounds: in the kernel for a built-in loss, and around it for a user's own."""

import numpy as np

from skstump._core.objective import CERTAINTY
from skstump._core.problem import Problem
from skstump._kernels.boosting.state import HELD_OUT, TRAINING
from skstump._kernels.pairs.rounds import accept_cross, add_crosses, differentiate_rows, run_rounds
from skstump._kernels.pairs.search import choose_cross
from skstump._kernels.pairs.state import MAX_BINS, Crosses, Fold, PairRules
from skstump._learners.pairs.grid import Grid
from skstump._learners.stumps.held_out import pull_in
from skstump._parallel import stop_if_cancelled
from skstump.losses.base import line_search

#: Two axes of a grid.
Pair = tuple[int, int]
MAX_ROUNDS = 4000
#: Weights and losses come in twos: those of a fold's training rows, and of its held-out rows.
TRAIN, TEST = 0, 1
#: Python gets control back, to notice Ctrl-C, after adding to this many scores.
_SCORES_AT_ONCE = 10**8


class PairRounds:
    """Rounds of a compiled loss.

    `start` holds the stumps' scores of the grid's rows, as (outputs, rows).
    """

    def __init__(
        self, problem: Problem, grid: Grid, rules: PairRules, roles: np.ndarray, start: np.ndarray
    ) -> None:
        self.objective, self.grid, self.rules, self.start = problem.objective, grid, rules, start
        self.formula, self.is_training = problem.objective.formula, roles == TRAINING
        targets, weights = problem.objective.targets, problem.training.weights
        weights = np.ones(len(roles)) if weights is None else weights
        held_out_weights = weights * (roles == HELD_OUT)
        if problem.validation is not None:
            targets = np.append(targets, problem.objective.rescale(problem.validation.y))
            held_out_weights = np.append(held_out_weights, problem.validation.weights)
        self.targets, self.scores = targets, self._pad(start)
        self.weights = np.array(
            [self._pad(weights * self.is_training), self._pad(held_out_weights)]
        )
        self.totals = self.weights.sum(axis=1)
        self.derivatives = np.zeros((*self.scores.shape, 2))
        self.orders = self._order_bins()
        self.fold = Fold(
            n_training=int(self.is_training.sum()),
            n_pairs=0,
            n_draws=0,
            random=problem.rng.integers(2**63, size=1),
            pairs=np.empty(0, np.int64),
            draws=np.empty(0, np.int64),
            targets=self._pad(pull_in(problem.objective, targets)),
            training_weights=self.weights[TRAIN],
            held_out_weights=self.weights[TEST],
            scores=self.scores.ravel(),
            derivatives=self.derivatives.ravel(),
            orders=self.orders.ravel(),
            slack=np.empty(0),
            rises=np.empty(0),
        )
        self._adapt()

    def begin(self, pairs: np.ndarray, draws: np.ndarray) -> None:
        """Go back to the stumps' scores, ready for rounds that draw among these pairs of axes."""
        self.numbers = {(first, second): i for i, (first, second) in enumerate(pairs.tolist())}
        self.pair, self.cuts = np.zeros(MAX_ROUNDS, np.int64), np.zeros((MAX_ROUNDS, 2), np.int64)
        self.values = np.zeros((MAX_ROUNDS, self.rules.n_outputs, 4))
        self.falls = np.zeros((MAX_ROUNDS, 2))
        arrays = self.pair, self.cuts, self.values, self.falls
        self.crosses, self.n_rounds = Crosses(*(array.ravel() for array in arrays)), 0
        self.scores[:, : self.grid.n_all] = self.start
        self.fold = self.fold._replace(
            n_pairs=len(pairs),
            n_draws=len(draws),
            pairs=pairs.ravel(),
            draws=draws,
            slack=self.grid.slack.flatten(),
            rises=np.zeros(pairs.size * MAX_BINS),
        )

    def advance(self, count: int) -> np.ndarray:
        """Do more rounds, and return the fall in the mean held-out loss in each."""
        first, self.n_rounds = self.n_rounds, self.n_rounds + count
        self._run(first, self.n_rounds)
        return self.falls[first : self.n_rounds, TEST] / self.totals[TEST]

    def rewind(self, n_rounds: int) -> None:
        """Keep only the first rounds."""
        self.add(np.arange(n_rounds, self.n_rounds), -1.0)
        self.n_rounds = n_rounds

    def rounds_of(self, pair: Pair) -> np.ndarray:
        return np.flatnonzero(self.pair[: self.n_rounds] == self.numbers.get(pair, -1))

    def add(self, rounds: np.ndarray, sign: float) -> None:
        """Take some rounds out of the scores, with a `sign` of -1, or put them back."""
        rows, size = self.grid.rows, 1 + _SCORES_AT_ONCE // self.scores.size
        for first in range(0, len(rounds), size):
            some = rounds[first : first + size]
            add_crosses(rows, self.rules.n_outputs, self.fold, self.crosses, some, sign)

    def fall_of(self, pair: Pair) -> np.ndarray:
        """Return how far a pair's rounds lowered the two mean losses."""
        return self.falls[self.rounds_of(pair)].sum(axis=0) / self.totals

    def differentiate(self) -> np.ndarray:
        """Update the derivatives, and return the two sums of losses, up to a constant."""
        return np.array(differentiate_rows(self.formula, self.rules.n_outputs, self.fold))

    def mean_losses(self, scores: np.ndarray) -> np.ndarray:
        """Return the two mean losses of these scores."""
        parts = (self.select(part, scores) for part in (TRAIN, TEST))
        return np.array([self.objective.mean_loss(*rows) for rows in parts])

    def select(self, part: int, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the targets, scores and weights of the training or the held-out rows."""
        rows = np.flatnonzero(self.weights[part])
        return self.targets[rows], scores[:, rows], self.weights[part, rows]

    def _run(self, first: int, stop: int) -> None:
        self._adapt()
        run_rounds(self.grid.rows, self.formula, self.rules, self.fold, self.crosses, first, stop)

    def _adapt(self) -> None:
        """Let a robust loss's width follow the residuals."""
        if self.objective.loss.robust:
            self.formula = self.objective.adapt(*self.select(TRAIN, self.scores)).formula

    def _pad(self, array: np.ndarray) -> np.ndarray:
        padded = np.zeros((*array.shape[:-1], self.grid.rows.n_padded))
        padded[..., : array.shape[-1]] = array
        return padded

    def _order_bins(self) -> np.ndarray:
        """Keep ordered bins as they are, and put levels in order of their rows' mean score."""
        rows = self.grid.rows
        orders = np.tile(np.arange(MAX_BINS), (len(self.start), rows.n_axes, 1))
        for axis in np.flatnonzero(rows.is_unordered):
            codes, missing = self.grid.codes[axis, : rows.n_rows], rows.n_bins[axis] - 1
            counts = np.bincount(codes, minlength=MAX_BINS).clip(1)
            for output, scores in enumerate(self.start[:, : rows.n_rows]):
                means = np.bincount(codes, scores, MAX_BINS) / counts
                orders[output, axis, :missing] = means[:missing].argsort(kind="stable")
        return orders


class NumpyPairRounds(PairRounds):
    """Rounds of a user's loss. The kernel chooses each cross, and a line search sets its size."""

    def differentiate(self) -> np.ndarray:
        derivatives = self.objective.derivatives(*self.select(TRAIN, self.scores))
        # The kernel squares them, so they are brought to a size of 1.
        units = np.abs(derivatives).max(axis=(1, 2))
        units[units == 0] = 1.0
        self.gradient_unit, self.hessian_unit = units
        self.derivatives[:, self.weights[TRAIN] > 0] = np.moveaxis(derivatives, 0, 2) / units
        return self.mean_losses(self.scores) * self.totals

    def _run(self, first: int, stop: int) -> None:
        before = self.differentiate()
        for round_ in range(first, stop):
            stop_if_cancelled()
            l2 = float(self.rules.l2 / self.hessian_unit)
            rules = self.rules._replace(learning_rate=1.0, max_step=np.inf, l2=l2)
            choose_cross(self.grid.rows, rules, self.fold, self.crosses, round_)
            self._size_cross(round_)
            accept_cross(self.grid.rows, rules.n_outputs, self.fold, self.crosses, round_)
            after = self.differentiate()
            self.falls[round_], before = before - after, after

    def _size_cross(self, round_: int) -> None:
        """Go as far as lowers the loss, but no further than Newton's step if there is a hessian."""
        axes = self.fold.pairs.reshape(-1, 2)[self.pair[round_]]
        codes = self.grid.codes[axes][:, self.weights[TRAIN] > 0]
        sides = self.cuts[round_, :, None] >> codes & 1  # a cut has one bit for each bin
        quadrants, newton = 2 * sides[0] + sides[1], self.gradient_unit / self.hessian_unit
        outputs = self.objective.outputs(*self.select(TRAIN, self.scores))
        for values, output in zip(self.values[round_], outputs, strict=True):
            if values.any():
                limit = CERTAINTY / np.abs(values).max() if self.objective.classify else np.inf
                limit = limit if output.derivatives()[1] is None else min(limit, newton)
                size = line_search(*output, values[quadrants], newton, limit)
                max_step = self.rules.max_step
                values[:] = np.clip(values * (size * self.rules.learning_rate), -max_step, max_step)
