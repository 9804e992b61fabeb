"""Exact, fast random forests and boosted decision stumps for scikit-learn."""

from skstump._persistence import load, save
from skstump.boosting import StumpBoostClassifier, StumpBoostRegressor
from skstump.forest import BreimanForestClassifier, BreimanForestRegressor, DebiasedForestRegressor

__all__ = [
    "BreimanForestClassifier",
    "BreimanForestRegressor",
    "DebiasedForestRegressor",
    "StumpBoostClassifier",
    "StumpBoostRegressor",
    "load",
    "save",
]
