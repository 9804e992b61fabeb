"""Quantiles of a regression forest's target, calibrated on its out-of-bag errors.

Errors are larger for some rows than for others, so each row gets a scale. It is the spread of the
trees' votes, times the error that a small second forest expects there for each unit of spread.
Rows are then sorted into cells of a few hundred, alike in three *traits*: mean, skew and scale. A
new row's quantile is its prediction, plus its scale times that quantile of its cell's scaled
errors. This is conformal prediction within each cell (Mondrian conformal prediction).
"""

import math
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from joblib import parallel_config

from skstump._input import TrainingSet
from skstump._input.names import label
from skstump._record import CheckedRecord
from skstump.forest._bagging import Bagging
from skstump.forest._distribution import Distribution
from skstump.forest._out_of_bag import Poll, Votes, add_votes, scale_votes, vote_out_of_bag
from skstump.forest._parameters import Parameters
from skstump.trees import Forest
from skstump.trees._walker import count_rows

_CELL_ROWS = 200
_MAX_DEPTH = 8
_MOST_ROWS = _CELL_ROWS << _MAX_DEPTH
_SCALE = 2  # its place among the traits
_LEAK = 0.08  # measured: the excess error for each share of it that later stages remove
_LEAST_NOISE = 0.02
_MOST_NOISE = 10.0  # so that a few wild errors do not decide the noise forest's splits
_ROWS_A_GRADE = 25  # a target with so many rows for each of its values takes only those values
_MOST_GRADES = 128
_OUTER_TAIL = 0.1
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
        traits = _describe(votes, self.centre, self.spread_floor, noise)
        node = np.zeros(count_rows(X), np.int64)
        for depth in range(len(self.cuts).bit_length()):
            node = 2 * node + 1 + (traits[depth % 3] > self.cuts[node])
        mean, scale = votes.mean[:, None], traits[_SCALE, :, None].astype(np.float64) * self.unit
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
                    stacklevel=5,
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


def _poll_stages(forest: Forest, X: Any, n_stages: int, unit: float, n_jobs: int | None) -> Votes:
    n_trees, stages = len(forest.trees) // n_stages, []
    for first in range(0, len(forest.trees), n_trees):
        poll = Poll(forest.walker, count_rows(X), unit)
        poll.add(X, range(first, first + n_trees), n_jobs)
        stages.append(scale_votes(poll.close(n_trees), 1 / n_stages))
    return add_votes(stages)


def _describe(votes: Votes, centre: float, spread_floor: float, noise: np.ndarray) -> np.ndarray:
    """Return the rows' three traits: mean, skew and scale."""
    spread = np.sqrt(votes.variance) + spread_floor
    skew = votes.third_moment / spread / spread / spread
    return np.array(
        [_in_units(votes.mean, centre, votes.unit) / 2, skew, spread * noise], np.float32
    )


def _in_units(a: np.ndarray, b: Any, unit: float) -> np.ndarray:
    """Return (a - b) / unit, even if a - b would overflow."""
    return (a / 2 - b / 2) / unit * 2


def calibrate(
    bagging: Bagging, stages: list[Votes], prediction: np.ndarray | None = None, excess: float = 0.0
) -> Calibration:
    """Calibrate on the out-of-bag votes of the forests whose sum predicts the target.

    If the prediction is something else than that sum, give its held-out values for the training
    rows. The votes then say only how hard a row is. `excess` is the share by which the errors of
    those values are known to exceed a new row's.
    """
    y, weights = bagging.training.y, bagging.training.weights
    votes, sampling_variance = _as_if_all_voted(stages, bagging.parameters.n_estimators)
    votes = votes if prediction is None else votes._replace(mean=prediction)
    errors, spreads = _in_units(y, votes.mean, votes.unit), np.sqrt(votes.variance)
    rows, spread_floor = np.flatnonzero(~np.isnan(errors + spreads)), 1.0
    if typical := _typical(spreads):
        # The fewer the trees, the less their spread says.
        spread_floor = max(float(typical * (0.1 + 8 / stages[0].counts[rows].mean())), 1e-20)
    if len(rows) > _MOST_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False))

    sizes = np.abs(errors) / (spreads + spread_floor)
    noise_forest, noise, noise_variance = _learn_noise(bagging, sizes, rows)
    votes = votes.take(rows)
    centre = float(np.quantile(votes.mean, 0.5, method="lower")) if len(rows) else 0.0
    known = ~np.isnan(noise)
    traits = _describe(votes, centre, spread_floor, noise + _LEAST_NOISE)[:, known]
    rows, scales = rows[known], traits[_SCALE]

    errors = errors[rows] / scales / (1 + excess)
    # An out-of-bag mean has fewer trees behind it than a prediction, so it errs a little more.
    if square := (errors * errors).sum():
        from_sampling = (sampling_variance[rows] / scales / scales).sum()
        errors *= math.sqrt(max(1 - from_sampling / square, 0.6))
    # Likewise its scale is less steady than a prediction's, which fattens the tails.
    errors /= 1 + 1.35 * min(noise_variance, 0.1)
    if len(stages) > 1:
        # A row's own target lowers its neighbours' residuals, so later stages err more out of bag.
        first = _in_units(y[rows], stages[0].mean[rows], votes.unit) / scales
        errors /= 1 + _LEAK * max(1 - square / max((first * first).sum(), 1e-300), 0.0)

    weights = np.ones(len(rows)) if weights is None else np.maximum(weights[rows], 1e-30)
    cuts, cells, overall = make_cells(traits, errors, weights)
    lowest, highest, grades = _find_limits(y)
    return Calibration(
        n_stages=len(stages),
        centre=centre,
        unit=votes.unit,
        spread_floor=spread_floor,
        noise=noise_forest,
        noise_floor=_LEAST_NOISE,
        cuts=cuts,
        cells=cells,
        overall=overall,
        lowest=lowest,
        highest=highest,
        grades=grades,
        outer_tail=0.0 if prediction is None else _OUTER_TAIL,
        dates=_find_periods(bagging.training),
    )


