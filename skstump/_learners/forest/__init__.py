"""Bagged trees. Each stage of growing them has a file:

ranked_data    replace each value by its rank, with the rows in `row_order`
bagging        grow many trees, on threads or on a `cluster`
grower         grow a few trees of a `job` with the compiled kernel, in its `workspace`
out_of_bag     predict each training row with the trees that left it out
importance     measure what each feature gains on those rows
calibration    calibrate quantiles on the errors of those predictions

A `pilot` is a small forest that other learners consult.
"""

from skstump._learners.forest.bagging import Bagging
from skstump._learners.forest.calibration import calibrate
from skstump._learners.forest.grower import Grower
from skstump._learners.forest.importance import measure_importances
from skstump._learners.forest.job import Job
from skstump._learners.forest.out_of_bag import vote_out_of_bag
from skstump._learners.forest.pilot import predict_by_pilot
from skstump._learners.forest.ranked_data import RankedData
from skstump._learners.forest.row_order import rank_data
from skstump._learners.forest.settings import ForestSettings

__all__ = [
    "Bagging",
    "ForestSettings",
    "Grower",
    "Job",
    "RankedData",
    "calibrate",
    "measure_importances",
    "predict_by_pilot",
    "rank_data",
    "vote_out_of_bag",
]
