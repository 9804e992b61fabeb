"""The rules of the forests, and of the intervals that the blend shares with them."""

from dataclasses import dataclass
from math import inf

from skstump._rules.rule import rule


@dataclass
class ForestRules:
    # Drawing rows
    most_attempts: int = rule(32, off=1)
    attempted_units: int = rule(2048, off=1024)
    fewest_kept: float = rule(10, off=0)
    heaviest_share: float = rule(0.05, off=0.0)
    weighted_bootstrap: float = rule(0.25, off=1.0)

    # The debiased forest
    worth_another_stage: float = rule(0.1, off=0.0)

    # Intervals
    cell_rows: int = rule(200, off=10**9)
    spread_floor: float = rule(0.1, off=0.0)
    floor_trees: float = rule(8, off=0)
    least_noise: float = rule(0.02, off=1e-6)
    most_noise: float = rule(10.0, off=inf)
    noise_tree_share: float = rule(0.05, off=0.025)
    fewest_noise_trees: int = rule(6, off=3)
    most_noise_trees: float = rule(50, off=inf)
    noise_rows: float = rule(10_000, off=inf)
    noise_leaf_rows: int = rule(40, off=20)
    most_noise_leaves: float = rule(100, off=inf)
    most_sampling_share: float = rule(0.4, off=0.0)
    unsteady_scale: float = rule(1.35, off=0.0)
    leak: float = rule(0.08, off=0.0)
    rows_a_grade: float = rule(25, off=inf)
