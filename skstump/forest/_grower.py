"""Lay a training set out for the grower, and grow batches of trees from it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skstump._input import TrainingSet
from skstump._kernels.forest import state
from skstump._kernels.forest.grow import grow
from skstump._kernels.forest.nodes import COLUMN_MASK, LEVEL_LIST, SPAN_MASK, measure_trees
from skstump._kernels.forest.split import place_thresholds
from skstump._kernels.jit import flattened, frozen
from skstump._kernels.lanes import WIDTH
from skstump._parallel import stop_if_cancelled
from skstump._ranks import rank_columns, rank_sparse
from skstump.extractors._source import FeatureSource
from skstump.trees._packed import Batch, scale_leaves

_CELLS_BETWEEN_PAUSES = 10_000_000
_POOL = 1024  # features drawn from an extractor at a time, at least
LIGHTEST = 1e-150  # weights have mean 1, and are raised to at least this
_MAX_PENDING = 640  # the mass halves for each node that waits


@dataclass(frozen=True)
class Columns:
    """The features of a training set, with its rows in the grower's order."""

    order: np.ndarray
    n_features: int
    n_levels: np.ndarray
    dense: state.DenseColumns | None = None
    sparse: state.SparseColumns | None = None
    source: FeatureSource | None = None


def lay_out_columns(training: TrainingSet, order: np.ndarray, n_threads: int) -> Columns:
    """Rank the columns. A level's rank is its code plus 1, whichever levels the rows hold."""
    X = training.X
    if isinstance(X, FeatureSource):
        return Columns(order, int(X.extractor.n_features_), np.zeros(0, np.int64), source=X)
    assert training.schema is not None
    n_levels = training.schema.n_levels
    if sparse.issparse(X):
        X = X[order].tocsc()
        X.sort_indices()
        ranks, zero_ranks = rank_sparse(X)
        for column in np.flatnonzero(n_levels):
            stored = slice(X.indptr[column], X.indptr[column + 1])
            ranks[stored], zero_ranks[column] = np.nan_to_num(X.data[stored] + 1), 1
        starts, rows = X.indptr.astype(np.int64), X.indices.astype(np.int32, copy=False)
        stored_columns = state.SparseColumns(starts, rows, X.data, ranks, zero_ranks, rows[:0])
        return Columns(order, X.shape[1], n_levels, sparse=stored_columns)
    X = X if X.flags.forc else np.ascontiguousarray(X)
    ranks = rank_columns(X, order, n_threads)
    for column in np.flatnonzero(n_levels):
        ranks[column] = np.nan_to_num(X[order, column] + 1)
    cells, row_step, column_step = flattened(X)
    dense = state.DenseColumns(ranks.ravel(), cells, order, row_step, column_step)
    return Columns(order, X.shape[1], n_levels, dense=dense)


@dataclass(frozen=True)
class Job:
    """All that a worker needs to grow any of a forest's trees."""

    columns: Columns
    training: state.Training
    bag: state.Bag
    rules: state.Rules
    target_unit: float  # the targets have been divided by this power of two

    @property
    def max_rows(self) -> int:
        """The most distinct rows in a tree."""
        n_rows, bag = self.training.n_rows, self.bag
        if bag.n_units != n_rows:
            return n_rows
        # Twelve standard deviations above a bootstrap's mean. The grower checks it all the same.
        likely = -n_rows * math.expm1(-bag.n_draws / n_rows) + 4 * math.sqrt(n_rows) + 16
        return min(n_rows, bag.n_draws, int(likely) if bag.replace else n_rows)

    @property
    def max_leaves(self) -> int:
        """The most leaves in a tree."""
        by_size = self.bag.n_draws // self.rules.min_leaf
        if self.bag.n_units != self.training.n_rows:
            by_size = self.max_rows
        return min(self.max_rows, max(by_size, 1), 2 ** min(self.rules.max_depth, 40))


def grow_batch(job: Job, first_tree: int, n_trees: int) -> Batch:
    """Grow trees. Each depends on its own number alone, not on the batch or the worker."""
    return _collect(job, *_run_grower(job, first_tree, n_trees))


