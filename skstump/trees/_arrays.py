"""Trees as plain arrays: what files and pickles hold, and the way to and from a `Tree`.

The kernels' packed nodes may change with any release. These arrays do not follow them.
"""

from typing import Any

import numpy as np

from skstump._kernels.forest.convert import TreeArrays, pack_nodes, unpack_nodes
from skstump._kernels.forest.nodes import LEVEL_BITS, MAX_TREE_NODES, SPAN_MASK, are_trees
from skstump._kernels.forest.state import Trees
from skstump._kernels.jit import frozen
from skstump.trees.packed import Batch
from skstump.trees.tree import MAX_LEVEL, Tree

_TYPES: dict[str, Any] = dict.fromkeys(TreeArrays._fields, np.int32)
_TYPES |= {"is_split": np.uint8, "missing_left": np.uint8, "threshold": float, "values": float}


def to_arrays(trees: Trees) -> TreeArrays:
    """Unpack the nodes."""
    tests, links = trees.nodes[0::2], trees.nodes[1::2]
    n_trees = len(trees.roots) - 1
    n_splits = (len(links) - n_trees) // 2
    n_leaves = n_splits + n_trees
    most_levels = len(trees.levels) + int(np.bitwise_count(tests[links & LEVEL_BITS != 0]).sum())
    sizes = dict.fromkeys(TreeArrays._fields, n_splits)
    sizes |= {"n_nodes": n_trees, "is_split": len(links), "levels": most_levels}
    sizes |= dict.fromkeys(["values", "outputs"], n_leaves + len(trees.leaf_values))
    sizes |= {"n_values": n_leaves} if trees.n_outputs else {"n_values": 0, "outputs": 0}
    arrays = TreeArrays(**{name: np.empty(size, _TYPES[name]) for name, size in sizes.items()})
    arrays.n_nodes[:] = np.diff(trees.roots)
    read_only = Trees._make([*map(frozen, trees[:-1]), trees.n_outputs])
    n_level_splits, n_levels, n_values = unpack_nodes(read_only, arrays)
    return arrays._replace(
        n_levels=arrays.n_levels[:n_level_splits],
        levels=arrays.levels[:n_levels],
        outputs=arrays.outputs[:n_values],
        values=arrays.values[:n_values],
    )


def from_arrays(given: dict[str, Any], n_outputs: Any, n_columns: int) -> Trees:
    """Pack the nodes, after checking everything that the kernels rely on."""
    arrays = TreeArrays(**{name: widen(given, name, dtype) for name, dtype in _TYPES.items()})
    _check_splits(arrays, n_columns)
    _check_leaves(arrays, n_outputs)
    n_nodes, n_entries = len(arrays.is_split), len(arrays.outputs)
    roots = np.append(0, arrays.n_nodes.cumsum(dtype=np.int64))
    nodes, levels = np.empty(2 * n_nodes, np.int64), np.empty(len(arrays.levels), np.int32)
    outputs, values = np.empty(n_entries, np.int32), np.empty(n_entries)
    n_levels, n_entries = pack_nodes(
        arrays, Trees(nodes, roots, levels, outputs, values, n_outputs)
    )
    require(are_trees(nodes, frozen(roots), n_columns, np.zeros(n_nodes, bool)), "child")
    used = levels[:n_levels].copy(), outputs[:n_entries].copy(), values[:n_entries].copy()
    return Trees(nodes, roots, *used, n_outputs)


def _check_splits(arrays: TreeArrays, n_columns: int) -> None:
    n_splits = np.count_nonzero(arrays.is_split)
    require(len(arrays.n_nodes) and _add_up_to(arrays.n_nodes, len(arrays.is_split)), "size")
    by_split = arrays.left_offset, arrays.feature, arrays.threshold, arrays.missing_left
    require(all(len(array) == n_splits for array in by_split), "number of splits")
    require(_lie_within(arrays.left_offset, 1, MAX_TREE_NODES - 1), "child")
    require(_lie_within(arrays.feature, 0, n_columns - 1), "feature")

    counts, levels = arrays.n_levels, arrays.levels
    require(len(counts) == np.count_nonzero(np.isnan(arrays.threshold)), "threshold")
    require(_add_up_to(counts, len(levels), SPAN_MASK), "list of levels")
    rises = np.append(True, levels[1:] > levels[:-1])
    rises[counts.cumsum()[:-1]] = True  # where the next split's levels begin
    require(rises.all() and _lie_within(levels, 0, MAX_LEVEL + 1), "level")


def _check_leaves(arrays: TreeArrays, n_outputs: Any) -> None:
    n_leaves, n_values = len(arrays.is_split) - len(arrays.feature), len(arrays.values)
    require(type(n_outputs) is int and 0 <= n_outputs <= SPAN_MASK, "number of outputs")
    if n_outputs:
        require(len(arrays.n_values) == n_leaves and len(arrays.outputs) == n_values, "leaf")
        require(_add_up_to(arrays.n_values, n_values, n_outputs), "leaf")
        require(_lie_within(arrays.outputs, 0, n_outputs - 1), "leaf")
    require((n_outputs or n_values == n_leaves) and np.isfinite(arrays.values).all(), "leaf")


