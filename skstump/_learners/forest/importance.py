"""Measure each feature's gain on out-of-bag rows (see `_kernels/forest/gains.py`)."""

import numpy as np

from skstump._kernels.forest.gains import KnownTargets, add_out_of_bag_gains
from skstump._kernels.jit import frozen
from skstump._learners.forest.bagging import Bagging
from skstump._learners.forest.job import output_scales
from skstump._parallel import count_threads, stream_threads
from skstump.trees import Forest
from skstump.trees.walker import WORD

# Past so many nodes, more trees would add time but hardly any precision.
_ENOUGH_NODES = 2**15
_NODES_A_FEATURE = 2**9
_FEWEST_TREES = 8
_LEAVES_AT_ONCE = 2**20
_FEW_ROWS = 2**13  # too few for the walk to share among threads


def measure_importances(bagging: Bagging, forest: Forest, first_tree: int = 0) -> Forest:
    """Return the forest with importances from the rows that its trees left out.

    It keeps those from its training rows if there are no others, or if no feature helps on them.
    """
    if bagging.sampling.draws_all:
        return forest
    training, n_jobs, walker = bagging.training, bagging.settings.n_jobs, forest.walker
    roots, n_features = walker.trees.roots, len(forest.packed.gains)
    enough = int(np.searchsorted(roots, max(_ENOUGH_NODES, _NODES_A_FEATURE * n_features)))
    trees = range(first_tree, first_tree + min(max(enough, _FEWEST_TREES), len(forest.trees)))

    y, classify = training.y.astype(np.float64, copy=False), training.classes is not None
    weights = np.ones(len(y)) if training.weights is None else training.weights
    scales = np.ones(forest.n_outputs or 1) if classify else output_scales(y.reshape(len(y), -1))
    known = KnownTargets(frozen(y.ravel()), frozen(weights), scales, classify)
    leaf_weights, n_sums = frozen(forest.packed.leaf_weights), 4 * walker.largest_tree + 4

    def measure(run: range) -> np.ndarray:
        ((_, wanted),) = bagging.sampling.out_of_bag(run, 1, WORD)
        run = range(run.start - first_tree, run.stop - first_tree)
        leaves = walker.find_leaves(training.X, run, jobs_a_run, wanted).ravel()
        scratch, gains = (np.empty(len(scales)), np.empty(n_sums)), np.zeros(n_features + 1)
        add_out_of_bag_gains(walker.trees, leaf_weights, run.start, leaves, known, *scratch, gains)
        return gains[1:]

    # Threads take whole runs of trees if the table is small, and share each run's rows if not.
    size = min(-(-_LEAVES_AT_ONCE // len(y)), -(-len(trees) // 2), WORD)
    runs = [trees[first : first + size] for first in range(0, len(trees), size)]
    is_small = training.schema is not None and len(y) < _FEW_ROWS
    jobs_a_run = 1 if is_small else n_jobs
    gains = sum(stream_threads(measure, runs, count_threads(n_jobs) if is_small else 1))
    gains = np.maximum(gains, 0)
    return forest.with_importances(gains) if 0 < gains.sum() < np.inf else forest
