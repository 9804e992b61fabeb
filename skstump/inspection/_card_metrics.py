"""The measures by which lenders judge a scorecard's bins. All take counts of rows by bin."""

import numpy as np

#: An empty cell counts as this many rows, so that its logarithm is finite.
_EMPTY = 0.5
_N_BANDS = 10


def compare_shares(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each bin's log-ratio of its two shares, and that times their difference.

    For good and bad rows these are the weight of evidence and the information value. For two
    samples, the second adds up to the population stability index. Both are 0 for an unused bin.
    """
    is_used = (first > 0) | (second > 0)
    first, second = (np.where(x > 0, x, _EMPTY) / x.sum() for x in (first, second))
    log_ratio = np.log(first / second) * is_used + 0.0  # no -0
    return log_ratio, (first - second) * log_ratio + 0.0


def count_in_deciles(before: np.ndarray, now: np.ndarray) -> list[np.ndarray]:
    """Count both samples in ten bands of about equally many of `before`, keeping ties together."""
    values, counts = np.unique(before, return_counts=True)
    bands = (_N_BANDS * (counts.cumsum() - counts / 2)) // len(before)
    edges = values[1:][bands[1:] > bands[:-1]]
    return [
        np.bincount(edges.searchsorted(x, "right"), None, len(edges) + 1) for x in (before, now)
    ]
