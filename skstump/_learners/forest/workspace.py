"""The memory that the grower works in, sized for the worst case of a job."""

import numpy as np

from skstump._kernels.forest import state
from skstump._kernels.forest.histogram import MOST_PARTS
from skstump._kernels.jit import frozen
from skstump._kernels.llvm.lanes import WIDTH
from skstump._learners.forest.job import Job

_MAX_PENDING = 640  # the mass halves for each node that waits, and no row is very light


def make_workspace(job: Job) -> state.Workspace:
    training, limits = job.training, job.limits
    n_rows = job.max_rows
    n_groups = max(training.n_classes, training.n_outputs)
    rows, region = n_rows + WIDTH, n_rows * training.n_outputs + n_groups + WIDTH
    stride = max(limits.max_bins, min(limits.max_ranked, region)) + 3 * WIDTH
    # Each round of bins resolves some of a key's bits, and leaves at most `stride` runs waiting.
    key_bits = 30 if job.columns.source else training.n_rows.bit_length()
    n_rounds = key_bits // (limits.max_bins.bit_length() - 2) + 2
    n_runs = min(n_rounds * stride, region) + 1
    amounts = np.empty(max(3 * region, job.bag.n_units // 2 + 1), np.int64)
    return state.Workspace(
        max_rows=n_rows,
        counts=amounts.view(np.int32),
        members=np.empty(rows, np.int64),
        spare_members=amounts[region:],
        features=np.empty(limits.n_features, np.int32),
        pending=np.empty(5 * _MAX_PENDING, np.int64),
        intervals=np.empty(2 * _MAX_PENDING),
        tree_mass=np.empty(1),
        masses=np.zeros(rows),
        residuals=np.zeros(rows * training.n_outputs),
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
        bins=np.empty(region, np.int32),
        picked=np.empty(region, np.int32),
        histogram=np.empty((MOST_PARTS + 1) * (n_groups + 2) * stride, np.int64),
        gains=np.empty(stride),
        live=np.empty(stride // WIDTH, np.int64),
        run_of=np.empty(stride, np.int32),
        runs=np.empty(2 * n_runs, np.int64),
        prefixes=np.empty((n_groups + 2) * n_runs, np.int64),
        missing=np.empty(n_groups + 2, np.int64),
        line=np.empty(3 * (stride // WIDTH), np.int64),
        lined_keys=np.empty(stride, np.int32),
        lined_bins=np.empty(stride, np.int32),
    )


def make_levels(n_levels: np.ndarray) -> state.Levels:
    size = n_levels.max() + 1 + WIDTH
    numbers, present, ranks = np.empty((3, size), np.int32)
    amounts, weights = np.zeros((2, 4 * size), np.int64)
    masses, scores = np.empty((2, size))
    return state.Levels(
        frozen(n_levels), np.empty(1), numbers, present, amounts, weights, masses, scores, ranks
    )


def make_ranking(n_rows: int) -> state.Ranking:
    size = 2 * n_rows + WIDTH
    origins, bins = np.empty((2, size), np.int32)
    keys, runs = np.empty((2, size), np.int64)
    return state.Ranking(keys, origins, bins, np.empty(2**11 + 2, np.int32), runs)


def make_output(job: Job, n_trees: int) -> state.Grown:
    training, n_leaves = job.training, job.max_leaves
    n_entries = 0
    if training.n_classes or training.n_outputs > 1:
        n_entries = job.max_rows if training.n_classes else n_leaves * training.n_outputs
    return state.Grown(
        counters=np.zeros(6, np.int64),
        roots=np.empty(n_trees, np.int64),
        nodes=np.empty(n_trees * 4 * n_leaves, np.int64),
        measures=np.empty(n_trees * 2 * n_leaves),
        levels=np.empty(0, np.int32),
        leaf_outputs=np.empty(n_trees * n_entries, np.int32),
        leaf_values=np.empty(n_trees * n_entries),
    )
