"""Boosted stumps: the estimators, their rounds, and choosing when to stop."""

from skstump._estimators.booster.classifier import StumpBoostClassifier
from skstump._estimators.booster.regressor import StumpBoostRegressor

__all__ = ["StumpBoostClassifier", "StumpBoostRegressor"]
