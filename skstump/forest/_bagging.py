"""Which rows each tree draws, and growing many trees in parallel."""

import contextlib
import math
from collections.abc import Callable, Generator
from dataclasses import dataclass

import joblib
import numpy as np

from skstump._kernels.forest.sampling import mark_out_of_bag
from skstump._kernels.forest.state import Bag
from skstump._parallel import count_threads, run_threads, stream_threads, uses_other_processes
from skstump._record import CheckedRecord
from skstump.forest._cluster import stream_remote_batches
from skstump.forest._grower import grow_batch
from skstump.forest._job import Job
from skstump.trees._packed import Batch, Joiner
from skstump.trees._walker import WORD

_BATCH_SECONDS = 0.01
_REMOTE_BATCH_SECONDS = 0.5
_SECONDS_FOR_THREADS = 0.001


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

    @property
    def n_rows(self) -> int:
        return self.n_given if self.kept is None else len(self.kept)

    @property
    def bag(self) -> Bag:
        n_units = self.n_rows if self.groups is None else int(self.groups.max()) + 1
        return Bag(self.seed, n_units, self.n_draws, bool(self.replace))

    @property
    def draws_all(self) -> bool:
        return not self.replace and self.n_draws == self.bag.n_units

    def rows(self, tree: int) -> np.ndarray:
        """Return a tree's rows, in the user's numbering, each as often as it was drawn."""
        counts = self._mark(range(tree, tree + 1))[0]
        rows = np.arange(self.n_given) if self.kept is None else self.kept
        return np.repeat(rows, counts if self.groups is None else counts[self.groups])

    def out_of_bag(self, trees: range, n_jobs: int | None) -> np.ndarray:
        """Return (words, kept rows), with a bit set for each of these trees that left a row out."""
        words = [trees[first : first + WORD] for first in range(0, len(trees), WORD)]
        n_threads = count_threads(n_jobs) if len(trees) * self.n_draws > 10**6 else 1
        bits = np.array(run_threads(lambda word: self._mark(word)[1], words, n_threads))
        return bits if self.groups is None else bits.take(self.groups, axis=1)

    def _mark(self, trees: range) -> tuple[np.ndarray, np.ndarray]:
        bag = self.bag
        counts, bits = np.empty(bag.n_units, np.int32), np.zeros(bag.n_units, np.int64)
        mark_out_of_bag(bag, trees.start, len(trees), counts, bits)
        return counts, bits


def _are_indices(array: object, limit: int) -> bool:
    if not isinstance(array, np.ndarray):
        return array is None
    is_flat = array.ndim == 1 and array.dtype.kind == "i" and len(array) > 0
    return is_flat and array.min() >= 0 and array.max() < limit


def grow_trees(
    job: Job, trees: range, n_jobs: int | None, joiner: Joiner, report: Callable[[int], object]
) -> None:
    """Grow these trees and add them to `joiner`, in order."""
    with contextlib.closing(_stream_batches(job, trees, n_jobs)) as batches:
        for batch in batches:
            joiner.add(batch)
            report(len(batch.trees.roots) - 1)


def _stream_batches(job: Job, trees: range, n_jobs: int | None) -> Generator[Batch, None, None]:
    rows = job.training.n_rows * job.bag.n_draws / job.bag.n_units
    depth = min(math.log2(rows + 1), job.rules.max_depth)
    tree_seconds = 1e-9 * rows * depth * (job.rules.n_candidates + 2) + 2e-6

    def cut_up(seconds: float, n_workers: int) -> list[tuple[int, int]]:
        size = max(math.ceil(min(seconds / tree_seconds, len(trees) / (2 * n_workers))), 1)
        return [(first, min(size, trees.stop - first)) for first in trees[::size]]

    if uses_other_processes():
        tasks = cut_up(_REMOTE_BATCH_SECONDS, joblib.effective_n_jobs(n_jobs))
        return stream_remote_batches(job, tasks, n_jobs)
    # joblib's own threads poll every 10 ms, and outlive an interrupted fit.
    n_threads, source = count_threads(n_jobs), job.columns.source
    if tree_seconds * len(trees) < _SECONDS_FOR_THREADS or (source and not source.native):
        n_threads = 1
    # A batch needs about 50 bytes a leaf. Keep that to a byte a cell of X, unless X is small.
    room = max(job.training.n_rows * job.rules.n_features, 400_000) // (50 * job.max_leaves)
    tasks = cut_up(min(_BATCH_SECONDS, max(room - 0.5, 0.5) * tree_seconds), n_threads)
    return stream_threads(lambda task: grow_batch(job, *task), tasks, n_threads)
