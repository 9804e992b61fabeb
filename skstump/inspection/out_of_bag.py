"""What a forest's out-of-bag rows say about its features and its number of trees."""

from typing import Any

import numpy as np
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from skstump._input.parameters import check_integer
from skstump._input.training import read_known_target
from skstump._kernels.forest.permute import add_importances
from skstump._parallel import count_threads, stream_threads
from skstump._random import draw_seed
from skstump.forest._base import FittedForest
from skstump.forest._fingerprint import fingerprint_data
from skstump.forest.classifier import most_probable
from skstump.trees._packed import read_leaves
from skstump.trees._walker import WORD, Walker, count_rows


def oob_permutation_importance(
    forest: FittedForest, X: Any, y: Any, *, n_repeats: int = 5, random_state: Any = 0
) -> Bunch:
    """Measure how much each feature helps on rows that a tree has not seen.

    This is Breiman's importance: the rise in a tree's out-of-bag error when one feature is shuffled
    among those rows, averaged over the trees. The error is the mean squared error, or the share of
    wrong classes. Noise scores about zero, however many values it has. A debiased forest is judged
    by its first stage.

    Parameters
    ----------
    forest : BreimanForestRegressor, BreimanForestClassifier or DebiasedForestRegressor
        Fitted, with rows left out of its trees.
    X, y
        The training data. Any other is refused.
    n_repeats : int, default=5
    random_state : int, str, RandomState or None, default=0

    Returns
    -------
    Bunch
        `importances`, of shape (n_features, n_repeats), with its `importances_mean` and
        `importances_std`. With a feature extractor the features are `forest.used_features_`.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from skstump import BreimanForestRegressor
    >>> from skstump.inspection import oob_permutation_importance
    >>> X, y = make_friedman1(500, random_state=0)
    >>> result = oob_permutation_importance(BreimanForestRegressor(100).fit(X, y), X, y)
    >>> np.flatnonzero(result.importances_mean > 0.5)
    array([0, 1, 2, 3, 4])
    """
    n_repeats = check_integer("n_repeats", n_repeats, 1, 10_000)
    rng = np.random.default_rng(draw_seed(random_state))
    X, y, weights = _read_again(forest, X, y)
    features, walker = forest.forest_.used_features, forest.forest_._walker
    if features is not None:
        walker = Walker(walker.trees, None, np.zeros(len(features), bool))
    n_stages, classify = getattr(forest, "n_stages_", 1), hasattr(forest, "classes_")
    n_blocks = -(-len(y) // min(walker.block_rows, 1024))
    blocks = np.array_split(rng.permutation(len(y)), n_blocks)

    def measure(task: tuple[np.ndarray, range, np.ndarray, int]) -> tuple[np.ndarray, float]:
        rows, trees, wanted, seed = task
        block = X[rows] if features is None else X.columns(features, rows).T
        scratch = np.empty(len(rows) + walker.width + 3 * n_repeats, np.int64)
        increases, weight = np.zeros(walker.width * n_repeats), 0.0
        known = y[rows].astype(np.float64).ravel(), weights[rows], classify, 1 / n_stages
        for _, _, keys, _ in walker.blocks(block, 0, len(rows)):
            for word, first in enumerate(trees[::WORD]):
                walked = (
                    first,
                    min(WORD, trees.stop - first),
                    keys,
                    walker.width,
                    wanted[word, rows],
                )
                weight += add_importances(
                    walker.trees, *walked, *known, seed + word, scratch, increases
                )
        return increases, weight

    masks = forest.sampling_[0].out_of_bag(range(walker.n_trees // n_stages), forest.n_jobs)
    tasks = ((rows, *mask, int(rng.integers(2**62))) for mask in masks for rows in blocks)
    totals, total_weight = np.zeros(walker.width * n_repeats), 0.0
    for increases, weight in stream_threads(measure, tasks, count_threads(forest.n_jobs)):
        totals, total_weight = totals + increases, total_weight + weight
    if not total_weight:
        raise ValueError("No tree has two out-of-bag rows to shuffle between.")
    importances = totals.reshape(-1, n_repeats)[1:] / total_weight
    unit = np.abs(importances).max(initial=0) or 1.0  # their squares could overflow
    return Bunch(
        importances_mean=importances.mean(axis=1),
        importances_std=(importances / unit).std(axis=1) * unit,
        importances=importances,
    )


def oob_curve(forest: FittedForest, X: Any, y: Any) -> np.ndarray:
    """Return the out-of-bag error of the first tree, the first two trees, and so on.

    The error is the mean squared error, or the share of wrong classes, over the rows that those
    trees have left out. A debiased forest's stages follow one another.

    Parameters
    ----------
    forest : BreimanForestRegressor, BreimanForestClassifier or DebiasedForestRegressor
        Fitted, with rows left out of its trees.
    X, y
        The training data. Any other is refused.

    Returns
    -------
    ndarray of shape (n_trees,)

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skstump import BreimanForestRegressor
    >>> from skstump.inspection import oob_curve
    >>> X, y = load_diabetes(return_X_y=True)
    >>> errors = oob_curve(BreimanForestRegressor(100).fit(X, y), X, y)
    >>> bool(errors[-1] < errors[0])
    True
    """
    X, y, weights = _read_again(forest, X, y)
    walker, n_stages = forest.forest_._walker, getattr(forest, "n_stages_", 1)
    n_trees, errors = walker.n_trees // n_stages, []
    earlier, losses, seen = walker.make_sums(len(y)), np.zeros(len(y)), np.zeros(len(y))
    for first in range(0, walker.n_trees, n_trees):
        sums, counts = walker.make_sums(len(y)), np.zeros((len(y), 1)[: earlier.ndim])
        for trees, wanted in forest.sampling_[0].out_of_bag(range(first, first + n_trees), 1, 16):
            for leaves in walker.find_leaves(X, trees, forest.n_jobs, wanted):
                rows = np.flatnonzero(leaves >= 0)
                sums[rows] += read_leaves(walker.trees, walker.trees.nodes[2 * leaves[rows]])
                counts[rows] += n_stages
                prediction = earlier[rows] + sums[rows] / counts[rows]
                losses[rows], seen[rows] = _losses(forest, y[rows], prediction), weights[rows]
                errors.append((losses * seen).sum() / seen.sum() if seen.any() else np.nan)
        earlier += sums / np.maximum(counts, 1)
    return np.array(errors)


def _losses(forest: FittedForest, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    if hasattr(forest, "classes_"):
        return most_probable(prediction) != y
    squares = (prediction - y) ** 2
    return squares if y.ndim == 1 else squares.mean(axis=1)


def _read_again(forest: Any, X: Any, y: Any) -> tuple[Any, np.ndarray, np.ndarray]:
    """Return the training rows in canonical form with their weights, or refuse other data."""
    if not isinstance(forest, FittedForest):
        raise TypeError(f"forest must be one of skstump's forests; got {type(forest).__name__}.")
    check_is_fitted(forest)
    sampling, *others = forest.sampling_
    if others or sampling.draws_all:
        reason = "its data changed between warm starts" if others else "it draws every row"
        raise ValueError(f"This forest has no out-of-bag rows, because {reason}.")
    refusal = "X and y must be the data that the forest was fitted on, in the same order"
    if (n_rows := count_rows(rows := forest._read(X))) != sampling.n_given:
        raise ValueError(f"{refusal}: it had {sampling.n_given} rows, and X has {n_rows}.")
    X = rows if sampling.kept is None else forest._read_kept(X, sampling.kept)
    several = forest.forest_._batch.trees.n_outputs > 0
    try:
        y = read_known_target(y, n_rows, getattr(forest, "classes_", None), several, sampling.kept)
    except ValueError as error:
        raise ValueError(f"{refusal}. {error}") from None
    if fingerprint_data(X, y, forest.forest_.used_features) != forest.fingerprint_:
        raise ValueError(f"{refusal}, and dense or sparse as it was then.")
    if np.abs(y).max() > 1e140:
        raise ValueError("The squared errors of this y are too large for float64. Rescale it.")
    return X, y, np.ones(len(y)) if sampling.weights is None else sampling.weights
