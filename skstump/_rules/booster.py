"""The rules of the boosters: their stumps, their bins and their pairs."""

from dataclasses import dataclass
from math import inf

from skstump._rules.rule import rule


@dataclass
class BoosterRules:
    # Folds
    n_folds: int = rule(5, off=3)
    most_repeats: int = rule(3, off=1)
    rows_worth_repeats: int = rule(3000, off=1500)
    repeat_rows_a_column: int = rule(5, off=0)
    many_rows: float = rule(80_000, off=inf)
    many_cases: int = rule(2000, off=0)

    # Recipes
    slight_l2: float = rule(1e-6, off=0.0)
    class_rate: float = rule(0.25, off=0.5)
    number_rate: float = rule(0.5, off=0.25)
    corner_rate: float = rule(1.0, off=0.5)
    rate_rows: float = rule(10_000, off=inf)
    class_l2_rows: float = rule(10.0, off=0.0)
    number_l2_rows: float = rule(100.0, off=10.0)
    number_l2_share: float = rule(0.03, off=0.0)
    columns_a_draw: int = rule(100, off=10**9)
    subsample: float = rule(0.5, off=1.0)
    first_rows: float = rule(40, off=inf)
    turns_to_double: float = rule(12, off=6)
    rows_a_stump: int = rule(1000, off=10**9)
    most_stumps: int = rule(64, off=32)
    stumps_without_subsample: float = rule(32, off=inf)
    tries_by_stumps: int = rule(1, off=0)
    many_words: float = rule(1000, off=inf)
    selective_share: float = rule(0.3, off=0.15)
    selective_rate: float = rule(0.5, off=1.0)
    most_selected: int = rule(100, off=10**9)
    many_columns: float = rule(10, off=inf)
    few_rows_a_column: float = rule(250, off=inf)
    selective_allowance: float = rule(10.0, off=1.0)
    greedy_rate: float = rule(0.5, off=0.2)
    greedy_allowance: float = rule(0.5, off=0.0)
    least_head_start: float = rule(0.005, off=0.0)
    most_head_start: float = rule(0.03, off=0.005)

    # Stopping
    most_rounds: int = rule(10_000, off=5000)
    patience: float = rule(300, off=150)
    tolerance: float = rule(2e-4, off=0.0)
    costly_round: float = rule(4, off=1)
    fewest_turns: float = rule(4, off=1e-9)
    price_of_a_sweep: float = rule(1.2e-8, off=0.0)
    width_lasts: float = rule(1.4, off=1.0)

    # Bins
    unlucky_share: float = rule(0.25, off=0.0)
    most_unlucky: float = rule(5, off=inf)
    least_feature_share: float = rule(0.002, off=inf)
    few_levels: float = rule(12, off=inf)
    bin_candidates: int = rule(256, off=128)
    regroupings: int = rule(10, off=0)
    refining_sweeps: int = rule(10, off=0)
    tries_plain_weights: bool = rule(True, off=False)

    # Pairs
    pair_rate: float = rule(0.3, off=0.6)
    pair_rate_rows: float = rule(3000, off=inf)
    pair_l2_rows: float = rule(10.0, off=0.0)
    pair_patience: float = rule(150, off=75)
    most_pair_rounds: int = rule(4000, off=2000)
    least_pair_share: float = rule(1e-4, off=0.0)
    most_intervals: int = rule(48, off=24)
    candidates_a_column: int = rule(4, off=2)
    mean_repeats: float = rule(3, off=0)
    ranking_l2_rows: float = rule(5.0, off=0.0)
    ranking_rows: int = rule(20_000, off=10**9)
    ranking_cells: float = rule(2e9, off=1e15)
