"""A small, quick forest, for a first look at a table."""

import numpy as np
from joblib import parallel_config

from skstump._input import TrainingSet
from skstump._learners.forest.bagging import Bagging
from skstump._learners.forest.out_of_bag import vote_out_of_bag
from skstump._learners.forest.row_order import rank_data
from skstump._learners.forest.settings import ForestSettings

_N_TREES, _MOST_ROWS = 40, 5000


def predict_by_pilot(training: TrainingSet, n_jobs: int | None) -> np.ndarray:
    """Return each row's out-of-bag mean, or its shares of the votes. It is NaN if there is none."""
    settings = ForestSettings(
        _N_TREES,
        0,
        n_jobs,
        max_features=0.5,
        min_samples_leaf=5,
        max_samples=min(0.5, _MOST_ROWS / len(training.y)),
    )
    bagging = Bagging.of(training, rank_data(training, settings), settings)
    with parallel_config(backend="threading"):  # too small to be worth sending to a cluster
        return vote_out_of_bag(bagging, bagging.grow()).mean
