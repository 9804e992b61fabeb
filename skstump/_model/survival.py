"""From a fitted model to curves of survival. Their size does not depend on the number of times."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from skstump._kernels.survival.leaves import add_leaves
from skstump._parallel import run_threads, threads_for
from skstump._record import CheckedRecord, is_array, require
from skstump.trees import Forest
from skstump.trees.walker import count_rows

#: No chance of an event counts as larger, so that every hazard is finite.
NEARLY_SURE = 1 - 1e-9
_LEAVES_AT_ONCE, _FEWEST_TREES = 2**20, 4
_NANOSECONDS_A_LEAF = 10


@dataclass(frozen=True, eq=False)
class Baseline(CheckedRecord):
    """Minus the log of an average row's survival: straight between `times`, and level after."""

    times: np.ndarray
    hazards: np.ndarray
    #: Whether the times were durations, and so are seconds.
    are_durations: bool

    def __post_init__(self) -> None:
        for name in ("times", "hazards"):
            values = self._keep_array(name, np.float64, 1)
            require(np.isfinite(values).all() and (np.diff(values) >= 0).all(), "baseline")
        require(len(self.times) == len(self.hazards) > 0 and self.hazards[0] == 0, "baseline")

    def at(self, times: np.ndarray) -> np.ndarray:
        following = self.hazards.take(self.times.searchsorted(times), mode="clip")
        return np.minimum(np.interp(times, self.times, self.hazards), following)  # for rounding

    def survival(self, log_ratios: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Return the curves of rows whose hazards are in proportion to this one."""
        with np.errstate(over="ignore"):
            return np.exp(np.outer(-np.exp(np.minimum(log_ratios, 700)), self.at(times)))


@dataclass(frozen=True, eq=False)
class LeafHazards(CheckedRecord):
    """What a forest's leaves say of each band of time, by which they scale the baseline there."""

    #: The baseline's hazard at the start of each band.
    starts: np.ndarray
    #: In each band, the typical share of the rows at risk whose events tie at one time.
    ties: np.ndarray
    #: (leaves, 2, bands): a leaf's mean events, and those that the baseline expects of it.
    table: np.ndarray

    def __post_init__(self) -> None:
        starts, ties = (self._keep_array(name, np.float64, 1) for name in ("starts", "ties"))
        table = self.table  # too large to copy
        require(len(starts) and starts[0] == 0 and (np.diff(starts) >= 0).all(), "band")
        require(starts[-1] < np.inf and ties.shape == starts.shape, "band")
        require(((ties > 0) & (ties <= NEARLY_SURE)).all(), "band")
        require(is_array(table, "f", (len(table), 2, len(starts))) and len(table), "leaf")
        require(table.dtype == np.float32 and 0 <= table.min() <= table.max() < np.inf, "leaf")

    def survival(
        self, forest: Forest, rows: Any, hazards: np.ndarray, n_jobs: int | None
    ) -> np.ndarray:
        """Return the curves of rows that are read, where the baseline has these hazards."""
        events, expected = self._add_up(forest, rows, n_jobs).transpose(1, 0, 2)
        # Where none of a row's neighbours was followed so long, it keeps its ratio so far.
        overall = (events.sum(axis=1) + 1e-300) / (expected.sum(axis=1) + 1e-300)
        ratios = np.where(expected > 0, events / np.maximum(expected, 1e-300), overall[:, None])
        # A ratio multiplies the chance of an event. As a power of the baseline's survival it is
        # the same, unless events tie.
        powers = np.log1p(-np.minimum(ratios * self.ties, NEARLY_SURE)) / np.log1p(-self.ties)
        earlier = np.pad((powers[:, :-1] * np.diff(self.starts)).cumsum(axis=1), [(0, 0), (1, 0)])
        bands = self.starts.searchsorted(hazards, "right") - 1
        curves = powers.take(bands, axis=1)
        curves *= self.starts[bands] - hazards
        curves -= earlier.take(bands, axis=1)
        return np.exp(curves, out=curves)

    def _add_up(self, forest: Forest, rows: Any, n_jobs: int | None) -> np.ndarray:
        n_rows, trees, table = count_rows(rows), range(len(forest.trees)), self.table.ravel()
        sums, size = np.zeros((n_rows, *self.table.shape[1:])), count_trees_at_once(n_rows)
        table.setflags(write=False)
        n_threads = threads_for(n_rows * min(size, len(trees)) * _NANOSECONDS_A_LEAF, n_jobs)
        height = min(-(-n_rows // n_threads), 1024)

        def add(leaves: np.ndarray, firsts: np.ndarray, start: int) -> None:
            stop = min(start + height, n_rows)
            add_leaves(leaves, firsts, table, sums[0].size, start, stop, sums.ravel())

        for first in trees[::size]:
            run = trees[first : first + size]
            found = forest.leaves(rows, n_jobs, run).T.ravel(), number_first_leaves(forest, run)
            run_threads(partial(add, *found), range(0, n_rows, height), n_threads)
        return sums


def count_trees_at_once(n_rows: int) -> int:
    return max(_LEAVES_AT_ONCE // n_rows, _FEWEST_TREES)


def number_first_leaves(forest: Forest, trees: range) -> np.ndarray:
    """Return the number of each of these trees' first leaf in the forest, and of the next's."""
    numbers = np.arange(trees.start, trees.stop + 1)
    return (forest.packed.trees.roots[numbers] + numbers) // 2
