"""Random forests.

`BreimanForest.fit` in `_base.py` names the stages of a fit. Each has a file:

    _parameters    check the parameters
    _ranked_data   order the rows, and replace each value by its rank
    _sampling      which rows each tree draws
    _bagging       grow many trees, on threads or on a cluster (`_cluster`)
    _grower        grow a few trees with the compiled kernel
    _importance    measure what each feature gains on the rows that were left out
    _out_of_bag    predict each training row with the trees that left it out
    _intervals     calibrate quantiles on the errors of those predictions (for classes, `_sets`)

`_warm_start` plans a fit that adds trees to earlier ones.
"""

from skstump._estimators.forest.classifier import BreimanForestClassifier
from skstump._estimators.forest.debiased import DebiasedForestRegressor
from skstump._estimators.forest.regressor import BreimanForestRegressor

__all__ = ["BreimanForestClassifier", "BreimanForestRegressor", "DebiasedForestRegressor"]
