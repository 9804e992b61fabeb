"""Exact, fast random forests and boosted decision stumps for scikit-learn."""

from skstump._persistence import load, save
from skstump.blend import BlendedForestClassifier, BlendedForestRegressor
from skstump.boosting import StumpBoostClassifier, StumpBoostRegressor
from skstump.forest import BreimanForestClassifier, BreimanForestRegressor, DebiasedForestRegressor

__all__ = [
    "BlendedForestClassifier",
    "BlendedForestRegressor",
    "BreimanForestClassifier",
    "BreimanForestRegressor",
    "DebiasedForestRegressor",
    "StumpBoostClassifier",
    "StumpBoostRegressor",
    "load",
    "save",
]
