"""How good a cut is. These take the left side's sums, as floats or as Lanes.

Giving some rows one Newton step lowers their loss in proportion to gradient ** 2 / (hessian + l2).
A cut's gain is the sum of that over its two sides. The parent's own gain, without a cut, is the
same for every cut, so it is subtracted only from the winner.
"""

from typing import Any, NamedTuple

from skstump._kernels.boosting.state import NEARLY_ZERO, RoundRules, Splits
from skstump._kernels.jit import step
from skstump._kernels.llvm.machine import choose

#: A side's hessian is found by subtraction, so below this share of the total it is rounding error.
_RESOLUTION = 1e-13


class Parent(NamedTuple):
    """The sums over all the rows to be split, and the rules for splitting them."""

    gradient: float
    hessian: float
    l2: float
    least_hessian: float
    discrete: bool


@step
def parent_of(rules: RoundRules, n_rows: int, splits: Splits, output: int, share: float) -> Parent:
    """Describe all training rows, or with a share below 1 the subsample, whose l2 is smaller."""
    gradient = choose(share < 1, splits.sampled_gradient[output], splits.gradient[output])
    hessian = choose(share < 1, splits.sampled_hessian[output], splits.hessian[output])
    l2 = rules.l2 * share + rules.l2_rows * hessian / n_rows
    return Parent(gradient, hessian, l2, _RESOLUTION * hessian + NEARLY_ZERO, rules.discrete)


@step
def parent_gain(parent: Parent) -> float:
    if parent.discrete:
        return 0.0
    return parent.gradient * parent.gradient / (parent.hessian + parent.l2 + NEARLY_ZERO)


@step
def side_hessians(parent: Parent, low: Any, high: Any) -> tuple:
    """Return the least that each side's hessian can be when the left's is from `low` to `high`."""
    left, right = low + parent.l2, high * -1.0 + (parent.hessian + parent.l2)
    return max(left, parent.least_hessian), max(right, parent.least_hessian)


@step
def gain_bound(parent: Parent, low: Any, high: Any, low_hessian: Any, high_hessian: Any) -> Any:
    """Bound the gain of cuts with left sums in these ranges. It is exact for a single cut."""
    if parent.discrete:
        low, high = low * 2.0 - parent.gradient, high * 2.0 - parent.gradient
        return max(low * low, high * high) / (parent.hessian + NEARLY_ZERO)
    left_hessian, right_hessian = side_hessians(parent, low_hessian, high_hessian)
    left = max(low * low, high * high)
    low, high = low - parent.gradient, high - parent.gradient
    right = max(low * low, high * high)
    return (left * right_hessian + right * left_hessian) / (left_hessian * right_hessian)


@step
def rise(parent: Parent, gradient: Any, hessian: Any) -> Any:
    """Return a number with the sign of the right side's value less the left's."""
    if parent.discrete:
        return gradient * 2.0 - parent.gradient
    left_hessian, right_hessian = side_hessians(parent, hessian, hessian)
    return gradient * right_hessian + (gradient - parent.gradient) * left_hessian


@step
def side_values(parent: Parent, gradient: float, hessian: float) -> tuple:
    """Return Newton's values for the left and the right side, and the gain over the parent's."""
    gain = max(gain_bound(parent, gradient, gradient, hessian, hessian) - parent_gain(parent), 0.0)
    if parent.discrete:
        value = rise(parent, gradient, hessian) / (parent.hessian + NEARLY_ZERO)
        return -value, value, gain
    left_hessian, right_hessian = side_hessians(parent, hessian, hessian)
    return -gradient / left_hessian, (gradient - parent.gradient) / right_hessian, gain
