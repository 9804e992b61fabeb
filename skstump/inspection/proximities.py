"""How near rows are to one another in a forest's eyes, and which are far from their class."""

from typing import Any

import numpy as np
import scipy
from scipy import sparse

from skstump._estimators.forest.base import FittedForest
from skstump._estimators.wrappers import unwrap
from skstump._input.parameters import check_integer
from skstump._input.training import read_known_target
from skstump._memory import fits_in_memory
from skstump.extractors.source import FeatureSource
from skstump.inspection._leaf_index import LeafIndex, number_leaves
from skstump.trees.walker import count_rows

#: A value and its position, twice while the rows are put in order, and as much to work with.
_BYTES_A_PAIR = 36
_SAMPLED_ROWS = 1000


def proximity(
    forest: FittedForest, X: Any, Y: Any = None, *, top: int | None = None
) -> sparse.csr_array:
    """Return the share of the trees in which two rows reach the same leaf.

    All trees count, whether or not they drew the rows. The time grows with the number of rows in
    a leaf, so it is longest for shallow trees and for classes that are easy to tell apart.

    Parameters
    ----------
    forest : one of skstump's forests
    X : table or sequence of samples
    Y : table or sequence of samples, optional
        The rows to compare X's with; by default, X's own.
    top : int, optional
        Keep only so many of the largest values of each row of X. Without `Y`, one of them is the 1
        that a row has with itself. Beside the result, this needs 6 to 8 bytes a row and tree.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_rows_X, n_rows_Y)

    Raises
    ------
    MemoryError
        If a sample of the rows shows that the result would not fit.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skstump import BreimanForestClassifier
    >>> from skstump.inspection import proximity
    >>> X, y = load_iris(return_X_y=True)
    >>> nearest = proximity(BreimanForestClassifier(100).fit(X, y), X, top=5)
    >>> nearest.shape, nearest.nnz
    ((150, 150), 750)
    """
    top = check_integer("top", top, 1, also=[None])
    forest = _find_forest(forest)
    trees, n_jobs, owner = forest.forest_, forest.n_jobs, type(forest).__name__
    rows = forest.fitted_.read(X, owner)
    try:
        others = rows if Y is None else forest.fitted_.read(Y, owner)
    except (TypeError, ValueError) as error:
        error.add_note("This is about Y.")
        raise
    _check_memory(forest, rows, others, top)
    leaves = number_leaves(trees, others, n_jobs)
    index = LeafIndex(trees, leaves)
    if Y is not None:
        leaves = number_leaves(trees, rows, n_jobs)
    places, blocks = zip(*index.proximities(leaves, top, n_jobs), strict=True)
    result = sparse.vstack(blocks, format="csr")
    del blocks, index, leaves
    result = result[np.argsort(np.concatenate(places))]
    if Y is None:  # a row with `top` twins may have lost its place to them
        lost = np.flatnonzero(result.diagonal() == 0)
        result.indices[result.indptr[lost]] = lost
        result.has_sorted_indices = False
    result.sort_indices()
    return result


def outlier_scores(forest: FittedForest, X: Any, y: Any = None) -> np.ndarray:
    """Return how far each row is from the others of its class, by Breiman's measure.

    That is one over the sum of a row's squared proximities within its class, less the class's
    median, over its median absolute deviation scaled as a standard deviation. If most of a class
    is alike, so that this is 0, the mean absolute deviation stands in.

    Parameters
    ----------
    forest : one of skstump's forests
    X : table or sequence of samples
    y : array-like of shape (n_samples,), optional
        The classes, for a classifier. Without them all rows count as one class.

    Returns
    -------
    ndarray of shape (n_samples,)
        0 for a typical row. Rows with a wrong label are among the highest.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skstump import BreimanForestClassifier
    >>> from skstump.inspection import outlier_scores
    >>> X, y = load_wine(return_X_y=True)
    >>> y[10] = 2
    >>> int(outlier_scores(BreimanForestClassifier(200).fit(X, y), X, y).argmax())
    10
    """
    forest = _find_forest(forest)
    trees, classes = forest.forest_, forest.fitted_.link.classes
    if y is not None and classes is None:
        raise ValueError(
            f"A {type(forest).__name__} has no classes. Leave y out, to compare all the rows."
        )
    rows = forest.fitted_.read(X, type(forest).__name__)
    n_rows = count_rows(rows)
    y = np.zeros(n_rows) if y is None else read_known_target(y, n_rows, classes, False)
    every_leaf, scores = number_leaves(trees, rows, forest.n_jobs), np.empty(n_rows)
    for label in np.unique(y):
        leaves = every_leaf[y == label]
        remoteness = np.empty(len(leaves))
        for places, block in LeafIndex(trees, leaves).proximities(leaves, None, forest.n_jobs):
            # Whole numbers add up alike in any order, so that equal rows get equal scores.
            squares = np.rint(block.data * leaves.shape[1]) ** 2
            remoteness[places] = 1 / np.add.reduceat(squares, block.indptr[:-1])
        excess = remoteness - np.median(remoteness)
        spread = scipy.stats.median_abs_deviation(excess, scale="normal") or np.abs(excess).mean()
        scores[y == label] = excess / (spread or 1)
    return scores


def _find_forest(forest: Any) -> FittedForest:
    if not isinstance(forest := unwrap(forest), FittedForest):
        raise TypeError(f"forest must be one of skstump's forests; got {type(forest).__name__}.")
    return forest


def _check_memory(forest: FittedForest, rows: Any, others: Any, top: int | None) -> None:
    n_rows, n_others = count_rows(rows), count_rows(others)
    n_pairs = n_rows * min(top or n_others, n_others)
    if fits_in_memory(n_pairs * _BYTES_A_PAIR):
        return
    n_pairs = min(n_pairs, int(n_rows * n_others * _share_that_meet(forest, rows, others)))
    if not fits_in_memory(n_pairs * _BYTES_A_PAIR):
        raise MemoryError(
            f"About {n_pairs:.1e} pairs of these rows share a leaf, and their proximities need "
            f"{n_pairs * _BYTES_A_PAIR / 1e9:,.1f} GB, which is more memory than there is. Keep "
            "only each row's nearest, as with top=10."
        )


def _share_that_meet(forest: FittedForest, rows: Any, others: Any) -> float:
    """Estimate from a sample how many of all pairs share any leaf."""
    rng, trees = np.random.default_rng(0), forest.forest_

    def sample(every: Any) -> np.ndarray:
        picked = rng.integers(count_rows(every), size=_SAMPLED_ROWS)
        if isinstance(every, FeatureSource):
            return number_leaves(trees, every, forest.n_jobs)[picked]
        return number_leaves(trees, every[picked], forest.n_jobs)

    blocks = LeafIndex(trees, sample(others)).proximities(sample(rows), None, forest.n_jobs)
    return sum(block.nnz for _, block in blocks) / _SAMPLED_ROWS**2
