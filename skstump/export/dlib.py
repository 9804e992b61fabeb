"""The files of dlib's `random_forest_regression_function`, written and read.

After two names, a file is nothing but integers: a float is a mantissa and an exponent, and a list
is a count and its items. An integer is a control byte (its length, and 0x80 if it is negative) and
then its magnitude, least significant byte first.
"""

import os
from pathlib import Path
from typing import Any

import numpy as np

from skstump._estimators.wrappers import unwrap
from skstump._kernels.forest.nodes import COLUMN_MASK
from skstump._kernels.jit import kernel
from skstump._persistence.atomic import write_atomically
from skstump.export._ensemble import open_ensemble, round_up_to_float32
from skstump.extractors import DenseExtractor
from skstump.trees import Forest, Tree

_HEADER = b"\x01\x21random_forest_regression_function\x01\x17dense_feature_extractor"
_INFINITY, _MINUS_INFINITY, _NAN = 32000, 32001, 32002  # as exponents
_NODE_SIZE, _LEAF_SIZE = 5, 2
_MANTISSA_BITS = 24
_LARGEST = float(np.finfo(np.float32).max)


def to_dlib(model: Any, path: str | os.PathLike) -> None:
    """Write a file that dlib reads as a `random_forest_regression_function<>`.

    It gives a forest's prediction, its probability of the second of two classes, or a booster's raw
    score. Thresholds and leaves are rounded to float32. dlib cannot tell +inf from NaN, so it takes
    both as missing.

    Parameters
    ----------
    model : fitted estimator or Forest
        With one output or two classes, and no categories, calendar or feature extractor.
    path : str or path

    Examples
    --------
    >>> import tempfile
    >>> from skstump import BreimanForestRegressor
    >>> from skstump.export import from_dlib, to_dlib
    >>> forest = BreimanForestRegressor(3, bootstrap=False).fit([[0], [1]] * 10, [2, 7] * 10)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     to_dlib(forest, f"{folder}/forest.dat")
    ...     from_dlib(f"{folder}/forest.dat").predict([[0], [1]])
    array([2., 7.])
    """
    model = unwrap(model)
    ensemble = open_ensemble(model, "to_dlib")
    ensemble.refuse_kinds(["category", "ordered"], "dlib has no categories")
    n_columns = len(ensemble.schema.columns)
    if any((tree.feature >= n_columns).any() for tree in ensemble.trees):
        raise ValueError(
            "dlib cannot derive the calendar of a date, which this model uses. Fit with "
            "derive_features=False, or use to_onnx."
        )
    bounds = ensemble.link.bounds  # the mean of one stage never passes them
    if bounds is not None and np.isfinite(bounds).any() and model.history_.n_stages > 1:
        raise ValueError(
            "dlib cannot clip a debiased forest's predictions to its target_range_. Export its "
            "forest_, and clip the results yourself."
        )
    n_trees = len(ensemble.trees)
    nodes = [_encode([n_columns, n_trees])]
    leaves = [_encode([n_trees])]
    for tree in ensemble.trees:
        if tree.leaves.size > len(tree.leaves):
            raise ValueError("dlib's forests have one output: a number, or one of two classes.")
        values = tree.leaves.ravel() * (n_trees / ensemble.divisor)
        numbers = np.append(values, tree.threshold[np.isfinite(tree.threshold)])
        if np.abs(numbers).max() > _LARGEST:
            raise ValueError("dlib stores float32, which cannot hold this model's largest numbers.")
        nodes.append(_encode_list(_list_nodes(tree)))
        leaves.append(_encode_list(_split_floats(values.astype(np.float32))))
    write_atomically(path, [_HEADER, *nodes, *leaves])


