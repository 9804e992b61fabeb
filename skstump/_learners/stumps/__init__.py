"""Boosted stumps. Start reading at `fit.fit_stumps`.

recipes     what the defaults try
features    where a round's columns come from
learner     all folds of one recipe, as the driver sees them
rounds      one fold's rounds; `numpy_rounds` for a user's loss, with its `held_out` rows
to_model    from the kernel's records to step functions
"""

from skstump._learners.stumps.features import Features
from skstump._learners.stumps.fit import Boosted, StumpFit, fit_stumps
from skstump._learners.stumps.settings import StumpSettings
from skstump._learners.stumps.to_model import Stumps, stages

__all__ = ["Boosted", "Features", "StumpFit", "StumpSettings", "Stumps", "fit_stumps", "stages"]
