"""The time to an event, where some rows are censored. `base.py` has what both estimators share."""

from skstump._estimators.survival.booster import StumpBoostSurvival
from skstump._estimators.survival.forest import BreimanForestSurvival

__all__ = ["BreimanForestSurvival", "StumpBoostSurvival"]
