"""Exact, fast random forests and boosted decision stumps for scikit-learn."""

from skstump.boosting import StumpBoostClassifier, StumpBoostRegressor
from skstump.export.native import load, save
from skstump.forest import BreimanForestClassifier, BreimanForestRegressor

__all__ = [
    "BreimanForestClassifier",
    "BreimanForestRegressor",
    "StumpBoostClassifier",
    "StumpBoostRegressor",
    "load",
    "save",
]
