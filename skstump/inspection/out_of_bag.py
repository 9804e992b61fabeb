"""What a forest's out-of-bag rows say about its features and its number of trees."""

from typing import Any

import numpy as np
from sklearn.utils import Bunch

from skstump._estimators.forest.base import FittedForest
from skstump._estimators.wrappers import unwrap
from skstump._input.parameters import check_integer
from skstump._input.training import read_known_target
from skstump._kernels.forest.permute import add_importances
from skstump._model import Link
from skstump._model.votes import unit_of
from skstump._parallel import count_threads, stream_threads
from skstump._random import draw_seed
from skstump.trees.packed import read_leaves
from skstump.trees.walker import WORD, Walker, count_rows

#: A row is not only tested: it also shapes the leaves that test the others. Between training sets,
#: the mean therefore varies once (for noise) to twice as much as independent rows would make it.
_SHARED_ERROR = 1.5


def oob_permutation_importance(
    forest: FittedForest, X: Any, y: Any, *, n_repeats: int = 5, random_state: Any = 0
) -> Bunch:
    """Measure how much the trees rely on each feature, on rows that they have not seen.

    This is Breiman's importance: the rise in a tree's out-of-bag error when one feature is shuffled
    among those rows, averaged over the trees. The error is the mean squared error, or for classes
    the Brier score, which sees the causes of a rare class too. Independent noise scores about zero,
    however many values it has. A debiased forest is judged by its first stage.

    It does not show that a feature is needed, or is a cause. One that is only correlated with a
    useful feature stands in for it, and often scores many standard errors above zero. To learn
    whether a feature is needed, use `oob_drop_importance`.

    Parameters
    ----------
    forest : one of skstump's forests
        Fitted, with rows left out of its trees.
    X, y
        The training data. Any other is refused.
    n_repeats : int, default=5
    random_state : int, str, RandomState or None, default=0

    Returns
    -------
    Bunch
        `importances`, of shape (n_features, n_repeats), and its `importances_mean`.
        `importances_std` is the standard error of that mean: about how much it would differ on
        other training rows. The features are the columns of X, each shuffled together with what is
        derived from it. With a feature extractor they are `forest.used_features_`.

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
    forest, X, y, weights = _read_again(forest, X, y)
    shuffler, groups = _Shuffler(forest, X, y, weights, n_repeats), forest.history_.runs[0].groups
    blocks, clusters = _deal_rows(groups, len(y), min(shuffler.walker.block_rows, 1024), rng)

    def measure(task: tuple[np.ndarray, int]) -> tuple[np.ndarray, np.ndarray]:
        """Return the rises by repeat, and the sums that give their variance between clusters."""
        rows, seed = task
        by_repeat, by_row, row_weights = shuffler.measure_rises(rows, seed)
        starts = np.flatnonzero(np.diff(clusters[rows], prepend=-1))
        rise = np.add.reduceat(by_row, starts) / n_repeats
        weight = np.add.reduceat(row_weights, starts)[:, None]
        products = rise * rise, rise * weight, weight * weight, weight
        return by_repeat, np.array(np.broadcast_arrays(*(p.sum(axis=0) for p in products)))

    n_features, unit = shuffler.n_columns, shuffler.unit
    totals, moments = np.zeros((n_features, n_repeats)), np.zeros((4, n_features))
    tasks = ((rows, int(rng.integers(2**62))) for rows in blocks)
    for rises, sums in stream_threads(measure, tasks, count_threads(forest.n_jobs)):
        totals, moments = totals + rises, moments + sums
    rise_squares, products, weight_squares, weight = moments
    if not weight.all():
        raise ValueError("No tree has two out-of-bag rows to shuffle between.")
    importances = totals / weight[:, None]
    mean = importances.mean(axis=1)
    variance = np.maximum(rise_squares - 2 * mean * products + mean**2 * weight_squares, 0)
    return Bunch(
        importances_mean=mean * unit**2,
        importances_std=_SHARED_ERROR * np.sqrt(variance) / weight * unit**2,
        importances=importances * unit**2,
    )


class _Shuffler:
    """Walks the first stage's trees with their out-of-bag rows, one feature shuffled at a time."""

    def __init__(
        self, forest: FittedForest, X: Any, y: np.ndarray, weights: np.ndarray, n_repeats: int
    ) -> None:
        self.X, self.y, self.weights, self.n_repeats = X, y, weights, n_repeats
        self.features, self.walker = forest.forest_.used_features, forest.forest_.walker
        if self.features is not None:  # they are extracted beforehand, and walked as plain columns
            self.walker = Walker(self.walker.trees, None, np.zeros(len(self.features), bool))
        schema = forest.schema_
        sources = np.arange(len(self.walker.is_category)) if schema is None else schema.sources
        self.n_columns = len(sources if schema is None else schema.columns)
        #: The kernel counts columns from 1.
        self.sources = np.append(0, sources + 1).astype(np.int64)
        self.classify, n_stages = forest.fitted_.link.n_classes > 0, forest.history_.n_stages
        #: Errors are measured in this unit, so that no square overflows.
        self.unit = 1.0 if self.classify else unit_of(y)
        self.leaf_scale = 1 / n_stages / self.unit
        self.n_trees = self.walker.n_trees // n_stages
        bags = forest.history_.runs[0].out_of_bag(range(self.n_trees), forest.n_jobs, self.n_trees)
        _, self.left_out = next(bags)

    def measure_rises(self, rows: np.ndarray, seed: int) -> tuple[np.ndarray, ...]:
        """Return the weighted rises in error as (features, repeats) and as (rows, features).

        The third result is each row's weight, times the number of trees that it walked.
        """
        walker, width = self.walker, self.walker.width  # one more than the features
        block = self.X[rows] if self.features is None else self.X.columns(self.features, rows).T
        scratch = np.empty(len(rows) + width + 3 * self.n_repeats, np.int64)
        by_repeat, by_row = np.zeros((width, self.n_repeats)), np.zeros((len(rows), width))
        row_weights = np.zeros(len(rows))
        loss = (self.y[rows] / self.unit).ravel(), self.weights[rows], self.classify
        sums = by_repeat.ravel(), by_row.ravel(), row_weights
        for _, keys in walker.blocks(block, 0, len(rows)):
            for word, first in enumerate(range(0, self.n_trees, WORD)):
                count, left_out = min(WORD, self.n_trees - first), self.left_out[word, rows]
                walk = walker.trees, first, count, keys.cells, self.sources, left_out
                add_importances(*walk, *loss, self.leaf_scale, seed + word, scratch, *sums)
        columns = slice(1, self.n_columns + 1)
        return by_repeat[columns], by_row[:, columns], row_weights


