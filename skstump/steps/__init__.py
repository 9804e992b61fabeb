"""Step functions: the fitted form of boosted stumps."""

from skstump.steps.model import StepFunction, StepModel

__all__ = ["StepFunction", "StepModel"]
