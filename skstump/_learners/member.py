"""What a learner hands to the blend."""

from typing import NamedTuple

import numpy as np

from skstump._model import Term


class Member(NamedTuple):
    """A model that has not been weighed. It adds `offset + term` to the objective's start."""

    term: Term
    #: What it adds for each training row when that row is held out, as (outputs, rows).
    held_out: np.ndarray
    #: By column: about how much of the mean loss it removes.
    gains: np.ndarray
    offset: np.ndarray | float = 0.0
