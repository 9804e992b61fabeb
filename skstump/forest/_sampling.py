"""Which rows each tree draws. The draws are not stored: they follow from a seed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from skstump._input import TrainingSet
from skstump._kernels.forest.nodes import MAX_TREE_NODES
from skstump._kernels.forest.sampling import mark_out_of_bag
from skstump._kernels.forest.state import Bag
from skstump._parallel import count_threads, run_threads
from skstump._record import CheckedRecord
from skstump.forest._parameters import Parameters
from skstump.trees._walker import WORD

_MAX_ROWS = MAX_TREE_NODES // 2


@dataclass(frozen=True)
class Sampling(CheckedRecord):
    """The rows that a run of trees was drawn from, and all that is needed to draw them again."""

    seed: int
    n_trees: int
    n_draws: int
    replace: bool
    n_given: int
    kept: np.ndarray | None  # the given rows that have weight, unless all do
    groups: np.ndarray | None  # of the kept rows
    weights: np.ndarray | None  # likewise

    def __post_init__(self) -> None:
        sizes = self.seed, self.n_trees, self.n_draws, self.n_given
        sound = all(type(size) is int and 0 <= size < 2**63 for size in sizes)
        sound = sound and _are_indices(self.kept, self.n_given)
        sound = sound and _are_indices(self.groups, self.n_rows)
        by_row = [part for part in (self.groups, self.weights) if part is not None]
        sound = sound and all(np.shape(part) == (self.n_rows,) for part in by_row)
        sound = sound and (self.weights is None or self.weights.dtype == np.float64)
        if not (sound and 0 < self.n_draws < 2**31 and 0 < self.n_given < 2**31):
            raise ValueError("The stored record of each tree's rows is damaged.")

    @classmethod
    def of(cls, training: TrainingSet, parameters: Parameters) -> Self:
        n_rows = len(training.y)
        n_units = _count_units(n_rows, training.groups)
        n_draws = parameters.max_samples or n_units
        if isinstance(n_draws, float):
            n_draws = max(round(n_draws * n_units), 1)
        if n_draws > n_units and not parameters.bootstrap:
            raise ValueError(
                f"max_samples={n_draws} needs bootstrap=True: there are only {n_units} to draw."
            )
        if (size := max(n_rows, n_draws) * training.y[0].size) > _MAX_ROWS:
            raise ValueError(
                f"A forest takes at most {_MAX_ROWS:,} rows (or max_samples) times outputs; "
                f"got {size:,}."
            )
        draws = parameters.seed, parameters.n_estimators, n_draws, parameters.bootstrap
        return cls(*draws, training.n_given, training.kept, training.groups, training.weights)

    @property
    def n_rows(self) -> int:
        return self.n_given if self.kept is None else len(self.kept)

    @property
    def bag(self) -> Bag:
        n_units = _count_units(self.n_rows, self.groups)
        return Bag(self.seed, n_units, self.n_draws, bool(self.replace))

    @property
    def draws_all(self) -> bool:
        return not self.replace and self.n_draws == self.bag.n_units

    def rows(self, tree: int) -> np.ndarray:
        """Return a tree's rows, in the user's numbering, each as often as it was drawn."""
        counts = self._mark(range(tree, tree + 1))[0]
        rows = np.arange(self.n_given) if self.kept is None else self.kept
        return np.repeat(rows, counts if self.groups is None else counts[self.groups])

    def out_of_bag(
        self, trees: range, n_jobs: int | None, step: int = 4 * WORD
    ) -> Iterator[tuple[range, np.ndarray]]:
        """Yield runs of these trees, each with a bit for every row that a tree left out.

        The bits have the shape (words, kept rows). A word holds the bits of 64 trees.
        """
        n_threads = count_threads(n_jobs) if min(step, len(trees)) * self.n_draws > 10**6 else 1
        for start in range(0, len(trees), step):
            run = trees[start : start + step]
            words = [run[first : first + WORD] for first in range(0, len(run), WORD)]
            bits = np.array(run_threads(lambda word: self._mark(word)[1], words, n_threads))
            yield run, bits if self.groups is None else bits.take(self.groups, axis=1)

    def _mark(self, trees: range) -> tuple[np.ndarray, np.ndarray]:
        bag = self.bag
        counts, bits = np.empty(bag.n_units, np.int32), np.zeros(bag.n_units, np.int64)
        mark_out_of_bag(bag, trees.start, len(trees), counts, bits)
        return counts, bits


def _count_units(n_rows: int, groups: np.ndarray | None) -> int:
    """Count what a tree draws from: the groups, or else the rows."""
    return n_rows if groups is None else int(groups.max()) + 1


def _are_indices(array: object, limit: int) -> bool:
    if not isinstance(array, np.ndarray):
        return array is None
    is_flat = array.ndim == 1 and array.dtype.kind == "i" and len(array) > 0
    return is_flat and array.min() >= 0 and array.max() < limit
