"""Boosted stumps: the estimators, their rounds, and choosing when to stop."""

from skstump.boosting.classifier import StumpBoostClassifier
from skstump.boosting.regressor import StumpBoostRegressor

__all__ = ["StumpBoostClassifier", "StumpBoostRegressor"]
