"""Calibrate a regressor's quantiles on its held-out errors."""

import math

import numpy as np

from skstump._input import TrainingSet
from skstump._learners.blend.fit import Blended, BlendSettings
from skstump._learners.forest import Bagging, ForestSettings, calibrate, rank_data, vote_out_of_bag
from skstump._model.intervals import Calibration
from skstump._model.votes import unit_of
from skstump._rules import BLEND
from skstump.trees import Forest


def calibrate_blend(
    training: TrainingSet, settings: BlendSettings, blended: Blended, prediction: np.ndarray
) -> tuple[Forest, Calibration]:
    """Also returns a small forest: where its trees disagree, errors are larger."""
    n_rows, n_columns = training.X.shape
    small = ForestSettings(
        BLEND.spread_trees,
        settings.seed,
        settings.n_jobs,
        max_features=math.ceil(min(0.6 * n_columns, 2 * math.sqrt(n_columns))),
        min_samples_leaf=BLEND.leaf_rows(n_rows),
        max_samples=BLEND.residual_rows * BLEND.thinning(n_rows),
    )
    # Errors depend on an exposure, so these trees see the columns that the members did not.
    ranked = rank_data(training, small) if training.starts else blended.ranked
    bagging = Bagging.of(training, ranked, small)
    forest = bagging.grow()
    votes = vote_out_of_bag(bagging, forest, unit_of(training.y))
    is_identity = settings.loss is None or settings.loss.link == "identity"
    variance = (np.sqrt(blended.variance) * blended.unit / votes.unit) ** 2 if is_identity else 0.0
    return forest, calibrate(bagging, [votes], prediction, variance)
