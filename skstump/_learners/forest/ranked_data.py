"""A table as the grower reads it: rows in some order, and each value replaced by its rank."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from skstump._input import TrainingSet
from skstump._input.ranks import rank_columns, rank_sparse
from skstump._kernels.forest import state
from skstump._kernels.jit import flattened
from skstump._learners.forest.settings import ForestSettings
from skstump._parallel import threads_for
from skstump.extractors.source import FeatureSource
from skstump.trees.packed import distinct_rows

POOL = 1024  # features drawn from an extractor at a time, at least


@dataclass(frozen=True)
class RankedData:
    """The features of a training set, with its rows in the grower's order."""

    order: np.ndarray
    n_features: int
    n_levels: np.ndarray
    dense: state.DenseColumns | None = None
    values: state.DenseValues | None = None  # with `dense`
    sparse: state.SparseColumns | None = None
    source: FeatureSource | None = None
    fixed_pool: np.ndarray | None = None

    def count_pool(self, n_candidates: int) -> tuple[int, int]:
        """Return how many features a node draws from, and the most that it may draw."""
        if self.source is None:
            return self.n_features, self.n_features
        size = min(self.n_features, max(4 * n_candidates, POOL))
        size = size if self.fixed_pool is None else len(self.fixed_pool)
        return size, min(size, max(4 * n_candidates, 64))

    def draw_pool(self, rng: np.random.Generator, size: int) -> np.ndarray:
        assert self.source is not None
        return self.source.draw(rng, size) if self.fixed_pool is None else self.fixed_pool


def rank_rows(training: TrainingSet, order: np.ndarray, settings: ForestSettings) -> RankedData:
    """Rank the columns. A level's rank is its code plus 1, whichever levels the rows hold."""
    X, seed, order = training.X, settings.seed, order.astype(np.int32)
    if isinstance(X, FeatureSource):
        size, no_levels = int(X.extractor.n_features_), np.zeros(0, np.int64)
        return RankedData(order, size, no_levels, source=X, fixed_pool=_fix_pool(X, size, seed))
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
        return RankedData(order, X.shape[1], n_levels, sparse=stored_columns)
    X = X if X.flags.forc else np.ascontiguousarray(X)
    ranks = rank_columns(X, order, threads_for(6 * X.size, settings.n_jobs))
    for column in np.flatnonzero(n_levels):
        ranks[column] = np.nan_to_num(X[order, column] + np.float64(1))
    dense, values = state.DenseColumns(ranks.ravel()), state.DenseValues(*flattened(X), order)
    return RankedData(order, X.shape[1], n_levels, dense=dense, values=values)


def _fix_pool(source: FeatureSource, size: int, seed: int) -> np.ndarray | None:
    """Pool many draws if a small space is sampled with replacement, as each one misses a third."""
    if size > POOL:
        return None
    rng = np.random.default_rng(seed)
    if all(len(distinct_rows(source.draw(rng, size))[0]) == size for _ in range(20)):
        return None
    return np.concatenate([source.draw(rng, size) for _ in range(min(16 * POOL // size, 100))])
