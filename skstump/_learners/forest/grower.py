"""Grow a batch of trees: give the kernel its input and its memory, and collect what it wrote."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from skstump._core.holdout.bags import Sampling, find_keep_rates
from skstump._input import TrainingSet
from skstump._input.parameters import count_features
from skstump._kernels.forest import state
from skstump._kernels.forest.grow import grow
from skstump._kernels.forest.nodes import COLUMN_MASK, LEVEL_LIST, SPAN_MASK, measure_trees
from skstump._kernels.forest.split import place_thresholds
from skstump._kernels.jit import frozen
from skstump._kernels.llvm.lanes import WIDTH
from skstump._learners.forest.settings import Parameters
from skstump._learners.forest.workspace import (
    make_levels,
    make_output,
    make_ranking,
    make_workspace,
)
from skstump._parallel import stop_if_cancelled
from skstump.trees.packed import Batch, scale_leaves

if TYPE_CHECKING:
    from skstump._learners.forest.ranked_data import RankedData

POOL = 1024  # features drawn from an extractor at a time, at least
LIGHTEST = 1e-150  # weights have mean 1, and are raised to at least this
MAX_RANKED = 128
MAX_BINS = 1024
_MAX_HISTOGRAM_CELLS = 2**15
_LARGE = 2**40
_CELLS_BETWEEN_PAUSES = 10_000_000


@dataclass(frozen=True)
class Job:
    """All that a worker needs to grow any of a forest's trees."""

    columns: "RankedData"
    training: state.Training
    bag: state.Bag
    limits: state.Limits
    target_unit: float  # the targets have been divided by this power of two

    @classmethod
    def of(
        cls,
        training: TrainingSet,
        columns: "RankedData",
        parameters: Parameters,
        sampling: Sampling,
    ) -> Self:
        y, order, n_rows = training.y, columns.order, len(training.y)
        targets = np.ascontiguousarray(y[order].T, np.float64).ravel()
        # Sums and squares of very large or small targets would leave the range of float64.
        exponent = math.frexp(max(targets.max(), -targets.min()))[1] - 1
        unit = 2.0**exponent if abs(exponent) > 200 else 1.0
        targets /= unit
        n_classes = 0 if training.classes is None else len(training.classes)
        weights, constraints = training.weights, training.constraints
        keep_rates = np.zeros(0) if sampling.draws_all else find_keep_rates(training)
        if len(keep_rates):
            weights = weights / keep_rates[y]  # the rows that stay stand in for the others
        data = state.Training(
            targets=targets,
            weights=np.zeros(0) if weights is None else np.maximum(weights[order], LIGHTEST),
            units=order if training.groups is None else training.groups[order].astype(np.int32),
            constraints=np.zeros(0, np.int8) if constraints is None else constraints,
            output_scales=output_scales(y / unit, training.weights) if y.ndim == 2 else np.ones(1),
            keep_rates=keep_rates,
            n_rows=n_rows,
            n_outputs=len(targets) // n_rows,
            n_classes=n_classes if n_classes > 2 else 0,
            weighted=weights is not None,
            constrained=constraints is not None,
            thinned=len(keep_rates) > 0,
        )
        if data.constrained and data.n_outputs > 1:
            raise ValueError("monotonic_cst must be None when y has several columns.")
        return cls(
            columns, data, sampling.bag, _make_limits(training, columns, parameters, data), unit
        )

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
        by_size = self.bag.n_draws // self.limits.min_leaf
        if self.bag.n_units != self.training.n_rows:
            by_size = self.max_rows
        return min(self.max_rows, max(by_size, 1), 2 ** min(self.limits.max_depth, 40))


def output_scales(y: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Return one over each output's standard deviation, so that its unit does not matter."""
    size = np.maximum(np.abs(y).max(axis=0), 1e-290)  # the squares of y itself could overflow
    y = y / size - y[0] / size
    spread = np.sqrt(np.average((y - np.average(y, 0, weights)) ** 2, 0, weights))
    return 1 / np.maximum(size * np.where(spread > 0, spread, 1), 1e-290)


def _make_limits(
    training: TrainingSet, columns: "RankedData", parameters: Parameters, data: state.Training
) -> state.Limits:
    n_candidates = count_features(
        parameters.max_features, columns.n_features, training.extractor.max_candidates
    )
    n_features, max_candidates = columns.count_pool(n_candidates)
    min_leaf, min_split = (
        math.ceil(size * data.n_rows) if isinstance(size, float) else min(size, _LARGE)
        for size in (parameters.min_samples_leaf, parameters.min_samples_split)
    )
    n_groups = max(data.n_classes, data.n_outputs)
    return state.Limits(
        n_candidates=n_candidates,
        max_candidates=max_candidates,
        n_features=n_features,
        min_leaf=min_leaf,
        min_split=max(min_split, 2 * min_leaf),
        min_leaf_share=parameters.min_weight_fraction_leaf,
        max_depth=min(parameters.max_depth or _LARGE, _LARGE),
        max_ranked=MAX_RANKED,
        max_bins=min(MAX_BINS, max(_MAX_HISTOGRAM_CELLS // n_groups, 16)),
    )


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
    extracted: state.Extracted | None, pool: np.ndarray, columns: "RankedData", n_nodes: int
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
