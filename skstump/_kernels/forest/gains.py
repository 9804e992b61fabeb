"""What each split gains on the rows that its tree left out (Zhou and Hooker, 2021).

A split's training gain is its sides' weight times the square of the step between their means. Here
one of the two factors is the step among the out-of-bag rows. A real step shows in both, and a lucky
one averages zero.

Classes and outputs are added up into one target, with random factors for each tree. On average that
gives the sum of their gains, at the cost of one.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from skstump._kernels.forest.nodes import COLUMN_MASK, JUMP_SHIFT, SPAN_MASK, SPAN_SHIFT
from skstump._kernels.forest.sampling import GOLDEN, random_share
from skstump._kernels.forest.state import Trees
from skstump._kernels.jit import kernel, step
from skstump._kernels.llvm.machine import pointers, reinterpret

# The four sums of a node
_WEIGHT, _SUM, _OOB_WEIGHT, _OOB_SUM = range(4)


class KnownTargets(NamedTuple):
    targets: np.ndarray  # (rows, outputs), flat; class codes for a classifier
    weights: np.ndarray  # (rows,)
    scales: np.ndarray  # (outputs or classes,): bring the targets to a size of about 1
    classify: bool


@step
def leaf_target(trees: Trees, leaf: int, factors: np.ndarray) -> float:
    word = trees.nodes[2 * leaf]
    if not trees.n_outputs:
        return reinterpret(word) * factors[0]
    first, length = word >> SPAN_SHIFT, word & SPAN_MASK
    total = 0.0 if length else factors[first]
    for entry in range(first, first + length):
        total += trees.leaf_values[entry] * factors[trees.leaf_outputs[entry]]
    return total


@step
def row_target(outcomes: KnownTargets, n_outputs: int, row: int, factors: np.ndarray) -> float:
    if not n_outputs:
        return outcomes.targets[row] * factors[0]
    if outcomes.classify:
        return factors[int64(outcomes.targets[row])]
    total = 0.0
    for output in range(n_outputs):
        total += outcomes.targets[row * n_outputs + output] * factors[output]
    return total


@kernel
def add_out_of_bag_gains(
    forest: Trees,
    leaf_weights: np.ndarray,
    first_tree: int,
    leaves: np.ndarray,
    known: KnownTargets,
    factors: np.ndarray,
    sums: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Add to the `gains` of each column, which count from 1.

    `leaves`, (trees, rows) flat, holds the leaf of each row that a tree left out, and otherwise -1.
    `factors` is scratch like `known.scales`; `sums` has four cells a node of a tree, and four more.
    """
    n_rows, size = len(known.weights), len(leaves)
    trees, outcomes, leaves = pointers(forest), pointers(known), pointers(leaves)
    leaf_weights, sums, gains = pointers(leaf_weights), pointers(sums), pointers(gains)
    for number in range(size // n_rows):
        tree = first_tree + number
        root, end = trees.roots[tree], trees.roots[tree + 1]
        for output in range(len(factors)):
            chance = random_share(((tree << 24) + output + 1) * GOLDEN) - 0.5
            factors[output] = outcomes.scales[output] * (chance if trees.n_outputs else 1.0)
        for cell in range(4 * (end - root + 1)):
            sums[cell] = 0.0
        for row in range(n_rows):
            cell = 4 * max(leaves[number * n_rows + row] - root + 1, 0)  # 0 takes the drawn rows
            target = row_target(outcomes, trees.n_outputs, row, pointers(factors))
            sums[cell + _OOB_WEIGHT] += outcomes.weights[row]
            sums[cell + _OOB_SUM] += outcomes.weights[row] * target

        # Children come after their parent, so going backwards finds their sums ready.
        n_leaves = (end + tree + 1) // 2
        for node in range(end - 1, root - 1, -1):
            link, cell = trees.nodes[2 * node + 1], 4 * (node - root + 1)
            if not link:
                n_leaves -= 1
                weight = sums[cell + _WEIGHT] = max(leaf_weights[n_leaves], 1e-40)
                sums[cell + _SUM] = weight * leaf_target(trees, node, pointers(factors))
                continue
            left = cell + 4 * (link >> JUMP_SHIFT)
            right = left + 4
            for field in range(4):
                sums[cell + field] = sums[left + field] + sums[right + field]
            trained = sums[left + _SUM] / sums[left + _WEIGHT]
            trained -= sums[right + _SUM] / sums[right + _WEIGHT]
            seen = sums[left + _OOB_SUM] * sums[right + _OOB_WEIGHT]
            seen -= sums[right + _OOB_SUM] * sums[left + _OOB_WEIGHT]
            gains[link & COLUMN_MASK] += trained * seen / max(sums[cell + _OOB_WEIGHT], 1e-300)
