"""Who is at risk at each time of an event, and the hazard that follows from that."""

import numpy as np

from skstump._input.follow_up import FollowUp
from skstump._model.survival import NEARLY_SURE, Baseline
from skstump._rules import SURVIVAL

_LARGEST_RISK = 100.0  # so that no sum of hazard ratios overflows or vanishes


class RiskSets:
    """Some rows, and their distinct times of events. A `risk` is the log of a hazard ratio."""

    def __init__(self, follow_up: FollowUp, weights: np.ndarray | None) -> None:
        self.event, self.are_durations = follow_up.event, follow_up.are_durations
        self.weights = np.ones(len(self.event)) if weights is None else weights
        times, self.ranks = np.unique(follow_up.time, return_inverse=True)
        events = np.bincount(self.ranks, self.weights * self.event)
        self.times, self.events = times[events > 0], events[events > 0]
        #: At how many of those times each row is at risk.
        self.periods = np.cumsum(events > 0)[self.ranks]

    def increments(self, risk: np.ndarray | float = 0.0) -> np.ndarray:
        """Return Breslow's hazard at each time. Without risks it is Nelson and Aalen's."""
        return self.events / np.maximum(self.at_risk(self.weights * _as_ratio(risk)), 1e-300)

    def at_risk(self, amounts: np.ndarray) -> np.ndarray:
        """Return the sum of an amount for each row, over the rows that are at risk at each time."""
        return np.bincount(self.periods, amounts)[:0:-1].cumsum()[::-1]

    def by_row(self, amounts: np.ndarray) -> np.ndarray:
        """Return the sum of an amount for each time, over the times at which a row is at risk."""
        return np.append(0.0, amounts.cumsum())[self.periods]

    def expected(self, risk: np.ndarray | float = 0.0) -> np.ndarray:
        """Return the events that are expected of each row, in the time that it was followed."""
        return _as_ratio(risk) * self.by_row(self.increments(risk))

    def residuals(self, factors: np.ndarray | None = None) -> np.ndarray:
        """Return each row's event less its expected events, with a factor for each time."""
        if factors is None:
            return self.event - self.expected()
        return self.event * factors[self.periods - 1] - self.by_row(self.increments() * factors)

    def log_exposures(self, risk: np.ndarray | float) -> np.ndarray:
        """Return the log of the baseline's hazard up to each row's time."""
        increments = self.increments(risk)
        # A row that left before the first event says nothing.
        return np.log(np.maximum(self.by_row(increments), max(1e-30 * increments[0], 1e-300)))

    def partial_loss(self, risk: np.ndarray) -> float:
        """Return minus the log of Cox's partial likelihood, up to a constant."""
        own = self.weights * self.event * risk.clip(-_LARGEST_RISK, _LARGEST_RISK)
        return -float(own.sum() + (self.events * np.log(self.increments(risk) + 1e-300)).sum())

    def hazards(self, risk: np.ndarray | float = 0.0) -> np.ndarray:
        """Return minus the log of the baseline's survival after each time.

        Breslow's increments are raised where many events tie, so that equal risks give Kaplan and
        Meier's curve.
        """
        chances = self.increments().clip(1e-300, NEARLY_SURE)
        return (self.increments(risk) * (-np.log1p(-chances) / chances)).cumsum()

    def baseline(self, risk: np.ndarray | float = 0.0) -> Baseline:
        hazards, kept = np.append(0.0, self.hazards(risk)), np.arange(len(self.times))
        if len(kept) > SURVIVAL.most_jumps:
            # Half go by events, closest at the start, where high risks fall. Half go by the fall.
            shares = np.linspace(0, 1, SURVIVAL.most_jumps // 2)
            events, fall = self.events.cumsum(), -np.expm1(-hazards[1:])
            by_events = events.searchsorted(shares**2 * events[-1])
            kept = np.unique([by_events, fall.searchsorted(shares * fall[-1])])
        times = np.column_stack([np.nextafter(self.times[kept], -1), self.times[kept]]).ravel()
        return Baseline(times, hazards[np.add.outer(kept, range(2))].ravel(), self.are_durations)


def _as_ratio(risk: np.ndarray | float) -> np.ndarray:
    return np.exp(np.clip(risk, -_LARGEST_RISK, _LARGEST_RISK))
