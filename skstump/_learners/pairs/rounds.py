"""One fold's pair rounds: in the kernel for a built-in loss, and around it for a user's own."""

import numpy as np

from skstump._core.objective import Objective, padded
from skstump._kernels.boosting.losses import differentiate_rows
from skstump._kernels.boosting.state import HELD_OUT, TRAINING
from skstump._kernels.pairs.rounds import accept_cross, add_crosses, run_rounds
from skstump._kernels.pairs.search import choose_cross
from skstump._kernels.pairs.state import MAX_BINS, Crosses, Fold, PairRules
from skstump._learners.pairs.grid import Grid
from skstump._model.links import CERTAINTY
from skstump._parallel import NANOSECONDS_A_BATCH, stop_if_cancelled
from skstump._rules import BOOSTER
from skstump.losses.base import line_search

#: Two axes of a grid.
Pair = tuple[int, int]
#: Weights and losses come in twos: those of a fold's training rows, and of its held-out rows.
TRAIN, TEST = 0, 1


class PairRounds:
    """Rounds of a compiled loss. The objective starts from the scores of this fold's stumps."""

    def __init__(
        self, objective: Objective, grid: Grid, rules: PairRules, roles: np.ndarray, seed: int
    ) -> None:
        self.objective, self.grid, self.rules = objective, grid, rules
        self.formula, self.is_training = objective.formula, roles == TRAINING
        self.scores = padded(objective.start)
        self.weights = padded(objective.weights * [self.is_training, roles == HELD_OUT])
        self.totals = self.weights.sum(axis=1)
        self.derivatives = np.zeros((*self.scores.shape, 2))
        self.orders = self._order_bins()
        self.fold = Fold(
            n_training=int(self.is_training.sum()),
            n_pairs=0,
            n_draws=0,
            random=np.array([seed]),
            pairs=np.empty(0, np.int64),
            draws=np.empty(0, np.int64),
            targets=padded(objective.near_targets),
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
        size = BOOSTER.most_pair_rounds
        self.pair, self.cuts = np.zeros(size, np.int64), np.zeros((size, 2), np.int64)
        self.values = np.zeros((size, self.rules.n_outputs, 4))
        self.falls = np.zeros((size, 2))
        arrays = self.pair, self.cuts, self.values, self.falls
        self.crosses, self.n_rounds = Crosses(*(array.ravel() for array in arrays)), 0
        self.scores[:, : self.grid.n_all] = self.objective.start
        self.fold = self.fold._replace(
            n_pairs=len(pairs),
            n_draws=len(draws),
            pairs=pairs.ravel(),
            draws=draws,
            slack=self.grid.slack.flatten(),
            rises=np.zeros(pairs.size * MAX_BINS),
        )

    def advance(self, count: int) -> np.ndarray:
        """Do more rounds, and return the fall in the sum of the held-out losses in each."""
        first, self.n_rounds = self.n_rounds, self.n_rounds + count
        self._run(first, self.n_rounds)
        return self.falls[first : self.n_rounds, TEST]

    def rewind(self, n_rounds: int) -> None:
        """Keep only the first rounds."""
        self.add(np.arange(n_rounds, self.n_rounds), -1.0)
        self.n_rounds = n_rounds

    def rounds_of(self, pair: Pair) -> np.ndarray:
        return np.flatnonzero(self.pair[: self.n_rounds] == self.numbers.get(pair, -1))

    def add(self, rounds: np.ndarray, sign: float) -> None:
        """Take some rounds out of the scores, with a `sign` of -1, or put them back."""
        rows, size = self.grid.rows, 1 + NANOSECONDS_A_BATCH // self.scores.size
        for first in range(0, len(rounds), size):
            some = rounds[first : first + size]
            add_crosses(rows, self.rules.n_outputs, self.fold, self.crosses, some, sign)

    def fall_of(self, pair: Pair, part: int) -> float:
        """Return how far a pair's rounds lowered the mean training or held-out loss."""
        return float(self.falls[self.rounds_of(pair), part].sum() / self.totals[part])

    def differentiate(self) -> np.ndarray:
        """Update the derivatives, and return the two sums of losses, up to a constant."""
        fold = self.fold
        rows = fold.scores, fold.targets, *self.weights, fold.derivatives
        return np.array(differentiate_rows(self.formula, *rows))

    def mean_losses(self, scores: np.ndarray) -> np.ndarray:
        """Return the two mean losses of these scores."""
        parts = (self.select(part, scores) for part in (TRAIN, TEST))
        return np.array([objective.mean_loss(own) for objective, own in parts])

    def select(self, part: int, scores: np.ndarray) -> tuple[Objective, np.ndarray]:
        """Return the objective and the scores of the training or the held-out rows."""
        rows = np.flatnonzero(self.weights[part])
        return self.objective.take(rows), scores[:, rows]

    def changes(self) -> np.ndarray:
        """Return what the rounds have added to each row's scores."""
        return self.scores[:, : self.grid.n_all] - self.objective.start

    def _run(self, first: int, stop: int) -> None:
        self._adapt()
        run_rounds(self.grid.rows, self.formula, self.rules, self.fold, self.crosses, first, stop)

    def _adapt(self) -> None:
        """Let a robust loss's width follow the residuals."""
        if self.objective.loss.robust:
            trained, scores = self.select(TRAIN, self.scores)
            self.formula = trained.adapt(scores).formula

    def _order_bins(self) -> np.ndarray:
        """Keep ordered bins as they are, and put levels in order of their rows' mean score."""
        rows = self.grid.rows
        orders = np.tile(np.arange(MAX_BINS), (len(self.scores), rows.n_axes, 1))
        for axis in np.flatnonzero(rows.is_unordered):
            codes, missing = self.grid.codes[axis, : rows.n_rows], rows.n_bins[axis] - 1
            counts = np.bincount(codes, minlength=MAX_BINS).clip(1)
            for output, scores in enumerate(self.scores[:, : rows.n_rows]):
                means = np.bincount(codes, scores, MAX_BINS) / counts
                orders[output, axis, :missing] = means[:missing].argsort(kind="stable")
        return orders


class NumpyPairRounds(PairRounds):
    """Rounds of a user's loss. The kernel chooses each cross, and a line search sets its size."""

    def differentiate(self) -> np.ndarray:
        trained, scores = self.select(TRAIN, self.scores)
        derivatives = trained.derivatives(scores)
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
        trained, scores = self.select(TRAIN, self.scores)
        for values, output in zip(self.values[round_], trained.outputs(scores), strict=True):
            if values.any():
                limit = CERTAINTY / np.abs(values).max() if self.objective.classify else np.inf
                limit = limit if output.derivatives()[1] is None else min(limit, newton)
                size = line_search(*output, values[quadrants], newton, limit)
                max_step = self.rules.max_step
                values[:] = np.clip(values * (size * self.rules.learning_rate), -max_step, max_step)
