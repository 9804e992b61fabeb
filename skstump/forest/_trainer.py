"""Grow forests on one ranked training set, and poll them out of bag."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skstump._input import TrainingSet
from skstump.forest._bagging import Sampling, grow_trees
from skstump.forest._job import Columns
from skstump.forest._settings import Settings
from skstump.forest._votes import Votes, poll_out_of_bag
from skstump.trees import Forest
from skstump.trees._packed import Joiner


@dataclass(frozen=True)
class Trainer:
    training: TrainingSet
    settings: Settings
    columns: Columns
    sampling: Sampling
    n_jobs: int | None

    def grow(
        self,
        y: np.ndarray,
        trees: range,
        report: Callable[[int], object] = lambda done: None,
        earlier: Forest | None = None,
    ) -> Forest:
        """Return a forest of these trees, fitted to `y`, after those of an `earlier` one."""
        n_earlier = len(earlier.trees) if earlier else 0
        training, joiner = self.training, Joiner(n_earlier + len(trees))
        if earlier:
            joiner.add(earlier._batch)
        job = self.settings.job(training, self.columns, y, self.sampling.bag)
        grow_trees(job, trees, self.n_jobs, joiner, report)
        return Forest._grown(joiner.finish(), training.extractor, training.schema)

    def poll(self, forest: Forest, first_tree: int = 0, unit: float = 0.0) -> Votes:
        """Return the out-of-bag votes, with their moments if `unit` is given."""
        X = self.training.X
        return poll_out_of_bag(forest._walker, X, self.sampling, first_tree, unit, self.n_jobs)

    def for_noise(self) -> Self:
        """Return the trainer of a small, smooth forest that learns where errors are large."""
        n_rows, n_units = self.sampling.n_rows, self.sampling.bag.n_units
        share = min(0.5, 10_000 / n_rows)
        settings = self.settings.unrestricted(
            n_estimators=min(max(self.settings.n_estimators // 20, 6), 50),
            min_samples_leaf=max(40, int(share * n_rows / 100)),
            max_samples=max(int(share * n_units), 1),
            seed=self.sampling.seed ^ 1,
        )
        training = replace(self.training, constraints=None)
        sampling = settings.sampling(training, settings.n_estimators)
        return replace(self, training=training, settings=settings, sampling=sampling)
