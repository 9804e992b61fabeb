"""Merge the many steps of a step function into the few bins that approximate it best."""

import numpy as np

from skstump._rules import BOOSTER
from skstump.steps import StepFunction

#: A bin that explains less than this share of the function's variance is rounding error.
_LEAST_GAIN = 1e-12


def merge_intervals(
    function: StepFunction, values: np.ndarray, weights: np.ndarray, max_bins: int, min_rows: int
) -> np.ndarray:
    """Return the few thresholds to keep, given the ordinary training values and their weights."""
    steps, counts, totals, scores = _weigh_steps(function, values, weights)
    starts = best_segments(scores, totals, counts, max_bins, min_rows)
    return function.as_intervals()[1][steps[starts] - 1]


def merge_levels(
    function: StepFunction, values: np.ndarray, weights: np.ndarray, max_bins: int, min_rows: int
) -> np.ndarray:
    """Return the group of each level and then of the other levels: NaN for one without rows."""
    groups = np.full(len(function.scores) + 1, np.nan)
    levels, counts, totals, scores = _weigh_steps(function, values, weights)
    # For one score, the best groups are runs of the sorted levels. Several scores are sorted
    # along the direction in which they vary most.
    direction = np.linalg.svd(scores * np.sqrt(totals)[:, None], full_matrices=False)[2][0]
    order = (scores @ (direction * np.sign(direction[0] or 1))).argsort(kind="stable")
    levels, counts, totals, scores = levels[order], counts[order], totals[order], scores[order]
    starts = best_segments(scores, totals, counts, max_bins, min_rows)
    groups[levels] = starts.searchsorted(np.arange(len(levels)), "right")
    return groups


def best_segments(
    scores: np.ndarray, weights: np.ndarray, counts: np.ndarray, most: int, min_rows: int
) -> np.ndarray:
    """Divide a sequence into runs whose means leave the least weighted squared error.

    `scores` is (items, outputs), and `counts` holds each item's rows. Up to `most` runs are made,
    each with `min_rows` rows. Returns the first item of every run but the first.
    """
    edges = _candidate_edges(scores, counts, BOOSTER.bin_candidates + 2 * min(most, len(counts)))

    def between(amounts: np.ndarray) -> np.ndarray:
        """Item [j, i] is the sum from edge i to edge j."""
        below = np.append(0, amounts.cumsum())[edges]
        return below[:, None] - below

    totals = between(weights)
    is_allowed = (between(counts) >= min_rows) & (totals > 0)
    squares = sum(between(weights * output) ** 2 for output in scores.T)
    explained = np.divide(squares, totals, out=np.full(totals.shape, -np.inf), where=is_allowed)

    # best[j] is the most that so many runs explain up to edge j, and `links` finds the way back.
    best, links, n_cuts = explained[:, 0], [], 0
    record, least_gain = best[-1], _LEAST_GAIN * (weights @ scores**2).sum()
    for _ in range(min(most, len(edges) - 1) - 1):
        extended = best + explained
        links.append(extended.argmax(axis=1))
        best = extended[np.arange(len(edges)), links[-1]]
        if best[-1] > record + least_gain:
            record, n_cuts = best[-1], len(links)
    path = [len(edges) - 1]
    for link in reversed(links[:n_cuts]):
        path.append(link[path[-1]])
    return edges[path[:0:-1]]


def _weigh_steps(
    function: StepFunction, values: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the steps that hold rows, with their rows, weights and centred scores of about 1."""
    scores, thresholds = function.as_intervals()
    places = thresholds.searchsorted(values, "right")
    counts, totals = np.bincount(places), np.bincount(places, weights)
    steps = np.flatnonzero(counts)
    scores = scores[steps].reshape(len(steps), -1)
    scores = scores / (np.abs(scores).max() or 1.0)
    return steps, counts[steps], totals[steps], scores - np.average(scores, 0, totals[steps])


def _candidate_edges(scores: np.ndarray, counts: np.ndarray, size: int) -> np.ndarray:
    """Return both ends, and edges between them at even steps of rows and of change in score."""
    if len(counts) <= size:
        return np.arange(len(counts) + 1)
    change = np.abs(np.diff(scores, axis=0)).sum(axis=1).cumsum()
    shares = np.linspace(0, 1, size // 2, endpoint=False)
    inner = [1 + path.searchsorted(shares * path[-1]) for path in (change, counts[:-1].cumsum())]
    return np.unique(np.concatenate([[0, len(counts)], *inner]))
