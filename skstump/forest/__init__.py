"""Random forests.

`BreimanForest.fit` in `_base.py` names the stages of a fit. Each has a file:

    _parameters    check the parameters
    _ranked_data   order the rows, and replace each value by its rank
    _sampling      which rows each tree draws
    _bagging       grow many trees, on threads or on a cluster (`_cluster`)
    _grower        grow a few trees with the compiled kernel
    _out_of_bag    predict each training row with the trees that left it out
    _intervals     calibrate quantiles on the errors of those predictions
"""

from skstump.forest.classifier import BreimanForestClassifier
from skstump.forest.debiased import DebiasedForestRegressor
from skstump.forest.regressor import BreimanForestRegressor

__all__ = ["BreimanForestClassifier", "BreimanForestRegressor", "DebiasedForestRegressor"]
