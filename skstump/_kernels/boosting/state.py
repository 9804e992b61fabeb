"""The arrays that the rounds work on. All are flat; comments give the shape that they stand for."""

from typing import NamedTuple

import numpy as np

#: Losses that are differentiated in the kernel. With GIVEN, the caller fills in `Rows.all_pairs`.
GIVEN, SQUARED, LOGISTIC, SOFTMAX, EXPONENTIAL, POISSON = range(6)
#: A column's kind is this, or the sign of its monotonic constraint (0 for none).
CATEGORY = 2
#: What a row is used for; 0 is nothing.
TRAINING, HELD_OUT = 1, 2
#: Scores within this share of each other tie.
TIE = 1e-9
#: A bound is trusted to this share, which covers ties and rounding.
SLACK = 1e-7


class Columns(NamedTuple):
    """Each column's rows in order of value, cut into buckets.

    A column's entries are its rows, missing ones first; in a sparse column, one entry stands for
    all the zeros. Its first bucket holds the missing rows, and a last, empty one marks the end.
    """

    n_rows: int
    n_columns: int
    # By entry
    rows: np.ndarray  # int32
    is_cut: np.ndarray  # int8: whether a cut may fall just before this entry
    # By column and row
    codes: np.ndarray  # uint16: the row's bucket
    # By column
    kind: np.ndarray
    first_bucket: np.ndarray
    n_buckets: np.ndarray  # without the one that marks the end
    common: np.ndarray  # the bucket that is summed by subtraction, or -1
    first_code: np.ndarray  # or -1 for a column without codes
    # By bucket
    first_entry: np.ndarray
    rows_below: np.ndarray  # float64
    has_cuts: np.ndarray  # int8: whether a cut may fall inside


class Rules(NamedTuple):
    loss: int
    n_outputs: int
    discrete: bool
    learning_rate: float
    max_step: float
    l2: float
    l2_rows: float  # adds this many rows of the mean hessian to l2
    min_leaf: float
    least_gain: float  # relative to the squared gradients; negative accepts any cut
    subsample: float
    growth: float  # of the sampled share, each round until it reaches `subsample`
    shares_cuts: bool  # all outputs take the best cut of any; this needs a subsample
    n_drawn: int
    columns_per_task: int


class Rows(NamedTuple):
    """The state of every row. Each output's rows are padded to a whole number of Lanes."""

    n_padded: int
    weighted: bool
    targets: np.ndarray  # a number, or a class
    weights: np.ndarray
    roles: np.ndarray  # int8
    lottery: np.ndarray  # float32, uniform: each round reads a window of this, placed at random
    n_windows: int
    share: np.ndarray  # one number: rows with a lower ticket are in this round's subsample
    normalisers: np.ndarray  # log(sum(exp(scores))), for SOFTMAX
    # By output and row
    scores: np.ndarray
    all_pairs: np.ndarray  # gradient and hessian of the training rows, and zeros for the others
    pairs: np.ndarray  # the same for the subsample; without one, the same array
    marks: np.ndarray  # int8: 1 on one side of the stump that is not yet added to the scores
    # By output
    marked_step: np.ndarray
    other_step: np.ndarray
    marked_codes: np.ndarray  # where the stump's column begins in `Columns.codes`
    marked_end: np.ndarray  # its buckets from 1 up to this one count as marked too
    # By chunk of rows and output
    summaries: np.ndarray


class Search(NamedTuple):
    """What is known of each column's best cut.

    A cut's merit is the sum over its sides of gradient ** 2 / hessian; its gain is that less the
    merit of not cutting.
    """

    n_candidates: int
    # By output
    gradient: np.ndarray
    hessian: np.ndarray
    all_gradient: np.ndarray
    all_hessian: np.ndarray
    noise: np.ndarray  # sum(gradient ** 2) / sum(hessian), over all training rows
    winner: np.ndarray  # the slot (output and column) of its best cut, or -1
    to_beat: np.ndarray  # a merit that some column has reached this round
    # By output and column
    candidates: np.ndarray  # columns that can be cut, this round's draw first
    ceiling: np.ndarray  # no cut has a merit above the square of this
    merit: np.ndarray  # of the best cut; -1 if there is none that can win
    cut: np.ndarray  # the first entry on the right
    missing_left: np.ndarray
    left_gradient: np.ndarray
    left_hessian: np.ndarray
    explained: np.ndarray  # what a category has gained in earlier rounds
    # By output and bucket
    n_buckets: int
    goes_left: np.ndarray  # int8, for categories


class Scratch(NamedTuple):
    """One thread's space for the buckets of one column."""

    size: int
    tallies: np.ndarray
    gradient_below: np.ndarray
    hessian_below: np.ndarray
    spread: np.ndarray  # sum(|gradient|)
    # By side of the missing rows, and bucket
    edge_merit: np.ndarray
    inner_bound: np.ndarray


class Record(NamedTuple):
    """The stumps of a batch of rounds."""

    n_rounds: int
    # By round (from before the first), and training or held-out rows
    losses: np.ndarray
    # By round and output
    column: np.ndarray  # -1 if there was nothing to gain
    cut: np.ndarray
    missing_left: np.ndarray
    left_value: np.ndarray
    right_value: np.ndarray
    gain: np.ndarray
    marked_left: np.ndarray
    marked_weight: np.ndarray
    # By round, output and bucket
    most_levels: int
    goes_left: np.ndarray
