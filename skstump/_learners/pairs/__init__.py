"""Pair tables, boosted after the stumps. Start reading at `fit.fit_pairs`."""

from skstump._learners.pairs.fit import PairFit, fit_pairs
from skstump._learners.pairs.settings import PairSettings, read_interactions

__all__ = ["PairFit", "PairSettings", "fit_pairs", "read_interactions"]
