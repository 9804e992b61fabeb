"""Predict each training row with the trees that left it out, and measure how they disagree."""

from typing import Any

import numpy as np

from skstump._learners.forest.bagging import Bagging
from skstump._model.votes import Poll, Votes
from skstump.trees import Forest


def vote_out_of_bag(
    bagging: Bagging,
    forest: Forest,
    unit: float = 0.0,
    first_tree: int = 0,
    rows: Any = slice(None),
) -> Votes:
    """Return the votes of the trees that left each row out, with their moments if `unit` is given.

    `forest` is what `bagging.grow` returned for this `first_tree`. Only `rows` are returned.
    """
    X, sampling, n_jobs = bagging.training.X, bagging.sampling, bagging.settings.n_jobs
    poll, counts = Poll(forest.walker, sampling.n_rows, unit), np.zeros(sampling.n_rows, np.int32)
    trees = range(first_tree, first_tree + len(forest.trees))
    for run, wanted in sampling.out_of_bag(trees, n_jobs):
        poll.add(X, range(run.start - first_tree, run.stop - first_tree), n_jobs, wanted)
        counts += np.bitwise_count(wanted.view(np.uint64)).sum(axis=0, dtype=np.int32)
    poll.sums = poll.sums[rows]
    return poll.close(counts[rows])
