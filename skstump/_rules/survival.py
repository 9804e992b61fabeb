"""The rules of the survival estimators. `python -m benchmarks.survival rules` tries them."""

from dataclasses import dataclass

from skstump._rules.rule import rule


@dataclass
class SurvivalRules:
    #: A leaf counts its events in so many bands of time, so that curves can cross.
    n_bands: int = rule(8, off=1)
    #: A node's risk adds so many events at its parent's risk. So where events are rare, the leaves
    #: can stay small enough for the curves.
    prior_events: float = rule(3.0, off=1e-3)
    #: A baseline keeps its jumps at about so many times, and is a straight line between them.
    most_jumps: int = rule(256, off=16)
    #: The booster is fitted again until the log of its baseline moves by less than this, but at
    #: most so many times in all.
    settled_baseline: float = rule(0.003, off=1.0)
    most_fits: int = rule(5, off=1)
    #: The baseline of the next fit is that of the risks times their best factor, up to this.
    most_stretch: float = rule(4.0, off=1.0)
