"""Replaying a fitted booster one stump at a time."""

import numpy as np

from skstump._kernels.jit import kernel
from skstump._kernels.llvm.machine import choose


@kernel
def add_stump(
    values: np.ndarray, threshold: float, left: float, right: float, missing: float, out: np.ndarray
) -> None:
    """Add a numeric stump's scores of `values` to `out`."""
    for row in range(len(out)):
        value = values[row]
        out[row] += choose(value < threshold, left, choose(value >= threshold, right, missing))
