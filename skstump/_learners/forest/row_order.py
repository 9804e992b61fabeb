"""The order in which the grower reads the rows.

It needs them grouped by class. Beyond that their order changes only the rounding of sums, so it is
chosen for the cache: rows that will share a node should lie near each other.
"""

from dataclasses import replace

import numpy as np

from skstump._input import TrainingSet
from skstump._learners.forest.grower import Grower
from skstump._learners.forest.job import Job
from skstump._learners.forest.ranked_data import RankedData, rank_rows
from skstump._learners.forest.settings import ForestSettings
from skstump.trees.walker import Walker

_ROWS_FOR_A_PILOT = 2**13


def rank_data(training: TrainingSet, settings: ForestSettings) -> RankedData:
    """Order and rank the rows. That serves any targets and weights, but only these classes."""
    return rank_rows(training, _order_rows(training, settings), settings)


def _order_rows(training: TrainingSet, settings: ForestSettings) -> np.ndarray:
    """Sort a small table by its target, and a large one by the leaves of a pilot tree."""
    y = training.y
    if not isinstance(training.X, np.ndarray) or len(y) < _ROWS_FOR_A_PILOT:
        return np.argsort(y if y.ndim == 1 else y[:, 0], kind="stable")
    order = np.argsort(_pilot_leaves(training, settings), kind="stable")
    if training.classes is None:
        return order
    codes = y[order].astype(np.min_scalar_type(len(training.classes)))
    return order[np.argsort(codes, kind="stable")]


def _pilot_leaves(training: TrainingSet, settings: ForestSettings) -> np.ndarray:
    """Return each row's leaf in one tree that is grown on a sample."""
    n_rows = len(training.y)
    rows = np.linspace(0, n_rows - 1, min(n_rows // 8, _ROWS_FOR_A_PILOT - 1), dtype=np.int64)
    plain: dict = dict.fromkeys(["weights", "sample_weights", "groups", "constraints"])
    sample = replace(training, **plain).take(rows)
    pilot = ForestSettings(1, settings.seed, settings.n_jobs, max_features=0.5, min_samples_leaf=4)
    job = Job.of(sample, rank_data(sample, pilot), pilot, pilot.sample(sample))
    walker = Walker(Grower(job, 1).grow(0).trees, None, job.columns.n_levels > 0)
    # NumPy sorts 16-bit integers in linear time.
    return walker.find_leaves(training.X, range(1), pilot.n_jobs)[0].astype(np.uint16)
