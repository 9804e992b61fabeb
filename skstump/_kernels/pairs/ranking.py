"""How much interaction each pair of axes shows, from a coarse histogram of the residuals."""

import numpy as np

from skstump._kernels.jit import kernel, step
from skstump._kernels.llvm.machine import pointers
from skstump._kernels.llvm.vectors import on_stack

#: The histogram has this many bins a side, after a row and a column of zeros.
COARSE_BINS = 8
_SIDE = COARSE_BINS + 1
_CELLS = _SIDE * _SIDE


@step
def _accumulate(sums: np.ndarray) -> None:
    """Make each cell the sum of those above it and to its left, itself included."""
    for i in range(1, _SIDE):
        in_row = 0.0
        for cell in range(i * _SIDE + 1, (i + 1) * _SIDE):
            in_row += sums[cell]
            sums[cell] = sums[cell - _SIDE] + in_row


@step
def _quadrants(sums: np.ndarray, i: int, j: int) -> tuple:
    """Return the sums of the four quadrants that meet at a cell's lower right corner."""
    corner, above, beside = sums[i * _SIDE + j], sums[(i + 1) * _SIDE - 1], sums[_CELLS - _SIDE + j]
    return corner, above - corner, beside - corner, sums[_CELLS - 1] - above - beside + corner


@kernel
def add_strengths(
    codes: np.ndarray, derivatives: np.ndarray, l2: float, first: int, strengths: np.ndarray
) -> None:
    """Add to `strengths[second]`, for each axis after `first`, the gain of the pair's best cross.

    That is the gain beyond what its two cuts could do apart. `codes` is flat (axes, rows), and
    `derivatives` holds the rows' gradients and hessians side by side.
    """
    n_rows, n_axes = len(derivatives) // 2, len(strengths)
    codes, derivatives = pointers(codes), pointers(derivatives)
    gradients, hessians = on_stack(_CELLS, np.float64), on_stack(_CELLS, np.float64)
    for second in range(first + 1, n_axes):
        for cell in range(_CELLS):
            gradients[cell] = hessians[cell] = 0.0
        for row in range(n_rows):
            cell = (codes[first * n_rows + row] + 1) * _SIDE + codes[second * n_rows + row] + 1
            gradients[cell] += derivatives[2 * row]
            hessians[cell] += derivatives[2 * row + 1]
        _accumulate(gradients)
        _accumulate(hessians)
        best = 0.0
        for i in range(1, COARSE_BINS):
            for j in range(1, COARSE_BINS):
                g, h = _quadrants(gradients, i, j), _quadrants(hessians, i, j)
                a, b, c, d = 1 / (h[0] + l2), 1 / (h[1] + l2), 1 / (h[2] + l2), 1 / (h[3] + l2)
                contrast = g[0] * a - g[1] * b - g[2] * c + g[3] * d
                best = max(best, contrast * contrast / (a + b + c + d))
        strengths[second] += best
