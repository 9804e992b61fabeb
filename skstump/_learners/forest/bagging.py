"""Grow many trees in parallel, each on its own draw of the rows."""

import contextlib
import math
import threading
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Self

import joblib

from skstump._core.holdout import Sampling
from skstump._input import TrainingSet
from skstump._learners.forest.cluster import stream_remote_batches
from skstump._learners.forest.grower import Grower
from skstump._learners.forest.job import Job
from skstump._learners.forest.ranked_data import RankedData
from skstump._learners.forest.settings import ForestSettings
from skstump._parallel import stream_threads, threads_for, uses_other_processes
from skstump.trees import Forest
from skstump.trees.packed import Batch, Joiner

_BATCH_SECONDS = 0.01
_REMOTE_BATCH_SECONDS = 0.5


@dataclass(frozen=True)
class Bagging:
    """The plan of one forest. Several plans, each with its own targets, may share `ranked`."""

    training: TrainingSet
    ranked: RankedData
    settings: ForestSettings
    sampling: Sampling

    @classmethod
    def of(cls, training: TrainingSet, ranked: RankedData, settings: ForestSettings) -> Self:
        return cls(training, ranked, settings, settings.sample(training))

    def grow(
        self,
        report: Callable[[int], object] = lambda done: None,
        first_tree: int = 0,
        earlier: Forest | None = None,
    ) -> Forest:
        """Return a forest of `n_estimators` trees, numbered from `first_tree`.

        A tree's number decides its random draws. An `earlier` forest supplies the first trees.
        """
        training, n_trees = self.training, self.settings.n_estimators
        trees, joiner = range(first_tree, first_tree + n_trees), Joiner(n_trees)
        if earlier:
            joiner.add(earlier.packed)
            trees = trees[len(earlier.trees) :]
        job = Job.of(training, self.ranked, self.settings, self.sampling)
        with contextlib.closing(_stream_batches(job, trees, self.settings.n_jobs)) as batches:
            for batch in batches:
                joiner.add(batch)
                report(len(batch.trees.roots) - 1)
        return Forest.from_packed(joiner.finish(), training.extractor, training.schema)


def _stream_batches(job: Job, trees: range, n_jobs: int | None) -> Generator[Batch]:
    rows = job.training.n_rows * job.bag.n_draws / job.bag.n_units
    depth = min(math.log2(rows + 1), job.limits.max_depth)
    tree_seconds = 1e-9 * rows * depth * (job.limits.n_candidates + 2) + 2e-6

    def cut_up(seconds: float, n_workers: int) -> list[tuple[int, int]]:
        """Return (first tree, count) of batches that shrink, so that workers finish together."""
        tasks, first = [], trees.start
        while left := trees.stop - first:
            fair = max(left / (2 * n_workers), seconds / 4 / tree_seconds)
            size = math.ceil(min(seconds / tree_seconds, fair, left, len(trees) / n_workers))
            tasks.append((first, size))
            first += size
        return tasks

    if uses_other_processes():
        tasks = cut_up(_REMOTE_BATCH_SECONDS, joblib.effective_n_jobs(n_jobs))
        return stream_remote_batches(job, tasks, n_jobs)
    # joblib's own threads poll every 10 ms, and outlive an interrupted fit.
    is_python = job.columns.source and not job.columns.source.native
    n_threads = 1 if is_python else threads_for(1e9 * tree_seconds * len(trees), n_jobs)
    # A batch needs about 50 bytes a leaf. Keep that to a byte a cell of X, unless X is small.
    room = max(job.training.n_rows * job.limits.n_features, 2_000_000) // (50 * job.max_leaves)
    tasks = cut_up(min(_BATCH_SECONDS, max(room - 0.5, 0.5) * tree_seconds), n_threads)
    mine = threading.local()  # each thread keeps its memory, as fresh memory is slow to touch

    def grow(task: tuple[int, int]) -> Batch:
        if not hasattr(mine, "grower"):
            mine.grower = Grower(job, tasks[0][1])
        return mine.grower.grow(*task)

    return stream_threads(grow, tasks, n_threads)
