"""Trees in the kernels' format (`_kernels/forest/nodes.py`): joining them, and their leaves."""

from typing import Any, NamedTuple

import numpy as np

from skstump._kernels.forest.nodes import (
    COLUMN_MASK,
    LEVEL_LIST,
    SPAN_MASK,
    SPAN_SHIFT,
)
from skstump._kernels.forest.state import Trees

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
