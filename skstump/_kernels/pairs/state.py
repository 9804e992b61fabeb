"""The arrays that pair rounds work on. All are flat; comments give the shape that they stand for.

A round adds one *cross*: a cut on each axis of a pair, and a value for each of the four quadrants.
A cut is the set of bins on its left, held as the bits of an integer. Quadrant `2 * i + j` is on the
left of the first cut if i is 1, and on the left of the second if j is 1.
"""

from typing import NamedTuple

import numpy as np

#: An axis has fewer bins than this, so that a cut fits an int64.
MAX_BINS = 64
#: A histogram has these sums for each cell.
GRADIENT, HESSIAN, COUNT, CELL_SIZE = range(4)


class BinnedRows(NamedTuple):
    """The bin of every row on every axis. The training rows come first, and then X_val's."""

    n_rows: int  # without X_val's
    n_padded: int  # with them, and rounded up to a whole number of Lanes
    n_axes: int
    # By axis and row
    codes: np.ndarray  # int8
    # By axis
    n_bins: np.ndarray  # the last is for missing values
    is_unordered: np.ndarray  # int8
    sign: np.ndarray  # of the monotonic constraint, or 0


class PairRules(NamedTuple):
    n_outputs: int
    learning_rate: float
    max_step: float
    l2: float
    l2_rows: float  # adds this many rows of the mean hessian to l2
    min_leaf: float
    n_random_rounds: int  # over these, the chance that a cut is searched for rises to 1


class Fold(NamedTuple):
    """What one fold's rounds read and change."""

    n_training: int
    n_pairs: int
    n_draws: int
    random: np.ndarray  # the generator's state
    pairs: np.ndarray  # (pairs, 2): the axes of each
    draws: np.ndarray  # pairs to draw from; the promising ones are listed several times
    # By row
    targets: np.ndarray
    training_weights: np.ndarray  # 0 for the other rows
    held_out_weights: np.ndarray
    # By output and row
    scores: np.ndarray
    derivatives: np.ndarray  # weighted gradient and hessian, side by side
    # By output, axis and position
    orders: np.ndarray  # the bins in the order in which cuts pass them, without the missing one
    #: (axes, MAX_BINS): by how much the model may still fall from the bin before to this one, and
    #: keep the axis's constraint.
    slack: np.ndarray
    #: (pairs, 2, MAX_BINS): the least that each pair rises there.
    rises: np.ndarray


class Crosses(NamedTuple):
    """One fold's rounds."""

    # By round
    pair: np.ndarray
    cuts: np.ndarray  # (rounds, 2)
    values: np.ndarray  # (rounds, outputs, 4)
    falls: np.ndarray  # (rounds, 2): in the training and the held-out rows' sums of losses
