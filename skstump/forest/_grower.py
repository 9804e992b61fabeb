"""Run the grower for a batch of trees, and collect what it wrote."""

from typing import Any

import numpy as np

from skstump._kernels.forest import state
from skstump._kernels.forest.grow import grow
from skstump._kernels.forest.nodes import COLUMN_MASK, LEVEL_LIST, SPAN_MASK, measure_trees
from skstump._kernels.forest.split import place_thresholds
from skstump._kernels.jit import frozen
from skstump._kernels.llvm.lanes import WIDTH
from skstump._parallel import stop_if_cancelled
from skstump.forest._job import POOL, Columns, Job
from skstump.forest._scratch import make_levels, make_output, make_ranking, make_scratch
from skstump.trees._packed import Batch, scale_leaves

_CELLS_BETWEEN_PAUSES = 10_000_000


def grow_batch(job: Job, first_tree: int, n_trees: int) -> Batch:
    """Grow trees. Each depends on its own number alone, not on the batch or the worker."""
    return _collect(job, *_run_grower(job, first_tree, n_trees))


def _run_grower(job: Job, first_tree: int, n_trees: int) -> tuple[state.Grown, np.ndarray | None]:
    """Return the grower's output and, with an extractor, each node's feature."""
    columns, training = job.columns, _read_only(job.training)
    scratch, grown = make_scratch(job), make_output(job, n_trees)
    dense = columns.dense and _read_only(columns.dense)
    stored = columns.sparse and _read_only(columns.sparse)._replace(
        places=np.zeros(training.n_rows, np.int32)
    )
    levels = make_levels(columns.n_levels) if columns.n_levels.any() else None
    ranking: Any = None
    if levels or columns.source:
        ranking = make_ranking(job.max_rows)

    def advance(extracted: Any, until: int, draws: int) -> bool:
        nonlocal grown
        stop_if_cancelled()
        if levels and grown.tally[state.N_LEVELS] + training.n_rows > len(grown.levels):
            longer = np.resize(grown.levels, 2 * len(grown.levels) + training.n_rows)
            grown = grown._replace(levels=longer)
        return grow(
            *(training, job.bag, job.rules, scratch, grown),
            *(dense, stored, extracted, levels, ranking),
            *(first_tree, until, _CELLS_BETWEEN_PAUSES, draws),
        )

    if columns.source is None:
        while not advance(None, n_trees, 2**62):
            pass
        return grown, None
    extracted = None
    for tree in range(n_trees):
        rng, done = np.random.default_rng([job.bag.seed, first_tree + tree]), False
        while not done:
            pool = columns.draw_pool(rng, job.rules.n_features)
            extracted = _with_pool(extracted, pool, columns, len(grown.measures))
            done = advance(extracted, tree + 1, max(job.rules.n_features, POOL))
    assert extracted is not None
    return grown, extracted.chosen


def _with_pool(
    extracted: state.Extracted | None, pool: np.ndarray, columns: Columns, n_nodes: int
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


def _collect(job: Job, grown: state.Grown, chosen: np.ndarray | None) -> Batch:
    n_nodes, n_levels, n_entries = grown.tally[[state.N_NODES, state.N_LEVELS, state.N_ENTRIES]]
    nodes, roots = grown.nodes[: 2 * n_nodes].copy(), np.append(grown.roots, n_nodes)
    tests, links = nodes[0::2], nodes[1::2]
    features, n_columns = None, job.rules.n_features
    if chosen is not None:
        splits = np.flatnonzero(links)
        features, n_columns = chosen[splits], len(splits)
        links[splits] = (links[splits] & ~COLUMN_MASK) + np.arange(1, n_columns + 1)
    if dense := job.columns.dense:
        place_thresholds(_read_only(dense), nodes, np.empty(n_nodes // 2 + 1, np.int64))
    gains = np.zeros(n_columns + 1, np.int64)
    leaf_weights = np.empty((n_nodes + len(grown.roots)) // 2, np.float32)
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
