"""The rules of the blend."""

from dataclasses import dataclass
from math import inf

from skstump._rules.rule import rule


@dataclass
class BlendRules:
    # Long tables
    few_rows: float = rule(10_000, off=0)
    plenty_of_rows: float = rule(6000, off=1e9)
    thinning_power: float = rule(0.55, off=1.0)
    extra_depth: float = rule(0.7, off=0.0)

    # Boosted trees
    tree_rate: float = rule(0.15, off=0.3)
    depth: int = rule(7, off=5)
    drawn: float = rule(1.3, off=1.0)
    fewest_drawn: int = rule(4, off=1)
    share_of_rows: float = rule(0.6, off=1.0)
    l2_rows: float = rule(2.0, off=1e-9)
    longest_step: float = rule(2.0, off=inf)
    trees_a_run: int = rule(20, off=40)
    patience: int = rule(2, off=1)
    most_outputs: int = rule(3, off=10**9)
    leaf_divisor: float = rule(3, off=1e9)

    # Sums of columns
    most_columns: int = rule(128, off=0)
    most_sums: int = rule(100, off=10**9)
    sample_rows: int = rule(10_000, off=10**9)
    ridge: float = rule(0.3, off=1e-6)
    rows_for_linear: float = rule(30, off=0)
    rows_to_learn: float = rule(5, off=0)
    kept_share: float = rule(1 / 3, off=0.0)
    ratio_spread: float = rule(0.3, off=0.0)
    trimmed_share: float = rule(0.005, off=0.0)

    # Forests
    n_runs: int = rule(8, off=4)
    leaf_power: float = rule(0.4, off=0.0)
    forest_rate: float = rule(0.8, off=1.0)
    run_evidence: float = rule(1.0, off=0.0)
    least_forest_gain: float = rule(0.002, off=0.0)
    residual_trees: float = rule(2 / 3, off=1 / 3)
    residual_sums: float = rule(3, off=1)
    residual_rows: float = rule(0.5, off=0.7)
    vote_trees: float = rule(5 / 3, off=2 / 3)
    vote_sums: float = rule(6, off=3)
    vote_drawn: float = rule(0.6, off=1.0)
    vote_rows: float = rule(0.7, off=0.5)
    smoothings: tuple[float, ...] = rule((0.003, 0.01, 0.03, 0.1, 0.3), off=(0.03,))

    # Stumps, for each of n_estimators
    trial_rounds: float = rule(1.25, off=8)
    most_rounds: float = rule(8, off=4)
    within_reach: float = rule(1.25, off=inf)
    pair_rounds: float = rule(6, off=3)
    rows_for_pairs: float = rule(1000, off=0)

    # Weights
    prior_precision: float = rule(10.0, off=0.0)
    least_weight: float = rule(0.04, off=1e-9)

    # Intervals
    spread_trees: int = rule(40, off=20)
    excess: float = rule(0.1, off=0.0)

    def thinning(self, n_rows: int) -> float:
        """Return the factor on the share of the rows that a tree draws."""
        return min(self.plenty_of_rows / n_rows, 1.0) ** self.thinning_power

    def leaf_rows(self, n_rows: int) -> int:
        """Return the fewest rows in a leaf of a forest of numbers."""
        return max(round(min(n_rows, self.plenty_of_rows) ** self.leaf_power / 4), 1)
