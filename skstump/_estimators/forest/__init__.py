"""Random forests. `BreimanForest.fit` in `base.py` names the stages of a fit."""

from skstump._estimators.forest.classifier import BreimanForestClassifier
from skstump._estimators.forest.debiased import DebiasedForestRegressor
from skstump._estimators.forest.regressor import BreimanForestRegressor

__all__ = ["BreimanForestClassifier", "BreimanForestRegressor", "DebiasedForestRegressor"]
