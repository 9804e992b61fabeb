"""Step functions and pair tables: the fitted form of boosted stumps."""

from skstump.steps.function import StepFunction
from skstump.steps.model import StepModel
from skstump.steps.pair import Axis, PairFunction

__all__ = ["Axis", "PairFunction", "StepFunction", "StepModel"]
