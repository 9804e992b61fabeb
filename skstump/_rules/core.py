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
    #: A target is wild if it is so many times further from the median than all but a few: the
    #: second times the root of their number. More of them are a population, with a mean of its own.
    #: A long tail seldom leaves such a gap, unless it has fewer rows than the third.
    wild_gap: float = rule(5.0, off=inf)
    wild_a_root: float = rule(0.5, off=1e-9)
    fewest_tame_targets: int = rule(20, off=2)
    #: It is real if other rows predict this share of its distance.
    foreseen_share: float = rule(0.25, off=inf)

    # Derived features
    #: Each fold's rows both judge the others and are judged by them, so chance alone gives 1.4
    #: times the usual evidence. And a date is tested in several ways.
    derived_evidence: float = rule(3.3, off=-inf)
    #: A training row's score of words comes from the other folds. With few, it is noisier than a
    #: new row's.
    derived_folds: int = rule(5, off=2)
    #: Text is free if more than this share of the rows have a value that no other row has.
    new_text_share: float = rule(0.1, off=0.0)
    #: The penalty of the ridge regression on words.
    word_penalty: float = rule(3.0, off=0.3)

    # Later rows
    #: So many small models are each tested on this share of the rows. One period may be a calm one.
    forward_fits: int = rule(3, off=1)
    forward_share: float = rule(0.15, off=0.05)
    #: They have this share of the trees, so that together they take less time than the model.
    forward_size: float = rule(1 / 6, off=1.0)
    #: Fewer rows than these, to fit or to test, would show more chance than drift.
    forward_rows: int = rule(40, off=4)
    #: A few times beyond a gap of so many periods, such as 9999-12-31, are no real times.
    sentinel_gap: float = rule(2.0, off=inf)
    #: Drift also moves the rows that were sure. So each row's margin counts in its own spread plus
    #: so many typical errors.
    margin_floor: float = rule(1.0, off=1e-6)

    # Stopping
    #: Patience is at least this share of the steps so far, since a long run gains slowly and
    #: noisily.
    patience_share: float = rule(0.25, off=0.0)
    #: A run must gain (steps / this) ** 3 of its loss more: 0.1% at 5,000 steps, 0.8% at 10,000.
    tiring_steps: float = rule(50_000, off=inf)
    #: The loss counts for at most so many times its fall, since an outlier can make it any size.
    most_loss_per_fall: float = rule(50, off=1e100)

    # Copies
    #: Ties in X are natural if this share of them differ in y, or if chance would give a row so
    #: many twins. A table is one of counts only if this share of its rows tie.
    chance_share: float = rule(0.1, off=inf)
    #: If a smaller share of the rows is single, new rows may well repeat the others. Below the
    #: second, a table whose categories name its rows is taken for a list of cases.
    doubtful_share: float = rule(0.1, off=0.0)
    closed_share: float = rule(0.02, off=0.0)
    #: A row so many times commoner than the third commonest is a default, such as all zeros.
    default_row_factor: float = rule(5, off=inf)
    #: A count is dealt into so many parts, so that nearly every bag and fold holds some of it.
    count_parts: int = rule(5, off=1)
    #: A short table gets more, up to so many rows, since the searches weigh evidence by the rows.
    count_rows: int = rule(3000, off=0)
