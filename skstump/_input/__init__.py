"""The one place where users' data and parameters become canonical arrays.

Features pass through three stages: `tables` opens any container, `cells` reads a column's values,
and `schema` turns them into the numbers that the model was fitted on. `records` opens dicts.
For a fit, `targets` reads y and the weights, `follow_up` the times to an event, and `starts` an
exposure or an offset. `levels` forgets needless names, and `training` holds the result.

`text`, `dates` and `durations` read values from strings. `calendar` and `words` compute the
derived features that `_learners/derived` has chosen.
"""

from skstump._input.arrays import Matrix
from skstump._input.columns import Column
from skstump._input.schema import Schema
from skstump._input.training import TrainingSet

__all__ = ["Column", "Matrix", "Schema", "TrainingSet"]
