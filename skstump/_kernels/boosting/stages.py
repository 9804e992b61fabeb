"""Adding up fitted stumps: over rows, one at a time, or into a step function."""

import numpy as np

from skstump._kernels.jit import kernel
from skstump._kernels.llvm.machine import choose, pointers


@kernel
def add_stump(
    values: np.ndarray, threshold: float, left: float, right: float, missing: float, out: np.ndarray
) -> None:
    """Add a numeric stump's scores of `values` to `out`."""
    for row in range(len(out)):
        value = values[row]
        out[row] += choose(value < threshold, left, choose(value >= threshold, right, missing))


@kernel
def add_up_intervals(
    thresholds: np.ndarray,
    outputs: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    edges: np.ndarray,
    scores: np.ndarray,
) -> int:
    """Sum one feature's stumps, in order of threshold. Returns how many `edges` it wrote.

    `scores`, flat (stumps + 1, outputs), starts as zeros and receives a row for each interval. Sums
    run outwards from the smallest score, so that a huge one at an end blurs no other.
    """
    n_stumps, n_outputs, n_edges = len(thresholds), len(scores) // (len(thresholds) + 1), 0
    thresholds, outputs, edges = pointers(thresholds), pointers(outputs), pointers(edges)
    left, right, cells = pointers(left), pointers(right), pointers(scores)
    for i in range(n_stumps):  # first, each row holds the jump into its interval
        if thresholds[i] > (edges[n_edges - 1] if n_edges else -np.inf):
            edges[n_edges], n_edges = thresholds[i], n_edges + 1
        cells[n_edges * n_outputs + outputs[i]] += right[i] - left[i]
        cells[outputs[i]] += left[i]
    for output in range(n_outputs):
        anchor, least, rough = 0, np.inf, 0.0
        for interval in range(n_edges + 1):
            rough += cells[interval * n_outputs + output]
            if abs(rough) < least:
                anchor, least = interval, abs(rough)
        start, total = edges[anchor - 1] if anchor else -np.inf, 0.0
        for i in range(n_stumps):
            if outputs[i] == output:
                total += right[i] if thresholds[i] <= start else left[i]
        score = total
        for cell in range(anchor * n_outputs + output, -1, -n_outputs):
            cells[cell], score = score, score - cells[cell]
        for interval in range(anchor + 1, n_edges + 1):
            total = cells[interval * n_outputs + output] = (
                total + cells[interval * n_outputs + output]
            )
    return n_edges
