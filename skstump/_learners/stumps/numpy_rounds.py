"""Rounds of a user's own loss, worked out in NumPy around the compiled search."""

from functools import cached_property

import numpy as np

from skstump._core.objective import Output
from skstump._core.scaling import LARGEST_TARGET
from skstump._kernels.boosting.state import HELD_OUT, TRAINING, Record, RoundRules
from skstump._learners.stumps.held_out import HeldOutLoss
from skstump._learners.stumps.rounds import StumpRounds
from skstump._model.links import CERTAINTY
from skstump._parallel import stop_if_cancelled
from skstump.losses.base import evaluate, line_search
from skstump.stumps.buckets import Buckets

#: Gradients that have fallen to this share of the first round's leave nothing to gain.
_EXHAUSTED = 1e-30


class NumpyStumpRounds(StumpRounds):
    """Rounds whose derivatives and values come from a `Loss` object."""

    #: The first round's largest gradient and step, the units in which gains are recorded.
    first_gradient = first_step = 0.0

    @cached_property
    def held_out(self) -> HeldOutLoss:
        return HeldOutLoss(self.objective.take(np.flatnonzero(self.roles == HELD_OUT)))

    def _fill(self, record: Record, losses: np.ndarray, buckets: Buckets, n_threads: int) -> int:
        rows, held_out = (np.flatnonzero(self.roles == role) for role in (TRAINING, HELD_OUT))
        trained, scores = self.objective.take(rows), self.search.scores.take(rows, axis=1)
        self.last_losses[:2] = trained.mean_loss(scores), self.held_out.mean
        for round_ in range(record.n_rounds):
            stop_if_cancelled()
            outputs = list(trained.outputs(scores))
            if not self._add_round(record, round_, rows, outputs, buckets, n_threads):
                return round_
            scores = self.search.scores.take(rows, axis=1)
            losses[round_, 0] = trained.mean_loss(scores)
            losses[round_, 1:] = self.held_out.follow(self.search.scores.take(held_out, axis=1))
        return record.n_rounds

    def _add_round(
        self,
        record: Record,
        round_: int,
        rows: np.ndarray,
        outputs: list[Output],
        buckets: Buckets,
        n_threads: int,
    ) -> bool:
        search, rules = self.search, self.search.rules
        gradients, given = zip(*(output.derivatives() for output in outputs), strict=True)
        hessians = [outputs[0].weights if hessian is None else hessian for hessian in given]

        # The kernel's thresholds for "nothing to gain" assume derivatives of about 1.
        gradient_unit = max(np.abs(gradient).max() for gradient in gradients) or 1.0
        hessian_unit = max(hessian.max() for hessian in hessians) or 1.0
        if not self.first_gradient:
            self.first_gradient, self.first_step = gradient_unit, gradient_unit / hessian_unit
        if (decline := gradient_unit / self.first_gradient) < _EXHAUSTED:
            return False
        for k, (gradient, hessian) in enumerate(search.derivatives.swapaxes(0, 1)):
            gradient[rows], hessian[rows] = gradients[k] / gradient_unit, hessians[k] / hessian_unit
        unit = gradient_unit / hessian_unit
        scores, search.marks[:] = search.scores.copy(), False
        search.scores[:] = 0.0  # the kernel adds any extra stumps here, in its own unit
        search.rules = rules._replace(l2=rules.l2 / hessian_unit, max_step=rules.max_step / unit)
        has_cut = search.run(record, round_, n_threads) > round_
        changes, search.scores[:], search.rules = search.scores.copy(), scores, rules
        if not has_cut:
            return False

        size = rules.n_stumps * len(outputs)
        record.gain[round_ * size :][:size] *= decline * min(unit / self.first_step, 1e100)
        for k, output in enumerate(outputs):
            at, is_newton = round_ * size + k, given[k] is not None
            if record.column[at] < 0:
                continue
            if rules.n_stumps > 1:
                steps = search.rows.marked_step[k], search.rows.other_step[k]
                change, factor = changes[k] + np.where(search.marks[k], *steps), unit
                if not (is_newton and self.objective.classify):
                    factor = _true_unit(
                        output, change[rows], gradients[k], hessians[k], rules, unit
                    )
                for values in (record.left_value, record.right_value):
                    values[at : at - k + size : len(outputs)] *= factor
                search.scores[k] += factor * change
                continue
            is_left = search.marks[k] == bool(record.marked_left[at])
            values = self._values(output, is_left[rows], gradients[k], hessians[k], is_newton)
            if not buckets.cuts_off_missing(record.column[at], record.cut[at]):
                values = _constrain(values, buckets.columns.kind[record.column[at]])
            with np.errstate(over="ignore"):
                values = (values * rules.learning_rate).clip(-rules.max_step, rules.max_step)
            if np.abs(values).max() > LARGEST_TARGET:
                raise ValueError("The scores grow without end; try a lower learning_rate.")
            record.right_value[at], record.left_value[at] = values
            search.scores[k] += values.take(is_left)
        return True

    def _values(
        self,
        output: Output,
        is_left: np.ndarray,
        gradient: np.ndarray,
        hessian: np.ndarray,
        is_newton: bool,
    ) -> np.ndarray:
        """Return the values of a cut's sides, as (right, left)."""
        rules, classify = self.search.rules, self.objective.classify
        gradients, hessians = np.bincount(is_left, gradient, 2), np.bincount(is_left, hessian, 2)
        if rules.discrete:  # the search starts a little past Newton's step
            signs, guess = np.array([1.0, -1.0]), 1.25 * abs(np.diff(gradients)[0]) / hessians.sum()
            return signs * line_search(*output, signs.take(is_left), guess or 1.0, rules.max_step)
        l2 = rules.l2 + rules.l2_rows * hessians.sum() / len(self.roles)
        if is_newton:
            values = -gradients / np.maximum(hessians + l2, 1e-13 * hessians.sum())
            return values if classify else _backtrack(output, is_left, values)
        values = np.zeros(2)
        for side in np.flatnonzero(hessians):
            loss, (y, score, weights) = output.loss, (a[is_left == side] for a in output[1:])
            shift = (
                line_search(loss, y, score, weights, limit=CERTAINTY)
                if classify
                else loss.best_shift(y, score, weights)
            )
            values[side] = shift * (hessians[side] / (hessians[side] + l2))
        return values


