"""List a tree's splits depth first, with all that their Shapley values need apart from the rows.

A split's larger subtree comes first. The sweep keeps the result of a first subtree while it is in
the second, which is at most half of the two, so it never keeps more than log2(nodes) results.

The edges of the path that is being explored have numbers: those below the split at depth d are
2d + 1 (first child) and 2d + 2 (second child). Edge 0 leads into the root.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from skstump._kernels.forest.nodes import JUMP_SHIFT, SPAN_MASK, SPAN_SHIFT
from skstump._kernels.forest.state import Trees
from skstump._kernels.forest.walk import column_of
from skstump._kernels.jit import kernel, step
from skstump._kernels.llvm.machine import reinterpret


class Plan(NamedTuple):
    """One item for each split of a forest, tree after tree."""

    node: np.ndarray
    right_first: np.ndarray  # 1 if the first child is the right one
    share: np.ndarray  # the first child's share of the split's training weight
    edge: np.ndarray  # that leads to the split; a last 0 follows the last split's
    earlier_edge: np.ndarray  # the last on the path that tests the same column, or 0
    n_points: np.ndarray  # of the tree's quadrature


class Subtrees(NamedTuple):
    """Scratch space for planning one tree."""

    weights: np.ndarray  # by node, counted from the root
    sizes: np.ndarray  # by node
    pending: np.ndarray  # a stack of (node, edge)
    path: np.ndarray  # by depth: the split's place in the plan
    n_columns: np.ndarray  # by depth: the distinct columns on the path so far
    last_edge: np.ndarray  # by column, from 1: the path's last edge that tests it, or 0


@step
def count_entries(trees: Trees, leaf: int) -> int:
    """Return how many outputs a leaf has a value for."""
    return max(trees.nodes[2 * leaf] & SPAN_MASK, 1) if trees.n_outputs else 1


@step
def read_entry(trees: Trees, leaf: int, i: int) -> tuple[int, float]:
    """Return a leaf's i-th output and its value."""
    word = trees.nodes[2 * leaf]
    if not trees.n_outputs:
        return int64(0), reinterpret(word)
    start = word >> SPAN_SHIFT
    if not word & SPAN_MASK:
        return start, 1.0
    return int64(trees.leaf_outputs[start + i]), trees.leaf_values[start + i]


@step
def depth_below(edge: int) -> int:
    return (edge + 1) >> 1


@step
def weigh_subtrees(trees: Trees, tree: int, leaf_weights: np.ndarray, subtrees: Subtrees) -> None:
    """Sum the weight and count the nodes under each node. Children lie after their parents."""
    root, stop = trees.roots[tree], trees.roots[tree + 1]
    weights, sizes, leaf = subtrees.weights, subtrees.sizes, (stop + tree + 1) // 2
    for node in range(stop - root - 1, -1, -1):
        left = node + (trees.nodes[2 * (root + node) + 1] >> JUMP_SHIFT)
        if left == node:
            leaf -= 1
            # Leaves of no weight share equally, where there is nothing else to share with.
            weights[node], sizes[node] = max(np.float64(leaf_weights[leaf]), 1e-100), 1
        else:
            weights[node] = weights[left] + weights[left + 1]
            sizes[node] = sizes[left] + sizes[left + 1] + 1


@kernel
def plan_tree(
    trees: Trees,
    tree: int,
    leaf_weights: np.ndarray,
    scale: float,
    subtrees: Subtrees,
    plan: Plan,
    mean: np.ndarray,
) -> int:
    """Fill in a tree's part of the plan, and add its weighted mean leaf, times `scale`, to `mean`.

    Returns the most distinct columns on any path.
    """
    weigh_subtrees(trees, tree, leaf_weights, subtrees)
    weights, sizes, pending, path, n_columns, last_edge = subtrees
    root = trees.roots[tree]
    split, path_length, most_columns = (root - tree) // 2, int64(0), int64(0)
    pending[0], pending[1], top = 0, 0, int64(2)
    while top:
        top -= 2
        node, edge = pending[top], pending[top + 1]
        depth = depth_below(edge)
        while path_length > depth:
            path_length -= 1
            done = path[path_length]
            last_edge[column_of(trees, plan.node[done])] = plan.earlier_edge[done]
        if depth:
            last_edge[column_of(trees, plan.node[path[depth - 1]])] = edge

        left = node + (trees.nodes[2 * (root + node) + 1] >> JUMP_SHIFT)
        if left == node:
            for i in range(count_entries(trees, root + node)):
                output, value = read_entry(trees, root + node, i)
                mean[output] += value * scale * (weights[node] / weights[0])
            continue

        right_first = int64(sizes[left + 1] > sizes[left])
        first, second = left + right_first, left + 1 - right_first
        earlier_edge = last_edge[column_of(trees, root + node)]
        plan.node[split], plan.right_first[split] = root + node, right_first
        plan.share[split] = weights[first] / weights[node]
        plan.edge[split], plan.earlier_edge[split] = edge, earlier_edge
        n_columns[depth] = (n_columns[depth - 1] if depth else 0) + (earlier_edge == 0)
        most_columns = max(most_columns, n_columns[depth])
        path[depth], path_length, split = split, depth + 1, split + 1
        pending[top], pending[top + 1] = second, 2 * depth + 2
        pending[top + 2], pending[top + 3] = first, 2 * depth + 1
        top += 4
    for depth in range(path_length):
        last_edge[column_of(trees, plan.node[path[depth]])] = 0
    return most_columns
