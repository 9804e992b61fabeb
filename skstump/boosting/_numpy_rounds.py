"""Rounds of any loss or line search, worked out in NumPy around the compiled search."""

from typing import Any

import numpy as np

from skstump._kernels.boosting import state
from skstump._kernels.boosting.state import HELD_OUT, TRAINING, Record, Rules
from skstump._kernels.jit import frozen
from skstump._parallel import stop_if_cancelled
from skstump.boosting._early_stopping import HeldOutLoss
from skstump.boosting._objective import CERTAINTY, LARGEST_TARGET, Objective
from skstump.boosting._rounds import Run
from skstump.boosting._values import Sides, constrain
from skstump.losses import Loss, evaluate
from skstump.stumps._buckets import Buckets

#: Gradients that have fallen to this share of the first round's leave nothing to gain.
_EXHAUSTED = 1e-30


class NumpyRun(Run):
    """Rounds whose derivatives and steps come from a `Loss` object."""

    def __init__(
        self,
        objective: Objective,
        rules: Rules,
        weights: np.ndarray | None,
        roles: np.ndarray,
        rng: np.random.Generator,
        first_share: float,
    ) -> None:
        super().__init__(
            objective, rules._replace(loss=state.GIVEN), weights, roles, rng, first_share
        )
        self.rules, self.y = rules, objective.split(objective.targets)
        self.parts = [self._select(roles == role) for role in (TRAINING, HELD_OUT)]
        self.held_out_loss = HeldOutLoss(objective, *self.parts[1][1:])
        self.losses = self._mean_losses()
        self.first_gradient = self.first_step = 0.0  # the units in which gains are recorded

    def _select(self, is_chosen: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
        """Return an index of some rows, with their y and weights."""
        rows = slice(None) if is_chosen.all() else np.flatnonzero(is_chosen)
        return rows, frozen(_take(self.y, rows)), frozen(_take(self.weights, rows))

    def _mean_losses(self) -> tuple[float, float, float]:
        (rows, y, weights), (held_out_rows, _, _) = self.parts
        training = self.objective.mean_loss(y, _take(self.search.scores, rows), weights)
        return training, *self.held_out_loss(_take(self.search.scores, held_out_rows))

    def _fill(self, record: Record, buckets: Buckets, n_threads: int) -> np.ndarray:
        losses = [self.losses]
        for round_ in range(record.n_rounds):
            stop_if_cancelled()
            if not self._add_round(record, round_, buckets, n_threads):
                break
            self.losses = self._mean_losses()
            losses.append(self.losses)
        return np.array(losses)

    def _add_round(self, record: Record, round_: int, buckets: Buckets, n_threads: int) -> bool:
        search, n_outputs = self.search, self.rules.n_outputs
        rows, y, weights = self.parts[0]
        scores = _take(search.scores, rows)
        margins = _Margins(scores, self.objective.code == state.SOFTMAX)
        losses = [self.objective.loss.adapt(y[k], margins[k], weights) for k in range(n_outputs)]
        pairs = [_differentiate(losses[k], y[k], margins[k], weights) for k in range(n_outputs)]

        # The kernel's thresholds for "nothing to gain" assume derivatives of about 1.
        gradient_unit = max(np.abs(gradient).max() for gradient, _, _ in pairs) or 1.0
        hessian_unit = max(hessian.max() for _, hessian, _ in pairs) or 1.0
        if not self.first_gradient:
            self.first_gradient, self.first_step = gradient_unit, gradient_unit / hessian_unit
        if (decline := gradient_unit / self.first_gradient) < _EXHAUSTED:
            return False
        for k, (gradient, hessian, _) in enumerate(pairs):
            search.pairs[k, :, 0][rows] = gradient / gradient_unit
            search.pairs[k, :, 1][rows] = hessian / hessian_unit
        search.rules = search.rules._replace(l2=float(self.rules.l2 / hessian_unit))
        search.marks[:] = False
        if search.run(record, round_, n_threads) == round_:
            return False

        for k, (gradient, hessian, is_newton) in enumerate(pairs):
            at = round_ * n_outputs + k
            if record.column[at] < 0:
                continue
            is_left = search.marks[k] == bool(record.marked_left[at])
            stump = Sides(
                losses[k], y[k], margins[k], weights, gradient, hessian, _take(is_left, rows)
            )
            if self.rules.discrete:
                values = stump.opposite_values(CERTAINTY if self.objective.classify else np.inf)
            else:
                values = self._own_values(stump, is_newton)
            if not buckets.cuts_off_missing(record.column[at], record.cut[at]):
                values = constrain(values, buckets.columns.kind[record.column[at]])
            record.right_value[at], record.left_value[at] = values = self._shrink(values)
            record.gain[at] *= decline * min(gradient_unit / hessian_unit / self.first_step, 1e100)
            search.scores[k] += values.take(is_left)
            if self.rules.discrete:  # each line search starts from the classes before it
                margins.add(k, values.take(stump.is_left))
        return True

    def _own_values(self, stump: Sides, is_newton: bool) -> np.ndarray:
        l2 = self.rules.l2 + self.rules.l2_rows * stump.hessians.sum() / len(self.weights)
        if not is_newton:
            limit = CERTAINTY if self.objective.classify else None
            values = stump.searched_values(l2, limit)
        else:
            values = stump.newton_values(l2)
            if self.objective.max_step == np.inf:
                values = stump.backtrack(values)
        return values

    def _shrink(self, values: np.ndarray) -> np.ndarray:
        """Apply the learning rate, and the limit on one step."""
        is_adaboost = self.rules.discrete and self.objective.classify
        limit = CERTAINTY if is_adaboost else self.objective.max_step
        with np.errstate(over="ignore"):
            values = (values * self.rules.learning_rate).clip(-limit, limit)
        if np.abs(values).max() > LARGEST_TARGET:
            raise ValueError("The scores grow without end; try a lower learning_rate.")
        return values


def _take(array: np.ndarray, rows: Any) -> np.ndarray:
    """Return a copy of some rows, which are the last axis."""
    return array.copy() if isinstance(rows, slice) else array.take(rows, axis=-1)


def _differentiate(
    loss: Loss, y: np.ndarray, score: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Return weighted gradients and hessians, and whether the loss gave the hessians."""
    gradient, hessian = (evaluate(loss, name, y, score) for name in ("gradient", "hessian"))
    name = type(loss).__name__
    if not np.isfinite(gradient).all():
        raise ValueError(f"{name}.gradient must return finite numbers; try a lower learning_rate.")
    if hessian is not None and not 0 <= hessian.min() <= hessian.max() < np.inf:
        raise ValueError(f"{name}.hessian must return finite numbers of at least 0.")
    if hessian is None or not hessian.any():
        return gradient * weights, weights, False
    return gradient * weights, hessian * weights, True


class _Margins:
    """Each output's score as the loss sees it. Under softmax, that is against the other classes."""

    def __init__(self, scores: np.ndarray, is_softmax: bool) -> None:
        self.scores, self.is_softmax = scores, is_softmax
        if is_softmax:
            scores -= scores.max(axis=0)
            self.powers = np.exp(scores)
            self.total = self.powers.sum(axis=0)

    def __getitem__(self, k: int) -> np.ndarray:
        if not self.is_softmax:
            return frozen(self.scores[k])
        return self.scores[k] - np.log(np.maximum(self.total - self.powers[k], 1e-16))

    def add(self, k: int, change: np.ndarray) -> None:
        if self.is_softmax:
            self.total += self.powers[k] * np.expm1(change)
