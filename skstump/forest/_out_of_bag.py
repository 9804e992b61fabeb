"""Predict each training row with the trees that left it out, and measure how they disagree."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from skstump._kernels.forest.walk import CUBES, PIVOT, SQUARES
from skstump.forest._bagging import Bagging
from skstump.trees import Forest
from skstump.trees._walker import Walker


@dataclass(frozen=True)
class OutOfBag:
    """Out-of-bag results for the rows of non-zero weight."""

    prediction: np.ndarray  # as the forest gives it; NaN where the count is 0
    counts: np.ndarray
    score: float
    calibration: Any  # a `Calibration` of one output, a `SetCalibration` of classes, or None


class Votes(NamedTuple):
    """The moments are in multiples of `unit`, and are None if that is 0."""

    mean: np.ndarray  # NaN where the count is 0
    counts: Any
    unit: float
    variance: Any = None
    third_moment: Any = None

    def take(self, rows: np.ndarray) -> "Votes":
        return Votes._make(part[rows] if isinstance(part, np.ndarray) else part for part in self)


def unit_of(y: np.ndarray) -> float:
    """Return a size in which cubes of differences between targets stay within range."""
    lowest, highest = float(y.min()), float(y.max())
    rounding = max(highest, -lowest) * 2.0**-52  # all that a constant target's means differ by
    return max(highest / 2 - lowest / 2, rounding, 1e-290)


class Poll:
    """Collects the votes of runs of trees."""

    def __init__(self, walker: Walker, n_rows: int, unit: float) -> None:
        self.walker, self.unit = walker, unit
        self.magnifier = 1 / (walker.scale * unit) if unit else 0.0
        self.sums = np.zeros((n_rows, CUBES + 1)) if unit else walker.make_sums(n_rows)
        if unit:
            self.sums[:, PIVOT] = np.nan

    def add(self, X: Any, trees: range, n_jobs: int | None, wanted: Any = None) -> None:
        self.walker.add(X, trees, self.sums, n_jobs, wanted, magnifier=self.magnifier)

    def close(self, counts: Any) -> Votes:
        """Return the result, given how many trees voted on each row."""
        with np.errstate(invalid="ignore"):
            if not self.unit:
                self.sums.T[:] /= counts * self.walker.scale
                return Votes(self.sums, counts, 0.0)
            mean, squares, cubes = (self.sums[:, column] / counts for column in (0, SQUARES, CUBES))
        offset = (mean - self.sums[:, PIVOT]) * self.magnifier
        variance = np.maximum(squares - offset * offset, 0)
        third_moment = cubes - offset * (3 * squares - 2 * offset * offset)
        return Votes(mean / self.walker.scale, counts, self.unit, variance, third_moment)


def vote_out_of_bag(
    bagging: Bagging,
    forest: Forest,
    unit: float = 0.0,
    first_tree: int = 0,
    rows: Any = slice(None),
) -> Votes:
    """Return the votes of the trees that left each row out, with their moments if `unit` is given.

    `forest` is what `bagging.grow` returned for this `first_tree`. Only `rows` are returned.
    """
    X, sampling, n_jobs = bagging.training.X, bagging.sampling, bagging.parameters.n_jobs
    poll, counts = Poll(forest.walker, sampling.n_rows, unit), np.zeros(sampling.n_rows, np.int32)
    trees = range(first_tree, first_tree + len(forest.trees))
    for run, wanted in sampling.out_of_bag(trees, n_jobs):
        poll.add(X, range(run.start - first_tree, run.stop - first_tree), n_jobs, wanted)
        counts += np.bitwise_count(wanted.view(np.uint64)).sum(axis=0, dtype=np.int32)
    poll.sums = poll.sums[rows]
    return poll.close(counts[rows])


def scale_votes(votes: Votes, factor: float) -> Votes:
    """Return the votes of trees whose leaves are multiplied by `factor`."""
    mean, counts, unit, variance, third_moment = votes
    return Votes(mean * factor, counts, unit, variance * factor**2, third_moment * factor**3)


def add_votes(stages: list[Votes]) -> Votes:
    """Return the votes of a sum of independent forests. A row counts only if all of them saw it."""
    if len(stages) == 1:
        return stages[0]
    mean, counts, _, variance, third_moment = (
        np.sum(parts, axis=0) for parts in zip(*stages, strict=True)
    )
    return Votes(mean, counts * ~np.isnan(mean), stages[0].unit, variance, third_moment)


def r_squared(y: np.ndarray, prediction: np.ndarray, weights: np.ndarray | None) -> float:
    """Return R², as `r2_score` does, but at any scale of y."""
    unit = np.maximum(np.abs(y), np.abs(prediction)).max(axis=0) + np.finfo(float).tiny
    y, prediction = y / unit, prediction / unit
    error = np.average((y - prediction) ** 2, 0, weights)
    variance = np.average((y - y[0] - np.average(y - y[0], 0, weights)) ** 2, 0, weights)
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.mean(np.where(variance > 0, 1 - error / variance, error < 1e-24)))


def spread_over(
    values: np.ndarray, kept: np.ndarray | None, n_given: int, fill: float
) -> np.ndarray:
    """Return the kept rows' values among all the given rows. Those of zero weight get `fill`."""
    if kept is None:
        return values
    full = np.full((n_given, *values.shape[1:]), fill, values.dtype)
    full[kept] = values
    return full
