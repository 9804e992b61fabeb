"""Keep the whole model monotone while crosses are added.

A cross may fall along a constrained axis, if the feature's step function rises by at least as much
at the same threshold. Each pair counts only on that and on its own earlier crosses, so that the
constraint still holds when other pairs are dropped.
"""

import numpy as np

from skstump._kernels.jit import step
from skstump._kernels.llvm.machine import bit_length, choose
from skstump._kernels.pairs.state import MAX_BINS, BinnedRows, Fold


@step
def _least_rise(
    rows: BinnedRows, axis: int, which: int, cut: int, values: np.ndarray
) -> tuple[int, float]:
    """Return the first bin right of a cut, and the least that a cross rises on the way there."""
    missing = rows.n_bins[axis] - 1
    edge = bit_length(cut & ((1 << missing) - 1))
    along, across = 2 - which, 1 + which
    one_side = rows.sign[axis] * (values[0] - values[along])
    other_side = rows.sign[axis] * (values[across] - values[across + along])
    return edge, choose((edge > 0) & (edge < missing), min(one_side, other_side), 0.0)


@step
def allowed_share(
    rows: BinnedRows, fold: Fold, pair: int, cuts: np.ndarray, values: np.ndarray
) -> float:
    """Return how much of a cross, from 0 to 1, can be added without breaking a constraint."""
    share = 1.0
    for which in range(2):
        axis = fold.pairs[2 * pair + which]
        edge, rise = _least_rise(rows, axis, which, cuts[which], values)
        if rise < 0:
            own = max(fold.rises[(2 * pair + which) * MAX_BINS + edge], 0.0)
            share = min(share, (max(fold.slack[axis * MAX_BINS + edge], 0.0) + own) / -rise)
    return share


@step
def use_slack(
    rows: BinnedRows, fold: Fold, pair: int, cuts: np.ndarray, values: np.ndarray
) -> None:
    """Take note of a cross that is being added."""
    for which in range(2):
        axis = fold.pairs[2 * pair + which]
        edge, rise = _least_rise(rows, axis, which, cuts[which], values)
        own = (2 * pair + which) * MAX_BINS + edge
        before = fold.rises[own]
        fold.rises[own] = before + rise
        fold.slack[axis * MAX_BINS + edge] += min(before + rise, 0.0) - min(before, 0.0)
