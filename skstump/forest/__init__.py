"""Random forests."""

from skstump.forest.classifier import BreimanForestClassifier
from skstump.forest.regressor import BreimanForestRegressor

__all__ = ["BreimanForestClassifier", "BreimanForestRegressor"]
