"""List the rows of each leaf, and count the leaves that one row shares with the others.

Leaf `k` of tree `t` holds the rows `members[t, starts[firsts[t] + k] : starts[firsts[t] + k + 1]]`.
"""

import numpy as np

from skstump._kernels.jit import kernel, step


@kernel
def sort_by_leaf(leaves: np.ndarray, starts: np.ndarray, members: np.ndarray) -> None:
    """Fill one tree's `members`, and its `starts`, which are zeros."""
    for leaf in leaves:
        starts[leaf] += 1
    for leaf in range(1, len(starts)):
        starts[leaf] += starts[leaf - 1]
    for row in range(len(leaves) - 1, -1, -1):
        starts[leaves[row]] -= 1
        members[starts[leaves[row]]] = row


@kernel
def find_nearest(
    leaves: np.ndarray,
    index: tuple,
    scratch: tuple,
    nearest: np.ndarray,
    shared: np.ndarray,
    lengths: np.ndarray,
) -> None:
    """For each row of `leaves`, write the `lengths[row]` rows that share most leaves with it."""
    firsts, starts, members = index
    counts, met, spans, tally = scratch
    for row in range(len(leaves)):
        for tree in range(len(members)):  # a loop of its own, so that its cache misses overlap
            place = firsts[tree] + leaves[row, tree]
            spans[tree, 0], spans[tree, 1] = starts[place], starts[place + 1]
        n_met = 0
        for tree in range(len(members)):
            for place in range(spans[tree, 0], spans[tree, 1]):
                other = members[tree, place]
                met[n_met] = other  # kept only the first time, without a branch
                n_met += counts[other] == 0
                counts[other] += 1
        lengths[row] = _take_largest(counts, met[:n_met], tally, nearest[row], shared[row])


@step
def _take_largest(
    counts: np.ndarray, met: np.ndarray, tally: np.ndarray, nearest: np.ndarray, shared: np.ndarray
) -> int:
    """Move the largest counts to `shared`, leave zeros behind, and return how many were moved."""
    for count in range(len(tally)):
        tally[count] = 0
    for other in met:
        tally[counts[other]] += 1
    least, room = len(tally) - 1, len(nearest)
    while least > 1 and tally[least] < room:
        least, room = least - 1, room - tally[least]
    n_taken = 0
    for other in met:
        count, counts[other] = counts[other], 0
        if count > least or (count == least and room > 0):
            nearest[n_taken], shared[n_taken] = other, count
            n_taken, room = n_taken + 1, room - (count == least)
    return n_taken
