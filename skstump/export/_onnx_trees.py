"""Trees as the attributes of ONNX's `TreeEnsemble` operator."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from skstump._input import Schema
from skstump.export._ensemble import sum_below
from skstump.export._onnx_graph import ML, Graph
from skstump.trees import Tree

#: Added to a level's code. onnxruntime merges neighbouring tests of small codes when their branches
#: look alike, without noticing that they may feed different outputs.
CODE_OFFSET = 128
MAX_BYTES = 2**31 - 2**20  # protobuf's limit, less room for the rest of the graph
_SPLIT_BYTES = 42  # with its leaf, at most
BRANCH_LT, BRANCH_MEMBER = 1, 6


def list_attributes(trees: Iterable[Tree], divisor: int) -> dict[str, Any]:
    """Return the arrays of an ensemble that `add_trees` turns into their sum over `divisor`."""
    parts, n_splits, n_leaves, n_bytes = [], 0, 0, 0
    for tree in trees:
        for layer, outputs in _layers(tree):
            parts.append(part := _describe(layer, outputs, n_splits, n_leaves))
            part["leaf_weights"] = layer.leaves * _find_scale(divisor)
            n_splits, n_leaves = n_splits + len(layer.left), n_leaves + len(outputs)
            n_bytes += _SPLIT_BYTES * len(outputs) + part["membership_values"].nbytes
        if n_bytes > MAX_BYTES:
            raise ValueError(
                "This model would take more than the 2 GB that an ONNX file can hold. Use fewer "
                "trees, or a larger min_samples_leaf."
            )
    arrays = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    _renumber_leaves(arrays)
    n_targets = tree.leaves[0].size
    return {name: array for name, array in arrays.items() if len(array)} | {"n_targets": n_targets}


def add_trees(
    graph: Graph, X: str, n_columns: int, attributes: dict[str, Any], divisor: int
) -> str:
    """Add the ensemble on the matrix X, and return its result, of shape (n, n_outputs)."""
    if "membership_values" in attributes:
        on_levels = attributes["nodes_featureids"][attributes["nodes_modes"] == BRANCH_MEMBER]
        codes = graph.add("Add", graph.add("Floor", X), float(CODE_OFFSET))
        X = graph.add("Where", np.isin(np.arange(n_columns), on_levels), codes, X)
    sums = graph.add("TreeEnsemble", X, domain=ML, **attributes)
    return graph.add("Div", sums, divisor * _find_scale(divisor))


def mark_tested_levels(attributes: dict[str, Any], schema: Schema) -> dict[int, np.ndarray]:
    """Mark, in each column of levels, those that a split may tell from a level that is new."""
    columns, on_levels = attributes["nodes_featureids"], attributes["nodes_modes"] == BRANCH_MEMBER
    members = attributes.get("membership_values", np.zeros(0)) - CODE_OFFSET
    is_end = np.isnan(members)
    sets, codes = np.cumsum(is_end)[~is_end], members[~is_end].astype(np.int64)
    owners = columns[on_levels][sets]
    # The split that stands in for a lone leaf sends everything right.
    takes_missing = attributes["nodes_missing_value_tracks_true"] == 1
    is_compared = (attributes["nodes_splits"] > -np.inf) | takes_missing
    compared = set(np.unique(columns[is_compared & ~on_levels]).tolist())
    tested = {}
    for j, column in enumerate(schema.columns):
        if n_levels := len(column.levels):
            own_sets, own_codes = sets[owners == j], codes[owners == j]
            with_new = np.isin(own_sets, own_sets[own_codes == n_levels])
            together = np.bincount(own_codes[with_new], minlength=n_levels + 1)
            apart = np.bincount(own_codes[~with_new], minlength=n_levels + 1)
            parted = (apart[:n_levels] > 0) | (together[:n_levels] < together[n_levels])
            tested[j] = parted | (j in compared)
    return tested


def _find_scale(divisor: int) -> float:
    """Return a power of two, so that a sum neither overflows nor rounds unlike the model's."""
    return 0.5 ** (divisor - 1).bit_length()


def _layers(tree: Tree) -> Iterator[tuple[Tree, np.ndarray]]:
    """Yield trees that add up to this one, with the one output that each of their leaves feeds.

    Layer k holds each leaf's k-th value that is not 0, so pure leaves of many classes need one.
    """
    if not len(tree.left):  # onnxruntime misreads a tree that is only a leaf
        tree = Tree([1], [2], [0], [-np.inf], tree.leaves[[0, 0]])
    if tree.leaves.ndim == 1:
        yield tree, np.zeros(len(tree.leaves), np.int32)
        return
    leaves, outputs = tree.leaves.nonzero()
    layers = np.arange(len(leaves)) - leaves.searchsorted(leaves)
    for layer in range(layers.max(initial=0) + 1):
        own_leaves, own_outputs = leaves[layers == layer], outputs[layers == layer]
        n = len(tree.left)
        values, targets = np.zeros(2 * n + 1), np.zeros(2 * n + 1, np.int32)
        values[n + own_leaves] = tree.leaves[own_leaves, own_outputs]
        targets[n + own_leaves] = own_outputs
        yield _prune(tree, values, targets)


