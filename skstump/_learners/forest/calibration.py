"""Calibrate a regressor's quantiles (`_model/intervals.py`) on its out-of-bag errors."""

import math
from dataclasses import replace

import numpy as np
from joblib import parallel_config

from skstump._core.say import cap_weights
from skstump._input import TrainingSet
from skstump._learners.forest.bagging import Bagging
from skstump._learners.forest.out_of_bag import vote_out_of_bag
from skstump._learners.forest.settings import ForestSettings
from skstump._model.intervals import (
    SCALE,
    Calibration,
    describe,
    in_units,
    make_cells,
)
from skstump._model.votes import Votes, add_votes
from skstump._rules import FOREST
from skstump.trees import Forest

#: More rows would not make the cells any surer.
_MOST_ROWS = 50_000
_LEAST_NOISE = 0.02  # so that no scale is 0
_MOST_GRADES = 128
_OUTER_TAIL = 0.1


def calibrate(
    bagging: Bagging,
    stages: list[Votes],
    prediction: np.ndarray | None = None,
    variance: np.ndarray | float | None = None,
) -> Calibration:
    """Calibrate on the out-of-bag votes of the forests whose sum predicts the target.

    If the prediction is something else than that sum, give its held-out values for the training
    rows. The votes then say only how hard a row is. A held-out value comes from a part of the
    model, and `variance` is how it varies about the whole's, in squares of the votes' unit. By
    default that is found from the votes.
    """
    y, weights = bagging.training.y, bagging.training.weights
    weights = np.ones(len(y)) if weights is None else cap_weights(weights, bagging.training.groups)
    n_trees = bagging.settings.n_estimators
    if variance is None:
        variance = sum(stage.sampling_variance(n_trees) for stage in stages)
    votes = add_votes([_as_if_all_voted(stage, n_trees) for stage in stages])
    votes = votes if prediction is None else votes._replace(mean=prediction)
    errors, spreads = in_units(y, votes.mean, votes.unit), np.sqrt(votes.variance)
    rows, spread_floor = np.flatnonzero(~np.isnan(errors + spreads)), 1.0
    if (typical := _typical(spreads)) > FOREST.least_spread * _typical(np.abs(errors)):
        share = FOREST.spread_floor + FOREST.floor_trees / stages[0].counts[rows].mean()
        spread_floor = max(float(typical * share), 1e-20)
    if len(rows) > _MOST_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False))

    sizes = np.abs(errors) / (spreads + spread_floor)
    noise_forest, noise = _learn_noise(bagging, sizes, rows)
    votes = votes.take(rows)
    centre = float(np.quantile(votes.mean, 0.5, method="lower")) if len(rows) else 0.0
    known = ~np.isnan(noise)
    traits = describe(votes, centre, spread_floor, noise + _LEAST_NOISE)[:, known]
    rows, scales = rows[known], traits[SCALE]

    weights = np.maximum(weights[rows], 1e-30)
    errors, variance = errors[rows] / scales, np.broadcast_to(variance, len(y))[rows]
    # The whole model lacks that part of the error.
    if square := (weights * errors * errors).sum():
        from_sampling = (weights * variance / scales / scales).sum()
        errors *= math.sqrt(1 - min(from_sampling / square, FOREST.most_sampling_share))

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


def _find_limits(y: np.ndarray) -> tuple[float, float, np.ndarray]:
    """Return the lowest and the highest value that a new target can have, and its grades.

    A few rows do not show where their range ends, unless several lie on that end. They do show a
    sign that they all share.
    """
    values, counts = np.unique(y, return_counts=True)
    lowest, highest = float(values[0]), float(values[-1])
    if len(y) < FOREST.cell_rows and counts[0] == 1:
        lowest = 0.0 if lowest >= 0 else -math.inf
    if len(y) < FOREST.cell_rows and counts[-1] == 1:
        highest = 0.0 if highest <= 0 else math.inf
    has_grades = len(values) <= min(len(y) / FOREST.rows_a_grade, _MOST_GRADES)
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
    return float(np.minimum(sizes, FOREST.most_noise * np.quantile(sizes[sizes > 0], 0.75)).mean())


def _as_if_all_voted(votes: Votes, n_trees: int) -> Votes:
    """Return out-of-bag votes with the variance that all the trees would show."""
    factor = votes.counts / np.maximum(votes.counts - 1, 1) * (1 - 1 / n_trees)
    return votes._replace(variance=votes.variance * factor)


def _learn_noise(
    bagging: Bagging, sizes: np.ndarray, rows: np.ndarray
) -> tuple[Forest, np.ndarray]:
    """Fit a forest to the errors' relative sizes, which it overwrites.

    Returns it, and its out-of-bag predictions for `rows`.
    """
    sizes /= _typical(sizes) or 1.0
    targets = np.minimum(np.nan_to_num(sizes, copy=False, nan=1.0), FOREST.most_noise, out=sizes)
    sampling, settings = bagging.sampling, bagging.settings
    n_drawn = int(sampling.n_rows * FOREST.noise_rows)
    small_and_smooth = ForestSettings(
        n_estimators=max(
            int(settings.n_estimators * FOREST.noise_tree_share), FOREST.fewest_noise_trees
        ),
        seed=sampling.seed ^ 1,
        n_jobs=settings.n_jobs,
        max_features=settings.max_features,
        min_samples_leaf=max(FOREST.noise_leaf_rows, n_drawn // FOREST.most_noise_leaves),
        max_samples=FOREST.noise_rows,
    )
    training = replace(bagging.training, y=targets, constraints=None)
    bagging = Bagging.of(training, bagging.ranked, small_and_smooth)
    with parallel_config(backend="threading"):  # too small to be worth sending to a cluster
        noise = bagging.grow()
    if len(noise.packed.leaf_weights) > len(noise.trees):
        return noise, vote_out_of_bag(bagging, noise, rows=rows).mean
    # No tree has a split, so no row needs to be left out.
    return noise, noise.walker.mean(bagging.training.X, settings.n_jobs)[rows]
