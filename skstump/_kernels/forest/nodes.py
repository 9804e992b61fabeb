"""The format of a node: two 64-bit words, with its two children side by side further on.

The first word is a leaf's value, or a split's test:

- a number goes right if its unsigned key is above the word;
- a level that is listed goes the other way from the MISSING_RIGHT flag. The word is a set of bits,
  or a span of a sorted list. A level's key is its code plus 1. Missing is key 0, and may be listed.

The second word is `jump << 35 | flags << 32 | column`. Columns count from 1. Column 0 is above no
word, and a leaf reads it and jumps by 0, so that walking on from a leaf does no harm.

A leaf of several outputs is a span of (output, value) entries; an empty span at k is class k alone.
"""

import numpy as np
from numba import int64

from skstump._kernels.jit import kernel, step
from skstump._kernels.llvm.machine import choose, pointers
from skstump._kernels.ranks import key_of

COLUMN_MASK = 2**32 - 1
MISSING_RIGHT, LEVEL_BITS, LEVEL_LIST = 2**32, 2**33, 2**34
JUMP_SHIFT = 35
MAX_TREE_NODES = 2**28
MAX_BIT_KEY = 62
SPAN_SHIFT = 24  # a span is start << SPAN_SHIFT | length
SPAN_MASK = 2**SPAN_SHIFT - 1
SIGN = np.iinfo(np.int64).min


@step
def unsigned_key(value: float) -> int:
    """Return bits that, read as unsigned, sort as the value does. NaN is 0."""
    return key_of(value) ^ SIGN


@kernel
def measure_trees(
    nodes: np.ndarray,
    roots: np.ndarray,
    measures: np.ndarray,
    gains: np.ndarray,
    leaf_weights: np.ndarray,
) -> None:
    """Add each split's share of its tree's gain to its column, and list the leaves' weights.

    The shares are in fixed point, so that their sums do not depend on how trees are batched.
    """
    nodes, measures = pointers(nodes), pointers(measures)
    n_leaves = 0
    for tree in range(len(roots) - 1):
        total = 1e-290
        for node in range(roots[tree], roots[tree + 1]):
            total += choose(nodes[2 * node + 1] != 0, measures[node], 0.0)
        for node in range(roots[tree], roots[tree + 1]):
            column = nodes[2 * node + 1] & COLUMN_MASK
            gains[column] += int64(choose(column != 0, measures[node], 0.0) / total * 2.0**36)
            leaf_weights[n_leaves] = measures[node]  # a tree's last node is a leaf
            n_leaves += column == 0


@kernel
def are_trees(nodes: np.ndarray, roots: np.ndarray, n_columns: int, has_parent: np.ndarray) -> bool:
    """Tell whether each node has a valid link and, unless it is a root, one parent before it."""
    for tree in range(len(roots) - 1):
        stop, n_splits = roots[tree + 1], 0
        for node in range(roots[tree], stop):
            link = nodes[2 * node + 1]
            child, column = node + (link >> JUMP_SHIFT), link & COLUMN_MASK
            # Siblings start at odd places, so two pairs cannot overlap.
            sound = (node < child) & (child + 1 < stop) & ((child - roots[tree]) & 1 == 1)
            sound &= (column >= 1) & (column <= n_columns)
            sound &= link & (LEVEL_BITS | LEVEL_LIST) != LEVEL_BITS | LEVEL_LIST
            if ((link != 0) & (not sound)) or has_parent[child] & (link != 0):
                return False
            has_parent[child] = True
            n_splits += link != 0
        if 2 * n_splits + 1 != stop - roots[tree]:
            return False
    return True
