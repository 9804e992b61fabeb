"""Breiman's iterated bagging: each forest is fitted to the out-of-bag residuals of those before."""

from skstump._learners.iterated_bagging.debiased import fit_debiased
from skstump._learners.iterated_bagging.learner import IteratedBagging

__all__ = ["IteratedBagging", "fit_debiased"]