def _prune(tree: Tree, values: np.ndarray, targets: np.ndarray) -> tuple[Tree, np.ndarray]:
    """Give the nodes these values and outputs, and make one leaf of each branch that is all 0."""
    n = len(tree.left)
    is_kept = np.zeros(2 * n + 1, bool)
    is_kept[:n], is_kept[0] = sum_below(tree, values[n:] != 0)[:n], True
    splits = np.flatnonzero(is_kept)
    children = np.append(tree.left[splits], tree.right[splits])
    leaves = children[~is_kept[children]]
    number = np.zeros(2 * n + 1, np.int64)
    number[np.append(splits, leaves)] = np.arange(2 * len(splits) + 1)
    pruned = Tree(
        left=number[tree.left[splits]],
        right=number[tree.right[splits]],
        feature=tree.feature[splits],
        threshold=tree.threshold[splits],
        leaves=values[leaves],
        missing_left=tree.missing_left[splits],
        levels={number[split]: codes for split, codes in tree.levels.items() if is_kept[split]},
    )
    return pruned, targets[leaves]


def _describe(tree: Tree, outputs: np.ndarray, first_split: int, first_leaf: int) -> dict[str, Any]:
    n, on_levels = len(tree.left), np.isnan(tree.threshold)
    turned = on_levels & tree.missing_left  # the listed levels are the true branch
    branches = {
        "true": np.where(turned, tree.right, tree.left),
        "false": np.where(turned, tree.left, tree.right),
    }
    # onnxruntime reads the sets of levels in the order of the splits, and onnx's own evaluator
    # depth first, so the two orders must be the same.
    number = _number_depth_first(tree, *branches.values()) if tree.levels else np.arange(n)
    order = np.argsort(number)
    members = [
        np.append(tree.levels[split] + CODE_OFFSET, np.nan) for split in order[on_levels[order]]
    ]
    splits = {
        "nodes_featureids": tree.feature.ravel().astype(np.int32),
        "nodes_modes": np.where(on_levels, BRANCH_MEMBER, BRANCH_LT).astype(np.uint8),
        "nodes_splits": np.where(on_levels, 0.0, tree.threshold),
        "nodes_missing_value_tracks_true": (tree.missing_left & ~on_levels).view(np.int8),
    }
    ids = np.append(number + first_split, np.arange(n + 1) + first_leaf).astype(np.int32)
    for branch, children in branches.items():
        splits[f"nodes_{branch}leafs"] = (children >= n).view(np.int8)
        splits[f"nodes_{branch}nodeids"] = ids[children]
    return {name: array[order] for name, array in splits.items()} | {
        "tree_roots": np.array([first_split]),
        "membership_values": np.concatenate([[], *members]),
        "leaf_targetids": outputs,
    }


def _number_depth_first(tree: Tree, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return each split's place in a walk that takes a split, all under `first`, then the rest."""
    n = len(first)
    n_leaves, number = sum_below(tree, np.ones(n + 1, np.int64)), np.zeros(2 * n + 1, np.int64)
    splits = np.arange(1)
    while len(splits):
        number[first[splits]] = number[splits] + 1
        number[second[splits]] = number[splits] + n_leaves[first[splits]]
        children = np.append(first[splits], second[splits])
        splits = children[children < n]
    return number[:n]


def _renumber_leaves(arrays: dict[str, np.ndarray]) -> None:
    """Give a leaf whose sibling is a split their parent's number, which that sibling cannot have.

    onnxruntime before 1.24 takes a root for a leaf if the numbers of its children are equal.
    """
    ids = arrays["nodes_truenodeids"], arrays["nodes_falsenodeids"]
    is_leaf = arrays["nodes_trueleafs"] == 1, arrays["nodes_falseleafs"] == 1
    parents = np.flatnonzero(is_leaf[0] != is_leaf[1])
    number = np.full(len(arrays["leaf_weights"]), -1)
    number[np.where(is_leaf[0], *ids)[parents]] = parents
    number[number < 0] = np.delete(np.arange(len(number)), parents)
    for children, leaves in zip(ids, is_leaf, strict=True):
        children[leaves] = number[children[leaves]]
    for name in ("leaf_weights", "leaf_targetids"):
        arrays[name][number] = arrays[name].copy()
