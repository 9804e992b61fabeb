"""Keeping rows away from the models that they will judge.

Rows are held out in `units`: a user's groups, or else the `copies` of a row, or the parts of its
`counts`. Boosting deals the units into `folds`, or is given further rows as `validation`. Trees
draw them into `bags`. Forward tests cut them into `periods`.
"""

from skstump._core.holdout.bags import DrawnRows, Sampling
from skstump._core.holdout.folds import HELD_OUT, TRAINING, check_cv, deal_folds, follow_splitter
from skstump._core.holdout.periods import Timeline, find_timeline
from skstump._core.holdout.units import form_units
from skstump._core.holdout.validation import Validation, weigh_validation

__all__ = [
    "HELD_OUT",
    "TRAINING",
    "DrawnRows",
    "Sampling",
    "Timeline",
    "Validation",
    "check_cv",
    "deal_folds",
    "find_timeline",
    "follow_splitter",
    "form_units",
    "weigh_validation",
]
