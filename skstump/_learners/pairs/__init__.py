"""The stage that fits pair tables after the stumps. Start reading at `stage.fit_pairs`."""

from skstump._learners.pairs.request import read_interactions
from skstump._learners.pairs.stage import PairFit, fit_pairs

__all__ = ["PairFit", "fit_pairs", "read_interactions"]
