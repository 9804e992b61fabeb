"""The rules that every family shares."""

from dataclasses import dataclass
from math import inf

from skstump._rules.rule import rule


@dataclass
class CoreRules:
    #: A gain is more than chance from this many standard errors.
    clear_evidence: float = rule(2.0, off=1e-9)

    # Stopping
    patience_share: float = rule(0.25, off=0.0)
    tolerance_of_fall: float = rule(1e-5, off=0.0)
    tiring_steps: float = rule(50_000, off=inf)
    most_loss_per_fall: float = rule(50, off=1e100)

    # Copies
    fewest_distinct_rows: int = rule(20, off=3)
    chance_share: float = rule(0.2, off=0.1)
    usual_copies: float = rule(8, off=inf)
    default_row_factor: float = rule(5, off=inf)
