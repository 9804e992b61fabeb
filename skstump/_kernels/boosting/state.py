"""The arrays that the rounds work on. All are flat; comments give the shape that they stand for.

An output is one score of a row: there is one for each class if there are more than two, and
otherwise just one.
"""

from typing import NamedTuple

import numpy as np

from skstump._kernels.boosting.losses import Formula

#: A column's kind is this, or the sign of its monotonic constraint (0 for none).
CATEGORY = 2
#: What a row is used for; 0 is nothing.
TRAINING, HELD_OUT = 1, 2
#: Gains within this share of each other tie.
TIE = 1e-9
#: A bound is trusted to this share, which covers ties and rounding.
SLACK = 1e-7
NEARLY_ZERO = 1e-100


class SortedColumns(NamedTuple):
    """Each column's rows in order of value, cut into the buckets of its histogram.

    A column's entries are its rows, missing ones first; in a sparse column, one entry stands for
    all the zeros. Its first bucket holds the missing rows, and a last, empty one marks the end.
    """

    n_rows: int
    n_columns: int
    # By entry
    rows: np.ndarray  # int32
    # A bit for whether a cut may fall just before the entry. Each column is one byte further on, so
    # that no two threads write the same byte.
    cut_bits: np.ndarray  # uint8
    # By column and row
    codes: np.ndarray  # uint16: the row's bucket
    # By column
    kind: np.ndarray
    min_leaf: np.ndarray  # float64: the fewest rows on each side of a cut
    first_bucket: np.ndarray
    n_buckets: np.ndarray  # without the one that marks the end
    common: np.ndarray  # the bucket that is summed by subtraction, or -1
    first_code: np.ndarray  # or -1 for a column without codes
    # By bucket
    first_entry: np.ndarray
    rows_below: np.ndarray  # float64
    weight_below: np.ndarray
    has_cuts: np.ndarray  # int8: whether a cut may fall inside


class Teams(NamedTuple):
    """Few-valued columns that share one pass over the rows.

    A cell holds the rows that have the same bucket in every member of a team. The pass sums the
    cells, and each member then sums its buckets from those, which are far fewer than the rows.
    """

    # By column
    head: np.ndarray  # the first member of its team, or itself
    following: np.ndarray  # the next member, or -1
    first_code: np.ndarray  # or -1 for a column that is alone
    n_cells: np.ndarray
    # By bucket
    first_cell: np.ndarray  # a position in `cells`
    # By member and cell
    cells: np.ndarray  # in the order of the member's buckets
    # By team and row
    codes: np.ndarray  # uint16: the row's cell


class RoundRules(NamedTuple):
    """How a round chooses its stump. The defaults search all of given derivatives for any cut."""

    formula: Formula
    n_outputs: int = 1
    discrete: bool = False
    learning_rate: float = 1.0
    max_step: float = np.inf
    l2: float = 0.0
    l2_rows: float = 0.0  # adds this many rows of the mean hessian to l2
    least_gain: float = -1.0  # relative to the squared gradients; negative accepts any cut
    subsample: float = 1.0
    growth: float = 1.0  # of the sampled share, each round until it reaches `subsample`
    shares_cuts: bool = False  # all outputs take the best cut of any
    n_drawn: int = 2**62
    keeps_winner: bool = False  # a round's best column is among the next round's
    n_stumps: int = 1  # a round's most for each output, all on one column
    n_tries: int = 1  # how many random cuts compete to be each of those after the first
    columns_per_task: int = 1


class Rows(NamedTuple):
    """The state of every row. Each output's rows are padded to a whole number of Lanes."""

    n_padded: int
    weighted: bool
    targets: np.ndarray  # a number, or a class
    weights: np.ndarray  # as the fold counts them, which may cap its held-out rows
    given_weights: np.ndarray  # as the user gave them, for the share of the rows on each side
    roles: np.ndarray  # int8
    # A row is in the subsample if its uniform number is below `share[0]`. Each round reads those
    # numbers from a new offset, which is much quicker than drawing them again.
    uniforms: np.ndarray  # float32
    n_offsets: int
    share: np.ndarray
    normalisers: np.ndarray  # log(sum(exp(scores))), for SOFTMAX
    # By output and row
    scores: np.ndarray
    derivatives: np.ndarray  # gradient and hessian of the training rows, and zeros for the others
    sampled: np.ndarray  # the same for the subsample; without one, the same array
    marks: np.ndarray  # int8: 1 on one side of the stump that is not yet added to the scores
    # By output
    marked_step: np.ndarray
    other_step: np.ndarray
    marked_codes: np.ndarray  # where the stump's column begins in `SortedColumns.codes`
    marked_end: np.ndarray  # its buckets from 1 up to this one count as marked too
    # By chunk of rows and output
    summaries: np.ndarray


class Splits(NamedTuple):
    """What is known of each column's best cut. A slot is one column of one output."""

    n_candidates: int
    n_dealt: (
        np.ndarray
    )  # one number: the candidates that have had their turn since the last shuffle
    # By output
    sampled_gradient: np.ndarray  # 0 without a subsample
    sampled_hessian: np.ndarray
    gradient: np.ndarray
    hessian: np.ndarray
    noise: np.ndarray  # sum(gradient ** 2) / sum(hessian), over all training rows
    winner: np.ndarray  # the slot of its best cut, or -1
    to_beat: np.ndarray  # a gain that some column has reached this round
    # By slot
    candidates: np.ndarray  # columns that can be cut, this round's draw first
    ceiling: np.ndarray  # no cut has a gain above the square of this
    gain: np.ndarray  # of the best cut; -1 if there is none that can win
    cut: np.ndarray  # the first entry on the right
    missing_left: np.ndarray
    left_gradient: np.ndarray
    left_hessian: np.ndarray
    explained: np.ndarray  # what a category has gained in earlier rounds
    # By output and bucket
    n_buckets: int
    goes_left: np.ndarray  # int8, for categories


class Histogram(NamedTuple):
    """One thread's space for the buckets of one column."""

    size: int
    holds: np.ndarray  # one number: the slot whose sums over all this round's rows are here, or -1
    sums: np.ndarray  # SUMS_SIZE numbers a bucket: gradient, hessian, |gradient|
    team_sums: np.ndarray  # the same for each cell of one team
    gradient_below: np.ndarray
    hessian_below: np.ndarray
    spread: np.ndarray  # sum(|gradient|)
    values: np.ndarray  # what a round's extra stumps add to each bucket
    # By side of the missing rows, and bucket
    edge_gain: np.ndarray
    inner_bound: np.ndarray


class Record(NamedTuple):
    """The stumps of a batch of rounds."""

    n_rounds: int
    # By round (from before the first), and training or held-out rows
    losses: np.ndarray
    # By round, stump of the round, and output
    column: np.ndarray  # -1 if there was nothing to gain
    cut: np.ndarray
    missing_left: np.ndarray
    left_value: np.ndarray
    right_value: np.ndarray
    gain: np.ndarray  # net of the parent's
    marked_left: np.ndarray
    marked_weight: np.ndarray
    # By the same, and bucket
    most_levels: int
    goes_left: np.ndarray
