"""Count pairs of rows by the order of their risks, in a Fenwick tree."""

import numpy as np

from skstump._kernels.jit import kernel, step


@step
def weight_below(tree: np.ndarray, rank: int) -> float:
    total = 0.0
    while rank:
        total += tree[rank]
        rank &= rank - 1
    return total


@kernel
def count_pairs(
    event: np.ndarray,
    time: np.ndarray,
    weights: np.ndarray,
    ranks: np.ndarray,
    lowest: np.ndarray,
    highest: np.ndarray,
    tree: np.ndarray,
) -> tuple[float, float]:
    """Return the weight of the pairs in the right order, with half the ties, and of all pairs.

    Rows come latest first, and at one time censored rows first. A row's risk ties with the ranks
    from its `lowest` up to, but without, its `highest`. `tree` holds a zero more than the rows.
    """
    right, total, outlasting, n_added = 0.0, 0.0, 0.0, 0
    for row in range(len(event)):
        if not event[row]:
            continue
        while not (event[n_added] and time[n_added] == time[row]):
            place = ranks[n_added] + 1
            while place < len(tree):
                tree[place] += weights[n_added]
                place += place & -place
            outlasting += weights[n_added]
            n_added += 1
        below = weight_below(tree, lowest[row]) + weight_below(tree, highest[row])
        right += weights[row] * below / 2
        total += weights[row] * outlasting
    return right, total
