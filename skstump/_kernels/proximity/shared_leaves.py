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
        work = 0
        for tree in range(len(members)):  # a loop of its own, so that its cache misses overlap
            place = firsts[tree] + leaves[row, tree]
            spans[tree, 0], spans[tree, 1] = starts[place], starts[place + 1]
            work += spans[tree, 1] - spans[tree, 0]
        if 2 * work < len(counts):
            n_met = _count_few(members, spans, counts, met)
        else:
            n_met = _count_many(members, spans, counts, met, tally, nearest.shape[1])
        least, room = _find_cut(counts, met[:n_met], tally, nearest.shape[1])
        n_taken = 0
        for other in met[:n_met]:
            count, counts[other] = counts[other], 0
            if count > least or (count == least and room > 0):
                nearest[row, n_taken], shared[row, n_taken] = other, count
                n_taken, room = n_taken + 1, room - (count == least)
        lengths[row] = n_taken


@step
def _count_few(members: np.ndarray, spans: np.ndarray, counts: np.ndarray, met: np.ndarray) -> int:
    """Count the members of these leaves, list them in `met`, and return how many there are."""
    n_met = 0
    for tree in range(len(members)):
        for other in members[tree, spans[tree, 0] : spans[tree, 1]]:
            met[n_met] = other  # kept only the first time, without a branch
            n_met += counts[other] == 0
            counts[other] += 1
    return n_met


@step
def _count_many(
    members: np.ndarray,
    spans: np.ndarray,
    counts: np.ndarray,
    met: np.ndarray,
    tally: np.ndarray,
    top: int,
) -> int:
    """Do as `_count_few`, but list afterwards, and only those that may be among the `top`."""
    widest = 0
    for tree in range(len(members)):
        for other in members[tree, spans[tree, 0] : spans[tree, 1]]:
            counts[other] += 1
        if spans[tree, 1] - spans[tree, 0] > spans[widest, 1] - spans[widest, 0]:
            widest = tree
    least, _ = _find_cut(counts, members[widest, spans[widest, 0] : spans[widest, 1]], tally, top)
    n_met = 0
    for other in range(len(counts)):
        if counts[other] >= least:
            met[n_met], n_met = other, n_met + 1
        else:
            counts[other] = 0
    return n_met


@step
def _find_cut(counts: np.ndarray, rows: np.ndarray, tally: np.ndarray, top: int) -> tuple[int, int]:
    """Return the least count among the `top` of these rows, and how many with it find room."""
    for count in range(len(tally)):
        tally[count] = 0
    for row in rows:
        tally[counts[row]] += 1
    least, room = len(tally) - 1, top
    while least > 1 and tally[least] < room:
        least, room = least - 1, room - tally[least]
    return least, room
