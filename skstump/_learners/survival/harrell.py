"""Harrell's concordance, in O(n log n)."""

import numpy as np

from skstump._input.follow_up import FollowUp
from skstump._kernels.survival.concordance import count_pairs

#: Risks that differ by no more count as tied, as in scikit-survival.
_TIED = 1e-8


def concordance(follow_up: FollowUp, risk: np.ndarray, weights: np.ndarray | None) -> float:
    """Return the share of pairs in which the earlier event has the higher risk; NaN without any.

    A pair is an event and a row that outlasted it, which one censored at the same time did. It
    counts by the product of its weights, and by half if its risks tie.
    """
    order, by_risk = np.lexsort((follow_up.event, -follow_up.time)), np.argsort(risk)
    ordered, places = risk[by_risk], np.empty((3, len(risk)), np.int64)
    places[0, by_risk] = np.arange(len(risk))
    places[1, by_risk] = ordered.searchsorted(ordered - _TIED)
    places[2, by_risk] = ordered.searchsorted(ordered + _TIED, "right")
    event, time, _ = follow_up.take(order)
    weights = np.ones(len(risk)) if weights is None else weights[order]
    ranks, lowest, highest = places.take(order, axis=1)
    right, total = count_pairs(
        event, time, weights, ranks, lowest, highest, np.zeros(len(risk) + 1)
    )
    return min(right / total, 1.0) if total else np.nan
