"""The rules of the forests, and of the intervals that the blend shares with them."""

from dataclasses import dataclass
from math import inf

from skstump._rules.rule import rule


@dataclass
class ForestRules:
    # Drawing rows
    #: On a small table a tree draws up to so many times, looking at so many units in all, and takes
    #: the draw with the fairest classes. Otherwise noise scores worse than chance out of bag.
    most_attempts: int = rule(32, off=1)
    attempted_units: int = rule(2048, off=1024)
    #: A leaf of so many draws or more must hold two rows, or it would be a training target. For
    #: five, that repeats one draw in 230. For smaller leaves it would no longer be a bootstrap.
    least_shared_leaf: float = rule(5, off=inf)
    #: Thinning a light class leaves it about so many rows in a tree.
    fewest_kept: float = rule(10, off=0)
    #: This share of a class's heaviest rows does not make the class itself heavy.
    heaviest_share: float = rule(0.05, off=0.0)
    #: Classes are thinned as by a weighted bootstrap of this share of the rows.
    weighted_bootstrap: float = rule(0.25, off=1.0)

    # The debiased forest
    #: A stage that removes a smaller share of the error is the last, since each costs a forest.
    worth_another_stage: float = rule(0.1, off=0.0)

    # Intervals
    #: A cell of fewer rows would show its tails too poorly.
    cell_rows: int = rule(200, off=10**9)
    #: This share of a typical spread is added to each, since a few trees may agree by luck.
    spread_floor: float = rule(0.1, off=0.0)
    #: It rises by this over the number of trees that voted.
    floor_trees: float = rule(8, off=0)
    #: A spread under this share of the errors is ignored. With two or three groups, the trees that
    #: left a row out may all be one tree, while those that vote on a new row are not.
    least_spread: float = rule(0.01, off=0.0)
    #: The noise forest counts an error as at most so many typical ones, since a target may be wild.
    most_noise: float = rule(10.0, off=inf)
    #: The noise forest is small and smooth, so that it adds little to the time and the file.
    noise_tree_share: float = rule(0.1, off=0.0)
    fewest_noise_trees: int = rule(16, off=6)
    noise_leaf_rows: int = rule(16, off=8)
    most_noise_leaves: int = rule(100, off=10**9)
    #: Its trees draw so small a share that most of them leave a training row out. That row's scale
    #: is then nearly as steady as a new row's.
    noise_rows: float = rule(0.2, off=0.5)
    #: A held-out prediction has fewer trees or folds behind it than a new row's. At most this share
    #: of its squared error is put down to that, since so large an estimate is a poor one.
    most_sampling_share: float = rule(0.4, off=0.0)
    #: A target with so many rows for each of its values takes only those values.
    rows_a_grade: float = rule(25, off=inf)

    # The imputer
    #: Only so many of a column's commonest levels are predicted, since each costs time and memory.
    most_filled_levels: int = rule(256, off=10**9)
    #: A row's gaps are predicted from one another, so they are filled in turn so many times.
    filling_sweeps: int = rule(8, off=1)
    #: The first forests read gaps. The second read filled rows, as they will later.
    filling_passes: int = rule(2, off=1)
