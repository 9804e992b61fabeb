"""Where each round's candidate columns come from: a table, or a feature extractor."""

from typing import Any

import numpy as np

from skstump._input import TrainingSet
from skstump._input.matrices import ColumnReader, column_reader
from skstump._kernels.jit import frozen
from skstump.extractors.source import FeatureSource, extract
from skstump.stumps.buckets import Buckets


class TableFeatures:
    """The columns of a table, sorted once. The kernel draws among them."""

    is_fixed = True

    def __init__(self, training: TrainingSet, min_leaf: Any, n_jobs: int | None) -> None:
        assert training.schema is not None
        n_levels = training.schema.n_levels
        X, constraints, weights = training.X, training.constraints, training.weights
        self.buckets = Buckets(X, n_levels, constraints, min_leaf, n_jobs, weights, is_lasting=True)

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
        n_jobs: int | None,
    ) -> None:
        self.source, self.n_drawn, self.rng = source, n_drawn, rng
        self.min_leaf, self.n_jobs = min_leaf, n_jobs
        self.numbers: dict[tuple, int] = {}
        self.winners: list[np.ndarray] = []

    def draw(self) -> Buckets:
        self.drawn = self.source.draw(self.rng, self.n_drawn)
        X = extract(self.source, self.drawn)
        return Buckets(X, min_leaf=self.min_leaf, n_jobs=self.n_jobs)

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


Features = TableFeatures | ExtractedFeatures
