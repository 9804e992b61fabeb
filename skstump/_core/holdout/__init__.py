"""Keeping rows away from the models that they will judge.

Rows are held out in units: a user's `groups`, joined with the `copies` of each row. Boosting deals
the units into `folds`, and is given further rows as `validation`. Trees draw them into `bags`.
"""

from skstump._core.holdout.bags import DrawnRows, Sampling
from skstump._core.holdout.copies import find_copies, join_groups
from skstump._core.holdout.folds import HELD_OUT, TRAINING, check_cv, deal_folds, follow_splitter
from skstump._core.holdout.validation import Validation, weigh_validation

__all__ = [
    "HELD_OUT",
    "TRAINING",
    "DrawnRows",
    "Sampling",
    "Validation",
    "check_cv",
    "deal_folds",
    "find_copies",
    "follow_splitter",
    "join_groups",
    "weigh_validation",
]
