"""How good a cut is. These take the left side's sums, as floats or as Lanes."""

from typing import Any, NamedTuple

from skstump._kernels.boosting.derivatives import NEARLY_ZERO
from skstump._kernels.boosting.state import Rules, Search
from skstump._kernels.jit import step
from skstump._kernels.llvm.machine import choose

#: A side's hessian is found by subtraction, so below this share of the total it is rounding error.
_RESOLUTION = 1e-13


class Whole(NamedTuple):
    """The sums over all rows, and the rules for dividing them."""

    gradient: float
    hessian: float
    l2: float
    least_hessian: float
    discrete: bool


@step
def whole_of(rules: Rules, n_rows: int, search: Search, output: int, share: float) -> Whole:
    """Describe all training rows, or with a share below 1 the subsample, whose l2 is smaller."""
    gradient = choose(share < 1, search.gradient[output], search.all_gradient[output])
    hessian = choose(share < 1, search.hessian[output], search.all_hessian[output])
    l2 = rules.l2 * share + rules.l2_rows * hessian / n_rows
    return Whole(gradient, hessian, l2, _RESOLUTION * hessian + NEARLY_ZERO, rules.discrete)


@step
def uncut_merit(whole: Whole) -> float:
    if whole.discrete:
        return 0.0
    return whole.gradient * whole.gradient / (whole.hessian + whole.l2 + NEARLY_ZERO)


@step
def side_hessians(whole: Whole, low: Any, high: Any) -> tuple:
    """Return the least that each side's hessian can be when the left's is from `low` to `high`."""
    left, right = low + whole.l2, high * -1.0 + (whole.hessian + whole.l2)
    return max(left, whole.least_hessian), max(right, whole.least_hessian)


@step
def best_merit(whole: Whole, low: Any, high: Any, low_hessian: Any, high_hessian: Any) -> Any:
    """Bound the merit of cuts with left sums in these ranges. It is exact for a single cut."""
    if whole.discrete:
        low, high = low * 2.0 - whole.gradient, high * 2.0 - whole.gradient
        return max(low * low, high * high) / (whole.hessian + NEARLY_ZERO)
    left_hessian, right_hessian = side_hessians(whole, low_hessian, high_hessian)
    left = max(low * low, high * high)
    low, high = low - whole.gradient, high - whole.gradient
    right = max(low * low, high * high)
    return (left * right_hessian + right * left_hessian) / (left_hessian * right_hessian)


@step
def rise(whole: Whole, gradient: Any, hessian: Any) -> Any:
    """Return a number with the sign of the right side's value less the left's."""
    if whole.discrete:
        return gradient * 2.0 - whole.gradient
    left_hessian, right_hessian = side_hessians(whole, hessian, hessian)
    return gradient * right_hessian + (gradient - whole.gradient) * left_hessian
