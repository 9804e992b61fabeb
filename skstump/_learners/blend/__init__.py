"""Boosted trees, `stumps` and oblique `forests`, added up by their `weights`. Start at `fit`."""

from skstump._learners.blend.fit import Blended, BlendSettings, fit_blend
from skstump._learners.blend.intervals import calibrate_blend

__all__ = ["BlendSettings", "Blended", "calibrate_blend", "fit_blend"]
