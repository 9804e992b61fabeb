"""Ways to look inside a fitted model."""

from skstump.inspection.displays import OOBCurveDisplay, StepFunctionDisplay
from skstump.inspection.out_of_bag import oob_curve, oob_permutation_importance
from skstump.inspection.scorecard import Scorecard

__all__ = [
    "OOBCurveDisplay",
    "Scorecard",
    "StepFunctionDisplay",
    "oob_curve",
    "oob_permutation_importance",
]
