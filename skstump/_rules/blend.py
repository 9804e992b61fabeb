"""The rules of the blend."""

from dataclasses import dataclass
from math import inf

from skstump._rules.rule import rule


@dataclass
class BlendRules:
    # Long tables
    #: A short table cannot spare a third of its rows, so it gets five folds. A long one, three.
    n_folds: int = rule(5, off=3)
    few_rows: float = rule(10_000, off=0)
    #: From so many rows a tree draws a smaller share, so that time grows more slowly than the
    #: table.
    plenty_of_rows: float = rule(6000, off=1e9)
    thinning_power: float = rule(0.55, off=1.0)
    #: Boosted trees get so many more levels for each halving of that share.
    extra_depth: float = rule(0.7, off=0.0)

    # Boosted trees
    #: The rate, depth and share of the rows of a boosted tree.
    tree_rate: float = rule(0.15, off=0.3)
    depth: int = rule(7, off=5)
    share_of_rows: float = rule(0.6, off=1.0)
    #: A node draws the square root of the columns, but on a narrow table that would miss too many.
    fewest_drawn: int = rule(4, off=1)
    #: A leaf is shrunk as if it had so many more rows, so a leaf of few rows takes a short step.
    l2_rows: float = rule(2.0, off=1e-9)
    #: A run of trees shares one set of sums. So many runs in a row may fail before a member ends.
    trees_a_run: int = rule(20, off=40)
    patience: int = rule(2, off=1)
    #: With more classes, a tree is grown on so many random mixtures of their residuals, to save
    #: time.
    most_outputs: int = rule(3, off=10**9)

    # Sums of columns
    #: Sums are made from so many of the most relevant columns, judged on so many rows. A run gets
    #: so many at most. These bound the time on a wide or long table.
    most_columns: int = rule(128, off=0)
    sample_rows: int = rule(10_000, off=10**9)
    most_sums: int = rule(100, off=10**9)
    #: Rows of penalty for each column of the linear predictor, whose columns may be collinear.
    ridge: float = rule(0.3, off=1e-6)
    #: With fewer rows a column than these, the linear predictor, and then any use of the target,
    #: would let a row that is out of bag shape the sums that predict it.
    rows_for_linear: float = rule(30, off=0)
    rows_to_learn: float = rule(5, off=0)
    #: This share of a run's sums are the best of the last run, so good directions build up.
    kept_share: float = rule(1 / 3, off=0.0)
    #: The logarithm of the ratio between a new sum's parents varies by so much.
    ratio_spread: float = rule(0.3, off=0.0)
    #: A column is scaled without this share of each tail, or one typo in it would flatten the rest.
    trimmed_share: float = rule(0.005, off=0.0)

    # Forests
    #: A forest is grown in so many runs, each on fresh sums.
    n_runs: int = rule(8, off=4)
    #: A leaf of numbers needs a quarter of this power of the rows, or of `plenty_of_rows` if that
    #: is less. This saves time and size.
    leaf_power: float = rule(0.4, off=0.0)
    #: A run's step is shortened, to leave something for later runs and their better sums.
    forest_rate: float = rule(0.8, off=1.0)
    #: A run needs less evidence than a whole model, since the weights judge the forest afterwards.
    run_evidence: float = rule(1.0, off=0.0)
    #: Runs that remove a smaller share of the loss are not worth their time.
    least_forest_gain: float = rule(0.002, off=0.0)
    #: A forest of residuals: trees for each of n_estimators, sums a column, and share of the rows.
    residual_trees: float = rule(0.4, off=0.2)
    residual_sums: float = rule(3, off=1)
    residual_rows: float = rule(0.5, off=0.7)
    #: The same for a forest of votes, whose nodes draw so many times the square root of the
    #: columns. Pure leaves are noisy, so it needs more trees and more varied ones.
    vote_trees: float = rule(5 / 3, off=2 / 3)
    vote_sums: float = rule(6, off=3)
    vote_drawn: float = rule(0.6, off=1.0)
    vote_rows: float = rule(0.7, off=0.5)
    #: This is added to a share of the votes before its logarithm is taken, since it may be 0.
    smoothing: float = rule(0.03, off=0.003)

    # Stumps, for each of n_estimators
    #: The stumps get a short trial, and many rounds only if their loss is then within this factor
    #: of the boosted trees'.
    trial_rounds: float = rule(1.25, off=8)
    most_rounds: float = rule(8, off=4)
    within_reach: float = rule(1.25, off=inf)
    #: Stumps or pairs that need more rounds get so many times as many. That is slow, so without a
    #: link their loss must be below this share of the trees'. Under a log or a logit they learn
    #: more slowly: there stumps need only be level, and a classifier's then also get pairs.
    extension: float = rule(4, off=1)
    identity_bar: float = rule(0.8, off=0.0)
    link_bar: float = rule(1.03, off=0.0)
    #: Under squared error, a target that is never negative gets a second trial, under a log link.
    tries_products: bool = rule(True, off=False)
    #: The held-out rows choose the pairs. With fewer rows than these, that would flatter their
    #: weight.
    pair_rounds: float = rule(6, off=3)
    rows_for_pairs: float = rule(1000, off=0)

    # The linear member
    #: A category with more levels is left to the other members, which cost less on it.
    linear_levels: int = rule(64, off=0)

    # Weights
    #: A classifier's weights are pulled to equal shares, as by a normal prior of this precision.
    #: They would otherwise grow without end where a member separates the classes.
    pull: float = rule(10.0, off=0.0)
    #: A member with less weight is not worth its time in each prediction.
    least_weight: float = rule(0.04, off=1e-9)

    # Intervals
    #: The trees of the small forest whose disagreement scales the intervals.
    spread_trees: int = rule(40, off=20)

    def thinning(self, n_rows: int) -> float:
        """Return the factor on the share of the rows that a tree draws."""
        return min(self.plenty_of_rows / n_rows, 1.0) ** self.thinning_power

    def leaf_rows(self, n_rows: int) -> int:
        """Return the fewest rows in a leaf of a forest of numbers. One would be its target."""
        return max(round(min(n_rows, self.plenty_of_rows) ** self.leaf_power / 4), 2)