def make_cells(
    traits: np.ndarray, errors: np.ndarray, weights: np.ndarray, most_points: int = 64
) -> tuple[np.ndarray, tuple[Distribution, ...], Distribution]:
    """Halve the rows by each trait in turn. Returns the cuts, the cells' errors, and all errors."""
    overall = Distribution.of(errors, weights, 4 * most_points)
    cuts, cells = [], [np.arange(len(errors))]
    for depth in range(min(int(overall.size / _CELL_ROWS).bit_length() - 1, _MAX_DEPTH)):
        halves = [_halve(rows, traits[depth % 3][rows]) for rows in cells]
        cuts += [cut for cut, _, _ in halves]
        cells = [rows for _, low, high in halves for rows in (low, high)]
    summaries = tuple(Distribution.of(errors[rows], weights[rows], most_points) for rows in cells)
    return np.array(cuts, np.float32), summaries, overall


def _halve(rows: np.ndarray, trait: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """Cut at the median. If ties would leave one side small, both sides keep every row."""
    cut = np.partition(trait, len(trait) // 2)[len(trait) // 2]
    high = trait > cut
    return (cut, rows, rows) if high.sum() < _CELL_ROWS / 2 else (cut, rows[~high], rows[high])


def _find_limits(y: np.ndarray) -> tuple[float, float, np.ndarray]:
    """Return the lowest and the highest value that a new target can have, and its grades.

    A few rows do not show where their range ends, unless several lie on that end. They do show a
    sign that they all share.
    """
    values, counts = np.unique(y, return_counts=True)
    lowest, highest = float(values[0]), float(values[-1])
    if len(y) < _CELL_ROWS and counts[0] == 1:
        lowest = 0.0 if lowest >= 0 else -math.inf
    if len(y) < _CELL_ROWS and counts[-1] == 1:
        highest = 0.0 if highest <= 0 else math.inf
    has_grades = len(values) <= min(len(y) / _ROWS_A_GRADE, _MOST_GRADES)
    return lowest, highest, values if has_grades else np.zeros(0)


def _find_periods(training: TrainingSet) -> np.ndarray:
    """Return `Calibration.dates`."""
    periods = []
    if training.schema is not None and isinstance(training.X, np.ndarray):
        for j, column in enumerate(training.schema.columns):
            if column.kind == "date":
                dates = training.X[:, j]
                periods.append([j, np.fmin.reduce(dates), np.fmax.reduce(dates)])
    return np.reshape(periods, (-1, 3))


def _typical(sizes: np.ndarray) -> float:
    """Return the mean of the known sizes, but do not let a few wild targets decide it."""
    sizes = sizes[~np.isnan(sizes)]
    if not sizes.any():
        return 0.0
    return float(np.minimum(sizes, _MOST_NOISE * np.quantile(sizes[sizes > 0], 0.75)).mean())


def _as_if_all_voted(stages: list[Votes], n_trees: int) -> tuple[Votes, Any]:
    """Allow for the few trees behind an out-of-bag mean.

    Returns the votes with the variance that all trees would show, and the squared error that comes
    of polling fewer than a prediction does.
    """
    sampling_variance, adjusted = 0.0, []
    for votes in stages:
        counts = np.maximum(votes.counts, 1)
        variance = votes.variance * (counts / np.maximum(counts - 1, 1) * (1 - 1 / n_trees))
        adjusted.append(votes._replace(variance=variance))
        sampling_variance = sampling_variance + variance * (1 / counts - 1 / n_trees)
    return add_votes(adjusted), sampling_variance


def _learn_noise(
    bagging: Bagging, sizes: np.ndarray, rows: np.ndarray
) -> tuple[Forest, np.ndarray, float]:
    """Fit a forest to the errors' relative sizes, which it overwrites.

    Returns it, its out-of-bag predictions for `rows`, and their relative variance about those of
    all its trees.
    """
    sizes /= _typical(sizes) or 1.0
    targets = np.minimum(np.nan_to_num(sizes, copy=False, nan=1.0), _MOST_NOISE, out=sizes)
    sampling, parameters = bagging.sampling, bagging.parameters
    share = min(0.5, 10_000 / sampling.n_rows)
    small_and_smooth = Parameters(
        n_estimators=min(max(parameters.n_estimators // 20, 6), 50),
        seed=sampling.seed ^ 1,
        n_jobs=parameters.n_jobs,
        max_features=parameters.max_features,
        min_samples_leaf=max(40, int(share * sampling.n_rows / 100)),
        max_samples=max(int(share * sampling.bag.n_units), 1),
    )
    training = replace(bagging.training, y=targets, constraints=None)
    bagging = Bagging.of(training, bagging.ranked, small_and_smooth)
    with parallel_config(backend="threading"):  # too small to be worth sending to a cluster
        noise = bagging.grow()
    if len(noise.packed.leaf_weights) > len(noise.trees):
        votes = vote_out_of_bag(bagging, noise, unit=1.0, rows=rows)
        _, variance = _as_if_all_voted([votes], len(noise.trees))
        relative = variance / (votes.mean + _LEAST_NOISE) ** 2
        return noise, votes.mean, np.nansum(relative) / max(np.sum(votes.counts > 1), 1)
    # No tree has a split, so no row needs to be left out.
    return noise, noise.walker.mean(bagging.training.X, parameters.n_jobs)[rows], 0.0
