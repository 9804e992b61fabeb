"""Survival, by the forest and the booster of any other target.

risk_sets      who is at risk at each time of an event, and the hazard that follows
forest         trees on events less expected events, whose leaves then count both
cox            the booster as Cox's model: Poisson's, with the baseline hazard as its exposure
harrell        his concordance, which is the score
"""

from skstump._learners.survival.cox import fit_cox, residuals_after_offset
from skstump._learners.survival.forest import grow_survival_forest, with_residual_leaves
from skstump._learners.survival.harrell import concordance
from skstump._learners.survival.risk_sets import RiskSets

__all__ = [
    "RiskSets",
    "concordance",
    "fit_cox",
    "grow_survival_forest",
    "residuals_after_offset",
    "with_residual_leaves",
]