def _deal_rows(
    groups: np.ndarray | None, n_rows: int, block_rows: int, rng: np.random.Generator
) -> tuple[list[np.ndarray], np.ndarray]:
    """Return the random blocks of rows within which values are shuffled, and each row's cluster.

    A group's rows do not err independently, so they stay side by side as one cluster. A large group
    makes several, or a block would have too few groups to shuffle between.
    """
    clusters = np.arange(n_rows)
    if groups is not None:
        order = np.argsort(groups, kind="stable")
        place_in_group = clusters - np.searchsorted(groups[order], groups[order])
        clusters[order] = np.cumsum(place_in_group % max(block_rows // 32, 1) == 0) - 1
    order = np.argsort(rng.permutation(n_rows)[clusters], kind="stable")
    return np.array_split(order, -(-n_rows // block_rows)), clusters


def oob_curve(forest: FittedForest, X: Any, y: Any) -> np.ndarray:
    """Return the out-of-bag error of the first tree, the first two trees, and so on.

    The error is the mean squared error, or the share of wrong classes, over the rows that those
    trees have left out. A debiased forest's stages follow one another.

    Parameters
    ----------
    forest : one of skstump's forests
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
    forest, X, y, weights = _read_again(forest, X, y)
    walker, link, n_stages = forest.forest_.walker, forest.fitted_.link, forest.history_.n_stages
    (sampling,) = forest.history_.runs
    n_trees, errors = walker.n_trees // n_stages, []
    earlier = walker.make_sums(len(y))  # the prediction of the stages before this one
    losses, seen = np.zeros(len(y)), np.zeros(len(y))  # a row weighs 0 until a tree leaves it out
    for first in range(0, walker.n_trees, n_trees):
        sums, counts = walker.make_sums(len(y)), np.zeros((len(y), 1)[: earlier.ndim])
        for trees, wanted in sampling.out_of_bag(range(first, first + n_trees), 1, 16):
            for leaves in walker.find_leaves(X, trees, forest.n_jobs, wanted):
                rows = np.flatnonzero(leaves >= 0)
                sums[rows] += read_leaves(walker.trees, walker.trees.nodes[2 * leaves[rows]])
                counts[rows] += n_stages
                scores = earlier[rows] + sums[rows] / counts[rows]
                losses[rows], seen[rows] = _losses(link, y[rows], scores), weights[rows]
                errors.append((losses * seen).sum() / seen.sum() if seen.any() else np.nan)
        earlier += sums / np.maximum(counts, 1)
    return np.array(errors)


def _losses(link: Link, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
    if link.n_classes:
        return link.choose(scores) != y
    squares = (link.predict(scores) - y) ** 2
    return squares if y.ndim == 1 else squares.mean(axis=1)


def _read_again(forest: Any, X: Any, y: Any) -> tuple[Any, Any, np.ndarray, np.ndarray]:
    """Return the forest, and its training rows as it read them. Refuse any other data."""
    forest = unwrap(forest)
    if not isinstance(forest, FittedForest):
        raise TypeError(f"forest must be one of skstump's forests; got {type(forest).__name__}.")
    sampling, *others = forest.history_.runs
    if others or sampling.draws_all:
        reason = "its data changed between warm starts" if others else "it draws every row"
        raise ValueError(f"This forest has no out-of-bag rows, because {reason}.")
    refusal = "X and y must be the data that the forest was fitted on, in the same order"
    model, owner = forest.fitted_, type(forest).__name__
    rows = model.read(X, owner)
    if (n_rows := count_rows(rows)) != sampling.n_given:
        raise ValueError(f"{refusal}: it had {sampling.n_given} rows, and X has {n_rows}.")
    if sampling.kept is not None:
        rows = model.read_kept(X, sampling.kept, owner)
    try:
        forest, y = forest._as_regression(y)
        y = read_known_target(y, n_rows, model.link.classes, bool(model.shape), sampling.kept)
    except ValueError as error:
        raise ValueError(f"{refusal}. {error}") from None
    if (rows := forest.history_.recall(model, rows, y)) is None:
        raise ValueError(f"{refusal}, and dense or sparse as it was then.")
    if np.abs(y).max() > 1e140:
        raise ValueError("The squared errors of this y are too large for float64. Rescale it.")
    return forest, rows, y, sampling.row_weights(y)
