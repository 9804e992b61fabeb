"""A survival forest: a regression forest on residuals, whose leaves then count their events.

The sum of a side's events less its expected events is the numerator of the log-rank statistic. A
second target weighs late events against early ones, and so sees hazards that cross.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skstump._core.holdout import Sampling
from skstump._input import TrainingSet
from skstump._kernels.survival.leaves import BandedRows, shrink_risks, tally_leaves
from skstump._learners.forest import Bagging, ForestSettings, measure_importances, rank_data
from skstump._learners.survival.risk_sets import RiskSets
from skstump._model.survival import (
    NEARLY_SURE,
    LeafHazards,
    count_trees_at_once,
    number_first_leaves,
)
from skstump._rules import SURVIVAL
from skstump.trees import Forest
from skstump.trees.walker import WORD


def grow_survival_forest(
    training: TrainingSet,
    sets: RiskSets,
    settings: ForestSettings,
    sampling: Sampling,
    report: Callable[[int], object],
    first_tree: int = 0,
) -> tuple[Bagging, Forest, LeafHazards]:
    """Return the plan, the trees with a risk in each leaf, and what their leaves counted.

    A risk is events over expected events. Constraints hold only for the grower's own means, so
    under them it is the straight line that this ratio follows near 1.
    """
    if training.constraints is None:
        lateness = (sets.events.cumsum() - sets.events / 2) / sets.events.sum() - 0.5
        targets = np.column_stack([sets.residuals(), sets.residuals(lateness)])
    else:
        targets = 1 + sets.residuals() / np.average(sets.event, weights=sets.weights)
    training = replace(training, y=targets)
    bagging = Bagging(training, rank_data(training, settings), settings, sampling)
    forest = measure_importances(bagging, bagging.grow(report, first_tree), first_tree)
    hazards, totals = _tally(bagging, forest, sets, first_tree)
    return bagging, _with_risks(forest, totals) if training.constraints is None else forest, hazards


def with_residual_leaves(forest: Forest, hazards: LeafHazards) -> Forest:
    """Return the same trees as a regression of `RiskSets.residuals`."""
    events, expected = hazards.table.sum(axis=2, dtype=np.float64).T
    return _with_leaves(forest, events - expected)


def _tally(
    bagging: Bagging, forest: Forest, sets: RiskSets, first_tree: int
) -> tuple[LeafHazards, np.ndarray]:
    """Count each leaf's rows, among those that its tree drew."""
    rows, starts, ties = _cut_into_bands(sets)
    X, n_jobs, n_bands = bagging.training.X, bagging.settings.n_jobs, len(starts)
    n_leaves = len(forest.packed.leaf_weights)
    table, totals = np.empty((n_leaves, 2, n_bands), np.float32), np.empty(2 * n_leaves)
    memory = np.empty(3 * n_bands * (forest.walker.largest_tree + 1) // 2), table.ravel(), totals
    trees = range(first_tree, first_tree + len(forest.trees))
    size = min(count_trees_at_once(len(sets.event)), WORD)
    for run, (left_out,) in bagging.sampling.out_of_bag(trees, 1, size):
        run = range(run.start - first_tree, run.stop - first_tree)
        leaves, firsts = forest.leaves(X, n_jobs, run).T.ravel(), number_first_leaves(forest, run)
        tally_leaves(leaves, firsts, left_out, rows, *memory)
    return LeafHazards(starts, ties, table), totals


def _cut_into_bands(sets: RiskSets) -> tuple[BandedRows, np.ndarray, np.ndarray]:
    """Cut time into bands of equal events. Return the rows, and two fields of `LeafHazards`."""
    earlier, increments = sets.events.cumsum() - sets.events, sets.increments()
    slots = np.minimum(SURVIVAL.n_bands * earlier // sets.events.sum(), SURVIVAL.n_bands - 1)
    _, firsts, bands = np.unique(slots, return_index=True, return_inverse=True)
    own = bands[np.maximum(sets.periods - 1, 0)]
    expected = sets.by_row(increments) - np.append(0.0, increments.cumsum())[firsts][own]
    widths = np.bincount(bands, increments)
    rows = BandedRows(sets.weights.copy(), sets.event.copy(), own, expected, widths)
    ties = np.bincount(bands, sets.events * increments) / np.bincount(bands, sets.events)
    return rows, np.append(0.0, sets.hazards())[firsts], ties.clip(1 - NEARLY_SURE, NEARLY_SURE)


def _with_risks(forest: Forest, totals: np.ndarray) -> Forest:
    trees, risks = forest.walker.trees, np.empty(len(totals) // 2)
    events, expected = np.empty((2, forest.walker.largest_tree))
    shrink_risks(trees.nodes, trees.roots, totals, SURVIVAL.prior_events, events, expected, risks)
    return _with_leaves(forest, risks)


def _with_leaves(forest: Forest, values: np.ndarray) -> Forest:
    trees = forest.packed.trees
    nodes = trees.nodes.copy()
    nodes[0::2].view(np.float64)[nodes[1::2] == 0] = values
    no_entries: dict = {"leaf_outputs": np.empty(0, np.int32), "leaf_values": np.empty(0)}
    batch = forest.packed._replace(trees=trees._replace(nodes=nodes, n_outputs=0, **no_entries))
    return Forest.from_packed(batch, forest.feature_extractor, forest.fitted_schema)
