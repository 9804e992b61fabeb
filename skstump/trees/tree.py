"""One tree, in the form that users read and write."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from skstump._input import Schema

MAX_LEVEL = 2**31 - 2


class Tree:
    """A binary decision tree. Split 0 is the root, and `x < threshold` goes left.

    A child index at or past the number of splits is a leaf: child `n_splits + k` is `leaves[k]`.
    The parameters become read-only attributes of the same names.

    Parameters
    ----------
    left, right : array-like of int, shape (n_splits,)
        Each split's children. Every other split and every leaf must be reached exactly once.
    feature : array-like, shape (n_splits,) or (n_splits, width)
        Each split's column, or its feature in an extractor's own terms.
    threshold : array-like of float, shape (n_splits,)
        NaN for a split on `levels`. At -inf only missing values can go left.
    leaves : array-like of float, shape (n_splits + 1,) or (n_splits + 1, n_outputs)
    missing_left : array-like of bool, shape (n_splits,), optional
        Whether missing values go left. By default they go right, as `NaN < threshold` is false.
    levels : mapping from split to array-like of int, optional
        For splits on an unordered category, the codes that go the other way from missing values.
        All other codes go with them.
    leaf_weights : array-like of float, shape (n_splits + 1,), optional
        The training weight in each leaf; ones by default.

    Examples
    --------
    >>> from skstump.trees import Tree
    >>> Tree(left=[1], right=[2], feature=[0], threshold=[0.5], leaves=[10.0, 20.0])
    Tree(1 splits, 2 leaves)
    """

    #: For a fitted forest's tree, what its columns and codes stand for.
    _schema: Schema | None = None

    def __init__(
        self,
        left: ArrayLike,
        right: ArrayLike,
        feature: ArrayLike,
        threshold: ArrayLike,
        leaves: ArrayLike,
        *,
        missing_left: ArrayLike | None = None,
        levels: Mapping[int, ArrayLike] | None = None,
        leaf_weights: ArrayLike | None = None,
    ) -> None:
        self.left = _array("left", left, np.int64)
        n = len(self.left)
        self.right = _array("right", right, np.int64, n)
        kind = np.float64 if np.asarray(feature).dtype.kind == "f" and n else np.int64
        self.feature = _array("feature", feature, kind, n, max_ndim=2)
        self.threshold = _array("threshold", threshold, np.float64, n)
        self.leaves = _array("leaves", leaves, np.float64, n + 1, max_ndim=2)
        missing_left = np.zeros(n, bool) if missing_left is None else missing_left
        self.missing_left = _array("missing_left", missing_left, np.bool_, n)
        leaf_weights = np.ones(n + 1) if leaf_weights is None else leaf_weights
        self.leaf_weights = _array("leaf_weights", leaf_weights, np.float64, n + 1)
        levels = {} if levels is None else levels
        if not isinstance(levels, Mapping) or not all(isinstance(key, Integral) for key in levels):
            raise ValueError("levels must map the indices of splits to lists of codes.")
        self.levels = {
            split: _array("levels", np.unique(codes), np.int64) for split, codes in levels.items()
        }
        self._check_values()
        self.top_down()

    def __repr__(self) -> str:
        return f"Tree({len(self.left)} splits, {len(self.leaves)} leaves)"

    def top_down(self) -> np.ndarray:
        """Return the indices of the splits, each before its children."""
        n = len(self.left)
        children = np.column_stack([self.left, self.right]).ravel()
        if not np.array_equal(np.sort(children), np.arange(1, 2 * n + 1)):
            raise ValueError(
                f"left and right must name each of the nodes 1 to {2 * n} exactly once: the "
                f"{n} splits but for the root, and then the {n + 1} leaves."
            )
        starts = np.minimum(2 * np.arange(2 * n + 2), 2 * n)
        graph = sparse.csr_array((np.ones(2 * n), children, starts), shape=(2 * n + 1,) * 2)
        order = breadth_first_order(graph, 0, return_predecessors=False)
        if len(order) != 2 * n + 1:
            raise ValueError("left and right form a cycle: some splits are never reached.")
        return order[order < n]

    def _check_values(self) -> None:
        if not np.isfinite(self.leaves).all() or not self.leaves.size:
            raise ValueError("leaves must hold finite numbers.")
        if not ((self.leaf_weights >= 0) & (self.leaf_weights <= 1e38)).all():
            raise ValueError("leaf_weights must lie between 0 and 1e38.")  # stored as float32
        if set(np.flatnonzero(np.isnan(self.threshold)).tolist()) != set(self.levels):
            raise ValueError("threshold must be NaN for the splits in levels, and for no other.")
        for codes in self.levels.values():
            if not len(codes) or codes[0] < 0 or codes[-1] > MAX_LEVEL:
                raise ValueError(f"levels must list one or more codes from 0 to {MAX_LEVEL}.")


def _array(
    name: str, values: Any, dtype: type, length: int | None = None, max_ndim: int = 1
) -> np.ndarray:
    array = np.asarray(values)
    kinds = {np.int64: "iu", np.float64: "biuf", np.bool_: "b"}[dtype]
    if array.size and array.dtype.kind not in kinds:
        raise ValueError(f"{name} must hold values of type {np.dtype(dtype)}; got {array.dtype}.")
    if not 1 <= array.ndim <= max_ndim or length not in (None, len(array)):
        wanted = "one dimension" if length is None else f"length {length}"
        raise ValueError(f"{name} must have {wanted}; got shape {array.shape}.")
    array = array.astype(dtype)
    array.setflags(write=False)
    return array
