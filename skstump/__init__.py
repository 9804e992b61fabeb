"""Exact, fast random forests and boosted decision stumps for scikit-learn."""

from skstump.boosting import StumpBoostClassifier, StumpBoostRegressor

__all__ = ["StumpBoostClassifier", "StumpBoostRegressor"]