def _run_grower(job: Job, first_tree: int, n_trees: int) -> tuple[state.Grown, np.ndarray | None]:
    """Return the grower's output and, with an extractor, each node's feature."""
    columns, training = job.columns, _read_only(job.training)
    scratch, grown = _make_scratch(job), _make_output(job, n_trees)
    dense = columns.dense and _read_only(columns.dense)
    stored = columns.sparse and _read_only(columns.sparse)._replace(
        places=np.zeros(training.n_rows, np.int32)
    )
    levels = _make_levels(columns.n_levels) if columns.n_levels.any() else None
    ranking: Any = None
    if levels or columns.source:
        ranking = _make_ranking(job.max_rows)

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
            pool = columns.source.draw(rng, job.rules.n_features)
            extracted = _with_pool(extracted, pool, columns, len(grown.measures))
            done = advance(extracted, tree + 1, max(job.rules.n_features, _POOL))
    assert extracted is not None
    return grown, extracted.chosen


def count_pool(n_features: int, n_candidates: int) -> tuple[int, int]:
    """Return how many of an extractor's features are held at a time, and a node may draw."""
    pool = min(n_features, max(4 * n_candidates, _POOL))
    return pool, min(pool, max(4 * n_candidates, 64))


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


def _make_scratch(job: Job) -> state.Scratch:
    training, rules = job.training, job.rules
    n_rows = job.max_rows
    n_groups = max(training.n_classes, training.n_outputs)
    rows, region = n_rows + WIDTH, n_rows * training.n_outputs + n_groups + WIDTH
    stride = rules.max_buckets + 2 * WIDTH
    # Each round of buckets resolves some of a key's bits, and leaves at most `stride` runs waiting.
    key_bits = 30 if job.columns.source else training.n_rows.bit_length()
    n_rounds = key_bits // (rules.max_buckets.bit_length() - 2) + 2
    n_runs = min(n_rounds * stride, region) + 1
    amounts = np.empty(3 * region, np.int64)
    return state.Scratch(
        max_rows=n_rows,
        counts=np.empty(job.bag.n_units, np.int32),
        members=np.empty(rows, np.int64),
        spare_members=amounts[region:],
        features=np.empty(rules.n_features, np.int32),
        pending=np.empty(5 * _MAX_PENDING, np.int64),
        intervals=np.empty(2 * _MAX_PENDING),
        tree_mass=np.empty(1),
        masses=np.zeros(rows),
        residuals=np.zeros(region),
        centres=np.empty(n_groups),
        totals=np.empty(n_groups, np.int64),
        means=np.empty(n_groups),
        shares=np.empty(n_groups),
        rows=np.empty(rows, np.int32),
        region=region,
        keys=np.empty(3 * region, np.int32),
        amounts=amounts,
        weights=np.empty(3 * region * training.weighted, np.int64),
        groups=np.empty(3 * region, np.int32),
        buckets=np.empty(region, np.int32),
        picked=np.empty(region, np.int32),
        histogram=np.empty(3 * (n_groups + 2) * stride, np.int64),
        bounds=np.empty(stride),
        run_of=np.empty(stride, np.int32),
        runs=np.empty(2 * n_runs, np.int64),
        prefixes=np.empty((n_groups + 2) * n_runs, np.int64),
        missing=np.empty(n_groups + 2, np.int64),
    )


def _make_levels(n_levels: np.ndarray) -> state.Levels:
    size = n_levels.max() + 1 + WIDTH
    numbers, present, ranks = np.empty((3, size), np.int32)
    amounts, weights = np.zeros((2, 4 * size), np.int64)
    masses, scores = np.empty((2, size))
    return state.Levels(
        frozen(n_levels), np.empty(1), numbers, present, amounts, weights, masses, scores, ranks
    )


def _make_ranking(n_rows: int) -> state.Ranking:
    size = 2 * n_rows + WIDTH
    origins, buckets = np.empty((2, size), np.int32)
    keys, runs = np.empty((2, size), np.int64)
    return state.Ranking(keys, origins, buckets, np.empty(2**11 + 2, np.int32), runs)


def _make_output(job: Job, n_trees: int) -> state.Grown:
    training, n_leaves = job.training, job.max_leaves
    n_entries = 0
    if training.n_classes or training.n_outputs > 1:
        n_entries = job.max_rows if training.n_classes else n_leaves * training.n_outputs
    return state.Grown(
        tally=np.zeros(6, np.int64),
        roots=np.empty(n_trees, np.int64),
        nodes=np.empty(n_trees * 4 * n_leaves, np.int64),
        measures=np.empty(n_trees * 2 * n_leaves),
        levels=np.empty(0, np.int32),
        leaf_outputs=np.empty(n_trees * n_entries, np.int32),
        leaf_values=np.empty(n_trees * n_entries),
    )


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
        place_thresholds(_read_only(dense), nodes)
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