def _lie_within(array: np.ndarray, lowest: float, highest: float) -> bool:
    return not len(array) or (lowest <= array.min().item() and array.max().item() <= highest)


def _add_up_to(counts: np.ndarray, total: int, most: float = np.inf) -> bool:
    return _lie_within(counts, 1, most) and counts.sum(dtype=np.int64) == total


def narrow(array: np.ndarray) -> np.ndarray:
    """Return numbers in the smallest type that holds them all exactly."""
    if array.dtype.kind != "f":
        return array.astype(np.min_scalar_type(array.max(initial=0)), copy=False)
    with np.errstate(over="ignore", invalid="ignore"):
        for dtype in (np.uint8, np.uint16, np.float32):
            # The first few settle most cases.
            if all(_are_equal(part.astype(dtype), part) for part in (array[:64], array)):
                return array.astype(dtype, copy=False)
    return array


def _are_equal(a: np.ndarray, b: np.ndarray) -> bool:
    return bool(((a == b) | ((a != a) & (b != b))).all())


def widen(given: dict[str, Any], name: str, dtype: Any) -> np.ndarray:
    """Undo `narrow` for a stored one-dimensional array."""
    array: Any = given.get(name)
    is_real = np.dtype(dtype).kind == "f"
    require(isinstance(array, np.ndarray) and array.ndim == 1, name)
    require(array.dtype.kind in ("uf" if is_real else "biu"), name)
    require(np.can_cast(array.dtype, dtype) or (not is_real and _fits(array, dtype)), name)
    return frozen(np.require(array, dtype, ["C", "A"]))


def _fits(array: np.ndarray, dtype: Any) -> bool:
    return _lie_within(array, 0, np.iinfo(dtype).max)


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"The stored forest is damaged: it has an invalid {what}.")


def node_order(tree: Tree) -> np.ndarray:
    """Return a tree's splits and leaves in the order that `pack` stores them."""
    splits = tree.top_down()
    return np.append(0, np.column_stack([tree.left[splits], tree.right[splits]]))


def leaf_order(tree: Tree) -> np.ndarray:
    """Return the tree's leaves in the order that `pack` stores them."""
    nodes = node_order(tree) - len(tree.left)
    return nodes[nodes >= 0]


def pack(tree: Tree, columns: np.ndarray) -> Trees:
    """Convert a tree whose splits read these columns."""
    nodes, n_splits = node_order(tree), len(tree.left)
    place, splits = nodes.argsort(), nodes[nodes < n_splits]
    levels = [tree.levels[split] + 1 for split in splits.tolist() if split in tree.levels]
    n_outputs = tree.leaves.shape[1] if tree.leaves.ndim == 2 else 0
    arrays = TreeArrays(
        n_nodes=np.array([len(nodes)]),
        is_split=nodes < n_splits,
        left_offset=place[tree.left[splits]] - place[splits],
        feature=columns[splits],
        threshold=tree.threshold[splits],
        missing_left=tree.missing_left[splits],
        n_levels=np.array([len(codes) for codes in levels], int),
        levels=np.concatenate([np.zeros(0, int), *levels]),
        n_values=np.full(n_splits + 1, n_outputs),
        outputs=np.tile(np.arange(n_outputs), n_splits + 1),
        values=tree.leaves[leaf_order(tree)].ravel(),
    )
    return from_arrays(arrays._asdict(), n_outputs, int(columns.max(initial=0)) + 1)


def unpack(batch: Batch, index: int, n_levels: np.ndarray) -> Tree:
    """Convert one tree back. Its splits and its leaves keep the order they are stored in."""
    trees, leaf_weights, _, features = batch
    start, stop = trees.roots[index : index + 2]
    nodes, roots = trees.nodes[2 * start : 2 * stop], np.array([0, stop - start])
    arrays = to_arrays(trees._replace(nodes=nodes, roots=roots))
    number = np.argsort(np.argsort(arrays.is_split == 0, kind="stable"))
    left_child = np.flatnonzero(arrays.is_split) + arrays.left_offset
    on_levels = np.flatnonzero(np.isnan(arrays.threshold)).tolist()
    leaves, n_leaves, first_leaf = arrays.values, len(left_child) + 1, (start + index) // 2
    if trees.n_outputs:
        leaves = np.zeros((n_leaves, trees.n_outputs))
        leaves[np.repeat(np.arange(n_leaves), arrays.n_values), arrays.outputs] = arrays.values
    levels = {}
    for split, keys in zip(
        on_levels, np.split(arrays.levels, arrays.n_levels.cumsum()), strict=False
    ):
        levels[split] = keys - 1
        if keys[0] == 0:  # missing values are listed, and a `Tree` lists the side without them
            levels[split] = np.setdiff1d(np.arange(n_levels[arrays.feature[split]]), keys - 1)
            arrays.missing_left[split] ^= 1
    return Tree(
        number[left_child],
        number[left_child + 1],
        arrays.feature if features is None else features[arrays.feature],
        arrays.threshold,
        leaves,
        missing_left=arrays.missing_left.view(bool),
        levels=levels,
        leaf_weights=leaf_weights[first_leaf : first_leaf + n_leaves],
    )
