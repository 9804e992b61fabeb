"""The rules that every family shares."""

from dataclasses import dataclass
from math import inf

from skstump._rules.rule import rule


@dataclass
class CoreRules:
    #: A gain is more than chance from this many standard errors.
    clear_evidence: float = rule(2.0, off=1e-9)
    #: When held-out rows judge, none has more say than one of so many times the root of the rows
    #: of its class. A tiny class of great weight is limited by the second, among all rows.
    judges_a_root: float = rule(2.0, off=0.0)
    fewest_judges: float = rule(50, off=0)

    # Wild targets
    #: A target is wild if it is so many times further from the median than all but this share of
    #: the targets. A long tail seldom leaves such a gap, unless it has fewer rows than the third.
    wild_gap: float = rule(5.0, off=inf)
    wild_share: float = rule(0.01, off=1e-9)
    fewest_tame_targets: int = rule(20, off=2)
    #: It is real if other rows predict this share of its distance.
    foreseen_share: float = rule(0.25, off=inf)

    # Stopping
    #: Patience is at least this share of the steps so far, since a long run gains slowly and
    #: noisily.
    patience_share: float = rule(0.25, off=0.0)
    #: A run must gain (steps / this) ** 3 of its loss more: 0.1% at 5,000 steps, 0.8% at 10,000.
    tiring_steps: float = rule(50_000, off=inf)
    #: The loss counts for at most so many times its fall, since an outlier can make it any size.
    most_loss_per_fall: float = rule(50, off=1e100)

    # Copies
    #: Fewer distinct rows than this say too little about what chance would do.
    fewest_distinct_rows: int = rule(20, off=3)
    #: Ties are put down to chance where it would explain this share of them.
    chance_share: float = rule(0.2, off=0.1)
    #: Most rows of a table are not copied more often than this.
    usual_copies: float = rule(8, off=inf)
    #: A row so many times commoner than the others is a default value, and no copy.
    default_row_factor: float = rule(5, off=inf)
