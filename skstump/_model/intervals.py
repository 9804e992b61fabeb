"""Quantiles of a regression forest's target, calibrated on its out-of-bag errors.

Errors are larger for some rows than for others, so each row gets a scale. It is the spread of the
trees' votes, times the error that a small second forest expects there for each unit of spread.
Rows are then sorted into cells of a few hundred, alike in three *traits*: mean, skew and scale. A
new row's quantile is its prediction, plus its scale times that quantile of its cell's scaled
errors. This is conformal prediction within each cell (Mondrian conformal prediction).
"""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from skstump._input.names import label
from skstump._model.distribution import Distribution
from skstump._model.votes import Poll, Votes, add_votes, scale_votes
from skstump._record import CheckedRecord
from skstump._rules import FOREST
from skstump.trees import Forest
from skstump.trees.walker import count_rows

_MAX_DEPTH = 8
SCALE = 2  # its place among the traits
_STRAY_DATES = 0.1  # even a random test set has a few dates beyond the training rows'


@dataclass(frozen=True)
class Calibration(CheckedRecord):
    """All that turns the trees' votes on a row into its quantiles. It keeps nothing by row."""

    # A row's traits
    n_stages: int
    centre: float
    unit: float
    spread_floor: float  # added to every spread
    noise: Forest  # predicts the size of the error, in spreads
    noise_floor: float  # added to that
    # The cells
    cuts: np.ndarray  # of a full binary tree, level by level; the levels take turns at the traits
    cells: tuple[Distribution, ...]
    overall: Distribution
    # The values that a quantile can take
    lowest: float
    highest: float
    grades: np.ndarray  # all the values of a target that has only a few; else empty
    outer_tail: float  # quantiles this far out lie on their own side of a given prediction
    dates: np.ndarray  # (date columns, 3): the column, and its first and last training value

    def __post_init__(self) -> None:
        cuts, grades = self._keep_array("cuts", np.float32, 1), self._keep_array("grades", float, 1)
        dates, schema = self._keep_array("dates", np.float64, 2), self.noise.fitted_schema
        sound: Any = len(self.cells) == len(cuts) + 1 == 2 ** len(cuts).bit_length()
        sound = sound and all(isinstance(cell, Distribution) for cell in self.cells)
        sound = sound and all(len(cell.levels) or not self.overall.size for cell in self.cells)
        sound = sound and dates.shape[1] == 3 and np.isfinite(grades).all()
        sound = sound and np.isin(dates[:, 0], range(len(schema.columns) if schema else 0)).all()
        if not (sound and min(self.n_stages, self.unit, self.spread_floor, self.noise_floor) > 0):
            raise ValueError("The stored calibration of the intervals is damaged.")

    def predict(
        self,
        forest: Forest,
        X: Any,
        levels: np.ndarray,
        n_jobs: int | None,
        prediction: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return each row's quantiles, as (rows, levels). See `calibrate` for `prediction`."""
        table = self._tabulate(levels)
        self._warn_of_other_dates(X)
        votes = _poll_stages(forest, X, self.n_stages, self.unit, n_jobs)
        votes = votes if prediction is None else votes._replace(mean=prediction)
        noise = self.noise.walker.mean(X, n_jobs) + self.noise_floor
        traits = describe(votes, self.centre, self.spread_floor, noise)
        node = np.zeros(count_rows(X), np.int64)
        for depth in range(len(self.cuts).bit_length()):
            node = 2 * node + 1 + (traits[depth % 3] > self.cuts[node])
        mean, scale = votes.mean[:, None], traits[SCALE, :, None].astype(np.float64) * self.unit
        quantiles = np.clip(mean + table[node - len(self.cuts)] * scale, self.lowest, self.highest)
        quantiles, median = quantiles[:, :-1], quantiles[:, -1:]
        if len(self.grades):
            # Move to the nearest grade if that is towards the median: no grade is passed that way,
            # so an interval narrows and still covers as much.
            halfway = self.grades[:-1] / 2 + self.grades[1:] / 2
            nearest = self.grades[np.searchsorted(halfway, quantiles)]
            quantiles = nearest.clip(np.minimum(quantiles, median), np.maximum(quantiles, median))
        if prediction is not None:
            np.minimum(quantiles, mean, out=quantiles, where=levels <= self.outer_tail)
            np.maximum(quantiles, mean, out=quantiles, where=1 - levels <= self.outer_tail)
        return quantiles

    def _warn_of_other_dates(self, X: Any) -> None:
        for column, first, last in self.dates if isinstance(X, np.ndarray) else ():
            dates = X[:, int(column)]
            if (share := np.mean((dates < first) | (dates > last))) > _STRAY_DATES:
                warnings.warn(
                    f"{share:.0%} of these rows have a date in column "
                    f"{label(self.noise.schema.names, int(column))} outside the training period. "  # type: ignore[union-attr]
                    "A forest cannot follow a trend there, so its intervals and quantiles may "
                    "cover far less than they say. Check them on later rows that you hold out.",
                    skip_file_prefixes=(str(Path(__file__).parents[1]),),
                )

    def _tabulate(self, levels: np.ndarray) -> np.ndarray:
        """Return each cell's quantiles, and then its median. The last table is kept for reuse."""
        key, table = vars(self).get("_last_table", (None, None))
        if key == levels.tobytes():
            return table
        tail = np.minimum(levels, 1 - levels).min()
        self.overall.check_tail(
            tail, f"the {tail:.3g} and {1 - tail:.4g} quantiles (a coverage of {1 - 2 * tail:.4g})"
        )
        key, levels, cells = levels.tobytes(), np.append(levels, 0.5), self.cells
        # Where a cell is too small for a level, it is at least as wide as all rows together.
        overall = self.overall.quantiles(levels)
        table = np.array([cell.quantiles(levels) for cell in cells])
        wider = np.where(levels < 0.5, np.minimum(table, overall), np.maximum(table, overall))
        table = np.where([cell.reaches(levels) for cell in cells], table, wider)
        vars(self)["_last_table"] = key, table
        return table


def check_levels(quantiles: Any) -> np.ndarray:
    levels = np.asarray(quantiles)
    is_numbers = levels.dtype.kind == "f" and levels.ndim <= 1 and levels.size > 0
    if not (is_numbers and ((levels > 0) & (levels < 1)).all()):
        raise ValueError(f"quantiles must be numbers strictly between 0 and 1; got {quantiles!r}.")
    return levels.astype(np.float64)


def _poll_stages(forest: Forest, X: Any, n_stages: int, unit: float, n_jobs: int | None) -> Votes:
    n_trees, stages = len(forest.trees) // n_stages, []
    for first in range(0, len(forest.trees), n_trees):
        poll = Poll(forest.walker, count_rows(X), unit)
        poll.add(X, range(first, first + n_trees), n_jobs)
        stages.append(scale_votes(poll.close(n_trees), 1 / n_stages))
    return add_votes(stages)


def describe(votes: Votes, centre: float, spread_floor: float, noise: np.ndarray) -> np.ndarray:
    """Return the rows' three traits: mean, skew and scale."""
    spread = np.sqrt(votes.variance) + spread_floor
    skew = votes.third_moment / spread / spread / spread
    return np.array(
        [in_units(votes.mean, centre, votes.unit) / 2, skew, spread * noise], np.float32
    )


def in_units(a: np.ndarray, b: Any, unit: float) -> np.ndarray:
    """Return (a - b) / unit, even if a - b would overflow."""
    return (a / 2 - b / 2) / unit * 2


def make_cells(
    traits: np.ndarray, errors: np.ndarray, weights: np.ndarray, most_points: int = 64
) -> tuple[np.ndarray, tuple[Distribution, ...], Distribution]:
    """Halve the rows by each trait in turn. Returns the cuts, the cells' errors, and all errors."""
    overall = Distribution.of(errors, weights, 4 * most_points)
    cuts, cells = [], [np.arange(len(errors))]
    for depth in range(min(int(overall.size / FOREST.cell_rows).bit_length() - 1, _MAX_DEPTH)):
        halves = [_halve(rows, traits[depth % 3][rows]) for rows in cells]
        cuts += [cut for cut, _, _ in halves]
        cells = [rows for _, low, high in halves for rows in (low, high)]
    summaries = tuple(Distribution.of(errors[rows], weights[rows], most_points) for rows in cells)
    return np.array(cuts, np.float32), summaries, overall


def _halve(rows: np.ndarray, trait: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """Cut at the median. If ties would leave one side small, both sides keep every row."""
    cut = np.partition(trait, len(trait) // 2)[len(trait) // 2]
    high = trait > cut
    return (
        (cut, rows, rows) if high.sum() < FOREST.cell_rows / 2 else (cut, rows[~high], rows[high])
    )
