"""Ways to look inside a fitted model."""

from skstump.inspection.displays import OOBCurveDisplay, StepFunctionDisplay
from skstump.inspection.dropping import oob_drop_importance
from skstump.inspection.effects import EffectDisplay
from skstump.inspection.explanation import explain
from skstump.inspection.out_of_bag import oob_curve, oob_permutation_importance
from skstump.inspection.proximities import outlier_scores, proximity
from skstump.inspection.rating import rating_table
from skstump.inspection.scorecard import Scorecard
from skstump.inspection.tree_text import tree_to_text
from skstump.inspection.words import word_scores

__all__ = [
    "EffectDisplay",
    "OOBCurveDisplay",
    "Scorecard",
    "StepFunctionDisplay",
    "explain",
    "oob_curve",
    "oob_drop_importance",
    "oob_permutation_importance",
    "outlier_scores",
    "proximity",
    "rating_table",
    "tree_to_text",
    "word_scores",
]