def _true_unit(
    output: Output,
    change: np.ndarray,
    gradient: np.ndarray,
    hessian: np.ndarray,
    rules: RoundRules,
    unit: float,
) -> float:
    """Return the factor for a round of several stumps, whose values assume a parabola.

    It compares the loss's lowest point along `change` with that of the parabola.
    """
    slope = (gradient * change).sum()
    if not slope < 0:
        return 0.0
    expected = -slope / (hessian * change**2).sum()
    limit = rules.max_step / np.abs(change).max() * expected / unit
    return unit * line_search(*output, change, expected, limit) / expected


def _backtrack(output: Output, is_left: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Halve each side's value until it does not raise that side's loss."""

    def side_losses(values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            losses = evaluate(output.loss, "loss", output.y, output.score + values.take(is_left))
        return np.bincount(is_left, losses * output.weights, 2)

    before = side_losses(np.zeros(2))
    for _ in range(100):
        is_worse = ~(side_losses(values) <= before + 1e-9 * np.abs(before))
        if not is_worse.any():
            return values
        values = np.where(is_worse, values / 2, values)
    return values * ~is_worse


def _constrain(values: np.ndarray, kind: int) -> np.ndarray:
    """Level a (right, left) pair that runs against a column's constraint of +1 or -1.

    The search only sees gradients, and a line search on a loss with corners can go the other way.
    """
    right, left = values
    if (kind == 1 and right < left) or (kind == -1 and right > left):
        return np.full(2, np.median([right, left, 0.0]))
    return values
