"""Boosted stumps. Start reading at `fit.fit_stumps`.

recipes     what the defaults try
features    where a round's columns come from
learner     all folds of one recipe, as the driver sees them
rounds      one fold's rounds; `numpy_rounds` for a user's loss, with its `held_out` rows
to_model    from the kernel's records to step functions

After the rounds of an "auto" fit come `rare_values`, `balance` and `merging`.
"""

from skstump._learners.stumps.balance import balance_means
from skstump._learners.stumps.features import Features
from skstump._learners.stumps.fit import Boosted, StumpFit, fit_stumps
from skstump._learners.stumps.merging import merge_stumps
from skstump._learners.stumps.rare_values import shrink_rare_values
from skstump._learners.stumps.settings import StumpSettings
from skstump._learners.stumps.to_model import Stumps, stages

__all__ = [
    "Boosted",
    "Features",
    "StumpFit",
    "StumpSettings",
    "Stumps",
    "balance_means",
    "fit_stumps",
    "merge_stumps",
    "shrink_rare_values",
    "stages",
]
