"""Random forests."""

from skstump.forest.classifier import BreimanForestClassifier
from skstump.forest.debiased import DebiasedForestRegressor
from skstump.forest.regressor import BreimanForestRegressor

__all__ = ["BreimanForestClassifier", "BreimanForestRegressor", "DebiasedForestRegressor"]
