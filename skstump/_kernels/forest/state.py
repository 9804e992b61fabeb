"""What the grower is given, what it works in, and what it writes.

Rows are numbered class by class, and a node's rows stay in that order.

The search sees a node as **items**. An item has a key (the feature's rank; 0 is missing), a group
(a class or an output) and an amount: its weighted residual in fixed point, with its number of draws
in the low bits. One integer add then updates both, and no sum depends on the order of its terms.
"""

from typing import Any, NamedTuple

import numpy as np

MISSING = 0
ROW_MASK = 2**32 - 1


class Training(NamedTuple):
    targets: np.ndarray  # (outputs, rows), flat; class codes for a classifier
    weights: np.ndarray  # (rows,), or empty
    units: np.ndarray  # (rows,): the row or group that the bootstrap draws
    constraints: np.ndarray  # (features,), or empty
    output_scales: np.ndarray  # (outputs,): multiplies the residuals
    keep_rates: np.ndarray  # (classes,): the share of its drawn rows that a tree keeps, or empty
    n_rows: int
    n_outputs: int
    n_classes: int  # 0 unless there are more than two; two classes are one 0/1 target
    weighted: bool
    constrained: bool
    thinned: bool


class Bag(NamedTuple):
    seed: int
    n_units: int
    n_draws: int
    replace: bool
    most_repeats: int  # of one unit
    attempts: np.ndarray  # (trees,): which of its candidate draws each tree uses; 0 past the end


class Limits(NamedTuple):
    n_candidates: int
    max_candidates: int  # how far to keep drawing for a node that has no split yet
    n_features: int
    min_leaf: int
    min_split: int
    min_leaf_share: float
    max_depth: int
    max_ranked: int  # up to so many items get a bin each
    max_bins: int


class DenseColumns(NamedTuple):
    ranks: np.ndarray  # (features, rows), flat


class DenseValues(NamedTuple):
    """X itself, for the thresholds. The grower never sees it, so it compiles once for any type."""

    cells: np.ndarray
    row_step: int
    column_step: int
    given_rows: np.ndarray  # (rows,): each row's number in X


class SparseColumns(NamedTuple):
    starts: np.ndarray  # CSC
    rows: np.ndarray
    values: np.ndarray
    ranks: np.ndarray
    zero_ranks: np.ndarray  # (features,)
    places: np.ndarray  # scratch (rows,): where in its node a row was last seen


class Extracted(NamedTuple):
    address: int
    data: Any
    pool: np.ndarray  # (features, width)
    given_rows: np.ndarray  # (rows,): each row's number in the user's X
    rows: np.ndarray  # scratch: the same for the node
    values: np.ndarray  # scratch
    chosen: np.ndarray  # output (nodes, width)


class Levels(NamedTuple):
    """Scratch for unordered categories."""

    n_levels: np.ndarray  # (features,): 0 for a numeric column
    variance: np.ndarray  # (1,): of the node's residuals
    numbers: np.ndarray  # by key: the level's number within the node
    present: np.ndarray  # by number: the level's key
    amounts: np.ndarray  # four for each key; zero between uses
    weights: np.ndarray  # likewise
    masses: np.ndarray
    scores: np.ndarray
    ranks: np.ndarray


class Ranking(NamedTuple):
    """Scratch for ranking floats within a node."""

    keys: np.ndarray
    origins: np.ndarray
    bins: np.ndarray
    cursors: np.ndarray
    runs: np.ndarray


class Workspace(NamedTuple):
    # The tree
    max_rows: int
    counts: np.ndarray  # (units,); shares memory with `amounts`
    members: np.ndarray  # draws << 32 | row, node after node
    spare_members: np.ndarray  # shares memory with the second region of `amounts`
    features: np.ndarray  # a permutation whose head is the node's draw
    pending: np.ndarray  # nodes to visit: (index, start, stop, depth, draws)
    intervals: np.ndarray  # and the values that their constraints allow
    tree_mass: np.ndarray  # (1,)
    # The node
    masses: np.ndarray  # draws times weight
    residuals: np.ndarray
    centres: np.ndarray  # (groups,): the mean of each output
    totals: np.ndarray  # (groups,): the sum of the amounts
    means: np.ndarray  # (groups,): the amount per weight that a useless cut would leave
    shares: np.ndarray  # (groups,): a class's share of the weight
    rows: np.ndarray  # padded to whole lanes with the first
    # Items, in three regions: the node's own, then two that subsets alternate between
    region: int
    keys: np.ndarray
    amounts: np.ndarray
    weights: np.ndarray
    groups: np.ndarray
    # The search
    bins: np.ndarray  # by item
    picked: np.ndarray
    histogram: np.ndarray
    gains: np.ndarray  # by bin
    live: np.ndarray  # a bit for each bin that might hold the best cut
    run_of: np.ndarray
    runs: np.ndarray  # (start, stop) of the items that are still to be searched
    prefixes: np.ndarray  # what lies left of each run: amounts by group, and then weight
    missing: np.ndarray  # the same sums for the missing rows, and then all their amounts
    # Columns that are searched together (`lineup.py`)
    line: np.ndarray  # for each: (tag, lowest key, number of keys)
    lined_keys: np.ndarray  # (columns, rows in whole lanes), flat
    lined_bins: np.ndarray


class Node(NamedTuple):
    n_groups: int
    weighted: bool
    start: int
    n_rows: int
    n_items: int
    draws: int
    draw_bits: int
    weight: int  # in fixed point; the draws when there are no weights
    min_leaf: int
    min_weight: int
    reach: float  # the largest residual, as amount per weight
    noise: float  # gains this close differ by rounding alone
    gain_unit: float  # turns a gain into a decrease of squared error


class BestCut(NamedTuple):
    """The best cut so far."""

    gain: float  # negative if there is none
    tag: int  # draw << 32 | key << 1 | missing_right; of cuts that tie, the lowest tag wins


class Run(NamedTuple):
    """Items that are searched together."""

    start: int
    stop: int
    has_missing: bool


class Bins(NamedTuple):
    """The shape of a run's histograms, and which keys each bin holds."""

    n_bins: int
    n_parts: int
    stride: int  # the length of a row
    size: int  # of one histogram
    lowest: int
    highest: int
    shift: int


class Feature(NamedTuple):
    """What the search must know of the feature whose items it is given."""

    tag: int
    discount: float  # multiplies its gains
    direction: int


class Grown(NamedTuple):
    """The grower's output; `nodes.py` describes the format."""

    counters: np.ndarray
    roots: np.ndarray
    nodes: np.ndarray
    measures: np.ndarray  # (nodes,): a split's gain, a leaf's weight
    levels: np.ndarray
    leaf_outputs: np.ndarray
    leaf_values: np.ndarray


# What `Grown.counters` counts
N_TREES, N_NODES, N_LEVELS, N_ENTRIES, N_PENDING, RANDOM_STATE = range(6)


class Trees(NamedTuple):
    """A forest, as the walk reads it."""

    nodes: np.ndarray
    roots: np.ndarray  # and, last, the number of nodes
    levels: np.ndarray
    leaf_outputs: np.ndarray
    leaf_values: np.ndarray
    n_outputs: int  # 0 if leaves are plain numbers
