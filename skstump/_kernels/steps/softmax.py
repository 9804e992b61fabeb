"""Turn scores into probabilities."""

import numpy as np

from skstump._kernels.jit import kernel, step
from skstump._kernels.llvm.machine import choose, pointers
from skstump._kernels.llvm.vectors import exp


@step
def _odds(gap: float) -> float:
    """Return e ** -gap, and less than 1 for any positive gap, so that probabilities keep order."""
    return exp(choose(gap > 0, -min(max(gap, 1e-15), 700.0), 0.0))


@kernel
def logistic(scores: np.ndarray, table: np.ndarray) -> None:
    """Fill `table`, flat (rows, 2), from the log-odds of the second class."""
    n_rows, scores, shares = len(scores), pointers(scores), pointers(table)
    for row in range(n_rows):
        score = scores[row]
        odds = _odds(abs(score))
        likelier = 1 / (1 + odds)
        shares[2 * row] = choose(score > 0, odds * likelier, likelier)
        shares[2 * row + 1] = choose(score < 0, odds * likelier, likelier)


@kernel
def softmax(table: np.ndarray) -> None:
    """Replace scores, (rows, classes), with probabilities."""
    size, n_classes, shares = table.size, table.shape[1], pointers(table.reshape(table.size))
    for first in range(0, size, n_classes):
        highest = -np.inf
        for i in range(first, first + n_classes):
            highest = choose(shares[i] > highest, shares[i], highest)
        for i in range(first, first + n_classes):
            shares[i] = highest - shares[i]
    for i in range(size):
        shares[i] = _odds(shares[i])
    for first in range(0, size, n_classes):
        total = 0.0
        for i in range(first, first + n_classes):
            total += shares[i]
        inverse = 1 / total
        for i in range(first, first + n_classes):
            shares[i] *= inverse
