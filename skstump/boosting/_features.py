"""Where each round's candidate columns come from: a table, or a feature extractor."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from skstump._input import TrainingSet
from skstump._kernels.jit import frozen
from skstump.extractors._source import FeatureSource
from skstump.stumps._buckets import Buckets

ColumnReader = Callable[[int], np.ndarray]


def column_reader(X: Any) -> ColumnReader:
    """Return a function from a column's number to its values, for reading many columns."""
    if sparse.issparse(X):
        return functools.partial(_read_sparse, X.tocsc())
    return functools.cache(lambda column: frozen(np.ascontiguousarray(X[:, column], float)))


def _read_sparse(X: Any, column: int) -> np.ndarray:
    values, stored = np.zeros(X.shape[0]), slice(*X.indptr[column : column + 2])
    values[X.indices[stored]] = X.data[stored]
    return frozen(values)


class TableFeatures:
    """The columns of a table, sorted once. The kernel draws among them."""

    is_fixed = True

    def __init__(self, training: TrainingSet, min_leaf: Any, n_threads: int) -> None:
        assert training.schema is not None
        n_levels = training.schema.n_levels
        self.buckets = Buckets(
            training.X, n_levels, training.constraints, min_leaf, n_threads, training.weights
        )

    def draw(self) -> Buckets:
        return self.buckets

    def register(self, columns: np.ndarray) -> np.ndarray:
        """Return lasting numbers for columns of the last draw."""
        return columns

    def reader(self, X: Any) -> ColumnReader:
        return column_reader(X)


class ExtractedFeatures:
    """Features drawn and computed afresh each round. Only those that win are remembered."""

    is_fixed = False

    def __init__(
        self,
        source: FeatureSource,
        n_drawn: int,
        min_leaf: Any,
        rng: np.random.Generator,
        n_threads: int,
    ) -> None:
        self.source, self.n_drawn, self.rng = source, n_drawn, rng
        self.min_leaf, self.n_threads = min_leaf, n_threads
        self.numbers: dict[tuple, int] = {}
        self.winners: list[np.ndarray] = []

    def draw(self) -> Buckets:
        self.drawn = self.source.draw(self.rng, self.n_drawn)
        X = extract(self.source, self.drawn)
        return Buckets(X, min_leaf=self.min_leaf, n_threads=self.n_threads)

    def register(self, columns: np.ndarray) -> np.ndarray:
        """Return lasting numbers for columns of the last draw."""
        numbers = np.empty(len(columns), np.int64)
        for i, feature in enumerate(self.drawn[columns]):
            numbers[i] = self.numbers.setdefault(tuple(feature.tolist()), len(self.winners))
            if numbers[i] == len(self.winners):
                self.winners.append(feature)
        return numbers

    def reader(self, source: FeatureSource) -> ColumnReader:
        return lambda number: frozen(extract(source, self.winners[number][None]).ravel())

    def describe(self, numbers: np.ndarray) -> np.ndarray:
        """Return the features with these numbers, as the extractor gave them."""
        return np.stack([*self.winners, self.source.draw(self.rng, 1)[0]])[numbers]


def extract(source: FeatureSource, features: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
    """Return the matrix (rows, features)."""
    return source.columns(features, np.arange(*rows.indices(source.n_rows))).T
