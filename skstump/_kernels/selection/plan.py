"""List the splits at the top of each tree as choices between lines.

The ends of a top are numbered from left to right, and line `i` is to hold the rows that reach end
`i` or a later one. A split's ends run from `first` to before `stop`, and those of its right side
from `middle`. So a row is in line `middle` if it passes the test and is in line `first`, or fails
it and is in line `stop`. A split on levels takes a choice for each cut at which the side changes.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from skstump._kernels.forest.nodes import (
    COLUMN_MASK,
    JUMP_SHIFT,
    LEVEL_BITS,
    LEVEL_LIST,
    MISSING_RIGHT,
)
from skstump._kernels.jit import kernel, step
from skstump._kernels.llvm.lanes import WIDTH
from skstump._kernels.llvm.machine import lowest_bit, pointers, skip

#: The fields of a choice, which say where lines start. The first three make up its test.
HIGH, LOW, MISSING, IF_PASSED, IF_FAILED, RESULT, CHOICE_SIZE = range(7)
#: In one top. What lies below a top is walked, and so are splits on lists of levels.
MOST_CHOICES = 2047


class Tops(NamedTuple):
    choices: np.ndarray  # (choices, CHOICE_SIZE), flat
    ends: np.ndarray  # the nodes where the tops end, counted from their roots
    values: np.ndarray  # of the ends, as they are added; empty unless all are plain numbers
    first_choices: np.ndarray  # by tree, and then their number
    first_ends: np.ndarray  # likewise


@step
def _find_cuts(test: int, link: int) -> int:
    """Return, as bits, the keys of levels after which a split changes sides, or else key 0."""
    changes = test ^ (test >> 1)
    return changes if link & LEVEL_BITS and changes else int64(1)


@step
def _count_choices(test: int, link: int) -> int:
    cuts, count = _find_cuts(test, link), int64(0)
    while cuts:
        cuts, count = cuts & (cuts - 1), count + 1
    return MOST_CHOICES + 1 if link & LEVEL_LIST else count


@step
def _count_ends(
    nodes: np.ndarray, n_nodes: int, least_share: float, sizes: np.ndarray, n_ends: np.ndarray
) -> None:
    """Choose a tree's top, and count its ends under each node. Nodes below it get 0."""
    for node in range(n_nodes - 1, -1, -1):
        link, sizes[node], n_ends[node] = nodes[2 * node + 1], 0, node == 0
        if link:
            left = node + (link >> JUMP_SHIFT)
            sizes[node] = sizes[left] + sizes[left + 1] + 1
    room, least = int64(MOST_CHOICES), least_share * sizes[0]
    for node in range(n_nodes):
        link = nodes[2 * node + 1]
        if n_ends[node] and link:
            count, left = _count_choices(nodes[2 * node], link), node + (link >> JUMP_SHIFT)
            if count <= room and sizes[node] >= count * least:
                n_ends[left] = n_ends[left + 1] = 1
                room -= count
    for node in range(n_nodes - 1, -1, -1):
        left = node + (nodes[2 * node + 1] >> JUMP_SHIFT)
        if left != node and n_ends[left]:
            n_ends[node] = n_ends[left] + n_ends[left + 1]


@kernel
def plan_tops(
    forest: np.ndarray,
    roots: np.ndarray,
    least_share: float,
    scratch: np.ndarray,
    planned: Tops,
    columns: np.ndarray,
    cuts: np.ndarray,
) -> int:
    """Plan as many trees as `cuts` has room for, and return their number.

    A split is in the top if, for each of its choices, `least_share` of the tree lies under it. A
    choice's test is left as its column, the cut that a key must be above, and in MISSING whether a
    missing value passes. `scratch` has room for twice the nodes of a tree.
    """
    n_trees, room = len(roots) - 1, len(cuts) - MOST_CHOICES
    tops, roots, columns, cuts = (
        pointers(planned),
        pointers(roots),
        pointers(columns),
        pointers(cuts),
    )
    n_ends, firsts = pointers(scratch), skip(pointers(scratch), len(scratch) // 2)
    tree, count = int64(0), int64(0)
    while tree < n_trees and count <= room:
        nodes, n_nodes = skip(pointers(forest), 2 * roots[tree]), roots[tree + 1] - roots[tree]
        _count_ends(nodes, n_nodes, least_share, firsts, n_ends)
        firsts[0] = 0
        for node in range(n_nodes):
            test, link, first = nodes[2 * node], nodes[2 * node + 1], firsts[node]
            if n_ends[node] == 1:
                tops.ends[tops.first_ends[tree] + first] = node
            elif n_ends[node]:
                left, stop = node + (link >> JUMP_SHIFT), first + n_ends[node]
                middle = first + n_ends[left]
                firsts[left], firsts[left + 1] = first, middle
                on_levels, missing_right = link & LEVEL_BITS != 0, link & MISSING_RIGHT != 0
                # A bit for each key that goes right. A number acts as key 0 or 1.
                sides = test ^ -int64(missing_right) if on_levels else int64(2)
                to_come, so_far = _find_cuts(test, link), first if sides & 1 else stop
                while to_come:
                    cut, choice = lowest_bit(to_come), skip(tops.choices, count * CHOICE_SIZE)
                    columns[count], cuts[count] = (
                        (link & COLUMN_MASK) - 1,
                        cut if on_levels else test,
                    )
                    choice[MISSING] = missing_right and not on_levels
                    choice[IF_PASSED] = (first if sides >> cut & 2 else stop) * WIDTH
                    choice[IF_FAILED], choice[RESULT] = so_far * WIDTH, middle * WIDTH
                    to_come, so_far, count = to_come & (to_come - 1), middle, count + 1
        tree += 1
        tops.first_choices[tree] = count
        tops.first_ends[tree] = tops.first_ends[tree - 1] + n_ends[0]
    return tree
