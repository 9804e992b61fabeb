"""The most accurate estimators: boosted stumps, boosted trees and oblique forests, blended."""

from skstump._estimators.blend.classifier import BlendedForestClassifier
from skstump._estimators.blend.regressor import BlendedForestRegressor

__all__ = ["BlendedForestClassifier", "BlendedForestRegressor"]
