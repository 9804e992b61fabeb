"""Grow a batch of trees: give the kernel its input and its memory, and collect what it wrote."""

from typing import Any

import numpy as np

from skstump._kernels.forest import state
from skstump._kernels.forest.grow import grow
from skstump._kernels.forest.nodes import COLUMN_MASK, LEVEL_LIST, SPAN_MASK, measure_trees
from skstump._kernels.forest.split import place_thresholds
from skstump._kernels.jit import frozen
from skstump._kernels.llvm.lanes import WIDTH
from skstump._learners.forest.job import Job
from skstump._learners.forest.ranked_data import POOL, RankedData
from skstump._learners.forest.workspace import (
    make_levels,
    make_output,
    make_ranking,
    make_workspace,
)
from skstump._parallel import stop_if_cancelled
from skstump.trees.packed import Batch, scale_leaves

_CELLS_BETWEEN_PAUSES = 10_000_000


class Grower:
    """The kernel's input and memory, for batches of up to `n_trees`. One thread uses it at a time.

    Boosting changes the job's targets in place between batches.
    """

    def __init__(self, job: Job, n_trees: int) -> None:
        self.job, self.n_trees, columns = job, n_trees, job.columns
        self.training, self.bag = _read_only(job.training), _read_only(job.bag)
        self.scratch, self.grown = make_workspace(job), make_output(job, n_trees)
        self.dense = columns.dense and _read_only(columns.dense)
        self.values = columns.values and _read_only(columns.values)
        self.stored = columns.sparse and _read_only(columns.sparse)._replace(
            places=np.zeros(job.training.n_rows, np.int32)
        )
        self.levels = make_levels(columns.n_levels) if columns.n_levels.any() else None
        self.ranking: Any = make_ranking(job.max_rows) if self.levels or columns.source else None

    def grow(self, first_tree: int, n_trees: int | None = None) -> Batch:
        """Grow trees. Each depends on its own number alone, not on the batch or the worker."""
        job, columns, n_trees = self.job, self.job.columns, n_trees or self.n_trees
        self.grown.counters[:] = 0
        if columns.source is None:
            while not self._advance(None, first_tree, n_trees, 2**62):
                pass
            return _collect(job, self.grown, self.values, None)
        extracted, n_draws = None, max(job.limits.n_features, POOL)
        for tree in range(n_trees):
            rng, done = np.random.default_rng([job.bag.seed, first_tree + tree]), False
            while not done:
                pool = columns.draw_pool(rng, job.limits.n_features)
                extracted = _with_pool(extracted, pool, columns, len(self.grown.measures))
                done = self._advance(extracted, first_tree, tree + 1, n_draws)
        assert extracted is not None
        return _collect(job, self.grown, None, extracted.chosen)

    def _advance(self, extracted: Any, first_tree: int, until: int, n_draws: int) -> bool:
        stop_if_cancelled()
        grown, n_rows = self.grown, self.training.n_rows
        if self.levels and grown.counters[state.N_LEVELS] + n_rows > len(grown.levels):
            longer = np.resize(grown.levels, 2 * len(grown.levels) + n_rows)
            self.grown = grown._replace(levels=longer)
        return grow(
            *(self.training, self.bag, self.job.limits, self.scratch, self.grown),
            *(self.dense, self.stored, extracted, self.levels, self.ranking),
            *(first_tree, until, _CELLS_BETWEEN_PAUSES, n_draws),
        )


def _with_pool(
    extracted: state.Extracted | None, pool: np.ndarray, columns: RankedData, n_nodes: int
) -> state.Extracted:
    assert columns.source is not None
    if extracted is None:
        size = len(columns.order) + WIDTH
        return state.Extracted(
            *columns.source.for_kernels(pool.dtype),
            pool=pool,
            given_rows=frozen(columns.order),
            rows=np.empty(size, np.int64),
            values=np.zeros(size),
            chosen=np.empty((n_nodes, pool.shape[1]), pool.dtype),
        )
    return extracted._replace(pool=pool)


def _read_only(arrays: Any) -> Any:
    """Match what a worker process sees of memory-mapped arrays, so that both compile once."""
    return arrays._make(frozen(item) if isinstance(item, np.ndarray) else item for item in arrays)


def _collect(
    job: Job, grown: state.Grown, values: state.DenseValues | None, chosen: np.ndarray | None
) -> Batch:
    n_nodes, n_levels, n_entries = grown.counters[[state.N_NODES, state.N_LEVELS, state.N_ENTRIES]]
    nodes, roots = (
        grown.nodes[: 2 * n_nodes].copy(),
        np.append(grown.roots[: grown.counters[state.N_TREES]], n_nodes),
    )
    tests, links = nodes[0::2], nodes[1::2]
    features, n_columns = None, job.limits.n_features
    if chosen is not None:
        splits = np.flatnonzero(links)
        features, n_columns = chosen[splits], len(splits)
        links[splits] = (links[splits] & ~COLUMN_MASK) + np.arange(1, n_columns + 1)
    if values:
        place_thresholds(values, nodes, np.empty(n_nodes // 2 + 1, np.int64))
    gains = np.zeros(n_columns + 1, np.int64)
    leaf_weights = np.empty((n_nodes + len(roots) - 1) // 2, np.float32)
    measure_trees(nodes, roots, grown.measures, gains, leaf_weights)

    levels = grown.levels[:n_levels]
    if n_levels:
        lengths = np.sort(tests[links & LEVEL_LIST != 0]) & SPAN_MASK
        levels = np.sort(np.repeat(np.arange(len(lengths)) << 32, lengths) + levels).astype(
            np.int32
        )
    training, leaf_values = job.training, grown.leaf_values[:n_entries].copy()
    n_outputs = training.n_classes or (training.n_outputs if training.n_outputs > 1 else 0)
    trees = state.Trees(
        nodes, roots, levels, grown.leaf_outputs[:n_entries].copy(), leaf_values, n_outputs
    )
    if job.target_unit != 1:
        scale_leaves(trees, job.target_unit)
    return Batch(trees, leaf_weights, gains[1:], features)
