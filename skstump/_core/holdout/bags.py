"""Which rows each tree draws. The draws are not stored: they follow from a seed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from skstump._input import TrainingSet
from skstump._kernels.forest.nodes import MAX_TREE_NODES
from skstump._kernels.forest.sampling import choose_attempts, mark_out_of_bag
from skstump._kernels.forest.state import Bag
from skstump._kernels.jit import frozen
from skstump._parallel import run_threads, threads_for
from skstump._record import CheckedRecord
from skstump._rules import FOREST
from skstump.trees.walker import WORD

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
    weights: np.ndarray | None  # their sample weights; or one for each class, if `by_class`
    by_class: bool = False  # so that weights which follow the class do not give the classes away
    attempts: np.ndarray | None = None  # by the number of a tree: which of its draws it uses
    most_repeats: int | None = None  # a draw that would give a unit more is made again

    def __post_init__(self) -> None:
        sizes = self.seed, self.n_trees, self.n_draws, self.n_given
        sound = all(type(size) is int and 0 <= size < 2**63 for size in sizes)
        sound = sound and _are_indices(self.kept, self.n_given)
        sound = sound and _are_indices(self.groups, self.n_rows)
        by_row = [
            part
            for part in (self.groups, None if self.by_class else self.weights)
            if part is not None
        ]
        sound = sound and all(np.shape(part) == (self.n_rows,) for part in by_row)
        sound = sound and (self.weights is None or self.weights.dtype == np.float64)
        sound = sound and (
            self.attempts is None or (self.attempts.dtype, self.attempts.ndim) == (np.uint8, 1)
        )
        if sound and self.most_repeats is not None:  # or the drawing would never end
            most = self.most_repeats * _count_units(self.n_rows, self.groups)
            sound = self.most_repeats < self.n_draws <= most
        if not (sound and 0 < self.n_draws < 2**31 and 0 < self.n_given < 2**31):
            raise ValueError("The stored record of each tree's rows is damaged.")

    @classmethod
    def of(
        cls,
        training: TrainingSet,
        seed: int,
        n_trees: int,
        size: float | None,
        bootstrap: bool,
        most_repeats: int | None = None,
    ) -> Self:
        """Plan bags of `size` units: a number, a share, or None for as many as there are."""
        n_rows = len(training.y)
        n_units = _count_units(n_rows, training.groups)
        n_draws = size or n_units
        if isinstance(n_draws, float):
            n_draws = max(round(n_draws * n_units), 1)
        if n_draws > n_units and not bootstrap:
            raise ValueError(
                f"max_samples={n_draws} needs bootstrap=True: there are only {n_units} to draw."
            )
        if (n_cells := max(n_rows, n_draws) * training.y[0].size) > _MAX_ROWS:
            raise ValueError(
                f"A forest takes at most {_MAX_ROWS:,} rows (or max_samples) times outputs; "
                f"got {n_cells:,}."
            )
        draws = seed, n_trees, n_draws, bootstrap
        sampling = cls(
            *draws, training.n_given, training.kept, training.groups, *_weights_to_keep(training)
        )
        if bootstrap and most_repeats and 2 < n_draws <= n_units:
            # A tree of fewer draws than a leaf needs is one leaf, which no row may fill either.
            sampling = replace(sampling, most_repeats=min(most_repeats, n_draws - 1))
        return replace(sampling, attempts=_balance_classes(sampling, training))

    @property
    def n_rows(self) -> int:
        return self.n_given if self.kept is None else len(self.kept)

    @cached_property
    def bag(self) -> Bag:
        n_units = _count_units(self.n_rows, self.groups)
        attempts = np.zeros(0, np.uint8) if self.attempts is None else self.attempts
        most = self.most_repeats or self.n_draws
        return Bag(self.seed, n_units, self.n_draws, bool(self.replace), most, frozen(attempts))

    @property
    def draws_all(self) -> bool:
        return not self.replace and self.n_draws == self.bag.n_units

    def row_weights(self, y: np.ndarray) -> np.ndarray:
        """Return the sample weights of the kept rows, whose targets are `y`."""
        if self.weights is None:
            return np.ones(len(y))
        return self.weights[y] if self.by_class else self.weights

    def draws_like(self, other: Self) -> bool:
        """Tell whether both draw as many from the same rows, with the same sample weights."""
        names = "n_draws", "replace", "n_given", "kept", "groups", "weights"
        return all(np.array_equal(getattr(self, name), getattr(other, name)) for name in names)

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
        n_threads = threads_for(min(step, len(trees)) * self.n_draws, n_jobs)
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


class DrawnRows(Sequence[np.ndarray]):
    """Each tree's rows, drawn again when they are asked for."""

    def __init__(self, runs: Sequence[Sampling]) -> None:
        self._runs = [run for run in runs for _ in range(run.n_trees)]

    def __len__(self) -> int:
        return len(self._runs)

    def __getitem__(self, index: Any) -> Any:
        trees = range(len(self))[index]
        if isinstance(trees, range):
            return [self[tree] for tree in trees]
        return self._runs[trees].rows(trees)

    def __repr__(self) -> str:
        return f"<the rows of {len(self)} trees>"


def _balance_classes(sampling: Sampling, training: TrainingSet) -> np.ndarray | None:
    """On a small table, let each tree draw several times and use the draw of the truest classes.

    Otherwise the trees that left a row out are short of its class, and lean towards another. A
    stratified draw would do too, but could be repeated only from a stored list of the classes.
    """
    bag = sampling.bag
    n_attempts = min(FOREST.attempted_units // bag.n_units, FOREST.most_attempts)
    if training.classes is None or sampling.draws_all or n_attempts < 2:
        return None
    labels = np.empty(bag.n_units, np.int64)
    labels[slice(None) if training.groups is None else training.groups] = training.y
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if sizes.min() == 1:  # that row would never be out of bag
        return None
    bag = bag._replace(attempts=np.zeros(sampling.n_trees, np.uint8))
    scratch = np.empty(bag.n_units, np.int32), np.zeros(len(sizes), np.int64)
    choose_attempts(bag, classes, sizes / bag.n_units, n_attempts, *scratch)
    return bag.attempts


def _weights_to_keep(training: TrainingSet) -> tuple[np.ndarray | None, bool]:
    weights = training.sample_weights
    if weights is not None and training.classes is not None:
        by_class = np.zeros(len(training.classes))
        by_class[training.y] = weights
        if np.array_equal(by_class[training.y], weights):
            return by_class, True
    return weights, False


def _count_units(n_rows: int, groups: np.ndarray | None) -> int:
    """Count what a tree draws from: the groups, or else the rows."""
    return n_rows if groups is None else int(groups.max()) + 1


def _are_indices(array: object, limit: int) -> bool:
    if not isinstance(array, np.ndarray):
        return array is None
    is_flat = array.ndim == 1 and array.dtype.kind == "i" and len(array) > 0
    return is_flat and array.min() >= 0 and array.max() < limit
