"""Ways to look inside a fitted model."""

from skstump.inspection.displays import OOBCurveDisplay, StepFunctionDisplay
from skstump.inspection.scorecard import Scorecard

__all__ = ["OOBCurveDisplay", "Scorecard", "StepFunctionDisplay"]
