"""A booster's step functions and pairs as search trees.

Before its intervals, each search has a leaf that no row reaches, and the missing value's. The first
scores 0 and has all the weight. So where shap leaves a feature out, a search counts as 0: a step
function is then credited in full to its feature, and a pair in halves, as in `contributions`.
"""

from typing import NamedTuple

import numpy as np

from skstump.steps import PairFunction, StepFunction, StepModel
from skstump.trees import Tree


class _Search(NamedTuple):
    """A binary search, as a heap: the children of split i are nodes 2i + 1 and 2i + 2."""

    # By split
    threshold: np.ndarray
    missing_left: np.ndarray
    # By leaf
    scores: np.ndarray
    weights: np.ndarray


def list_trees(model: StepModel) -> list[Tree]:
    """Return trees that add up to the model's score."""
    return [
        Tree([], [], [], [], [model.intercept]),
        *(_function_tree(*item) for item in model.functions_by_column().items()),
        *(_pair_tree(*item) for item in model.pairs_by_columns().items()),
    ]


def _search(function: StepFunction, unreached: float) -> _Search:
    """Search among a function's intervals, or among the positions of its levels."""
    scores, edges = function.as_intervals()
    changes = (scores[1:] != scores[:-1]).reshape(len(edges), scores[0].size).any(axis=1)
    edges = np.append([-np.inf, -np.inf], edges[changes])
    before = [np.full_like(scores[0], unreached), function.missing, scores[0]]
    scores = np.concatenate([before, scores[1:][changes]])
    nodes = np.arange(2 * len(edges) + 1)
    # Read from left to right, the nodes are leaf, split, leaf and so on, in the order of the edges.
    across = (2 * nodes + 3) / 2.0 ** np.frexp(nodes + 1)[1]
    splits, leaves = np.split(np.argsort(np.argsort(across)) // 2, [len(edges)])
    return _Search(edges[splits], splits > 0, scores[leaves], np.where(leaves == 0, 1.0, 1e-30))


def _function_tree(column: int, function: StepFunction) -> Tree:
    search = _search(function, unreached=0.0)
    left = 2 * np.arange(len(search.threshold)) + 1
    return Tree(
        left,
        left + 1,
        np.full(len(left), column),
        search.threshold,
        search.scores,
        missing_left=search.missing_left,
        leaf_weights=search.weights,
    )


def _pair_tree(columns: tuple[int, int], pair: PairFunction) -> Tree:
    """Search for the first bin, and under each of its leaves for the second."""
    outer, inner = (_search(axis.numbering, unreached=-1) for axis in pair.axes)
    n, m = len(outer.threshold), len(inner.threshold)
    n_splits, copies = n + (n + 1) * m, np.arange(n + 1)[:, None]
    # The number that each node of the outer search, and of each copy of the inner one, takes.
    inner_nodes = np.hstack(
        [n + copies * m + np.arange(m), n_splits + copies * (m + 1) + np.arange(m + 1)]
    )
    outer_nodes = np.append(np.arange(n), inner_nodes[:, 0])
    # A last row and column of zeros, for the leaves that no row reaches.
    table = np.pad(pair.scores, [(0, 1), (0, 1), (0, 0)][: pair.scores.ndim])
    scores = table[np.ix_(outer.scores.astype(int), inner.scores.astype(int))]
    return Tree(
        np.append(outer_nodes[1::2], inner_nodes[:, 1::2]),
        np.append(outer_nodes[2::2], inner_nodes[:, 2::2]),
        np.repeat(columns, [n, n_splits - n]),
        np.append(outer.threshold, np.tile(inner.threshold, n + 1)),
        scores.reshape(-1, *table.shape[2:]),
        missing_left=np.append(outer.missing_left, np.tile(inner.missing_left, n + 1)),
        leaf_weights=np.outer(outer.weights, inner.weights).ravel(),
    )
