"""Exact, fast random forests and boosted decision stumps for scikit-learn."""

from skstump._estimators.blend import BlendedForestClassifier, BlendedForestRegressor
from skstump._estimators.booster import StumpBoostClassifier, StumpBoostRegressor
from skstump._estimators.forest import (
    BreimanForestClassifier,
    BreimanForestRegressor,
    DebiasedForestRegressor,
)
from skstump._estimators.survival import BreimanForestSurvival, StumpBoostSurvival
from skstump._persistence import load, save

__version__ = "0.3.0"

__all__ = [
    "BlendedForestClassifier",
    "BlendedForestRegressor",
    "BreimanForestClassifier",
    "BreimanForestRegressor",
    "BreimanForestSurvival",
    "DebiasedForestRegressor",
    "StumpBoostClassifier",
    "StumpBoostRegressor",
    "StumpBoostSurvival",
    "load",
    "save",
]
