"""The order in which the grower numbers the rows.

It needs them grouped by class. Beyond that the order changes only the rounding of sums, so it is
chosen for the cache: rows that will share a node should lie near each other.
"""

from dataclasses import replace

import numpy as np

from skstump._input import TrainingSet
from skstump.forest._grower import grow_batch
from skstump.forest._job import Columns, lay_out_columns
from skstump.forest._settings import Settings
from skstump.trees._walker import Walker

_ROWS_FOR_A_PILOT = 2**17
_PILOT_ROWS = 2**13


def order_and_rank(training: TrainingSet, settings: Settings) -> Columns:
    """Return the training set's columns, ranked, with the rows in a good order."""
    X, y = training.X, training.y
    if isinstance(X, np.ndarray) and len(y) >= _ROWS_FOR_A_PILOT:
        order = np.argsort(_pilot_leaves(training, settings), kind="stable")
        if training.classes is not None:
            codes = y[order].astype(np.min_scalar_type(len(training.classes)))
            order = order[np.argsort(codes, kind="stable")]
    else:
        order = np.argsort(y if y.ndim == 1 else y[:, 0], kind="stable")
    n_cells = np.prod(getattr(X, "shape", 0))
    n_threads = settings.n_threads if n_cells > 10**5 else 1
    return lay_out_columns(training, order.astype(np.int32), settings.seed, n_threads)


def _pilot_leaves(training: TrainingSet, settings: Settings) -> np.ndarray:
    """Return each row's leaf in one tree that is grown on a sample."""
    rows = np.linspace(0, len(training.y) - 1, _PILOT_ROWS).astype(np.int64)
    plain: dict = dict.fromkeys(["weights", "groups", "kept", "constraints"])
    sample = replace(training, X=training.X[rows], y=training.y[rows], n_given=len(rows), **plain)
    pilot = settings.unrestricted(min_samples_leaf=4, max_features=None, max_samples=None)
    job = pilot.job(sample, order_and_rank(sample, pilot), sample.y, pilot.sampling(sample, 1).bag)
    walker = Walker(grow_batch(job, 0, 1).trees, None, job.columns.n_levels > 0)
    # NumPy sorts 16-bit integers in linear time.
    return walker.find_leaves(training.X, range(1), settings.n_threads)[0].astype(np.uint16)
