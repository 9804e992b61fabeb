"""The formulas of the built-in losses, for sixteen rows at a time.

Each is the compiled form of a class in `skstump.losses`. The loss may leave out terms that do not
depend on the score.
"""

from typing import Any, NamedTuple

import numpy as np

from skstump._kernels.jit import kernel, step
from skstump._kernels.llvm.lanes import WIDTH, load, repeat, sum_of, where
from skstump._kernels.llvm.machine import pointers
from skstump._kernels.llvm.vectors import exp, log, store_pairs

#: GIVEN stands for a user's loss, whose derivatives the caller works out.
GIVEN, SQUARED, HUBER, QUANTILE, LOGISTIC, SOFTMAX, EXPONENTIAL, POISSON, GAMMA, TWEEDIE = range(10)
#: Products of three such powers of e stay finite.
MAX_EXPONENT = 100.0
_LEAST_WIDTH = 1e-30


class Formula(NamedTuple):
    """A loss, as the kernels know it."""

    kind: int
    #: The quantile, or Tweedie's power.
    parameter: float = 0.0
    #: Of the rounded part of the Huber and quantile losses.
    width: float = 0.0


@step
def safe_exp(x: Any) -> Any:
    return exp(min(max(x, -MAX_EXPONENT), MAX_EXPONENT))


@step
def log_sum_exp(scores: np.ndarray, row: int, n_outputs: int, n_padded: int) -> Any:
    """Return what softmax subtracts from sixteen rows' scores, which are flat (outputs, rows)."""
    highest, total = repeat(-np.inf), repeat(0.0)
    for cell in range(row, n_outputs * n_padded, n_padded):
        highest = max(highest, load(scores, cell))
    for cell in range(row, n_outputs * n_padded, n_padded):
        total += exp(max(load(scores, cell) - highest, -MAX_EXPONENT))
    return highest + log(total)


@step
def loss_terms(formula: Formula, score: Any, target: Any) -> tuple:
    """Return the loss in two parts, the gradient and the hessian.

    The loss is the first part plus the logarithm of the second. That is at most 2, so a caller can
    multiply many together and take one logarithm. For SOFTMAX the score is the logarithm of one
    class's probability, and the target is 1 for that class's rows and 0 for the others.
    """
    kind, one, error = formula.kind, repeat(1.0), score - target
    if kind == SQUARED:
        return error * error * 0.5, one, error, one
    if kind == HUBER:
        slope = min(max(error, -formula.width), formula.width)
        return slope * (error - slope * 0.5), one, slope, one
    if kind == QUANTILE:
        quantile, width = formula.parameter, max(formula.width, _LEAST_WIDTH)
        distance = error + width * (0.5 - quantile)
        hessian = one / max(max(distance * (1 / (1 - quantile)), distance * (-1 / quantile)), width)
        return max(error * (1 - quantile), error * -quantile), one, distance * hessian, hessian
    if kind == LOGISTIC:
        odds = exp(max(min(score, score * -1.0), -MAX_EXPONENT))
        likelier = one / (odds + 1.0)
        is_positive, rarer = score > 0.0, odds * likelier
        gradient = where(is_positive, one - target - rarer, rarer - target)
        return max(score, 0.0) - target * score, odds + 1.0, gradient, rarer * likelier
    if kind == EXPONENTIAL:
        sign = repeat(0.5) - target
        value = safe_exp(sign * score)
        return value, one, sign * value, value * 0.25
    if kind == TWEEDIE:
        low, high = formula.parameter - 1, 2 - formula.parameter
        falling, rising = target * safe_exp(score * -low), safe_exp(score * high)
        value = falling * (1 / low) + rising * (1 / high)
        return value, one, rising - falling, falling * low + rising * high
    mean = safe_exp(score)
    if kind == POISSON:
        return mean - target * score, one, mean - target, mean
    if kind == GAMMA:
        ratio = target / mean
        return ratio + score, one, one - ratio, ratio
    return target * score * -1.0, one, mean - target, max(one - mean, 0.0) * mean  # SOFTMAX


@step
def differentiate(formula: Formula, score: Any, target: Any) -> tuple:
    """Return the loss, the gradient and the hessian."""
    value, factor, gradient, hessian = loss_terms(formula, score, target)
    if formula.kind == LOGISTIC:
        value += log(factor)
    return value, gradient, hessian


@kernel
def differentiate_rows(
    formula: Formula,
    scores: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    other_weights: np.ndarray,
    derivatives: np.ndarray,
) -> tuple[float, float]:
    """Fill in the weighted derivatives, and return the sum of the losses under both weights.

    All are flat, with padded rows: `scores` as (outputs, rows), `derivatives` (outputs, rows, 2).
    """
    n_padded, n_outputs = len(targets), len(scores) // len(targets)
    scores, derivatives = pointers(scores), pointers(derivatives)
    total = other_total = repeat(0.0)
    for row in range(0, n_padded, WIDTH):
        weight, losses, normaliser = load(weights, row), repeat(0.0), repeat(0.0)
        if formula.kind == SOFTMAX:
            normaliser = log_sum_exp(scores, row, n_outputs, n_padded)
        for output in range(n_outputs):
            cell, target = output * n_padded + row, load(targets, row)
            if n_outputs > 1:
                target = where(target == output, repeat(1.0), 0.0)
            score = load(scores, cell) - normaliser
            loss, gradient, hessian = differentiate(formula, score, target)
            store_pairs(derivatives, cell, gradient * weight, hessian * weight)
            losses += loss
        total += losses * weight
        other_total += losses * load(other_weights, row)
    return sum_of(total), sum_of(other_total)
