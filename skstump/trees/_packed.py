"""Trees in the kernels' format (`_kernels/forest/nodes.py`): converting, joining and checking."""

from typing import Any, NamedTuple

import numpy as np

from skstump._kernels.forest.nodes import (
    COLUMN_MASK,
    JUMP_SHIFT,
    LEVEL_BITS,
    LEVEL_LIST,
    MAX_BIT_KEY,
    MISSING_RIGHT,
    SIGN,
    SPAN_MASK,
    SPAN_SHIFT,
    are_trees,
)
from skstump._kernels.forest.state import Trees
from skstump._kernels.jit import frozen
from skstump.trees.tree import Tree

_MOST_RESERVED = 2**31  # bytes


class Batch(NamedTuple):
    """Some trees, with what a forest keeps beside them."""

    trees: Trees
    leaf_weights: np.ndarray
    gains: np.ndarray  # by column: the sum of its shares of each tree's gain, in fixed point
    features: np.ndarray | None  # with an extractor, the feature that each column stands for


class _Growing:
    """An array that is appended to. Its final size is foreseen, so that it is seldom copied."""

    def __init__(self, like: np.ndarray) -> None:
        self.buffer, self.size = like[:0].copy(), 0

    def extend(self, more: np.ndarray, share_done: float) -> int:
        """Append, and return where the new part starts."""
        start, self.size = self.size, self.size + len(more)
        if self.size > len(self.buffer):
            to_come = int(self.size * (1 / share_done - 1) * 1.05)
            foreseen = self.size + min(to_come, _MOST_RESERVED // more[0].nbytes)
            if start:
                self.buffer.resize((foreseen, *more.shape[1:]), refcheck=False)
            else:
                self.buffer = np.empty((foreseen, *more.shape[1:]), more.dtype)
        self.buffer[start : self.size] = more
        return start

    def finish(self) -> np.ndarray:
        if len(self.buffer) > 1.09 * self.size:
            self.buffer.resize((self.size, *self.buffer.shape[1:]), refcheck=False)
        return self.buffer[: self.size]


class Joiner:
    """Joins batches as they come, so that memory never holds a second copy of the forest."""

    def __init__(self, n_trees: int) -> None:
        self.n_trees, self.n_added, self.n_outputs = n_trees, 0, 0
        self.arrays: dict[str, _Growing] = {}
        self.gains: Any = 0

    def add(self, batch: Batch) -> None:
        trees = batch.trees
        self.n_added, self.n_outputs = self.n_added + len(trees.roots) - 1, trees.n_outputs
        start = self._extend("nodes", trees.nodes)
        tests, links = self.arrays["nodes"].buffer[start:][: len(trees.nodes)].reshape(-1, 2).T
        self._extend("ends", trees.roots[1:] + start // 2)
        self._extend("leaf_weights", batch.leaf_weights)
        self._extend("leaf_outputs", trees.leaf_outputs)
        if (first := self._extend("leaf_values", trees.leaf_values)) and len(trees.leaf_values):
            tests[(links == 0) & (tests & SPAN_MASK != 0)] += first << SPAN_SHIFT
        if (first := self._extend("levels", trees.levels)) and len(trees.levels):
            tests[links & LEVEL_LIST != 0] += first << SPAN_SHIFT
        if batch.features is None:
            self.gains = self.gains + batch.gains
        else:
            links[links != 0] += self._extend("features", batch.features)
            self._extend("gains", batch.gains)

    def finish(self) -> Batch:
        arrays = {name: array.finish() for name, array in self.arrays.items()}
        arrays["roots"] = np.append(0, arrays["ends"])
        trees = Trees._make([*(arrays[name] for name in Trees._fields[:-1]), self.n_outputs])
        if "features" not in arrays:
            return Batch(trees, arrays["leaf_weights"], self.gains, None)
        features, columns = distinct_rows(arrays["features"])
        links = trees.nodes[1::2]
        links[:] = (links & ~COLUMN_MASK) + np.append(0, columns + 1)[links & COLUMN_MASK]
        gains = np.zeros(len(features), np.int64)
        np.add.at(gains, columns, arrays["gains"])
        return Batch(trees, arrays["leaf_weights"], gains, features)

    def _extend(self, name: str, more: np.ndarray) -> int:
        if name not in self.arrays:
            self.arrays[name] = _Growing(more)
        return self.arrays[name].extend(more, self.n_added / self.n_trees)


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Do what `np.unique(rows, axis=0, return_inverse=True)` does, in a tenth of its time."""
    order = np.lexsort(rows.T[::-1])
    ordered, is_new = rows[order], np.ones(len(rows), bool)
    is_new[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    inverse = np.empty(len(rows), np.int64)
    inverse[order] = np.cumsum(is_new) - 1
    return ordered[is_new], inverse


def scale_leaves(trees: Trees, factor: float) -> None:
    """Multiply a regression forest's leaves, in place."""
    if trees.n_outputs:
        trees.leaf_values[:] *= factor
    else:
        trees.nodes[0::2].view(np.float64)[trees.nodes[1::2] == 0] *= factor


def _flip(bits: np.ndarray) -> np.ndarray:
    """Turn a float's bits into an integer that sorts as it does, or back."""
    return bits ^ ((bits >> 63) & ~SIGN)


def _as_tests(thresholds: np.ndarray) -> np.ndarray:
    return (_flip((thresholds + 0.0).view(np.int64)) ^ SIGN) - 1


def pack(tree: Tree, columns: np.ndarray) -> Trees:
    """Convert a tree whose splits read these columns."""
    n, order = len(tree.left), tree.top_down()
    place = np.zeros(2 * n + 1, np.int64)
    place[tree.left[order]], place[tree.right[order]] = np.arange(1, 2 * n + 1).reshape(-1, 2).T
    splits, leaves = place[:n], place[n:]
    nodes = np.zeros(2 * len(place), np.int64)
    tests, links = nodes[0::2], nodes[1::2]
    tests[splits] = _as_tests(tree.threshold)
    links[splits] = (place[tree.left] - splits << JUMP_SHIFT) + columns + 1
    links[splits] |= MISSING_RIGHT * ~tree.missing_left
    levels: list[int] = []
    for split, codes in tree.levels.items():
        if codes[-1] < MAX_BIT_KEY:
            test, flag = (2 << codes).sum(), LEVEL_BITS
        else:
            test, flag = len(levels) << SPAN_SHIFT | len(codes), LEVEL_LIST
            levels.extend(codes + 1)
        tests[splits[split]] = test
        links[splits[split]] |= flag
    if tree.leaves.ndim == 1:
        n_outputs, outputs, values = 0, np.zeros(0), np.zeros(0)
        tests[leaves] = tree.leaves.view(np.int64)
    else:
        n_outputs, values = tree.leaves.shape[1], tree.leaves.ravel()
        outputs = np.tile(np.arange(n_outputs), n + 1)
        tests[leaves] = np.arange(n + 1) * n_outputs << SPAN_SHIFT | n_outputs
    roots = np.array([0, len(place)])
    return Trees(
        nodes, roots, np.array(levels, np.int32), outputs.astype(np.int32), values, n_outputs
    )


def leaf_order(tree: Tree) -> np.ndarray:
    """Return the tree's leaves in the order that `pack` stores them."""
    n, order = len(tree.left), tree.top_down()
    children = (
        np.column_stack([tree.left[order], tree.right[order]]).ravel() if n else np.zeros(1, int)
    )
    return children[children >= n] - n


def unpack(trees: Trees, index: int, leaf_weights: np.ndarray, features: np.ndarray | None) -> Tree:
    """Convert one tree back. Its splits and its leaves keep the order they are stored in."""
    start, stop = trees.roots[index : index + 2]
    tests, links = trees.nodes[2 * start : 2 * stop].reshape(-1, 2).T
    splits, words = np.flatnonzero(links), tests[links == 0]
    number = np.argsort(np.argsort(links == 0, kind="stable"))
    tests, links = tests[splits], links[splits]
    first_child = splits + (links >> JUMP_SHIFT)
    threshold = _flip((tests + 1) ^ SIGN).view(np.float64)
    levels = {}
    for split in np.flatnonzero(links & (LEVEL_BITS | LEVEL_LIST)).tolist():
        test, threshold[split] = tests[split], np.nan
        if links[split] & LEVEL_BITS:
            levels[split] = np.flatnonzero(test >> np.arange(1, MAX_BIT_KEY + 1) & 1)
        else:
            levels[split] = trees.levels[test >> SPAN_SHIFT :][: test & SPAN_MASK] - 1
    columns, first_leaf = (links & COLUMN_MASK) - 1, (start + index) // 2
    return Tree(
        number[first_child],
        number[first_child + 1],
        columns if features is None else features[columns],
        threshold,
        read_leaves(trees, words),
        missing_left=links & MISSING_RIGHT == 0,
        levels=levels,
        leaf_weights=leaf_weights[first_leaf : first_leaf + len(words)],
    )


def read_leaves(trees: Trees, words: np.ndarray) -> np.ndarray:
    """Return the values of leaves from their first words, as (n,) or (n, n_outputs)."""
    if not trees.n_outputs:
        return words.view(np.float64)
    values = np.zeros((len(words), trees.n_outputs))
    starts, lengths = words >> SPAN_SHIFT, words & SPAN_MASK
    values[lengths == 0, starts[lengths == 0]] = 1.0
    entries = np.arange(lengths.sum()) + np.repeat(starts - np.cumsum(lengths) + lengths, lengths)
    leaves = np.repeat(np.arange(len(words)), lengths)
    values[leaves, trees.leaf_outputs[entries]] = trees.leaf_values[entries]
    return values


def shrink(trees: Trees) -> dict[str, Any]:
    """Return the arrays to store, with each half of a link in the narrowest type that holds it."""
    halves = trees.nodes.view(np.uint32)
    arrays = trees._asdict()
    arrays["tests"] = arrays.pop("nodes")[0::2].copy()
    for name, half in [("columns", halves[2::4]), ("jumps", halves[3::4])]:
        arrays[name] = half.astype(np.min_scalar_type(half.max()))
    return arrays


def restore(arrays: dict[str, Any], n_columns: int) -> Trees:
    """Undo `shrink`, checking everything that the kernels rely on."""
    tests, roots = checked(arrays, "tests", np.int64), checked(arrays, "roots", np.int64)
    nodes = np.empty(2 * len(tests), np.int64)
    nodes[0::2] = tests
    for name, offset in [("columns", 2), ("jumps", 3)]:
        half = checked(arrays, name, np.uint8, np.uint16, np.uint32, length=len(tests))
        nodes.view(np.uint32)[offset::4] = half
    levels, outputs = checked(arrays, "levels", np.int32), checked(arrays, "leaf_outputs", np.int32)
    values = checked(arrays, "leaf_values", np.float64, length=len(outputs))
    n_outputs = arrays.get("n_outputs")
    require(type(n_outputs) is int and 0 <= n_outputs <= SPAN_MASK, "number of outputs")
    require(len(roots) > 1 and roots[0] == 0 and roots[-1] == len(tests), "list of roots")
    require((roots[1:] > roots[:-1]).all(), "list of roots")
    require(
        are_trees(nodes, frozen(roots), n_columns, np.zeros(len(tests), bool)), "child or feature"
    )

    jumps = arrays["jumps"]
    _check_tests(tests, arrays["columns"], jumps, levels, checked(arrays, "categories", np.int64))
    if n_outputs:
        words = tests[np.flatnonzero(jumps == 0)]
        is_class = words & SPAN_MASK == 0
        require(_spans_fit(words[~is_class], len(outputs)), "leaf")
        require(_spans_fit(words[is_class] + 1, n_outputs, disjoint=False), "leaf")
        require(((outputs >= 0) & (outputs < n_outputs) & np.isfinite(values)).all(), "leaf")
    else:
        require((np.isfinite(tests.view(np.float64)) | (jumps != 0)).all(), "leaf")
    return Trees(nodes, roots, levels, outputs, values, arrays["n_outputs"])


def _check_tests(
    tests: np.ndarray,
    columns: np.ndarray,
    jumps: np.ndarray,
    levels: np.ndarray,
    categories: np.ndarray,
) -> None:
    """Check that splits on `categories` list levels, and that all others hold a threshold."""
    on_levels = jumps & (LEVEL_BITS | LEVEL_LIST) >> 32 != 0
    lowest, highest = _as_tests(np.array([-np.inf, np.inf])).view(np.uint64)
    is_number = (tests.view(np.uint64) >= lowest) & (tests.view(np.uint64) <= highest)
    require((is_number | on_levels | (jumps == 0)).all(), "threshold")
    require(np.array_equal(np.isin(columns, categories + 1), on_levels), "list of categories")

    is_list = jumps[on_levels] & LEVEL_LIST >> 32 != 0
    lists, bits = tests[on_levels][is_list], tests[on_levels][~is_list]
    require(((bits > 0) & (bits & 1 == 0)).all(), "set of levels")
    require(_spans_fit(lists, len(levels)) and (lists & SPAN_MASK).all(), "list of levels")
    rises = np.append(0, np.cumsum(levels[1:] > levels[:-1]))
    first, steps = lists >> SPAN_SHIFT, (lists & SPAN_MASK) - 1
    require((levels > 0).all() and (rises[first + steps] - rises[first] == steps).all(), "level")


def _spans_fit(spans: np.ndarray, size: int, disjoint: bool = True) -> bool:
    lengths = spans & SPAN_MASK
    inside = (spans >= 0) & ((spans >> SPAN_SHIFT) + lengths <= size)
    return bool(inside.all()) and (not disjoint or lengths.sum() <= size)


def checked(arrays: dict[str, Any], name: str, *dtypes: type, length: int | None = None) -> Any:
    """Return a stored one-dimensional array, if it has one of these types."""
    array = arrays.get(name)
    require(isinstance(array, np.ndarray) and array.ndim == 1 and array.dtype in dtypes, name)
    require(length is None or np.size(array) == length, name)  # type: ignore[arg-type]
    return np.require(array, requirements=["C", "A", "E"])


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"The stored forest is damaged: it has an invalid {what}.")
