"""What a forest's trees say of a row: their mean, and how they disagree."""

from typing import Any, NamedTuple

import numpy as np

from skstump._kernels.forest.walk import CUBES, PIVOT, SQUARES
from skstump.trees.walker import Walker


class Votes(NamedTuple):
    """The moments are in multiples of `unit`, and are None if that is 0."""

    mean: np.ndarray  # NaN where the count is 0
    counts: Any
    unit: float
    variance: Any = None
    third_moment: Any = None

    def take(self, rows: np.ndarray) -> Votes:
        return Votes._make(part[rows] if isinstance(part, np.ndarray) else part for part in self)

    def sampling_variance(self, n_trees: int) -> np.ndarray:
        """Return by how much each mean varies about that of all `n_trees`, in squares of `unit`."""
        variance = self.variance * (1 - self.counts / n_trees) / np.maximum(self.counts - 1, 1)
        return np.nan_to_num(variance)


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


def votes_to_scores(votes: np.ndarray, smoothing: float) -> np.ndarray:
    """Return the log-odds of a forest's votes, or their logs if there are several outputs."""
    logs = np.log(votes + smoothing)
    return logs - np.log(1 - votes + smoothing) if votes.shape[1] == 1 else logs
