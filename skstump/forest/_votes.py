"""The mean of the trees' predictions for each row, and how much they disagree."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from skstump._kernels.forest.walk import CUBES, PIVOT, SQUARES
from skstump.forest._bagging import Sampling
from skstump.trees._walker import WORD, Walker

_TREES_AT_ONCE = 4 * WORD


class Votes(NamedTuple):
    """The moments are in multiples of `unit`, and are None if that is 0."""

    mean: np.ndarray  # NaN where the count is 0
    counts: Any
    unit: float
    variance: Any = None
    third_moment: Any = None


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


def stream_masks(
    sampling: Sampling, trees: range, n_jobs: int | None, step: int = _TREES_AT_ONCE
) -> Iterator[tuple[range, np.ndarray]]:
    """Yield runs of trees with the bits that say which rows they left out."""
    for first in range(0, len(trees), step):
        run = trees[first : first + step]
        yield run, sampling.out_of_bag(run, n_jobs)


def poll_out_of_bag(
    walker: Walker, X: Any, sampling: Sampling, first_tree: int, unit: float, n_jobs: int | None
) -> Votes:
    """Return the votes of the trees that left each row out. Their draws start at `first_tree`."""
    poll, counts = Poll(walker, sampling.n_rows, unit), np.zeros(sampling.n_rows, np.int32)
    for run, wanted in stream_masks(
        sampling, range(first_tree, first_tree + walker.n_trees), n_jobs
    ):
        poll.add(X, range(run.start - first_tree, run.stop - first_tree), n_jobs, wanted)
        counts += np.bitwise_count(wanted.view(np.uint64)).sum(axis=0, dtype=np.int32)
    return poll.close(counts)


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