def from_dlib(path: str | os.PathLike) -> Forest:
    """Read a `random_forest_regression_function<dense_feature_extractor>` that dlib has saved.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Forest

    Raises
    ------
    ValueError
        If the file is damaged, or holds something else.

    Examples
    --------
    >>> import tempfile
    >>> from skstump import StumpBoostRegressor
    >>> from skstump.export import from_dlib, to_dlib
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     to_dlib(StumpBoostRegressor(1).fit([[0]], [3]), f"{folder}/forest.dat")
    ...     from_dlib(f"{folder}/forest.dat").predict([[0]])
    array([3.])
    """
    with Path(path).open("rb") as file:
        if file.read(len(_HEADER)) != _HEADER:
            raise ValueError(f"{path} is not a dlib regression forest with the dense extractor.")
        data = np.frombuffer(file.read(), np.uint8)
    try:
        integers = np.empty(len(data) // 2, np.int64)
        count = _decode(data, integers)
        _require(count > 0 and 0 < integers[0] < COLUMN_MASK, "an integer is malformed")
        nodes, rest = _take_lists(integers[1:count], _NODE_SIZE)
        leaves, rest = _take_lists(rest, _LEAF_SIZE)
        _require(len(nodes) == len(leaves) > 0 and not len(rest), "its lengths do not agree")
        extractor = DenseExtractor()
        extractor.n_features_ = int(integers[0])
        return Forest(map(_read_tree, nodes, leaves, strict=True), extractor)
    except ValueError as error:
        raise ValueError(f"{path} is a damaged dlib forest: {error}") from None


def _list_nodes(tree: Tree) -> np.ndarray:
    """Return rows of left, right, the threshold's two integers, and the feature.

    dlib sends NaN right. Where it belongs left, a detour on the right sends back what is not below
    +inf.
    """
    if tree.levels:
        raise ValueError("dlib has no categories, and this forest splits on levels.")
    n, detoured = len(tree.left), np.flatnonzero(tree.missing_left)
    if (tree.threshold[detoured] == np.inf).any():
        raise ValueError("dlib cannot tell +inf from a missing value, as this model does.")
    left, right = (side + len(detoured) * (side >= n) for side in (tree.left, tree.right))
    left, right = np.append(left, right[detoured]), np.append(right, left[detoured])
    right[detoured] = n + np.arange(len(detoured))
    threshold = round_up_to_float32(np.append(tree.threshold, np.full(len(detoured), np.inf)))
    feature = np.append(tree.feature, tree.feature[detoured])
    return np.column_stack([left, right, _split_floats(threshold), feature])


def _read_tree(nodes: np.ndarray, leaves: np.ndarray) -> Tree:
    """Undo `_list_nodes`."""
    left, right, feature, n = nodes[:, 0], nodes[:, 1], nodes[:, 4], len(nodes)
    _require(((nodes[:, :2] > 0) & (nodes[:, :2] < n + len(leaves))).all(), "a child is missing")
    threshold = _join_floats(nodes[:, 2:4])
    threshold[np.isnan(threshold)] = -np.inf  # nothing is below either
    next_ = np.minimum(right, n - 1)
    missing_left = (right < n) & (threshold[next_] == np.inf) & (right[next_] == left)
    missing_left &= feature[next_] == feature
    kept = np.ones(n + len(leaves), bool)
    kept[right[missing_left]] = False
    right, splits = np.where(missing_left, left[next_], right), kept[:n]
    _require(kept[left[splits]].all() and kept[right[splits]].all(), "a node has two parents")
    number = np.cumsum(kept) - 1
    return Tree(
        number[left[splits]],
        number[right[splits]],
        feature[splits],
        threshold[splits],
        _join_floats(leaves),
        missing_left=missing_left[splits],
    )


def _split_floats(values: np.ndarray) -> np.ndarray:
    """Return float32 values as rows of mantissa and exponent."""
    infinite = np.isinf(values)
    fraction, exponent = np.frexp(np.where(infinite, 0, values))
    exponent = np.where(infinite, _INFINITY + (values < 0), exponent - _MANTISSA_BITS)
    return np.column_stack([fraction * 2**_MANTISSA_BITS, exponent]).astype(np.int64)


def _join_floats(pairs: np.ndarray) -> np.ndarray:
    mantissa, exponent = pairs.T
    _require(((exponent >= -(2**15)) & (exponent < 2**15)).all(), "a float is malformed")
    with np.errstate(over="ignore", under="ignore"):
        values = np.ldexp(mantissa.astype(np.float32), exponent.astype(np.int32))
    special = [exponent == _INFINITY, exponent == _MINUS_INFINITY, exponent == _NAN]
    return np.select(special, [np.inf, -np.inf, np.nan], values.astype(np.float64))


def _encode_list(rows: np.ndarray) -> bytes:
    return _encode(np.append(len(rows), rows))


def _encode(integers: Any) -> bytes:
    """Write integers whose magnitudes are below 2**32."""
    size = np.abs(integers).astype("<u4")
    length = np.uint8(1) + (size >= 2**8) + (size >= 2**16) + (size >= 2**24)
    control = length | np.less(integers, 0) * np.uint8(0x80)
    cells = np.column_stack([control, size.view(np.uint8).reshape(-1, 4)])
    return cells[np.arange(5, dtype=np.uint8) <= length[:, None]].tobytes()


@kernel
def _decode(data: np.ndarray, integers: np.ndarray) -> int:
    """Read all the integers, and return how many there are, or 0 if one is malformed."""
    start, count = 0, 0
    while start < len(data):
        length, size = data[start] & 0x7F, np.int64(0)
        if not 1 <= length <= 8 or start + length >= len(data):
            return 0
        for i in range(length):
            size |= np.int64(data[start + 1 + i]) << 8 * i
        if size < 0:
            return 0
        integers[count] = -size if data[start] & 0x80 else size
        start, count = start + 1 + length, count + 1
    return count


def _take_lists(integers: np.ndarray, width: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Return a list of lists of rows from the front, and what follows it."""
    _require(len(integers) and integers[0] > 0, "it has no trees, or ends early")
    lists, start = [], 1
    for _ in range(integers[0]):
        _require(start < len(integers) and integers[start] >= 0, "it ends early")
        stop = start + 1 + width * int(integers[start])
        _require(stop <= len(integers), "it ends early")
        lists.append(integers[start + 1 : stop].reshape(-1, width))
        start = stop
    return lists, integers[start:]


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(f"{fault}.")
